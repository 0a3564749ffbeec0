"""A legged robot's feet, and the soles that their collision shapes give them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from ...base.arrays import Floats
from ...base.errors import InputError, ModelError, listing
from ...collision.meshes import Mesh
from ...collision.parts import Part, axis_of
from ...collision.shapes import Capsule, ConvexHull, Cylinder, Sphere
from ...kinematics.poses import center_of_mass, forward_kinematics
from ...model.description import WORLD
from ...model.model import Model
from ...numerics.transforms import apply, invert

_LEVEL = 0.004  # Of the robot's size: points of a foot that are this near its lowest belong to the sole.
_FOOT = 0.1  # Likewise, for a limb to end in a foot.
_MOST_CORNERS = 6


@dataclass(frozen=True, eq=False)
class Sole:
    """All in the frame of the foot."""

    frame: str
    centres: Floats  # (n, 3), m: the foot is the hull of these balls.
    radii: Floats  # (n,)
    corners: Floats  # (k, 3), of the support polygon; one or two for a point or an edge
    normal: Floats  # (3,): up, when it stands flat

    def heights(self, poses: Floats) -> Floats:
        """Of its lowest point, at each of the frame's poses."""
        return (poses[..., 2, :3] @ self.centres.T - self.radii).min(axis=-1) + poses[..., 2, 3]


def upright_pose(model: Model) -> Floats:
    """The default pose, with the free base at the origin and not turned.

    A joint that defaults to a limit because zero is beyond it is put at zero, where soles are drawn flat.
    """
    q, joint = model.default_q.copy(), next(joint for joint in model.structure.joints if joint.quaternion_speeds == 6)
    q[((q == model.lower) & (q > 0)) | ((q == model.upper) & (q < 0))] = 0
    q[[model.coordinate_names.index(c.name) for c in joint.positions]] = 0, 0, 0, 0, 0, 0, 1
    return q


def standing_height(model: Model, soles: Sequence[Sole]) -> float:
    """Of the mass centre above the soles, m: the size by which tolerances are scaled."""
    q = upright_pose(model)
    lowest = min(sole.heights(forward_kinematics(model, q, sole.frame)) for sole in soles)
    return abs(float(center_of_mass(model, q)[2] - lowest))


def find_soles(
    model: Model, parts: Sequence[Part], feet: Sequence[str], given: Mapping[str, Sequence[Sequence[float]]]
) -> list[Sole]:
    """Without `feet`, they are those of `given`, or the ends of the limbs that reach lowest in the default pose."""
    q, parts = upright_pose(model), [part for part in parts if part.is_robot and axis_of(model, part.body)]
    balls = [_balls(part, forward_kinematics(model, q, part.body) @ part.pose) for part in parts]
    lows = [float((centres[:, 2] - radii).min()) for centres, radii in balls]
    size = float(center_of_mass(model, q)[2]) - min(lows, default=0.0)
    above = {joint.child: joint.parent for joint in model.structure.joints}

    def chain(body: str) -> list[str]:
        return [body, *chain(above[body])] if body != WORLD else []

    if not (feet := feet or list(given)):
        low = [part.body for part, height in zip(parts, lows, strict=True) if height < min(lows) + _FOOT * size / 2]
        joints = {
            body: [link for link in chain(body) if axis_of(model, link) == axis_of(model, body)][-1] for body in low
        }
        ends = dict.fromkeys(joints.values())
        feet = [end for end in ends if not any(end in chain(other)[1:] for other in ends)]
    if not feet:
        raise ModelError(
            "the robot has no collision shapes, so its feet are not known", _GIVE, path=model.structure.path
        )
    if unknown := [frame for frame in given if frame not in feet]:
        raise InputError(f"the setting soles names {listing(unknown)}", f"The feet are {listing(feet)}.")
    soles = []
    for frame in feet:
        X_WF, body = (
            forward_kinematics(model, q, frame),
            model.structure.compiled.frames[model.structure.frame(frame)].body,
        )
        found = [
            ball
            for part, ball in zip(parts, balls, strict=True)
            if axis_of(model, body) in (axis_of(model, link) for link in chain(part.body))
        ]
        if frame in given:
            found = [(apply(X_WF, np.array(given[frame], float)), np.zeros(len(given[frame])))]
        if not found:
            raise ModelError(f"the foot {frame!r} has no collision shape", _GIVE, path=model.structure.path)
        centres, radii = map(np.concatenate, zip(*found, strict=True))
        bottoms = centres - np.outer(radii, [0, 0, 1])
        corners = _outline(bottoms[bottoms[:, 2] <= bottoms[:, 2].min() + _LEVEL * max(size, -bottoms[:, 2].min())])
        soles.append(Sole(frame, apply(invert(X_WF), centres), radii, apply(invert(X_WF), corners), X_WF[2, :3]))
    return soles


_GIVE = "Give each sole's corners in its link's frame, as in soles = { left_foot = [[-0.1, -0.05, -0.04], ...] }."


def _balls(part: Part, pose: Floats) -> tuple[Floats, Floats]:
    """Whose hull is the shape, or for a round one nearly so."""
    shape, radius = part.shape, 0.0
    if isinstance(shape, Sphere):
        points, radius = np.zeros((1, 3)), shape.radius
    elif isinstance(shape, Capsule):
        points, radius = np.outer([-0.5, 0.5], [0, 0, shape.length]), shape.radius
    elif isinstance(shape, Cylinder):
        turns = np.arange(32) * np.pi / 16
        rim = shape.radius * np.column_stack([np.cos(turns), np.sin(turns)])
        points = np.array([[*point, end * shape.length] for point in rim for end in (-0.5, 0.5)])
    else:
        points = shape.vertices if isinstance(shape, ConvexHull | Mesh) else np.array([*product(*shape._bounds.T)])
    return apply(pose, points), np.full(len(points), radius)


def _outline(points: Floats) -> Floats:
    """The hull of points that are level, less the corners that add least to its area."""
    from scipy.spatial import ConvexHull as Hull

    flat = points[:, :2] - points[:, :2].mean(axis=0)
    _, spread, axes = np.linalg.svd(np.vstack([flat, np.zeros((2, 2))]), full_matrices=False)
    if spread[1] < 1e-4:
        return points[list(dict.fromkeys([(flat @ axes[0]).argmin(), (flat @ axes[0]).argmax()]))]
    kept = Hull(flat).vertices
    while len(kept) > _MOST_CORNERS:
        before, after = (flat[np.roll(kept, shift)] - flat[kept] for shift in (1, -1))
        kept = np.delete(kept, np.abs(before[:, 0] * after[:, 1] - before[:, 1] * after[:, 0]).argmin())
    return points[kept]
