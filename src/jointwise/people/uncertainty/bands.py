"""95% bands of angles and moments, and each source's share in them."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ...base.arrays import Floats, Indices, any_along, freeze, in_pieces, read_only
from ...base.errors import InputError
from ...base.findings import Finding, info
from ...base.trial import ExternalForce, ExternalLoads, MarkerData
from ...ik.markers.gain import LinearFit
from ...ik.markers.noise import LEAST_NOISE, noise_covariance
from ...ik.markers.result import MarkerFit, unsolved
from ...ik.markers.uncertainty import FRAMES_AT_ONCE, judge_observability, noise_by_marker
from ...model.model import Model
from ...numerics.averages import rms
from ..moments.net import JointMoments, forces_behind, frames_of, with_margin
from .error_sources import ErrorSources
from .monte_carlo import KEPT_DRAWS, OF_A_STRIDE, Sampler

MOST_DRAWS, FEWEST_DRAWS, BUDGET = 100, 25, 250_000
_OF_MARKERS = ("marker_noise", "marker_placement", "scaling", "skin", "skin_wobble")
ANGLE_SOURCES, MOMENT_SOURCES = (
    (*_OF_MARKERS, "sensors", "priors"),
    (*_OF_MARKERS, "segment_inertia", "plates", "smoothing"),
)
LEFT_OUT = "They leave out errors in the model's form, and faults of the data."


class KeptBands(NamedTuple):
    """The frames that have bands; and there `ErrorBands.angle` and `moment`."""

    rows: Indices
    angle: Floats
    moment: Floats


@dataclass(frozen=True, eq=False)
class ErrorBands:
    """The truth lies within `angle` of the fit's q, and within `moment` of tau, 95% of the time. NaN is unknown.

    Attributes:
        time: (n_frames,), s.
        names: Of the coordinates.
        noise: m, by marker: as given or estimated.
        weak_names: These three as in `AngleUncertainty`.
        prior_names: Coordinates that a prior or a task decides.
        limit_names: Coordinates that rest on a limit.
        draws: Of each source.
        findings: What was guessed, repaired or doubted.
    """

    time: Floats
    names: tuple[str, ...]
    noise: dict[str, float]
    weak_names: tuple[str, ...]
    prior_names: tuple[str, ...]
    limit_names: tuple[str, ...]
    draws: int
    findings: tuple[Finding, ...]
    # Few frames of a long trial have bands, so only those are kept.
    _rows: Indices = field(repr=False)
    _angles: "_Spread" = field(repr=False)
    _moments: "_Spread" = field(repr=False)
    _covariance: Floats = field(repr=False)
    _draws: Floats = field(repr=False)

    def __post_init__(self) -> None:
        freeze(self)

    @cached_property
    def angle(self) -> Floats:
        """(n_frames, nq), rad or m: half the band's width, from all sources."""
        return self.in_all_frames(self.kept.angle)

    @cached_property
    def moment(self) -> Floats:
        """(n_frames, nv), N m or N."""
        return self.in_all_frames(self.kept.moment)

    @cached_property
    def angle_parts(self) -> tuple[Floats, Floats]:
        """Like `angle`: from what all strides of a session share, and from what differs between them."""
        return self.in_all_frames(self._angles.part(False)), self.in_all_frames(self._angles.part(True))

    @cached_property
    def moment_parts(self) -> tuple[Floats, Floats]:
        """Likewise."""
        return self.in_all_frames(self._moments.part(False)), self.in_all_frames(self._moments.part(True))

    @cached_property
    def moment_draws(self) -> Floats:
        """(n_frames, some, nv): random errors of the moments, each smooth in time."""
        return self.in_all_frames(self._draws)

    @cached_property
    def angle_sigmas(self) -> dict[str, Floats]:
        """By source: (n_frames, nq)."""
        return {source: self.in_all_frames(sigma) for source, sigma in self._angles.sigmas.items()}

    @cached_property
    def moment_sigmas(self) -> dict[str, Floats]:
        """By source: (n_frames, nv)."""
        return {source: self.in_all_frames(sigma) for source, sigma in self._moments.sigmas.items()}

    def kept_parts_of(self, function: Callable[[Floats, Indices], Floats], q: Floats) -> Floats:
        """(kept, 2, k): as `angle_parts`, of a smooth function from frames' poses and numbers to k values."""
        step, count = 1e-6, q.shape[1]

        def parts(piece: slice) -> Floats:
            rows = self._rows[piece]
            moved = (q[rows] + step * np.eye(count + 1, count)[:, None]).reshape(-1, count)
            *changed, values = function(moved, np.tile(rows, count + 1)).reshape(count + 1, len(rows), -1)
            slopes = np.nan_to_num(np.stack(changed, axis=2) - values[..., None])[:, None]
            variance = np.sum(slopes @ self._covariance[piece] * slopes, axis=3) / step**2
            return self._angles.factor * np.sqrt(variance.clip(0)) + 0 * values[:, None]

        return in_pieces(parts, len(self._rows), 256)

    @cached_property
    def kept(self) -> KeptBands:
        """Only the frames that have bands, which in a long trial are few."""
        kept = KeptBands(self._rows, self._angles.width, self._moments.width)
        for part in kept:
            read_only(part)
        return kept

    @property
    def kept_moment_parts(self) -> Floats:
        """(kept, 2, nv): `moment_parts` in the frames that have bands."""
        return np.stack([self._moments.part(False), self._moments.part(True)], axis=1)

    def in_all_frames(self, values: Floats) -> Floats:
        """From values in the frames that have bands."""
        table = np.full((len(self.time), *values.shape[1:]), np.nan)
        table[self._rows] = values
        read_only(table)
        return table

    @property
    def angle_shares(self) -> dict[str, Floats]:
        """By source: (nq,), its share of each coordinate's variance over the trial."""
        return self._angles.shares()

    @property
    def moment_shares(self) -> dict[str, Floats]:
        """By source: (nv,)."""
        return self._moments.shares()

    def metrics(self) -> dict[str, Any]:
        """As summary.json has them."""

        def named(values: Floats) -> dict[str, float]:
            return dict(zip(self.names, values.tolist(), strict=True))

        return {
            "frames": int(np.isfinite(self.kept.angle).any(axis=1).sum()),
            "marker_noise": self.noise,
            "angle": named(rms(self.kept.angle)),
            "moment": named(rms(self.kept.moment)),
            "angle_shares": {source: named(share) for source, share in self.angle_shares.items()},
            "moment_shares": {source: named(share) for source, share in self.moment_shares.items()},
            "weakly_observed": list(self.weak_names),
            "held_by_prior": list(self.prior_names),
            "at_limit": list(self.limit_names),
        }


@dataclass(frozen=True, eq=False)
class _Spread:
    sigmas: dict[str, Floats]
    factor: float  # From the standard deviation to half the band's width.

    @property
    def width(self) -> Floats:
        return self.factor * np.sqrt(sum(sigma**2 for sigma in self.sigmas.values()))

    def part(self, of_a_stride: bool) -> Floats:
        return self.factor * np.sqrt(
            sum(s**2 for source, s in self.sigmas.items() if (source in OF_A_STRIDE) == of_a_stride)
        )

    def shares(self) -> dict[str, Floats]:
        variances = {source: np.nansum(sigma**2, axis=0) for source, sigma in self.sigmas.items()}
        with np.errstate(invalid="ignore"):
            return {source: variance / sum(variances.values()) for source, variance in variances.items()}


def error_bands(
    model: Model,
    markers: MarkerData,
    fit: MarkerFit,
    moments: JointMoments,
    forces: ExternalLoads | Iterable[ExternalForce] = (),
    sources: ErrorSources | None = None,
    *,
    draws: int | None = None,
    seed: int = 0,
    budget: int = BUDGET,
    rows: slice = slice(None),
) -> ErrorBands:
    """95% bands for the angles of a fit and for the moments found from it, with each source's share.

    They leave out errors in the model's form, and faults of the data.

    Args:
        model: As given to `fit_markers`.
        markers: Likewise.
        fit: Its result.
        moments: From `joint_moments`, on the same frames.
        forces: As given to `joint_moments`.
        sources: The sizes of the errors.
        draws: Of each source; by default 100, or as few as 25 where the budget asks for it.
        seed: The same seed gives the same bands.
        budget: The most frames times draws. Beyond it only stretches spread over the trial get bands.
        rows: The frames to return.
    """
    linear, sources = LinearFit(model, markers, fit), sources or ErrorSources()
    if not isinstance(moments, JointMoments) or moments.tau.shape != fit.q.shape:
        raise InputError("the moments do not belong to the fit", "Pass what `joint_moments` gave for its time and q.")
    if not isinstance(sources, ErrorSources):
        raise InputError(f"sources is a {type(sources).__name__}", "Pass a jointwise.ErrorSources.")
    for name, value, lowest in (("draws", 2 if draws is None else draws, 2), ("seed", seed, 0), ("budget", budget, 1)):
        if isinstance(value, bool) or not isinstance(value, Integral) or value < lowest:
            raise InputError(f"{name} is {value!r}", f"Give a whole number from {lowest}.")
    wanted, forces = frames_of(fit.time, rows), forces_behind(model, moments, forces)
    draws = draws or min(max(budget // len(wanted), FEWEST_DRAWS), MOST_DRAWS)
    errors = noise_covariance(linear, markers, sources.marker_noise)
    sampler = Sampler(linear, moments, forces, sources, errors, draws, seed)

    pieces = math.ceil(len(wanted) / FRAMES_AT_ONCE)
    affordable = pieces if len(wanted) * draws <= budget else max(budget // (draws * FRAMES_AT_ONCE), 1)
    chosen = ((np.arange(affordable) + 0.5) * pieces / affordable).astype(int).tolist()
    stretches = [wanted[piece * FRAMES_AT_ONCE : (piece + 1) * FRAMES_AT_ONCE] for piece in chosen]
    done = np.concatenate([np.arange(stretch.start, stretch.stop) for stretch in stretches])
    shape = (len(done), model.nv)
    angles, torques = (
        {source: np.full(shape, np.nan) for source in group} for group in (ANGLE_SOURCES, MOMENT_SOURCES)
    )
    covariances = np.empty((len(done), 2, model.nv, model.nv), np.float32)
    errors_drawn = np.zeros((len(done), min(draws, KEPT_DRAWS), model.nv), np.float32)
    for n, stretch in enumerate(stretches):
        span, inside = with_margin(fit.time, stretch, 1.5 / moments.cutoff)
        of_angles, of_moments, covariance, drawn = sampler.variances(span)
        kept = slice(n * FRAMES_AT_ONCE, (n + 1) * FRAMES_AT_ONCE)
        covariances[kept], errors_drawn[kept, : drawn.shape[1]] = covariance[inside], drawn[inside]
        for whole, variances in (angles, of_angles), (torques, of_moments):
            for source, variance in variances.items():
                whole[source][kept] = np.sqrt(variance[inside].clip(0))
    is_open = ~fit.determined[done] | unsolved(fit)[done, None]
    bridged = any_along(~fit.determined[done] & ~linear.problem.undetermined & np.isfinite(fit.q[done]), 1)
    for sigmas, unknown in ((angles, is_open), (torques, np.isnan(moments.tau[done]) | bridged[:, None])):
        for sigma in sigmas.values():
            sigma[unknown] = np.nan

    noise, seen = noise_by_marker(fit, errors), judge_observability(linear, np.array(wanted))
    findings = [*seen.findings, _describe(sources, noise, draws)]
    if len(done) < len(wanted):
        message = (
            f"The trial is long, so only {len(done)} of its {len(wanted)} frames get bands, in stretches spread over "
            "it. For more, analyse a part of it, or raise the budget."
        )
        findings.append(info("bands_partial", message, len(done), "frames"))
    return ErrorBands(
        fit.time[rows],
        fit.coordinate_names,
        noise,
        seen.weak_names,
        seen.prior_names,
        seen.limit_names,
        draws,
        tuple(findings),
        done - wanted.start,
        _Spread(angles, student_factor(10**9)),
        _Spread(torques, student_factor(draws)),
        np.asarray(covariances),
        np.asarray(errors_drawn),
    )


def student_factor(draws: int) -> float:
    """Standard deviations that hold 95%, where the variance comes from so many draws.

    With t = sqrt(n) tan(x), Student's density is a multiple of cos(x)^(n - 1).
    """
    edges, step = np.linspace(0, min(np.pi / 2, 8 / math.sqrt(draws)), 8001, retstep=True)
    sums = np.cumsum(np.cos(edges[1:] - step / 2) ** (draws - 1))
    return math.sqrt(draws) * math.tan(np.interp(0.95 * sums[-1], sums, edges[1:]))


def _describe(sources: ErrorSources, noise: dict[str, float], draws: int) -> Finding:
    typical = float(np.median([*noise.values()] or [0.0]))
    shape = f"{sources.marker_placement * 1000:g} mm of marker placement, "
    shape += (
        "the scaling's own uncertainty" if sources.scaling else f"{sources.joint_centres * 1000:g} mm of joint centres"
    )
    message = (
        f"The 95% bands allow for {typical * 1000:.2f} mm of marker noise"
        f"{' (estimated)' * (sources.marker_noise is None)}, {'skin motion, ' * bool(sources.skin)}{shape}, "
        f"{sources.segment_inertia * 100:g}% of segment inertia, "
        f"{sources.plate_gain * 100:g}% and {sources.plate_position * 1000:g} mm at the plates, and what smoothing "
        f"takes from the forces. {LEFT_OUT}"
    )
    if sources.marker_noise is None and typical < 1.001 * LEAST_NOISE:
        message += " The markers seem to be filtered already, which hides their noise, so the least usual one is taken."
    return info("bands", message, draws, "draws")
