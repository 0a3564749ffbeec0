"""Single fixed poses, for building models."""

import math
from collections.abc import Sequence

import numpy as np

from ..base.arrays import Floats

Vector = tuple[float, ...]
X, Y, Z = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
ORIGIN = (0.0, 0.0, 0.0)
LARGEST_TURN = 2 * math.pi + 0.01  # A whole turn as people round it. A larger fixed angle is likely in degrees.


def translation(offset: Sequence[float] | Floats = ORIGIN) -> Floats:
    pose = np.eye(4)
    pose[:3, 3] = offset
    return pose


def rotation(axis: Sequence[float], angle: float) -> Floats:
    """A turn about a unit axis through the origin."""
    (x, y, z), sin, cos = axis, math.sin(angle), math.cos(angle)
    k = 1 - cos
    return np.array(
        [
            [cos + k * x * x, k * x * y - sin * z, k * x * z + sin * y, 0],
            [k * x * y + sin * z, cos + k * y * y, k * y * z - sin * x, 0],
            [k * x * z - sin * y, k * y * z + sin * x, cos + k * z * z, 0],
            [0, 0, 0, 1],
        ]
    )


def invert(pose: Floats) -> Floats:
    inverse = translation(-pose[:3, 3] @ pose[:3, :3])
    inverse[:3, :3] = pose[:3, :3].T
    return inverse


def apply(pose: Floats, point: Sequence[float] | Floats) -> Floats:
    """A point of the pose's frame in its parent; both may have batch axes."""
    return rotate(pose, point) + pose[..., :3, 3]


def rotate(pose: Floats, vector: Sequence[float] | Floats) -> Floats:
    return np.einsum("...ij,...j->...i", pose[..., :3, :3], vector)


def z_along(direction: Sequence[float]) -> Floats:
    """A rotation whose z is the unit vector `direction`. For Z it is the identity."""
    x, y, z = direction
    sign = -1.0 if z < 0 else 1.0
    k = 1 / (1 + abs(z))
    return np.array(
        [
            [1 - k * x * x, -sign * k * x * y, x, 0],
            [-k * x * y, sign * (1 - k * y * y), y, 0],
            [-sign * x, -y, z, 0],
            [0, 0, 0, 1],
        ]
    )


def unit(vector: Sequence[float]) -> Vector | None:
    """The direction of a vector, or None if it has none."""
    length = math.hypot(*vector)
    return tuple(component / length for component in vector) if 1e-12 < length < math.inf else None


def zxy_angles(axes: Floats) -> Floats:
    """(..., 3): the turns about z, the new x and the newer y that make up rotations, (..., 3, 3)."""
    first, last = np.arctan2(-axes[..., 0, 1], axes[..., 1, 1]), np.arctan2(-axes[..., 2, 0], axes[..., 2, 2])
    return np.stack([first, np.arcsin(np.clip(axes[..., 2, 1], -1, 1)), last], axis=-1)


def xyz_angles(axes: Floats) -> Floats:
    """Likewise about x, the new y and the newer z."""
    return zxy_angles(axes[..., [1, 2, 0], :][..., [1, 2, 0]])


def roll_pitch_yaw(roll: float, pitch: float, yaw: float) -> Floats:
    """About the fixed x, y and z in turn, as in a URDF."""
    return rotation(Z, yaw) @ rotation(Y, pitch) @ rotation(X, roll)
