"""The core's pose IK."""

from collections.abc import Sequence
from enum import Enum
from typing import Any

from numpy.typing import ArrayLike

from ._core_portable import Tree
from .arrays import Floats

def crossings(wave: ArrayLike, /) -> Floats:
    """The two angles at which c + a cos + b sin is nearest zero, given (c, a, b)."""

class Orientation(Enum):
    FREE = 0
    AXIS = 1
    WHOLE = 2

class AxisTriple(Enum):
    NONE = 0
    MEET = 1
    PARALLEL = 2

class PoseProblem:
    def __init__(
        self,
        tree: Tree,
        tasks: Sequence[tuple[int, bool, Orientation, Sequence[float], int]],  # frame, position, .., basis, partner
        unknowns: Sequence[tuple[int, float, float, bool, float]],  # index in v, limits, periodic, spread
        lower: Sequence[float],
        upper: Sequence[float],
        length: float,
        /,
    ) -> None: ...

class BranchMethod:
    def __init__(
        self,
        problem: PoseProblem,
        triple: AxisTriple,
        order: int,
        defect: float,
        orders: Sequence[int],
        samples: int,
        /,
    ) -> None: ...
    def solve_one(self, target: ArrayLike, start: ArrayLike, /) -> tuple[Floats, int, bool, bytes] | None:
        """q, count, complete, and the numbers of target and start. None unless both are single and sound."""
    def solve(
        self, target: ArrayLike, start: ArrayLike, seeds: Floats | None, wants_outside: bool, /
    ) -> tuple[Floats, Any, Any, Floats, Floats]:
        """q within the limits, count, complete, q outside them (or the target, if not wanted), and the legal start."""

class PoseSolver:
    def __init__(
        self,
        problem: PoseProblem,
        form: int,
        damping: float,
        step: float,
        max_iterations: int,
        position_tolerance: float,
        orientation_tolerance: float,
        keeps_limits: bool,
        restarts: int,
        seed: int,
        branches: BranchMethod | None,
        /,
    ) -> None: ...
    def solve(
        self, target: ArrayLike, start: ArrayLike, stacked: bool, traced: bool, /
    ) -> tuple[Floats, Any, Any, Any, Any, Any, Floats, Any, list[float] | None]:
        """q, why it stopped, both errors, iterations, restarts, the start used, whether it was moved, and history."""

class Redundancy:
    def __init__(
        self, whole: BranchMethod, exact: PoseSolver, rest: BranchMethod | None, held: int, grid: Sequence[float], /
    ) -> None: ...
    def solve(
        self, target: ArrayLike, start: ArrayLike, values: Sequence[float], wants_outside: bool, /
    ) -> tuple[Floats, Any, Any, Floats, Floats]:
        """As `BranchMethod.solve`. Without values, at the grid's."""
    def value_at(self, q: ArrayLike, /) -> Floats: ...
