"""The core's differential IK."""

from collections.abc import Sequence
from enum import Enum

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._core_collision import CollisionScene
from ._core_portable import Tree
from .arrays import Floats

__all__ = ["DifferentialSolver", "TaskKind", "solve_quadratic_program"]

class TaskKind(Enum):
    FRAME = 0
    MASS_CENTRE = 1
    GIVEN = 2

class DifferentialSolver:
    def __init__(
        self,
        tree: Tree,
        tasks: Sequence[tuple[TaskKind, int, Sequence[float], bool]],  # kind, frame, weights, in the target's axes
        limits: Sequence[tuple[float, float, float, float, bool]],  # lower, upper, velocity, acceleration, locked
        dt: float,
        mass: float,
        fixed_moment: Sequence[float],
        keeps_direction: bool,
        scene: CollisionScene | None,
        clearances: Sequence[float],  # One for each pair of the scene
        /,
    ) -> None: ...
    def step(
        self,
        q: ArrayLike,
        v: ArrayLike,
        targets: ArrayLike | None,
        twists: ArrayLike | None,
        center_of_mass: ArrayLike | None,
        posture: ArrayLike | None,
        constraints: tuple[Floats, Floats, Floats] | None,
        given: tuple[Floats, Floats] | None,  # The error and the Jacobian of the given rows
        /,
    ) -> tuple[Floats, Floats, int, float, Floats, NDArray[np.intc]]: ...  # q, v, status, scale, errors, limits met
    def jacobian(self, q: ArrayLike, /) -> Floats: ...  # Weighted and flat.

def solve_quadratic_program(
    hessian: ArrayLike, b: ArrayLike, matrix: ArrayLike, lower: Sequence[float], upper: Sequence[float], /
) -> Floats | None: ...
