"""What a scene's queries return."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..base.arrays import Flags, Floats, freeze

PairNames = tuple[str, str] | NDArray[np.str_]  # Two names for one pose; (..., 2) for several.


@dataclass(frozen=True, eq=False)
class Proximity:
    """Where two shapes come closest, in the world frame. With no pair to check: empty names, and infinity.

    Attributes:
        pair: The names of the two shapes.
        distance: (...), m. Negative in an overlap: minus the shortest translation that parts the two.
        points: (..., 2, 3), m: one on each shape. The second is the first plus distance * normal.
        normal: (..., 3), of unit length: moving the second shape along it increases the distance.
        gradient: (..., nv): the distance changes at the rate gradient @ v.
    """

    pair: PairNames
    distance: Floats
    points: Floats
    normal: Floats
    gradient: Floats

    def __post_init__(self) -> None:
        freeze(self)


@dataclass(frozen=True, eq=False)
class SegmentCheck:
    """Whether a whole motion keeps its margin, and where it first does not.

    Attributes:
        free: (...).
        fraction: (...), from 0 to 1: all of the motion before this part of it is free. 1 where `free`.
        pair: The shapes that stop it; empty names where `free`.
    """

    free: Flags
    fraction: Floats
    pair: PairNames

    def __post_init__(self) -> None:
        freeze(self)
