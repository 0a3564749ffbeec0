"""What a scene's queries return."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..base.arrays import Flags, Floats, freeze

PairNames = tuple[str, str] | NDArray[np.str_]  # Two names for one pose; (..., 2) for several.


@dataclass(frozen=True, eq=False)
class Proximity:
    """Where two shapes come closest, in the world frame. With no pair to check: empty names, and infinity."""

    pair: PairNames
    distance: Floats  # (...), m. Negative in an overlap: minus the shortest translation that parts the two.
    points: Floats  # (..., 2, 3), m: one on each shape. The second is the first plus distance * normal.
    normal: Floats  # (..., 3), of unit length: moving the second shape along it increases the distance.
    gradient: Floats  # (..., nv): the distance changes at the rate gradient @ v.

    def __post_init__(self) -> None:
        freeze(self)


@dataclass(frozen=True, eq=False)
class SegmentCheck:
    """Whether a whole motion keeps its margin, and where it first does not."""

    free: Flags  # (...)
    fraction: Floats  # (...), from 0 to 1: all of the motion before this part of it is free. 1 where `free`.
    pair: PairNames  # The shapes that stop it; empty names where `free`.

    def __post_init__(self) -> None:
        freeze(self)
