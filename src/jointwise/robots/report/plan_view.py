"""A robot as a scene: its links, the obstacles, the targets and the tool's path."""

from itertools import combinations, product

import numpy as np

from ...base.arrays import Floats
from ...collision.parts import Part
from ...collision.shapes import Box, Capsule, ConvexHull, Cylinder, Shape, Sphere
from ...kinematics.poses import forward_kinematics
from ...model.description import WORLD
from ...model.model import Model
from ...report.charts import BLUE, GREEN, GREY, INK, ORANGE, PINK, SKY
from ...report.viewer import Layer, Scene
from ..results.plan import Plan

_FRAMES, _PATH_POINTS, _MOST_TARGETS, _MOST_EDGES = 200, 150, 60, 300


def robot_scene(plan: Plan) -> Scene | None:
    """The motion, or else the arm where the plan fails."""
    model, frame = plan.robot.model, plan.robot.frame
    if trajectory := plan.trajectory:
        time = np.linspace(0, trajectory.duration, _FRAMES)
        q = trajectory.at(time).q
    elif plan.failure:
        time, q = np.zeros(1), plan.failure.q[None]
    else:
        return None

    def still(positions: Floats) -> Floats:
        return np.broadcast_to(positions, (len(time), *positions.shape))

    tool, bones = forward_kinematics(model, q, frame), _bones(model, q, frame)
    shown = np.unique(np.linspace(0, len(plan.targets) - 1, _MOST_TARGETS).round().astype(int))
    targets = plan.targets[shown, :3, 3]
    points = np.vstack([bones.reshape(-1, 3), targets])
    low, high = points.min(axis=0), points.max(axis=0)
    middle, size = (low + high) / 2, max(float(np.linalg.norm(high - low)), 0.1)

    parts = plan.scene._contents.parts if plan.scene else ()
    layers = [layer for part in parts if part.is_robot and (layer := _rounded(model, q, part))]
    if sum(part.is_robot and isinstance(part.shape, Capsule | Cylinder) for part in parts) < model.nv:
        layers.append(Layer("Arm", SKY, "lines", bones, size=size / 25))
        layers.append(Layer("Joints", BLUE, "points", bones[:, :, 0], size=size / 45))
    pointer = tool[:, None, None, :3, 3] + tool[:, None, None, :3, 2] * np.array([[0], [size / 10]])
    layers.append(Layer("The tool's z axis", INK, "arrows", pointer, size=size / 200))
    others = [part for part in parts if not part.is_robot]
    if fixed := [_placed(part.pose, _edges(part.shape, size)) for part in others if part.body == WORLD]:
        edges = _within(np.concatenate(fixed), middle, 0.75 * size)[:_MOST_EDGES]
        layers.append(Layer("Obstacles", GREY, "lines", still(edges), size=size / 250))
    if held := [_placed(_poses(model, q, part), _edges(part.shape, size)) for part in others if part.body != WORLD]:
        layers.append(Layer("Held objects", ORANGE, "lines", np.concatenate(held, axis=1), size=size / 250))
    if path := plan.path.path:
        trace = forward_kinematics(model, path(np.linspace(path.s[0], path.s[-1], _PATH_POINTS)), frame)[:, :3, 3]
        layers.append(
            Layer("The tool's path", GREEN, "lines", still(np.stack([trace[:-1], trace[1:]], 1)), size=size / 400)
        )
    layers.append(Layer("Targets", PINK, "points", still(targets), [f"target {n + 1}" for n in shown], size / 90))
    if plan.failure:
        layers.append(
            Layer("Where it fails", "#a31f14", "points", still(plan.failure.position[None]), ["failure"], size / 35)
        )
    up = -model.gravity / np.linalg.norm(model.gravity) if model.gravity.any() else np.array([0.0, 0.0, 1.0])
    return Scene(time, up, layers, still(middle))


def _poses(model: Model, q: Floats, part: Part) -> Floats:
    return (
        forward_kinematics(model, q, part.body) @ part.pose
        if part.body != WORLD
        else np.tile(part.pose, (len(q), 1, 1))
    )


def _placed(poses: Floats, edges: Floats) -> Floats:
    return np.einsum("...ij,nej->...nei", poses[..., :3, :3], edges) + poses[..., None, None, :3, 3]


def _bones(model: Model, q: Floats, frame: str) -> Floats:
    """From each moving link's origin to that of the one before, and on to the tool; (frames, n, 2, 3)."""
    origins = {body: forward_kinematics(model, q, body)[:, :3, 3] for body in model.body_names}
    carriers = {model.structure.compiled.frames[model.structure.frame(frame)].body}
    for joint in reversed(model.structure.joints):
        if joint.velocity_names or joint.child in carriers:
            carriers |= {joint.parent, joint.child}
    ends = [
        (origins[j.parent], origins[j.child])
        for j in model.structure.joints
        if j.child in carriers and j.parent in origins
    ]
    ends.append(
        (
            origins[model.structure.compiled.frames[model.structure.frame(frame)].body],
            forward_kinematics(model, q, frame)[:, :3, 3],
        )
    )
    return np.transpose(ends, (2, 0, 1, 3))


def _rounded(model: Model, q: Floats, part: Part) -> Layer | None:
    """A round shape of the robot, as a thick line."""
    if not isinstance(shape := part.shape, Sphere | Capsule | Cylinder):
        return None
    half = (
        1e-3 if isinstance(shape, Sphere) else max(shape.length / 2 - shape.radius * isinstance(shape, Cylinder), 1e-3)
    )
    axis = _placed(_poses(model, q, part), np.array([[[0, 0, -half], [0, 0, half]]]))
    return Layer("Arm", SKY, "lines", axis, size=2 * shape.radius)


def _edges(shape: Shape, size: float) -> Floats:
    """A wire frame, (n, 2, 3). A half-space is a grid of about the size."""
    if isinstance(shape, Box | ConvexHull):
        signs = list(product((0, 1), repeat=3))
        if isinstance(shape, Box):
            corners = (np.array(signs) - 0.5) * [shape.x, shape.y, shape.z]
            return corners[[(a, b) for a, b in combinations(range(8), 2) if (a ^ b).bit_count() == 1]]
        from scipy.spatial import ConvexHull as Hull

        faces = Hull(shape.vertices).simplices
        pairs = np.unique(np.sort(np.stack([faces, np.roll(faces, 1, axis=1)], axis=-1).reshape(-1, 2)), axis=0)
        return shape.vertices[pairs[:: len(pairs) // 100 + 1]]
    if not isinstance(shape, Sphere | Capsule | Cylinder):
        lines = np.array([[[x, -2, 0], [x, 2, 0]] for x in np.linspace(-2, 2, 17)]) * size
        return np.concatenate([lines, lines[..., [1, 0, 2]]])
    angles = np.linspace(0, 2 * np.pi, 13)
    points = shape.radius * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    ring, up = np.stack([points[:-1], points[1:]], axis=1), np.array([0, 0, getattr(shape, "length", 0) / 2])
    edges = [ring - up, ring + up, np.stack([points[:-1:3] - up, points[:-1:3] + up], axis=1)]
    if not isinstance(shape, Cylinder):
        for arcs in (ring[..., [0, 2, 1]], ring[..., [2, 0, 1]]):
            edges.append(arcs + np.sign(arcs[..., 2].sum(axis=1))[:, None, None] * up)
    return np.concatenate(edges)


def _within(edges: Floats, middle: Floats, radius: float) -> Floats:
    """The parts of the edges that are in a ball, so that a large table does not make the arm small."""
    start, along = edges[:, 0] - middle, edges[:, 1] - edges[:, 0]
    squared = np.maximum(np.sum(along**2, axis=1), 1e-18)
    nearest = -np.sum(start * along, axis=1) / squared
    half = np.sqrt(np.maximum(nearest**2 + (radius**2 - np.sum(start**2, axis=1)) / squared, 0))
    shares = np.clip(np.column_stack([nearest - half, nearest + half]), 0, 1)
    return (edges[:, :1] + shares[..., None] * along[:, None])[shares[:, 1] > shares[:, 0]]
