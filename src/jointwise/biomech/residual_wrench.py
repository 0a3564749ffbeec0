"""The residuals of a free root as one force and one moment in the world's axes."""

import numpy as np

from ..base.arrays import Floats
from ..kinematics.poses import forward_kinematics, jacobian
from ..model.model import Model
from ..numerics.transforms import rotate


def residual_wrench(model: Model, q: Floats, tau: Floats) -> tuple[Floats, list[int]]:
    """(n_frames, 6), at the mass centre of the first free body; and the columns of tau that it stands for."""
    joint = next(joint for joint in model._joints if model._angles.root.intersection(joint.velocity_names))
    columns = [n for n, name in enumerate(model.velocity_names) if name in joint.velocity_names]
    inverse = np.linalg.pinv(jacobian(model, q, joint.child)[:, :, columns])
    wrench = np.einsum("nij,ni->nj", inverse, tau[:, columns])
    centre = model._description.bodies[model.body_names.index(joint.child)].center
    wrench[:, 3:] -= np.cross(rotate(forward_kinematics(model, q, joint.child), np.array(centre)), wrench[:, :3])
    return wrench, columns
