"""Optimal control over one window, as a sequence of sparse quadratic programs.

The unknowns are the controls at the nodes, and the points of a free motion. Excitations are not among them: one that
is held between two nodes can reach any activation between those that its two bounds reach. The upper of these is
convex in the activation before, and the lower concave, so their tangents cut off nothing but feasible points, and
every iterate obeys the activation dynamics. Each equation of motion has a reserve, so no program is infeasible.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...base.arrays import Floats, Indices
from .activation import advance
from .balance import Balance
from .free_motion import LONGEST_STEP, FreeMotion, block_diagonal, diagonal

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_ITERATIONS = 40
_TOLERANCE = 1e-4  # Of the cost: what one more program may still promise.
_FREE_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Iterate:
    controls: Floats  # (nodes, controls)
    points: Floats  # (nodes + 2, free); no columns if the motion is prescribed
    state: Floats
    terms: Floats
    cost: float


class Window:
    """`targets`, (nodes, muscles), are the EMG's activations, or NaN. If `is_joined`, the first node stays as it is."""

    def __init__(
        self,
        balance: Balance,
        time: Floats,
        nodes: Indices,
        targets: Floats,
        motion: FreeMotion | None,
        is_joined: bool,
    ) -> None:
        from scipy import sparse

        self._balance, self._nodes, self._motion, self._is_joined = balance, nodes, motion, is_joined
        muscles, objective = balance.muscles, balance.objective
        self._spans, self._count, width = np.diff(time)[:, None], len(muscles.names), len(balance.lower)
        self._shares = np.gradient(time) / self._spans.mean()
        index = np.arange(len(nodes) * width).reshape(-1, width)
        every = diagonal(np.ones(index.size))
        self._before, self._after = (every[rows[:, : self._count].ravel()] for rows in (index[:-1], index[1:]))

        # Effort and EMG are |rows x - goals|^2.
        lag = (muscles.activation_time + muscles.deactivation_time) / 2 / np.sqrt(self._spans * self._spans.mean())
        shares, seen = self._shares.repeat(width), np.isfinite(targets)
        measured = index[:, : self._count][seen]
        fit = np.sqrt(objective.emg * shares[measured])
        parts = [
            diagonal(np.sqrt(objective.effort * shares)),
            diagonal(np.sqrt(objective.effort) * lag.ravel()) @ (self._after - self._before),
            diagonal(fit) @ every[measured],
        ]
        self._rows = sparse.vstack(parts, "csr")
        self._goals = np.append(np.zeros(index.size + lag.size), fit * targets[seen])

    def solve(self, controls: Floats, points: Floats) -> tuple[Iterate, bool]:
        """From a start that obeys the activation dynamics. The flag says whether it converged."""
        now = self._evaluate(controls, points)
        tolerance = _FREE_TOLERANCE if self._motion else _TOLERANCE
        slopes = self._balance.by_controls(now.state)
        for _ in range(MOST_ITERATIONS):
            step, move, promise, is_solved = self._step(now, slopes, self._motion)
            if not np.isfinite(promise):
                break
            is_close = is_solved and promise <= tolerance * now.cost + 1e-9 * len(controls)
            for share in (1.0, 0.5, 0.2, 0.05, 0.01):
                trial, predicted = self._evaluate(now.controls + share * step, now.points + share * move), slopes
                if self._motion:  # Forces are products of controls and motion, which no linear step keeps in balance.
                    predicted = self._balance.by_controls(trial.state)
                    trial = self._evaluate(trial.controls + self._step(trial, predicted, None)[0], trial.points)
                if trial.cost < now.cost:
                    now, slopes = trial, predicted
                    break
            else:
                return now, is_close
            if is_close:
                return now, True
        return now, False

    def _evaluate(self, controls: Floats, points: Floats) -> Iterate:
        controls = np.clip(controls, self._balance.lower, self._balance.upper)
        state = self._motion.at_nodes(points) if self._motion else self._balance.reference(self._nodes)
        terms = self._balance.terms(self._nodes, state, controls)
        cost = self._shares @ (np.sum(terms[:, :-1] ** 2, axis=1) + terms[:, -1])
        cost += np.sum((self._rows @ controls.ravel() - self._goals) ** 2)
        return Iterate(controls, points, state, terms, float(cost + (self._motion.cost(points) if self._motion else 0)))

    def _reach(self, controls: Floats) -> tuple["csr_array", Floats, Floats]:
        """Rows, and bounds on them, that keep a step within the activation dynamics."""
        from scipy import sparse

        muscles, before, after = self._balance.muscles, controls[:-1, : self._count], controls[1:, : self._count]
        (least, falling), (most, rising) = (
            advance(muscles, before, bound, self._spans) for bound in (muscles.lower, muscles.upper)
        )
        rows = [self._after - diagonal(slope.ravel()) @ self._before for slope in (falling, rising)]
        unbounded = np.full(before.size, np.inf)
        return sparse.vstack(rows, "csr"), np.append(least - after, -unbounded), np.append(unbounded, most - after)

    def _step(self, now: Iterate, by_controls: Floats, motion: FreeMotion | None) -> tuple[Floats, Floats, float, bool]:
        """The changes of the controls and of `motion`'s points, the gain they promise, and whether they are optimal."""
        from scipy import sparse

        balance, points = self._balance, now.points if motion else now.points[:, :0]
        slopes = block_diagonal(np.where(np.abs(by_controls) > 1e-9, by_controls, 0.0))
        hessian = 2 * self._rows.T @ self._rows
        gradient = 2 * self._rows.T @ (self._rows @ now.controls.ravel() - self._goals)
        rows, low, high = self._reach(now.controls)
        lower, upper = (balance.lower - now.controls).ravel(), (balance.upper - now.controls).ravel()
        if motion:
            slopes = sparse.hstack([slopes, motion.term_slopes(now.points, now.controls, now.terms)], "csr")
            pull, stiffness = motion.expansion(now.points)
            hessian, gradient = sparse.block_diag([hessian, stiffness], "csr"), np.append(gradient, pull)
            limits, least, most = motion.limits(now.points)
            rows, low, high = sparse.block_diag([rows, limits], "csr"), np.append(low, least), np.append(high, most)
            reach = np.full(now.points.size, LONGEST_STEP)
            lower, upper = np.append(lower, -reach), np.append(upper, reach)

        squared = np.arange(now.terms.size).reshape(now.terms.shape)[:, :-1]
        gradient += self._shares @ slopes[squared[:, -1] + 1]
        open_controls, open_points = np.ones(now.controls.shape, dtype=bool), np.ones(points.shape, dtype=bool)
        open_controls[0] = open_points[:3] = not self._is_joined
        is_open = np.append(open_controls, open_points) & (lower < upper)
        values, weights = now.terms[:, :-1].ravel(), self._shares.repeat(squared.shape[1])
        slopes, step = slopes[squared.ravel()], np.zeros(len(is_open))
        step[is_open], is_solved = _least(
            hessian[is_open][:, is_open],
            gradient[is_open],
            (slopes[:, is_open], values, weights),
            (rows[:, is_open], low, high),
            (lower[is_open], upper[is_open]),
        )
        promise = weights @ (values**2 - (values + slopes @ step) ** 2) - step @ (gradient + hessian @ step / 2)
        change, move = np.split(step, [now.controls.size])
        return change.reshape(now.controls.shape), move.reshape(points.shape), float(promise), is_solved


def _least(
    hessian: "csr_array",
    gradient: Floats,
    squares: tuple["csr_array", Floats, Floats],
    inequalities: tuple["csr_array", Floats, Floats],
    bounds: tuple[Floats, Floats],
) -> tuple[Floats, bool]:
    """Minimise x^T hessian x / 2 + gradient x + weights (slopes x + values)^2. Each square becomes an unknown."""
    import piqp
    from scipy import sparse

    (slopes, values, weights), (rows, low, high) = squares, inequalities
    used, extra = np.flatnonzero(np.diff(rows.indptr)), len(values)
    solver = piqp.SparseSolver()
    solver.settings.kkt_solver = piqp.KKTSolver.sparse_ldlt_ineq_cond
    solver.settings.max_iter = 100
    solver.setup(
        sparse.csc_matrix(sparse.block_diag([hessian, diagonal(2 * weights)])),
        np.pad(gradient, (0, extra)),
        sparse.csc_matrix(sparse.hstack([slopes, -diagonal(np.ones(extra))])),
        -values,
        sparse.csc_matrix(sparse.hstack([rows[used], sparse.csr_array((len(used), extra))])),
        low[used],
        high[used],
        np.pad(bounds[0], (0, extra), constant_values=-np.inf),
        np.pad(bounds[1], (0, extra), constant_values=np.inf),
    )
    status = solver.solve()
    return solver.result.x[: len(gradient)], status == piqp.PIQP_SOLVED
