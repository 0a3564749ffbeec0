"""Rotations and rigid motions: exponential, logarithm and adjoint, accurate from zero to half a turn.

Twists are linear first. Leading axes are batch axes.
"""

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import Floats, as_floats
from ..base.engine import core
from ..base.errors import InputError


def so3_exp(rotation_vector: ArrayLike) -> Floats:
    """The rotation matrix, (..., 3, 3), of an axis times an angle, (..., 3)."""
    return core.so3_exp(rotation_vector)


def so3_log(rotation: ArrayLike) -> Floats:
    """The rotation vector, (..., 3) and at most pi long, of a rotation matrix, (..., 3, 3)."""
    matrix = as_rigid(rotation, "the rotation", 3)
    return core.so3_log(matrix.reshape(*matrix.shape[:-2], 9))


def so3_adjoint(rotation: ArrayLike) -> Floats:
    """The matrix that takes an angular velocity from B's axes to A's, given R_AB: that is R_AB itself."""
    return as_rigid(rotation, "the rotation", 3).copy()


def se3_exp(twist: ArrayLike) -> Floats:
    """The pose, (..., 4, 4), reached by following a twist, (..., 6), for unit time."""
    return core.se3_exp(twist)


def se3_log(pose: ArrayLike) -> Floats:
    """The twist, (..., 6), whose exponential is the pose, (..., 4, 4). It turns by at most pi."""
    matrix = as_rigid(pose, "the pose", 4)
    return core.se3_log(matrix.reshape(*matrix.shape[:-2], 16))


def se3_adjoint(pose: ArrayLike) -> Floats:
    """The matrix, (..., 6, 6), that takes a twist from frame B to frame A, given the pose X_AB."""
    matrix = as_rigid(pose, "the pose", 4)
    rotation, position = matrix[..., :3, :3], matrix[..., :3, 3:]
    adjoint = np.zeros((*matrix.shape[:-2], 6, 6))
    adjoint[..., :3, :3] = adjoint[..., 3:, 3:] = rotation
    adjoint[..., :3, 3:] = np.cross(position, rotation, axis=-2)
    return adjoint


def as_rigid(value: ArrayLike, name: str, size: int) -> Floats:
    """Refuse what is not a rigid motion, beyond the rounding of typed numbers. NaN passes."""
    matrix = as_floats(value, name, (size, size))
    rotation = matrix[..., :3, :3]
    with np.errstate(invalid="ignore", over="ignore"):
        skewed = np.abs(rotation.swapaxes(-1, -2) @ rotation - np.eye(3)) > 1e-3
        if skewed.any() or (np.linalg.det(rotation) < 0).any():
            raise InputError(f"{name} is not rigid: its axes are not orthonormal and right-handed")
    if size == 4 and (np.abs(matrix[..., 3, :] - (0, 0, 0, 1)) > 1e-9).any():
        raise InputError(f"{name} does not end in the row 0 0 0 1", "Check whether it is transposed.")
    return matrix
