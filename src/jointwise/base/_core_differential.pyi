"""The core's differential IK, and its following of a person."""

from collections.abc import Sequence
from enum import Enum
from typing import Any

from numpy.typing import ArrayLike, NDArray

from ._core_collision import CollisionScene
from ._core_portable import Tree
from .arrays import Floats

__all__ = ["DifferentialSolver", "GoalKind", "TaskKind", "follow_person", "solve_quadratic_program"]

class TaskKind(Enum):
    FRAME = 0
    MASS_CENTRE = 1
    GIVEN = 2

class DifferentialSolver:
    def __init__(
        self,
        tree: Tree,
        tasks: Sequence[tuple[TaskKind, int, Sequence[float], bool]],  # kind, frame, weights, in the target's axes
        limits: Sequence[tuple[float, float, float, float, float, bool]],  # The range, the three rates, and locked
        dt: float,
        mass: float,
        fixed_moment: Sequence[float],
        keeps_direction: bool,
        scene: CollisionScene | None,
        clearances: Sequence[float],  # One for each pair of the scene
        /,
    ) -> None: ...
    # Given: q, v, a, targets, twists, mass centre, posture, time left, (count, A, lower, upper), (error, Jacobian).
    # Found: q, v, a, status, scale, errors, and the limits met.
    def step(self, given: tuple[Any, ...], /) -> tuple[Any, ...] | None: ...
    def step_all(self, given: tuple[Any, ...], count: int, /) -> tuple[NDArray[Any], ...]: ...
    def jacobian(self, q: ArrayLike, /) -> Floats: ...  # Weighted and flat.

def solve_quadratic_program(
    hessian: ArrayLike, b: ArrayLike, matrix: ArrayLike, lower: Sequence[float], upper: Sequence[float], /
) -> Floats | None: ...

class GoalKind(Enum):
    POINT = 0
    DIRECTION = 1
    MASS_CENTRE = 2

_Point = tuple[int, Sequence[float]]  # axis, location

def follow_person(
    tree: Tree,
    goals: Sequence[tuple[GoalKind, _Point, _Point]],  # to, from
    joints: Sequence[Sequence[float]],  # lower, upper, stride, ease
    balls: Sequence[tuple[_Point, float]],
    scene: CollisionScene | None,
    clearances: Sequence[float],
    start: Sequence[float],
    tuning: Sequence[float],  # drag, inertia, fading, tolerance, is swept
    targets: Floats,
    weights: Floats,
    held: Floats,
    guide: Floats,
    /,
) -> Floats: ...
