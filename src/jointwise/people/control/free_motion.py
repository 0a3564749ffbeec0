"""A motion that may leave the inverse result, by a cubic spline with a knot at each node, and what that costs."""

from typing import TYPE_CHECKING

import numpy as np

from ...base.arrays import Floats, Indices
from ..reduction.fit import Guide
from .balance import Balance
from .objective import MARKER_SCALE

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_TETHER = 0.15  # m of marker error that cost as much as a radian of change, so that what has few markers is not free
LONGEST_STEP = 0.2  # rad or m, in one iteration
_NUDGES = (1e-7, 1e-6, 1e-2)  # Of q, v and a, for differences.


def block_diagonal(blocks: Floats) -> "csr_array":
    from scipy import sparse

    count, height, width = blocks.shape
    whole = sparse.bsr_array((blocks, np.arange(count), np.arange(count + 1)), shape=(count * height, count * width))
    matrix = whole.tocsr()
    matrix.eliminate_zeros()
    return matrix


def diagonal(values: Floats) -> "csr_array":
    return block_diagonal(values.reshape(-1, 1, 1))


class FreeMotion:
    """For one window. `points`, (nodes + 2, free), are the spline's coefficients; row k + 1 belongs to node k.

    The cost is that of the markers, in every frame, plus d^T H d, with H their Hessian and d the change of
    acceleration over (2 pi cutoff)^2. That keeps light segments from chasing the markers' noise.
    """

    def __init__(
        self, balance: Balance, guide: Guide, offset: int, clock: Floats, nodes: Indices, knots: Floats
    ) -> None:
        """`guide` counts its frames from `offset` before those of `clock`. `knots` has three more on each side."""
        from scipy.interpolate import BSpline

        self._balance, self._guide, self._nodes = balance, guide, nodes
        self.free = free_columns(balance, guide)
        self.frames = np.arange(nodes[0], nodes[-1] + 1)
        self._rows, self._at_nodes = slice(offset + nodes[0], offset + nodes[-1] + 1), nodes - nodes[0]
        unit = BSpline(knots, np.eye(len(nodes) + 2), 3)
        self._basis = np.array([unit(clock[self.frames], order) for order in range(3)])
        self._basis[np.abs(self._basis) < 1e-9] = 0.0
        self._scale = 2 * balance.objective.tracking / MARKER_SCALE**2 * len(nodes) / len(self.frames)
        self._start = balance.reference(self.frames)
        hessian = self._expand(self._start[0])[2].mean(axis=0)
        self._roughness = hessian / (2 * np.pi * balance.moments.cutoff) ** 4

    def state(self, points: Floats) -> Floats:
        """At every frame."""
        state = self._start.copy()
        state[..., self.free] += self._basis @ points
        return state

    def at_nodes(self, points: Floats) -> Floats:
        return self.state(points)[:, self._at_nodes]

    def cost(self, points: Floats) -> float:
        bend = self._basis[2] @ points
        return float(
            self._scale * (self._expand(self.state(points)[0])[0].sum() + np.sum(bend @ self._roughness * bend) / 2)
        )

    def expansion(self, points: Floats) -> tuple[Floats, "csr_array"]:
        """The gradient and the Gauss-Newton Hessian of `cost`."""
        from scipy import sparse

        _, gradient, hessian = self._expand(self.state(points)[0])
        values, bends = self._spread(self._basis[0]), sparse.csr_array(self._basis[2].T @ self._basis[2])
        rough = sparse.kron(bends, self._roughness, "csr")
        slope = values.T @ gradient.ravel() + rough @ points.ravel()
        return self._scale * slope, self._scale * (values.T @ block_diagonal(hessian) @ values + rough)

    def term_slopes(self, points: Floats, controls: Floats, terms: Floats) -> "csr_array":
        """The derivatives of the balance's terms by the points. Differences serve, as wrapped paths have no others."""
        state, parts = self.at_nodes(points), []
        for order, nudge in enumerate(_NUDGES):
            slopes = np.empty((*terms.shape, len(self.free)))
            for n, column in enumerate(self.free):
                moved = state.copy()
                moved[order, :, column] += nudge
                change = self._balance.terms(self._nodes, moved, controls) - terms
                slopes[..., n] = np.where(np.abs(change) > 1e-12, change / nudge, 0.0)
            parts.append(block_diagonal(slopes) @ self._spread(self._basis[order, self._at_nodes]))
        return parts[0] + parts[1] + parts[2]

    def limits(self, points: Floats) -> tuple["csr_array", Floats, Floats]:
        """Rows, and bounds on them, that keep a step within the joint limits. These give way to the inverse result."""
        start, q = self._start[0, self._at_nodes][:, self.free], self.at_nodes(points)[0][:, self.free]
        lower = np.minimum(np.minimum(self._guide.lower[self.free], start) - q, 0.0).ravel()
        upper = np.maximum(np.maximum(self._guide.upper[self.free], start) - q, 0.0).ravel()
        near = np.flatnonzero(np.minimum(-lower, upper) < LONGEST_STEP)
        return (
            self._spread(self._basis[0, self._at_nodes])[near],
            np.maximum(lower[near], -1),
            np.minimum(upper[near], 1),
        )

    def _spread(self, basis: Floats) -> "csr_array":
        from scipy import sparse

        return sparse.kron(sparse.csr_array(basis), diagonal(np.ones(len(self.free))), "csr")

    def _expand(self, q: Floats) -> tuple[Floats, Floats, Floats]:
        cost, gradient, hessian = self._guide.expand(self._rows, q)
        free, away = self.free, (q - self._start[0])[:, self.free]
        return (
            cost + _TETHER**2 * np.sum(away**2, axis=1) / 2,
            gradient[:, free] + _TETHER**2 * away,
            hessian[:, free[:, None], free] + _TETHER**2 * np.eye(len(free)),
        )


def free_columns(balance: Balance, guide: Guide) -> Indices:
    return np.flatnonzero((guide.lower < guide.upper) & balance.unlocked)
