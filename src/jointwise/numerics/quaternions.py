"""Poses to and from a position and a quaternion."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import Floats, as_floats, broadcast_batches, require_finite
from ..base.errors import InputError, require_choice
from .lie import so3_exp, so3_log

Order = Literal["xyzw", "wxyz"]


def make_pose(position: ArrayLike, quaternion: ArrayLike | None = None, order: Order = "xyzw") -> Floats:
    """The pose, (..., 4, 4), at a position, (..., 3), turned by a quaternion, (..., 4), of any length but zero."""
    position = require_finite(as_floats(position, "position", (3,)), "position")
    rotation = np.eye(3)
    if quaternion is not None:
        parts = np.roll(require_finite(as_floats(quaternion, "quaternion", (4,)), "quaternion"), -_shift(order), -1)
        if (np.abs(parts).max(axis=-1) < 1e-9).any():
            raise InputError("a quaternion is zero", "No rotation is 0 0 0 1 in the order x y z w.")
        parts = parts / np.abs(parts).max(axis=-1, keepdims=True)
        sine = np.linalg.norm(parts[..., :3], axis=-1, keepdims=True) + 1e-150
        rotation = so3_exp(
            parts[..., :3] * (np.copysign(2, parts[..., 3:]) * np.arctan2(sine, np.abs(parts[..., 3:])) / sine)
        )
    batch = broadcast_batches(position=position.shape[:-1], quaternion=rotation.shape[:-2])
    pose = np.zeros((*batch, 4, 4))
    pose[..., :3, :3], pose[..., :3, 3], pose[..., 3, 3] = rotation, position, 1
    return pose


def split_pose(pose: ArrayLike, order: Order = "xyzw") -> tuple[Floats, Floats]:
    """The position, (..., 3), and the unit quaternion, (..., 4) with w >= 0, of a pose, (..., 4, 4)."""
    matrix = as_floats(pose, "pose", (4, 4))
    turn = so3_log(matrix[..., :3, :3])
    half = np.linalg.norm(turn, axis=-1, keepdims=True) / 2
    quaternion = np.concatenate([turn * np.sinc(half / np.pi) / 2, np.cos(half)], axis=-1)
    return matrix[..., :3, 3].copy(), np.roll(quaternion, _shift(order), -1)


def _shift(order: str) -> int:
    return require_choice(order, ("xyzw", "wxyz"), "quaternion order")
