"""The residuals of a free root as one force and one moment in the world's axes."""

import numpy as np

from ...base.arrays import Floats
from ...kinematics.poses import forward_kinematics, jacobian
from ...model.model import Model
from ...numerics.transforms import rotate


def residual_wrench(model: Model, q: Floats, tau: Floats) -> tuple[Floats, list[int]]:
    """(n_frames, 6), at the mass centre of the first free body; and the columns of tau that it stands for."""
    slopes, arm, columns = _root(model, q)
    wrench = np.einsum("nij,ni->nj", np.linalg.pinv(slopes), tau[:, columns])
    wrench[:, 3:] -= np.cross(arm, wrench[:, :3])
    return wrench, columns


def root_twist(model: Model, q: Floats, v: Floats) -> Floats:
    """(n_frames, 6), of that same point."""
    slopes, arm, columns = _root(model, q)
    twist = np.einsum("nij,nj->ni", slopes, v[:, columns])
    twist[:, :3] += np.cross(twist[:, 3:], arm)
    return twist


def _root(model: Model, q: Floats) -> tuple[Floats, Floats, list[int]]:
    """The first free body's Jacobian by its own joint, the way from its origin to its mass centre, and the columns."""
    joint = next(joint for joint in model.structure.joints if joint.child in model.structure.root_bodies)
    columns = [n for n, name in enumerate(model.velocity_names) if name in joint.velocity_names]
    centre = model.structure.description.bodies[model.body_names.index(joint.child)].center
    arm = rotate(forward_kinematics(model, q, joint.child), np.array(centre))
    return jacobian(model, q, joint.child)[:, :, columns], arm, columns
