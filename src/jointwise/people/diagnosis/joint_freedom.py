"""Whether the markers turn about a joint in a way that the model does not allow."""

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Flags, Floats, thinned
from ...ik.markers.gain import marker_jacobian
from ...ik.markers.matching import Matching
from ...kinematics.poses import forward_kinematics
from ...model.model import Model
from ...numerics.transforms import apply

_FRAMES = 40
_LEVER = 0.02  # m; a turn that moves the markers by less than this a radian is not seen.
# The error that a turn takes away counts if it is as large as an outlier, or is most of all there is (by its square).
# Skin that slides can come to that, so the suspicion is strong only at the second figure of each pair.
_LARGE = (0.04, 0.06)  # m
_MOST = (0.5, 0.7)
_LEAST = 0.01  # m


@dataclass(frozen=True)
class StiffJoint:
    name: str
    bodies: frozenset[str]  # From the root to the ends of its limb.
    angle: float  # rad, of the turn that the markers ask for in a typical frame
    explained: float  # m, root of the summed squares: the marker error that the turn takes away
    is_strong: bool


def pose_basis(model: Model, matching: Matching, q: Floats, seen: Flags) -> Floats:
    """(frames, 3 markers, nv): orthonormal columns that span how the pose can move the markers that are `seen`."""
    free = [name not in model.locked_names for name in model.velocity_names]
    markers = [model.structure.description.markers[index] for index in matching.indices]
    allowed = marker_jacobian(model, q, markers)[..., free] * seen[..., None]
    basis, strength, _ = np.linalg.svd(allowed.reshape(len(q), seen[0].size, sum(free)), full_matrices=False)
    return basis * (strength[:, None] > 1e-6)


def stiff_joints(model: Model, matching: Matching, q: Floats, error: Floats) -> list[StiffJoint]:
    """Give each joint in turn three more axes, and see, to first order, how much marker error they take away.

    `error`, (frames, markers, 3), is from the markers' usual places. The likeliest joint comes first.
    """
    rows = thinned(len(q), _FRAMES)
    q, seen, error = q[rows], ~np.isnan(error[rows]), np.nan_to_num(error[rows])
    points = model.structure.tree.marker_positions(q)[:, matching.indices]
    bodies = [model.structure.description.markers[index].body for index in matching.indices]
    basis = pose_basis(model, matching, q, seen)
    error = error.reshape(len(q), -1, 1)
    total = np.sum((error - basis @ (basis.swapaxes(1, 2) @ error)) ** 2, axis=(1, 2))

    beyond = {joint.child: {joint.child} for joint in model.structure.joints}
    for joint in reversed(model.structure.joints):
        beyond.get(joint.parent, set()).update(beyond[joint.child])
    suspects = []
    for joint in model.structure.joints:
        if not (moved := np.array([body in beyond[joint.child] for body in bodies])).any():
            continue
        arms = points - apply(forward_kinematics(model, q, joint.child), joint.in_child[:3, 3])[:, None]
        turns = np.cross(np.eye(3), arms[:, :, None]).swapaxes(2, 3) * (seen & moved[:, None])[..., None]
        turns = turns.reshape(len(q), -1, 3)
        turns -= basis @ (basis.swapaxes(1, 2) @ turns)
        pull = turns.swapaxes(1, 2) @ error
        angles = np.linalg.solve(turns.swapaxes(1, 2) @ turns + _LEVER**2 * np.eye(3), pull)
        gain, turned = (np.sum(angles * other, axis=(1, 2)) for other in (pull, angles))
        # The upper quartile: a joint need not bend all the time, but a stray marker's few frames must not count.
        explained, angle, whole = (float(np.sqrt(np.percentile(part, 75))) for part in (gain, turned, total))
        counts, is_strong = (
            explained > large or (explained > _LEAST and explained**2 > most * whole**2)
            for large, most in zip(_LARGE, _MOST, strict=True)
        )
        if counts:
            limb = frozenset(beyond[joint.child]).union(body for body in beyond if joint.child in beyond[body])
            suspects.append(StiffJoint(joint.name, limb, angle, explained, is_strong))
    return sorted(suspects, key=lambda joint: -joint.explained)
