"""The core's muscle paths, Hill muscles and load sharing; see core/bindings/muscles.cpp."""

from collections.abc import Sequence
from enum import Enum

from numpy.typing import ArrayLike

from ._core_portable import Graph, Tree
from .arrays import Floats

class WrapShape(Enum):
    CYLINDER = 0
    SPHERE = 1
    ELLIPSOID = 2
    TORUS = 3

class PlaneMethod(Enum):
    HYBRID = 0
    MIDPOINT = 1
    AXIAL = 2

_Rows = Sequence[tuple[object, ...]]

class PathSet:
    def __init__(self, tree: Tree, graph: Graph, paths: Sequence[tuple[_Rows, _Rows, int, _Rows]], /) -> None: ...
    def lengths(self, q: ArrayLike, /) -> Floats: ...
    def measure(self, q: ArrayLike, /) -> Floats: ...
    def wrenches(self, q: ArrayLike, tensions: ArrayLike, /) -> Floats: ...

class MuscleSet:
    def __init__(self, curves: _Rows, muscles: _Rows, /) -> None: ...
    def tension(
        self, length: ArrayLike, speed: ArrayLike, activation: ArrayLike, passive: bool, elastic: Sequence[bool], /
    ) -> Floats: ...

def share_load(
    matrix: ArrayLike, target: ArrayLike, lower: ArrayLike, upper: ArrayLike, rows: int, columns: int, p: float, /
) -> Floats: ...
def feasible_ranges(
    matrix: ArrayLike, start: ArrayLike, lower: ArrayLike, upper: ArrayLike, rows: int, columns: int, /
) -> Floats: ...
