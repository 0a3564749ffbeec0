"""Errors of a model's shape: how they move its markers and its joints' centres."""

import numpy as np

from ...base.arrays import Floats
from ...ik.markers.gain import LinearFit
from ...model.description import WORLD, Marker
from ...model.model import Model
from ..lab.marker_placement import body_poses
from ..scaling.errors import ScalingErrors
from ..scaling.jacobians import shape_jacobian

_BALL = 2.0  # A hip's centre is found by regression, and is this much less sure than a hinge's.


def _centres(model: Model) -> list[Marker]:
    return [Marker(joint.name, joint.child, tuple(joint.in_child[:3, 3].tolist())) for joint in model.structure.joints]


def scaling_effects(linear: LinearFit, q: Floats, errors: ScalingErrors) -> tuple[Floats, Floats]:
    """For a unit of each independent error: the markers' moves, (frames, markers, 3, k), and the joints'."""
    markers, count = [*linear.markers, *_centres(linear.model)], errors.factors.size
    offsets = np.array(
        [errors.offsets.get(marker.name, np.zeros(3)) for marker in linear.markers]
        + [np.zeros(3)] * (len(markers) - len(linear.markers))
    )
    by_factor = shape_jacobian(linear.model, q, markers, errors.factors, offsets)
    moves = (by_factor.reshape(-1, count) @ errors.root[:count]).reshape(len(q), len(markers), 3, -1)
    fitted = [*errors.offsets]
    for n, marker in enumerate(linear.markers):
        if marker.name in fitted:
            at = count + 3 * fitted.index(marker.name)
            moves[:, n] += body_poses(linear.model, q, marker.body)[:, :3, :3] @ errors.root[at : at + 3]
    return moves[:, : len(linear.markers)], moves[:, len(linear.markers) :]


def centre_effects(linear: LinearFit, q: Floats, sigma: float) -> tuple[Floats, Floats]:
    """The same, if each joint truly turns about another point than the model's, and all fits in the default pose."""
    model, joints = linear.model, linear.model.structure.joints
    turning, root = model.structure.angles.turning - set(model.locked_names), model.structure.angles.root
    loose = [joint for joint in joints if joint.parent != WORLD and {*joint.velocity_names} & turning - root]
    carried = {WORLD: np.zeros((len(q), 3, 3 * len(loose)))}  # By body: how far it is from where the model has it.
    centres = []
    for joint in joints:
        centre = carried[joint.child] = carried[joint.parent]
        if joint in loose:
            at, size = (
                slice(3 * loose.index(joint), 3 * loose.index(joint) + 3),
                sigma
                * (_BALL if len(joint.velocity_names) == 3 and joint.parent in model.structure.root_bodies else 1),
            )
            near, far = (
                size
                * body_poses(model, q, body)[:, :3, :3]
                @ body_poses(model, model.default_q[None], body)[0, :3, :3].T
                for body in (joint.parent, joint.child)
            )
            centre, carried[joint.child] = centre.copy(), centre.copy()
            centre[..., at], carried[joint.child][..., at] = near, near - far
        centres.append(centre)
    return np.stack([carried[marker.body] for marker in linear.markers], axis=1), np.stack(centres, axis=1)
