"""The core's collision queries. A row of a proximity is: pair, distance, two points, normal, gradient."""

from collections.abc import Callable, Sequence
from enum import Enum

from numpy.typing import ArrayLike

from ._core_portable import Tree
from .arrays import Flags, Floats

__all__ = ["CollisionScene", "Convex", "Form"]

class Form(Enum):
    CAPSULE = 0
    BOX = 1
    CYLINDER = 2
    ELLIPSOID = 3
    HULL = 4
    HALF_SPACE = 5

class Convex:
    def __init__(self, form: Form, half_extents: Sequence[float], points: ArrayLike, /) -> None: ...
    def bounds(self) -> list[list[float]]: ...
    @staticmethod
    def mesh(corners: ArrayLike, surfaces: Sequence[int], probes: ArrayLike, rounding: float, /) -> Convex: ...

class CollisionScene:
    def __init__(
        self,
        tree: Tree,
        solids: Sequence[tuple[Convex, int, Sequence[float]]],  # shape, axis, pose
        pairs: Sequence[Sequence[int]],
        allowances: Sequence[tuple[int, float]],  # pair, m
        /,
    ) -> None: ...
    def collides(self, q: ArrayLike, margin: float, /) -> bool | Flags: ...
    def clearance(self, q: ArrayLike, /) -> Floats: ...
    def distances(self, q: ArrayLike, /) -> Floats: ...
    def closest(self, q: ArrayLike, /) -> Floats: ...
    def closer_than(self, q: ArrayLike, cutoff: float, /) -> Floats: ...
    def detour(
        self,
        starts: Sequence[Sequence[float]],
        goals: Sequence[Sequence[float]],
        low: Sequence[float],
        high: Sequence[float],
        margin: float,
        attempts: int,
        seed: int,
        allows: Callable[[list[float]], bool] | None,
        /,
    ) -> tuple[int, int, list[list[float]]] | None: ...
    def travel(self, q: ArrayLike, step: ArrayLike, /) -> Floats: ...
    def sweep(self, q: ArrayLike, step: ArrayLike, margin: float, /) -> Floats: ...  # pair, fraction
