"""A robot as a scene: its links, the obstacles, the targets and the tool's path."""

from itertools import product

import numpy as np

from ...base.arrays import Floats, Indices
from ...collision.meshes import Mesh, PointCloud
from ...collision.parts import Part
from ...collision.shapes import Box, Capsule, ConvexHull, Cylinder, HalfSpace, Shape
from ...kinematics.poses import forward_kinematics
from ...model.description import WORLD
from ...model.model import Model
from ...numerics.transforms import apply, invert
from ...report.charts import BLUE, GREEN, INK, ORANGE, PINK, RED, SKY
from ...report.viewer import Layer, Scene, Solid, hull_solid, round_solid
from ..results.plan import Plan

_FRAMES, _PATH_POINTS, _MOST_TARGETS, _MOST_POINTS = 200, 300, 60, 4000
PALE = "#c3c9d1"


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

    tool, bones = forward_kinematics(model, q, frame), bones_of(model, q, frame)
    shown = np.unique(np.linspace(0, len(plan.targets) - 1, _MOST_TARGETS).round().astype(int))
    shown = shown[np.isfinite(plan.targets[shown, 0, 3])]
    targets = plan.targets[shown, :3, 3]
    points = np.vstack([bones.reshape(-1, 3), targets])
    low, high = points.min(axis=0), points.max(axis=0)
    middle, size = (low + high) / 2, max(float(np.linalg.norm(high - low)), 0.1)

    solids, layers = _solids(plan, time, q, middle, size), []
    if sum(solid.name == "Arm" for solid in solids) < 3:
        layers.append(Layer("Arm", SKY, "lines", bones, size=size / 25))
        layers.append(Layer("Joints", BLUE, "points", bones[:, :, 0], size=size / 45))
    nearest = np.full((len(time), 1, 2, 3), np.nan)
    for scene, during in plan._scenes(time):
        nearest[during, 0] = (scene._to_obstacles or scene._apart._core).closest(q[during])[:, 2:8].reshape(-1, 2, 3)
    if np.isfinite(nearest).any():
        layers.append(Layer("The nearest pair", RED, "lines", nearest, size=size / 300))
        layers.append(Layer("The nearest pair", RED, "points", nearest[:, 0], size=size / 200))
    pointer = tool[:, None, None, :3, 3] + tool[:, None, None, :3, 2] * np.array([[0], [size / 10]])
    layers.append(Layer("The tool's z axis", INK, "arrows", pointer, size=size / 200))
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
    return Scene(time, up, layers, still(middle), solids, 0.5 * size)


def poses_of(model: Model, q: Floats, part: Part) -> Floats:
    return (
        forward_kinematics(model, q, part.body) @ part.pose
        if part.body != WORLD
        else np.tile(part.pose, (len(q), 1, 1))
    )


def bones_of(model: Model, q: Floats, frame: str) -> Floats:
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


def _solids(plan: Plan, time: Floats, q: Floats, middle: Floats, size: float) -> list[Solid]:
    """The collision shapes, each where it is at each time."""
    model, parts, poses, moved = plan.robot.model, {}, dict[str, Floats](), set()
    for scene, during in plan._scenes(time):
        for part in scene._contents.parts:
            parts[part.name] = part
            poses.setdefault(part.name, np.full((len(time), 4, 4), np.nan))[during] = poses_of(model, q[during], part)
            moved |= {part.name} if part.body != WORLD else set()
    solids = []
    for name, part in parts.items():
        kind = ("Arm", SKY) if part.is_robot else ("Parts", ORANGE) if name in moved else ("Obstacles", PALE)
        faces = faces_of(part.shape, apply(invert(part.pose), middle), size)
        solids.append(Solid(*kind, *faces, poses[name] if name in moved else poses[name][:1]))
    return solids


def faces_of(shape: Shape, middle: Floats, size: float) -> tuple[Floats, Indices]:
    """What is far larger than the scene, such as a floor, is drawn only near `middle`."""
    if isinstance(shape, Mesh):
        return shape.vertices, shape.faces
    if isinstance(shape, PointCloud):
        points = shape.vertices[:: len(shape.vertices) // _MOST_POINTS + 1]
        corners, faces = hull_solid(shape.radius * np.vstack([np.eye(3), -np.eye(3)]))
        return (points[:, None] + corners).reshape(-1, 3), (6 * np.arange(len(points))[:, None, None] + faces).reshape(
            -1, 3
        )
    if isinstance(shape, ConvexHull):
        return hull_solid(shape.vertices)
    if isinstance(shape, Capsule):
        return round_solid(np.full(3, shape.radius), shape.length)
    if isinstance(shape, Cylinder):
        return round_solid(np.array([shape.radius, shape.radius, 1e-6]), shape.length)
    if not isinstance(shape, Box | HalfSpace):
        return round_solid(shape._bounds[1])
    bounds = shape._bounds if isinstance(shape, Box) else np.array([[-1e6, -1e6, -0.01], [1e6, 1e6, 0]])
    near = np.clip(np.stack([middle - size, middle + size]), *bounds)
    return hull_solid(np.array([*product(*np.where(np.ptp(bounds, axis=0) > 4 * size, near, bounds).T)]))
