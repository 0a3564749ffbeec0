"""One fit of the force clock, the plates' positions and the model's mass to the whole body's balance.

    needed(t) - by_trunk(t) centre  =  mass ratio (measured(t + delay) - sum over plates of offset x force)

Fitted apart, each would take up the others: at 1.3 m/s, forces that are 30 ms late lie 4 cm behind. For a given delay
the equation is linear, so the delay is found on a grid, and then refined with the rest by Gauss-Newton steps.
The ratio multiplies the measured side, since noise in the other would bias it. The errors that any model's masses have
are further unknowns, under priors, so that the estimates and their standard errors allow for them.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...base.arrays import Flags, Floats
from ...base.findings import runs
from ...kinematics.poses import forward_kinematics
from ...model.model import Model
from ..lab.clock import FINE_DELAY
from ..lab.feet import up_direction
from ..lab.subject_mass import body_weight
from ..moments.residuals import RIGID_CUTOFF
from .balance import Balance
from .model_error import centre_spread, trunk_of

SHORTEST = 0.3  # s of usable data
_GRID = 0.025  # s; a small part of the shortest period that the filter passes.
_FLOOR = np.repeat([2e-3, 1e-3], 3)  # Of body weight, and times a metre: no plate is better than this.
_GROSS = 0.2  # Of body weight: a residual force that is no noise, but a missing force.
_MEMORY = 0.5  # s; one step, over which errors are alike.
_CYCLE = 2.0  # s; a movement that repeats has the same errors again, so more data than this tells no more.
_POINT_SPREAD = 0.02  # m; for the mass centre of a trunk without inertia.
_FIXED = 1e12  # The prior precision of an unknown that is held at zero.
_TURNING = 0.9  # The length of the trunk's mean direction; that of two headings 50 degrees apart.
_POSSIBLE = (0.2, 5.0)  # Mass ratios beyond these mean that the forces do not bear this body at all.
_SEPARATE = 0.5  # Of the trunk's or a plate's effect has to be unlike that of anything else.


@dataclass(frozen=True, eq=False)
class Estimate:
    value: Floats
    error: Floats  # Standard; of each entry.

    @property
    def size(self) -> float:
        return float(np.linalg.norm(np.nan_to_num(self.value)))

    def exceeds(self, least: float) -> bool:
        """It is large enough to matter, and three standard errors from zero along its own direction."""
        spread = float(np.linalg.norm(np.nan_to_num(self.error * self.value)))
        return self.size > least and self.size**2 > 3 * spread


class Evidence(NamedTuple):
    """The fit's normal equations without their priors, so that those of several trials can be added.

    The unknowns are the delay, the mass ratio less 1, the ratio times each plate's offset (3 each, in the world), and
    the model's errors, in standard deviations.
    """

    plates: list[str]
    matrix: Floats
    vector: Floats


@dataclass(frozen=True, eq=False)
class JointFit:
    delay: Estimate  # s by which the forces are late
    excess: Estimate  # kg by which the model is too heavy
    offsets: dict[str, Estimate]  # (3,), m, in the world: from where each plate's forces act to where they are given
    mean_offset: Estimate
    centre: Estimate  # (3,), m, in the trunk's axes: from where its mass centre should be to where the model has it
    separable: bool  # If not, `centre` is what the trunk would need in place of the plates' mean offset.
    duration: float  # s of data
    before: tuple[float, float] | None  # RMS residual force and moment, as given; None if the clock is a step off
    after: tuple[float, float]
    unexplained: Floats  # (frames, 3), N: the force that is still missing, in all frames of the stretches
    evidence: Evidence


def _load_together(loads: Floats) -> list[int]:
    """The plates whose loads, (frames, plates), rise and fall with the others', as in a squat.

    Opposite offsets of these cancel, so that any small error of the model would pass for a large one of theirs. They
    are given one offset.
    """
    tied = []
    for plate, load in enumerate(loads.T if len(loads) and loads.shape[1] > 1 else ()):
        others = np.delete(loads, plate, axis=1)
        unlike = load - others @ np.linalg.lstsq(others, load, rcond=None)[0]
        if np.linalg.norm(unlike) < _SEPARATE * np.linalg.norm(load):
            tied.append(plate)
    return tied if len(tied) > 1 else []


class _Equations:
    """The unknowns are the delay, the mass ratio less 1, the ratio times each plate's offset (2 each), the trunk's mass
    centre (2 across it, 1 along it) and the model's other errors. These last two kinds are in standard deviations.
    """

    def __init__(self, model: Model, balances: list[Balance]) -> None:
        self.balances, self.weight = balances, body_weight(model)
        self.needed, self.visible, by_trunk, by_model, trunk_axes, self.stance = (
            np.concatenate([getattr(balance, part) for balance in balances])
            for part in ("needed", "visible", "by_trunk", "by_model", "trunk_axes", "stance")
        )
        up, trunk = up_direction(model), trunk_of(model)
        upright = up @ forward_kinematics(model, model.default_q, trunk.name)[:3, :3]
        self.floor, across = (np.linalg.svd(axis[None])[2][1:].T for axis in (up, upright))
        self.spread = centre_spread(trunk) or _POINT_SPREAD
        self.across, self.facing = across * self.spread, trunk_axes @ across
        by_trunk = by_trunk @ np.column_stack([across, upright]) * self.spread
        self.by_model = self.visible @ np.concatenate([by_trunk, by_model], axis=2) / self.weight
        loads = np.concatenate([balance.measured(0.0)[1] for balance in balances]) @ up
        self.tied = _load_together(loads[~self.stance & np.isfinite(loads).all(axis=1)])

    def at(self, delay: float) -> tuple[Floats, Floats]:
        """The residual, (n, 6), in body weights; and what a unit of each unknown up to the plates' takes off it."""
        total, by_plate = (np.concatenate(p) for p in zip(*(b.measured(delay) for b in self.balances), strict=True))
        columns = np.zeros((len(total), 6, 2 + 2 * by_plate.shape[1]))
        columns[..., 1] = total
        if tied := self.tied:
            by_plate[:, tied[0]], by_plate[:, tied[1:]] = by_plate[:, tied].sum(axis=1), 0
        shifts = np.cross(by_plate[:, :, None], self.floor.T)
        columns[:, 3:, 2:] = shifts.reshape(len(total), -1, 3).swapaxes(1, 2)
        residual = (self.visible @ (self.needed - total)[..., None])[..., 0]
        return residual / self.weight, self.visible @ columns / self.weight

    def around(self, delay: float, unknowns: Floats) -> tuple[Floats, Floats]:
        """As `at`, with the column of a further delay filled in, and with the model's errors."""
        (residual, columns), later = self.at(delay), self.at(delay + 1e-4)
        columns[..., 0] = (residual - later[0] - (columns - later[1]) @ unknowns[: columns.shape[2]]) / 1e-4
        return residual, np.concatenate([columns, self.by_model], axis=2)


@dataclass(frozen=True, eq=False)
class _Solution:
    unknowns: Floats
    covariance: Floats
    left: Floats  # (n, 6), in all frames
    used: Flags
    scaled: Floats  # (rows, unknowns): the weighted columns
    vector: Floats  # Those times the weighted residual.
    cost: float


def _solve(
    residual: Floats, columns: Floats, usable: Flags, prior: Floats | float, rounds: int, frames: float = 1.0
) -> _Solution | None:
    """Least squares, with each of the six equations weighed by its own scatter, and gross frames left out.

    `prior` is each unknown's precision; 1 is wide for the clock, mass and plates. So many `frames` count as one sample.
    """
    usable = usable & np.isfinite(residual).all(axis=1) & np.isfinite(columns).all(axis=(1, 2))
    if usable.sum() < 6:
        return None
    unknowns, used = np.zeros(columns.shape[2]), usable
    weights = np.einsum("ij,ij->i", columns[usable, :3, 1], columns[usable, :3, 1])
    along = np.einsum("ij,ij->i", columns[usable, :3, 1], residual[usable, :3])
    unknowns[1] = np.median(along / np.maximum(weights, 1e-6))  # A start that a missing force does not move.
    for turn in range(rounds):
        left = residual - columns @ unknowns
        force = np.linalg.norm(left[:, :3], axis=1)
        used = usable & (force <= max(_GROSS, 2 * float(np.median(force[usable]))))
        # The first weights are fixed, so that the result does not depend on how large the errors were.
        sigma = np.maximum(np.sqrt(np.mean(left[used] ** 2, axis=0)), _FLOOR) if turn else 10 * _FLOOR
        sigma = sigma * np.sqrt(frames)
        scaled = (columns[used] / sigma[:, None]).reshape(-1, len(unknowns))
        covariance = np.linalg.inv(scaled.T @ scaled + np.eye(len(unknowns)) * prior)
        unknowns = covariance @ (vector := scaled.T @ (residual[used] / sigma).ravel())
    left = residual - columns @ unknowns
    cost = float(np.log(np.maximum(np.mean(np.minimum(left[usable] ** 2, _GROSS**2), axis=0), _FLOOR**2)).sum())
    return _Solution(unknowns, covariance, left, used, scaled, vector, cost)


def _frames_a_sample(solution: _Solution, step: float) -> float:
    """How many frames tell as much as one independent sample would.

    Errors and effects have much the same spectrum, which makes this the sum of the errors' squared autocorrelations.
    The filter alone sets its least value. The unknowns use up one independent sample each.
    """
    left = np.where(solution.used[:, None], solution.left, 0.0)
    left = left[:, np.abs(left).max(axis=0) > 1e-9]
    lags = range(1, min(round(_MEMORY / step), len(left)))
    squares = sum((np.sum(left[lag:] * left[:-lag], axis=0) / np.sum(left**2, axis=0)) ** 2 for lag in lags)
    frames = max(1 + 2 * float(np.sum(squares)) / max(left.shape[1], 1), 1 / (2 * RIGID_CUTOFF * step))
    samples, unknowns = solution.used.sum() * max(left.shape[1], 3) / frames, solution.scaled.any(axis=0).sum()
    return frames / max(1 - float(unknowns / samples), 0.1) * max(float(solution.used.sum()) * step / _CYCLE, 1)


def _away_from_supports(usable: Flags, used: Flags, step: float) -> Flags:
    """A seat or a rail takes its load gradually, so the frames next to a lasting missing force lack some too."""
    kept, reach = usable.copy(), round(SHORTEST / step)
    for start, stop in runs(usable & ~used):
        if stop - start > 2 * reach:
            kept[max(start - reach, 0) : stop + reach] = False
    return kept if (kept & used).sum() > 2 * reach else usable


def _is_separable(equations: _Equations, solution: _Solution, is_trunk: Flags, is_plate: Flags) -> bool:
    """The subject turns, so that an error of the trunk's mass centre is unlike one of the plates."""
    trunk, plates = solution.scaled[:, is_trunk], solution.scaled[:, is_plate]
    unlike = trunk - plates @ np.linalg.lstsq(plates, trunk, rcond=None)[0]
    turns = np.linalg.norm(equations.facing[solution.used].mean(axis=0), axis=0).max() < _TURNING
    return bool(turns and np.linalg.norm(unlike) > _SEPARATE * np.linalg.norm(trunk))


def _evidence(equations: _Equations, solution: _Solution, plates: list[str], delay: float) -> Evidence:
    """`delay` is the one about which the solution is linear. Plates that are tied tell only their mean."""
    sharing = np.eye(len(plates))
    if tied := equations.tied:
        sharing[tied[0], tied] = 1 / len(tied)
    ours = np.eye(len(solution.unknowns))
    places = ours[:, 2 : 2 + 2 * len(plates)] @ np.kron(sharing, equations.floor.T)
    mapping = np.hstack([ours[:, :2], places, ours[:, 2 + 2 * len(plates) :]])
    matrix = mapping.T @ solution.scaled.T @ solution.scaled @ mapping
    return Evidence(plates, matrix, mapping.T @ solution.vector + matrix[0] * delay)


def fit_errors(model: Model, balances: list[Balance], plates: list[str], coarse: float = 0.0) -> JointFit | None:
    """None if there are too few frames in which the motion is known, and the measured forces bear the body.

    The forces' clock has already been set back by `coarse` s, which the result includes.
    """
    equations, step = _Equations(model, balances), float(np.median(np.diff(balances[0].time)))
    usable, first = ~equations.stance, 2 + 2 * len(plates)
    index = np.arange(first + equations.by_model.shape[2])
    is_trunk, is_plate = (index >= first) & (index < first + 2), (index >= 2) & (index < first)

    grid = np.arange(-FINE_DELAY, FINE_DELAY + 1e-9, _GRID).round(9).tolist()
    tried = {delay: _solve(*equations.at(delay), usable, 1.0, 2) for delay in grid}
    enough = {delay: found for delay, found in tried.items() if found and found.used.sum() * step >= SHORTEST}
    if not enough:
        return None
    delay = min(enough, key=lambda delay: (round(enough[delay].cost, 6), abs(delay)))
    usable = _away_from_supports(usable, enough[delay].used, step)
    frames, system = _frames_a_sample(enough[delay], step), equations.around(delay, enough[delay].unknowns)
    if not (best := _solve(*system, usable, 1.0, 2, frames)):
        return None
    separable, free_trunk = _is_separable(equations, best, is_trunk, is_plate), np.where(is_trunk, 1e-4, 1.0)
    for _ in range(6):
        system, start = equations.around(delay, best.unknowns * (index > 0)), delay
        best = _solve(*system, usable, free_trunk if separable else 1.0, 4, frames) or best
        delay = float(np.clip(delay + np.clip(best.unknowns[0], -_GRID, _GRID), -FINE_DELAY, FINE_DELAY))
        if abs(delay - start) < 1e-4:
            break
    if not _POSSIBLE[0] < (ratio := 1 + float(best.unknowns[1])) < _POSSIBLE[1]:
        return None
    other = best if separable else _solve(*system, usable, np.where(is_plate, _FIXED, free_trunk), 4, frames) or best

    def estimate(solution: _Solution, mapping: Floats, widest: float = 1.0) -> Estimate:
        """Of `mapping` times the unknowns; NaN where only their prior, of variance `widest`, speaks."""
        variance = np.diag(mapping @ solution.covariance @ mapping.T)
        unknown = np.where(variance > 0.5 * widest * np.sum(mapping**2, axis=1) + 1e-12, np.nan, 1.0)
        return Estimate(mapping @ solution.unknowns * unknown, np.sqrt(variance) * unknown)

    pick = np.eye(len(index))
    places = [equations.tied[0] if n in equations.tied else n for n in range(len(plates))]
    maps = {
        plate: equations.floor @ pick[2 + 2 * n : 4 + 2 * n] / ratio for n, plate in zip(places, plates, strict=True)
    }
    offsets = {plate: estimate(best, mapping) for plate, mapping in maps.items()}
    loaded = [maps[plate] for plate in plates if offsets[plate].size]
    nothing = Estimate(np.full(3, np.nan), np.full(3, np.nan))
    heavier = estimate(best, model.total_mass / ratio * pick[1:2])
    timing, given = estimate(best, pick[:1]), equations.at(-coarse)[0]

    def sizes(residual: Floats) -> tuple[float, float]:
        squares = np.nanmean(residual[best.used] ** 2, axis=0).reshape(2, 3).sum(axis=1)
        force, moment = (equations.weight * np.sqrt(squares)).tolist()
        return force, moment

    return JointFit(
        delay=Estimate(np.where(np.isnan(timing.value), np.nan, coarse + delay), timing.error),
        excess=Estimate(heavier.value, heavier.error / ratio),
        offsets=offsets,
        mean_offset=estimate(best, np.mean(loaded, axis=0)) if loaded else nothing,
        centre=estimate(other, equations.across @ pick[is_trunk], 1e4),
        separable=separable,
        duration=float(best.used.sum() * step),
        before=sizes(given) if abs(coarse) <= FINE_DELAY else None,
        after=sizes(best.left + system[1][..., first:] @ (best.unknowns * ~(is_trunk & separable))[first:]),
        unexplained=equations.weight * best.left[:, :3] / ratio,
        evidence=_evidence(equations, best, plates, coarse + start),
    )
