"""The core's differential IK."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._core_collision import CollisionScene
from ._core_portable import Tree
from .arrays import Floats

__all__ = ["DifferentialSolver", "solve_quadratic_program"]

class DifferentialSolver:
    def __init__(
        self,
        tree: Tree,
        tasks: Sequence[tuple[int, Sequence[float], bool]],  # frame or -1 for the mass centre, weights, in target axes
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
        /,
    ) -> tuple[Floats, Floats, int, float, Floats, NDArray[np.intc]]: ...  # q, v, status, scale, errors, limits met
    def jacobian(self, q: ArrayLike, /) -> Floats: ...  # Weighted and flat.

def solve_quadratic_program(
    hessian: ArrayLike, b: ArrayLike, matrix: ArrayLike, lower: Sequence[float], upper: Sequence[float], /
) -> Floats | None: ...
