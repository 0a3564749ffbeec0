"""The force that each joint transmits, by Newton's law for all the bodies beyond it."""

from collections.abc import Sequence

import numpy as np

from ...base.arrays import Flags, Floats
from ...base.errors import InputError, suggestion
from ...dynamics.loads import Load
from ...kinematics.poses import forward_kinematics, jacobian, jacobian_derivative
from ...model.model import Model
from ...numerics.transforms import rotate
from ..muscles.reactions import undetermined_by


def bodies_beyond(model: Model, joints: Sequence[str]) -> Floats:
    """(joints, bodies): 1 for each body that hangs on the joint."""
    known = [joint.name for joint in model.structure.joints]
    for name in joints:
        if name not in known:
            raise InputError(f"the model has no joint {name!r}", suggestion(name, known))
    if len(joints) and (obstacle := undetermined_by(model)):
        raise InputError(
            f"the joint loads of a model with {obstacle} are not determined", "Leave them out of the cost."
        )
    carrier = {joint.child: joint for joint in model.structure.joints}
    beyond = np.zeros((len(joints), len(model.body_names)))
    for column, body in enumerate(model.body_names):
        while joint := carrier.get(body):
            beyond[:, column] += [name == joint.name for name in joints]
            body = joint.parent
    return beyond


def needed_forces(model: Model, state: Floats, loads: Sequence[Load], which: Flags) -> Floats:
    """What must act on each body beside gravity and the loads, (n, bodies, 3), in the world. Zero unless `which`."""
    q, v, a = state
    forces = np.zeros((len(q), len(model.body_names), 3))
    for n in np.flatnonzero(which):
        body = model.structure.description.bodies[n]
        slopes = jacobian(model, q, body.name)
        spin = _times(slopes[:, 3:], v)
        change = _times(slopes, a) + _times(jacobian_derivative(model, q, v, body.name), v)
        arm = rotate(forward_kinematics(model, q, body.name), np.array(body.center))
        centre = change[:, :3] + np.cross(change[:, 3:], arm) + np.cross(spin, np.cross(spin, arm))
        forces[:, n] = body.mass * (centre - model.gravity)
    carriers = {frame.name: frame.body for frame in model.structure.description.frames}
    for load in loads:
        if (name := carriers.get(load.frame, load.frame)) in model.body_names:
            forces[:, model.body_names.index(name)] -= np.asarray(load.force)
    return forces


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[..., None])[..., 0]
