"""Which of a free body's contacts can carry load: those that stand still, and are not above another."""

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Flags, Floats
from ...kinematics.poses import center_of_mass
from ...model.model import Model
from .contacts import Patch

_SAME_SURFACE = np.cos(np.radians(45))  # Between two normals. A wall is no floor.


@dataclass(frozen=True)
class Tolerances:
    """How nearly a foot must rest on the floor. They allow for a sole's give, and for a simulator's soft contact."""

    height: float  # m
    speed: float  # m/s

    @classmethod
    def of(cls, model: Model, size: float) -> "Tolerances":
        """`size`, m, is the distance from the mass centre to the feet: 7 mm and 5 cm/s for a small humanoid."""
        return cls(0.01 * size, 0.02 * float(np.sqrt((np.linalg.norm(model.gravity) or 9.81) * size)))


def idle_contacts(model: Model, q: Floats, v: Floats, patches: list[Patch]) -> list[tuple[Flags, Flags]]:
    """For each patch, where it is in the air and where it moves."""
    centre = center_of_mass(model, q)[..., None, :]
    size = max(float(np.linalg.norm(patch.points - centre, axis=-1).max(initial=0)) for patch in patches)
    near, up = Tolerances.of(model, size), -model.gravity / (np.linalg.norm(model.gravity) or 1.0)
    found, moves = [], [_least_speed(patch, v) > near.speed for patch in patches]
    for patch, is_moving in zip(patches, moves, strict=True):
        is_up = np.zeros(is_moving.shape, bool)
        for other in patches:
            normal = other.axes[..., 2]
            # Above both the other's own plane and its level, so that neither a slope nor a tilted sole misleads.
            rise = np.minimum(*(_lowest(patch, axis) - _lowest(other, axis) for axis in (normal, up)))
            is_alike = np.sum(normal * patch.axes[..., 2], axis=-1) > _SAME_SURFACE
            is_up = is_up | (other.active & is_alike & (rise > near.height))
        found.append((is_up, is_moving))
    return found


def _lowest(patch: Patch, axis: Floats) -> Floats:
    return np.sum(patch.points * axis[..., None, :], axis=-1).min(axis=-1)


def _least_speed(patch: Patch, v: Floats) -> Floats:
    twist = (patch.jacobian @ v[..., None])[..., None, :, 0]
    speeds = twist[..., :3] + np.cross(twist[..., 3:], patch.points - patch.origin[..., None, :])
    return np.linalg.norm(speeds, axis=-1).min(axis=-1)
