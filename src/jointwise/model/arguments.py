"""Checks of what callers pass to the builders and the edits."""

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import Floats, as_floats, require_finite
from ..base.errors import InputError
from ..numerics.lie import as_rigid
from ..numerics.transforms import translation


def as_finite(value: ArrayLike, name: str, *shape: int) -> Floats:
    """A finite array of exactly this shape, in which -1 stands for any length but zero."""
    array = as_floats(value, name)
    fits = array.ndim == len(shape) and all(n in (-1, m) for n, m in zip(shape, array.shape, strict=True))
    if not fits or not array.size:
        wanted = f"({', '.join('n' if n < 0 else str(n) for n in shape)})" if shape else "one number"
        raise InputError(f"{name} has shape {array.shape}, where {wanted} is needed")
    return require_finite(array, name)


def as_fixed_pose(value: ArrayLike | None, name: str) -> Floats:
    """One pose, the identity for None. Axes typed to a few digits become the nearest orthonormal ones."""
    if value is None:
        return translation()
    matrix = as_rigid(as_finite(value, name, 4, 4), name, 4)
    pose, (left, sizes, right) = translation(matrix[:3, 3]), np.linalg.svd(matrix[:3, :3])
    pose[:3, :3] = left @ right if np.abs(sizes - 1).max() > 1e-14 else matrix[:3, :3]
    return pose


def as_each(value: ArrayLike, name: str, count: int) -> list[float]:
    """`count` numbers, from that many or from one for all. They may be infinite."""
    array = as_floats(value, name)
    if array.shape not in ((), (count,)):
        raise InputError(f"{name} has shape {array.shape}, where one number or {count} are needed")
    if np.isnan(array).any():
        raise InputError(f"{name} holds NaN", "Use infinity for no limit.")
    return np.broadcast_to(array, count).tolist()
