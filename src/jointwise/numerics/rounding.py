"""How precisely numbers were typed."""

import numpy as np
from numpy.typing import ArrayLike

_MEASURED = 1e-3  # rad or m: how far beyond a limit an encoder may read a joint that rests on it


def rounding_of(values: ArrayLike, fewest: int = 3) -> float:
    """Half a unit of the last decimal that any of them has. With under `fewest` decimals they are round, and exact."""
    numbers = np.asarray(values, float)
    for decimals in range(10):
        if np.allclose(numbers, np.round(numbers, decimals), rtol=0, atol=1e-12):
            return 0.5 * 10.0**-decimals if decimals >= fewest else 0.0
    return 0.0


def pose_rounding(position: ArrayLike, quaternion: ArrayLike = ()) -> float:
    """The most by which rounding has moved a pose, with m and rad counted alike."""
    return float(np.hypot(np.sqrt(3) * rounding_of(position), 4 * rounding_of(quaternion)))


def limit_slack(values: ArrayLike) -> float:
    """How far beyond a joint limit these typed or measured values may lie, and still be meant to lie on it."""
    return max(_MEASURED, rounding_of(values, fewest=2))
