"""The compiled core; _core_avx2 is the same. Poses in rows of tables are 4x4 matrices, flattened."""

from collections.abc import Sequence
from enum import Enum

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._core_collision import *
from ._core_differential import *
from ._core_muscles import *
from ._core_poses import *
from ._core_simulation import *
from ._core_timing import *
from .arrays import Floats

_Numbers = Sequence[float]
_Point = tuple[int, _Numbers]  # axis, location
_Sites = Sequence[tuple[int, bool, bool]]  # frame, in body axes, point in body

def can_run_avx2() -> bool: ...
def quintic_derivatives(time: Floats, table: Floats, /) -> tuple[Floats, Floats]: ...
def quintic_smoothing(x: Floats, table: Floats, pieces: int, weight: float, /) -> Floats: ...
def parse_table(rows: Sequence[str], /) -> Floats | None: ...
def format_table(table: Floats, digits: Sequence[int], separator: str, nan: str, infinity: str, /) -> str: ...
def so3_exp(rotation: ArrayLike, /) -> Floats: ...
def so3_log(flat_matrix: ArrayLike, /) -> Floats: ...
def se3_exp(twist: ArrayLike, /) -> Floats: ...
def se3_log(flat_pose: ArrayLike, /) -> Floats: ...

class Operation(Enum):
    POLYNOMIAL = 0
    SINE = 1
    SUM = 2
    PRODUCT = 3

class Motion(Enum):
    TURN = 0
    SLIDE = 1
    BALL = 2
    FREE = 3
    NONE = 4

class Graph:
    def __init__(
        self,
        inputs: int,
        nodes: Sequence[tuple[Operation, int, int, _Numbers, _Numbers, _Numbers]],
        /,  # A node is: operation, two operands, breaks, origins, coefficients.
    ) -> None: ...
    def evaluate(self, inputs: ArrayLike, nodes: Sequence[int], /) -> Floats: ...
    def evaluate_rates(self, inputs: ArrayLike, rates: ArrayLike, nodes: Sequence[int], /) -> Floats: ...

class Tree:
    def __init__(
        self,
        graph: Graph,
        axes: Sequence[tuple[int, Motion, int, _Numbers, _Numbers]],  # parent, motion, node, pose, inertia
        frames: Sequence[tuple[int, _Numbers]],  # axis, pose
        markers: Sequence[_Point],
        gravity: _Numbers,
        /,
    ) -> None: ...
    def pose(self, q: ArrayLike, frame: int, /) -> Floats: ...
    def jacobian(self, q: ArrayLike, frame: int, reference: int, /) -> Floats: ...
    def jacobian_derivative(self, q: ArrayLike, v: ArrayLike, frame: int, reference: int, /) -> Floats: ...
    def marker_positions(self, q: ArrayLike, /) -> Floats: ...
    def mass_moment(self, q: ArrayLike, /) -> Floats: ...
    def integrate(self, q: ArrayLike, step: ArrayLike, /) -> Floats: ...
    def difference(self, q0: ArrayLike, q1: ArrayLike, /) -> Floats: ...
    def inverse_dynamics(self, q: ArrayLike, v: ArrayLike, a: ArrayLike, /) -> Floats: ...
    def inverse_dynamics_loaded(
        self, q: ArrayLike, v: ArrayLike, a: ArrayLike, sites: _Sites, loads: Floats, with_gravity: bool, /
    ) -> Floats: ...
    def inverse_dynamics_derivatives(
        self, q: ArrayLike, v: ArrayLike, a: ArrayLike, sites: _Sites, loads: Floats, /
    ) -> Floats: ...
    def inertial_regressor(self, q: ArrayLike, v: ArrayLike, a: ArrayLike, bodies: int, /) -> Floats: ...
    def body_wrenches(self, q: Floats, v: Floats, a: Floats, inertias: Sequence[_Numbers], /) -> Floats: ...
    def mass_matrix(self, q: ArrayLike, /) -> Floats: ...
    def forward_dynamics(
        self, q: ArrayLike, v: ArrayLike, tau: ArrayLike, sites: _Sites, loads: Floats, locked: Sequence[int], /
    ) -> Floats: ...

class Loss(Enum):
    SQUARED = 0
    HUBER = 1
    CAUCHY = 2

class MarkerProblem:
    def __init__(
        self,
        tree: Tree,
        markers: Sequence[tuple[_Point, int, float, bool]],  # point, column, weight, is a direction
        clusters: Sequence[tuple[Sequence[int], _Numbers]],  # markers, covariance
        normalizes: bool,
        loss: Loss,
        loss_scale: float,
        tasks: Sequence[tuple[int, float, float]],  # node, weight, slack
        closures: Sequence[tuple[_Point, _Point]],
        coordinates: Sequence[tuple[float, float, int, bool, bool, bool]],  # bounds, owner, angle, periodic, heading
        gimbals: Sequence[tuple[int, int, int, float]],
        start: _Numbers,
        /,
    ) -> None: ...
    def fit(self, positions: Floats, targets: Floats, /) -> tuple[Floats, Floats, NDArray[np.int32], NDArray[np.uint8]]:
        """q, cost, iterations, status."""
    def measure(self, positions: Floats, targets: Floats, q: Floats, /) -> tuple[Floats, Floats | None]:
        """Distances, and the weights that a robust loss leaves."""
    def observe(self, positions: Floats, targets: Floats, q: Floats, /) -> NDArray[np.uint8]: ...
    def expand(
        self, positions: Floats, targets: Floats, q: Floats, loop_force: Floats, stiffness: float, exact: bool, /
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """Cost, the closures' gaps, gradient, and the Hessian's lower triangle."""

class MarkerStream:
    def __init__(self, problem: MarkerProblem, /) -> None: ...
    def step(self, positions: Floats, targets: Floats, /) -> tuple[Floats, Floats, Floats, int, int]:
        """q, distances, kept weights, iterations, status."""
