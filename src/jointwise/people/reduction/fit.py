"""The least-squares problem of residual reduction, solved by Gauss-Newton steps over the whole trial.

Each coordinate is a quintic B-spline. The cost, in m^2 of marker error, is a sum over the frames of

    the guide's cost + |weighted root residuals|^2 / 2 + jerk^T H jerk / (2 (2 pi cutoff)^6) + the priors,

with H the guide's mean Hessian. Without the residuals, this smooths with the gain 1 / (1 + (f / cutoff)^6), as the
filter of plain inverse dynamics does. The prior on the masses counts in every frame, since a model's errors repeat
with each stride and do not average out. A spline lies within the range of its coefficients, so limits on those hold at
all times.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Flags, Floats, Indices
from ...dynamics.loads import Load, pack_loads
from ...model.model import Model
from ...numerics.chain import solve_chain
from ...numerics.signals.resampling import holes
from ...numerics.signals.splines import differentiate
from .mass_changes import MassChanges

_KNOT_SPACING = 0.02  # s; rounded to a whole number of frames
_REACH = 6  # The coefficients that a quintic has at any one time.
_FORCE_WEIGHT = 1.5  # m of marker error that cost as much as a residual force of one body weight
_MOMENT_WEIGHT = 1.5  # The same for one body weight times a metre.
_PRIOR_WEIGHT = 0.0015  # The same for one standard deviation of a mass or a centre.
_TETHER = 0.15  # The same for a radian or a metre from the first fit, so that what has few markers is not free.
_RIGID = 1e9  # The weight that holds a coefficient at a limit.
_DAMPING = 1e-9  # Keeps in place what nothing determines, such as the speed at a lone frame between two holes.
_LONGEST_STEP = 0.3  # rad or m
_MOST_ITERATIONS = 40
_BATCH_FRAMES = 256


@dataclass(frozen=True, eq=False)
class Guide:
    """What the motion has to follow."""

    q: Floats  # (n_frames, nq): the first fit, with its gaps filled
    seen: Flags  # Like q: where it is no filling
    # For some frames and their poses: the costs in m^2, their gradients, and their Hessians.
    expand: Callable[[slice, Floats], tuple[Floats, Floats, Floats]]
    lower: Floats  # (nq,); equal to `upper` for a coordinate that keeps to `q`
    upper: Floats
    marker_errors: Callable[[Floats], Floats] | None = None  # The RMS of each frame, for the whole motion.


@dataclass(frozen=True, eq=False)
class Solution:
    model: Model
    q: Floats
    v: Floats
    a: Floats
    converged: bool


def residual_columns(model: Model) -> Indices:
    """The root's coordinates, less those that a lock holds."""
    return np.flatnonzero(
        [n in model.structure.angles.root and n not in model.locked_names for n in model.velocity_names]
    )


def _of_links(points: Floats, links: Indices) -> Floats:
    return points[links[:, None] + np.arange(_REACH)]


class ReductionFit:
    """A link is the stretch between two knots, and `points` are the spline's coefficients, a row for each knot.

    `loads` are in the world, with a row for each frame. Residuals count in the `reduced` frames alone.
    """

    def __init__(
        self,
        model: Model,
        clock: Floats,
        guide: Guide,
        loads: list[Load],
        reduced: Flags,
        cutoff: float,
        masses: MassChanges,
    ) -> None:
        from scipy.interpolate import BSpline

        self._model, self._guide, self._reduced, self._masses = model, guide, reduced, masses
        self._sites, wrenches = pack_loads(model, loads)
        self._wrenches = np.where(reduced[:, None], wrenches, 0.0)
        self._free, self._root = np.flatnonzero(guide.lower < guide.upper), residual_columns(model)
        turns = np.array([model.velocity_names[n] in model.structure.angles.turning for n in self._root])
        self._weights = np.where(turns, _MOMENT_WEIGHT, _FORCE_WEIGHT) / (9.81 * model.total_mass)
        self._prior = _PRIOR_WEIGHT**2 * reduced.sum() * masses.precision

        step = float(np.median(np.diff(clock)))
        per_link = max(round(_KNOT_SPACING / step), 1)
        self._spacing, self._batch = per_link * step, max(_BATCH_FRAMES // per_link, 1)
        # Frames in units of the knot spacing. A hole in the trial becomes just the links that keep its sides apart.
        self._place = np.append(0.0, np.cumsum(np.where(holes(clock), _REACH, np.diff(clock) / self._spacing)))
        self._count = int(np.ceil(self._place[-1] - 1e-6))
        self._link = np.minimum((self._place + 1e-6).astype(int), self._count - 1)
        self._first = np.searchsorted(self._link, np.arange(self._count + 1))
        self._smoothed = np.ones(self._count, dtype=bool)
        for frame in np.flatnonzero(holes(clock)):
            self._smoothed[self._link[frame] + 1 : self._link[frame + 1]] = False
        unit = BSpline(np.arange(1.0 - _REACH, _REACH + 1), np.eye(_REACH), _REACH - 1)
        self._basis = np.stack([unit(self._place - self._link, n) / self._spacing**n for n in range(3)], axis=1)

        nodes, shares = np.polynomial.legendre.leggauss(3)
        jerks = unit((nodes + 1) / 2, 3) / (2 * np.pi * cutoff * self._spacing) ** 3
        self._jerks = jerks * np.sqrt(per_link * shares / 2)[:, None]
        total = sum(self._follow(rows, guide.q[rows])[2].sum(axis=0) for _, _, rows in self._batches(0, self._count))
        self._metric = total / len(clock)
        self._roughness = np.kron(self._jerks.T @ self._jerks, self._metric)
        held = guide.q[:, guide.lower >= guide.upper]
        self._held = np.array([held, *differentiate(clock, held - held[0])])

    def solve(self) -> Solution:
        lower, upper = self._guide.lower[self._free], self._guide.upper[self._free]
        centres = np.arange(self._count + _REACH - 1) - (_REACH - 2) / 2
        points = np.column_stack([np.interp(centres, self._place, self._guide.q[:, n]) for n in self._free])
        points, changes, model = np.clip(points, lower, upper), np.zeros(len(self._prior)), self._model
        pinned, converged = (points <= lower) | (points >= upper), False
        cost = self._cost(model, points, changes)
        for _ in range(_MOST_ITERATIONS):
            step, change = self._step(model, points, changes, pinned)
            # A pinned coefficient gives way by a hair, which shows whether it still presses on its limit.
            beyond = (points + step < lower) | (points + step > upper)
            has_hit, pinned = (beyond & ~pinned).any(), beyond
            longest = max(np.abs(step).max(), np.abs(change).max(initial=0), _LONGEST_STEP)
            for share in _LONGEST_STEP / longest * np.array([1.0, 0.3, 0.1, 0.01]):
                trial = np.clip(points + share * step, lower, upper), changes + share * change
                changed = self._masses.apply(trial[1])
                trial_cost = self._cost(changed, *trial)
                if trial_cost <= cost or has_hit:  # Cutting a step at a limit raises the cost until the next one.
                    break
            gain, cost, model, (points, changes) = cost - trial_cost, trial_cost, changed, trial
            pinned &= (points <= lower) | (points >= upper)
            if converged := bool(longest == _LONGEST_STEP and abs(gain) < 1e-5 * cost + 1e-14 * len(self._link)):
                break
        q, v, a = np.concatenate([self._states(points, rows) for *_, rows in self._batches(0, self._count)], axis=1)
        return Solution(model, q, v, a, converged)

    def _batches(self, start: int, stop: int) -> Iterator[tuple[int, int, slice]]:
        """Runs of links, with their frames."""
        for first in range(start, stop, self._batch):
            last = min(first + self._batch, stop)
            yield first, last, slice(self._first[first], self._first[last])

    def _states(self, points: Floats, rows: slice) -> Floats:
        """q, v and a."""
        states = np.empty((3, rows.stop - rows.start, self._model.nv))
        states[..., self._free] = (self._basis[rows] @ _of_links(points, self._link[rows])).swapaxes(0, 1)
        states[..., self._guide.lower >= self._guide.upper] = self._held[:, rows]
        return states

    def _follow(self, rows: slice, q: Floats) -> tuple[Floats, Floats, Floats]:
        """The guide's expansion with the tether, in the free coordinates."""
        cost, gradient, hessian = self._guide.expand(rows, q)
        free = self._free
        tether = _TETHER**2 * np.where(self._guide.seen[rows][:, free], 1.0, 1e-3)
        away = (q - self._guide.q[rows])[:, free]
        hessian = hessian[:, free[:, None], free] + tether[:, :, None] * np.eye(len(free))
        return cost + np.sum(tether * away**2, axis=1) / 2, gradient[:, free] + tether * away, hessian

    def _residuals(self, model: Model, rows: slice, states: Floats) -> Floats:
        q, v, a = states
        tau = model.structure.tree.inverse_dynamics_loaded(q, v, a, self._sites, self._wrenches[rows], True)
        return tau[:, self._root] * self._weights * self._reduced[rows, None]

    def _cost(self, model: Model, points: Floats, changes: Floats) -> float:
        total = changes @ self._prior @ changes / 2
        for first, last, rows in self._batches(0, self._count):
            states = self._states(points, rows)
            jerks = self._jerks @ _of_links(points, first + np.flatnonzero(self._smoothed[first:last]))
            total += self._follow(rows, states[0])[0].sum() + np.sum(jerks @ self._metric * jerks) / 2
            total += np.sum(self._residuals(model, rows, states) ** 2) / 2
        return float(total)

    def _linearise(self, model: Model, slopes: Floats, rows: slice, states: Floats) -> Floats:
        """For each frame and residual: its derivatives by the frame's coefficients and by the masses, and itself."""
        tree, root = model.structure.tree, self._root
        q, v, a = states
        by_state = np.concatenate(
            [
                tree.inverse_dynamics_derivatives(q, v, a, self._sites, self._wrenches[rows])[:, :, root],
                tree.mass_matrix(q)[:, None, root],
            ],
            axis=1,
        )[..., self._free]
        by_points = self._basis[rows, None].swapaxes(2, 3) @ by_state.swapaxes(1, 2)
        by_masses = tree.inertial_regressor(q, v, a, len(model.body_names))[:, root] @ slopes
        slope = np.concatenate([by_points.reshape(len(q), len(root), len(self._roughness)), by_masses], axis=2)
        slope *= (self._weights * self._reduced[rows, None])[..., None]
        return np.concatenate([slope, self._residuals(model, rows, states)[..., None]], axis=2)

    def _step(self, model: Model, points: Floats, changes: Floats, pinned: Flags) -> tuple[Floats, Floats]:
        size, width, slopes = len(self._free), len(self._roughness), self._masses.slopes(model)
        diagonal = np.arange(width)

        def links(start: int, stop: int) -> Iterator[Floats]:
            for first, last, rows in self._batches(start, stop):
                states, basis = self._states(points, rows), self._basis[rows, 0]
                _, gradient, hessian = self._follow(rows, states[0])
                linear = self._linearise(model, slopes, rows, states)
                pairs = basis[:, :, None] * basis[:, None, :]
                for j in range(first, last):
                    span = slice(self._first[j] - rows.start, self._first[j + 1] - rows.start)
                    stacked = linear[span].reshape(-1, linear.shape[2])
                    term = stacked.T @ stacked
                    following = np.tensordot(pairs[span], hessian[span], (0, 0))
                    term[:width, :width] += following.swapaxes(1, 2).reshape(width, width)
                    term[diagonal, diagonal] += _RIGID * pinned[j : j + _REACH].ravel() + _DAMPING
                    pull = (basis[span].T @ gradient[span]).ravel()
                    if self._smoothed[j]:
                        term[:width, :width] += self._roughness
                        pull += self._roughness @ points[j : j + _REACH].ravel()
                    term[:width, -1] += pull
                    term[-1, :width] += pull
                    yield term

        extended = np.column_stack([np.eye(len(changes)), changes])
        return solve_chain(links, self._count, size, _REACH, extended.T @ self._prior @ extended)
