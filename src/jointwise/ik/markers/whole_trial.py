"""Fits all frames at once, under a prior on accelerations.

Minimises sum_t cost_t(q_t) + weight / 2 * sum_t |q''_t|^2, with q'' the second difference. Only frames up to two apart
meet in a term, so Newton's matrix is banded, and time and memory are linear in the frames.
"""

import numpy as np

from ...base.arrays import Flags, Floats, any_along
from ...base.errors import InputError
from ...base.findings import runs
from ...numerics.signals.splines import sample_times
from .problem import MarkerProblem, at_rows

_WINDOW_ENTRIES = 2**24  # Of the banded matrix. A longer trial is fitted in overlapping windows.
_LOOP_STIFFNESS = 100.0
_PINNED = 1e20
_MOST_ITERATIONS = 150


def fit_whole_trial(
    problem: MarkerProblem, time: Floats, positions: Floats, q: Floats, gaps: Flags
) -> tuple[Floats, Flags, Flags]:
    """Improve q, the frame-by-frame fit, in place.

    Returns each frame's own cost, whether it converged, and the gaps that are still open.
    """
    model, estimator = problem.model, problem.estimator
    if model.nq != model.nv:
        raise InputError(
            "the whole-trial fit does not take models with quaternion joints", "Leave acceleration_sigma out."
        )
    clock, still_open = sample_times(time), np.zeros_like(gaps)
    for column in np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0)):
        known = ~gaps[:, column]
        q[:, column] = np.interp(clock, clock[known], q[known, column])
    for column in np.flatnonzero(gaps.any(axis=0)):
        for start, stop in runs(gaps[:, column]):
            is_inner = start > 0 and stop < len(q)
            still_open[start:stop, column] = not (is_inner and clock[stop - 1] - clock[start] <= estimator.longest_gap)

    weight = problem.unit / (estimator.acceleration_sigma or np.inf) ** 2
    step = float(np.median(np.diff(clock))) if len(clock) > 1 else 1.0
    overlap = min(int((2 * estimator.longest_gap + 2) / step), 4000) + 50
    length = max(_WINDOW_ENTRIES // (2 * model.nv**2 + 1), 2 * overlap)
    cost, converged = np.empty(len(q)), np.empty(len(q), dtype=bool)
    for start in range(0, len(q), length):
        rows = slice(max(start - overlap, 0), start + length + overlap)
        window = _Window(problem, clock[rows], positions[rows], at_rows(problem.terms.targets, rows), weight)
        solution, own_cost, settled = window.solve(q[rows], ~problem.ambiguous)
        kept = slice(start - rows.start, start - rows.start + length)
        for whole, part in ((q, solution), (cost, own_cost), (converged, settled)):
            whole[start : start + length] = part[kept]
    return cost, converged, still_open


class _Window:
    """Damped Newton steps, projected on the limits; loops are closed by an augmented Lagrangian."""

    def __init__(
        self, problem: MarkerProblem, clock: Floats, positions: Floats, targets: Floats, weight: float
    ) -> None:
        from scipy.sparse import diags_array

        self._solver, self._positions, self._targets = problem.solver, positions, targets
        self._loop_force = np.zeros((len(clock), problem.closure_count, 3))
        bounds = np.array([problem.terms.bounds[name] for name in problem.model.velocity_names])
        self._lower, self._upper = (np.tile(side, (len(clock), 1)) for side in bounds.T)
        for (node, task_weight, _), target in zip(problem.terms.rows, targets.T, strict=True):
            if task_weight == np.inf:
                for side in (self._lower, self._upper):
                    side[:, node] = np.where(np.isnan(target), side[:, node], target)
        before, after = np.diff(clock)[:-1], np.diff(clock)[1:]
        scale = 2 * np.sqrt(weight) / (before + after)
        rows = [scale / before, -scale * (1 / before + 1 / after), scale / after]
        self._difference = diags_array(rows, offsets=[0, 1, 2], shape=(len(clock) - 2, len(clock))).tocsr()
        self._prior = (self._difference.T @ self._difference).tocsr()

    def solve(self, q: Floats, watched: Flags) -> tuple[Floats, Floats, Flags]:
        """The poses, their own costs, and the frames in which the `watched` coordinates have settled."""
        moves = np.full(len(q), np.inf)
        q = np.clip(q, self._lower, self._upper)
        damping, exact, has_moved = 0.0, False, True
        total, cost, gap, gradient, hessian = self._expand(q, exact)
        for _ in range(_MOST_ITERATIONS):
            step = self._step(q, gradient, hessian, damping)
            if step is None:  # Not positive definite.
                damping, exact = damping if exact else max(10 * damping, 1e-6), False
                total, cost, gap, gradient, hessian = self._expand(q, exact)
                continue
            moves = np.abs(np.clip(q + step, self._lower, self._upper) - q).max(axis=1, where=watched, initial=0)
            size, longest = moves.max(), max(1.0, np.abs(step).max())
            settled = size < 1e-7 and (damping < 1e-3 or size < 1e-10)
            if settled and np.abs(gap).max(initial=0) < 1e-8:
                break
            if gap.size and (size < 1e-10 or (has_moved and size < np.abs(gap).max())):
                has_moved = False
                self._loop_force += _LOOP_STIFFNESS * gap
                total, cost, gap, gradient, hessian = self._expand(q, exact)
                continue
            for share in (1.0, 0.3, 0.05):
                trial = np.clip(q + share / longest * step, self._lower, self._upper)
                expansion = self._expand(trial, size < 0.1)
                if expansion[0] <= total + 1e-13 * abs(total):
                    q, exact, (total, cost, gap, gradient, hessian) = trial, size < 0.1, expansion
                    has_moved = True
                    break
            damping = damping / 10 if share == 1 else max(10 * damping, 1e-4)
        return q, cost, (moves < 1e-4) & ~any_along(np.abs(gap).reshape(len(q), -1) > 1e-6, 1)

    def _expand(self, q: Floats, exact: bool) -> tuple[float, Floats, Floats, Floats, Floats]:
        cost, gap, gradient, hessian = self._solver.expand(
            self._positions, self._targets, q, self._loop_force, _LOOP_STIFFNESS, bool(exact)
        )
        bends = self._difference @ q
        total = cost.sum() + np.sum(gap * (self._loop_force + _LOOP_STIFFNESS / 2 * gap)) + np.sum(bends**2) / 2
        return float(total), cost, gap, gradient + self._difference.T @ bends, hessian

    def _step(self, q: Floats, gradient: Floats, hessian: Floats, damping: float) -> Floats | None:
        from scipy.linalg import solveh_banded

        frames, n = q.shape
        at_lower, at_upper = q <= self._lower, q >= self._upper
        pinned = (at_lower & (gradient >= 0)) | (at_upper & (gradient <= 0))
        for _ in range(4):
            band = np.zeros((frames, n, 2 * n + 1))  # In Fortran's order: one column of the matrix after another.
            for offset in range(n):
                band[:, : n - offset, offset] = np.diagonal(hessian, -offset, 1, 2)
            band[..., 0] += np.abs(band[..., 0]) * damping + 1e-13 + _PINNED * pinned
            for apart in range(min(3, frames)):
                band[: frames - apart, :, apart * n] += self._prior.diagonal(apart)[:, None]
            try:
                step = solveh_banded(
                    band.reshape(frames * n, -1).T, -gradient.ravel(), True, lower=True, check_finite=False
                )
            except np.linalg.LinAlgError:
                return None
            step = np.where(pinned, 0.0, step.reshape(q.shape))
            blocked = (at_lower & (step < 0)) | (at_upper & (step > 0))
            if not blocked.any():
                break
            pinned |= blocked
        return step
