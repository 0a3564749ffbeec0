"""How well the data fixes each fitted coordinate."""

import math
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Floats, Indices, freeze
from ...base.errors import listing
from ...base.findings import Finding, info, warn
from ...base.trial import MarkerData
from ...model.model import Model
from .gain import LinearFit
from .noise import Noise, noise_covariance
from .result import MarkerFit

FRAMES_AT_ONCE = 500
_WEAK, _TRIAL_ERROR = math.radians(20), 0.01  # An angle is weak if it moves so far for so many m at each marker.
_JUDGED_FRAMES = 100


@dataclass(frozen=True, eq=False)
class AngleUncertainty:
    """The random error of a fit, frame by frame. It is infinite for a coordinate that nothing fixes.

    Attributes:
        time: (n_frames,), s.
        names: Of the coordinates.
        covariance: (n_frames, nq, nq), in rad and m: of the fit as it was made, with its priors and tasks.
        data_sigma: (n_frames, nq): the standard deviation that the measurements alone would leave.
        prior_share: (n_frames, nq): how far the coordinate follows priors and tasks, from 0 to 1.
        noise: m, on each axis, by marker: as given or estimated.
        weak_names: Angles that 1 cm of error at each marker typically moves by over 20 degrees.
        prior_names: Coordinates that typically owe more to priors and tasks than to the data.
        limit_names: Those that are at a limit in some frame; the covariance ignores limits.
        findings: What was guessed, repaired or doubted.
    """

    time: Floats
    names: tuple[str, ...]
    covariance: Floats
    data_sigma: Floats
    prior_share: Floats
    noise: dict[str, float]
    weak_names: tuple[str, ...]
    prior_names: tuple[str, ...]
    limit_names: tuple[str, ...]
    findings: tuple[Finding, ...]

    def __post_init__(self) -> None:
        freeze(self)

    @property
    def sigma(self) -> Floats:
        """(n_frames, nq): the standard deviations. A 95% band is 1.96 of them on each side."""
        return np.sqrt(np.diagonal(self.covariance, 0, 1, 2).clip(0))


@dataclass(frozen=True)
class Observability:
    weak_names: tuple[str, ...]
    prior_names: tuple[str, ...]
    limit_names: tuple[str, ...]
    findings: tuple[Finding, ...]


def angle_uncertainty(model: Model, markers: MarkerData, fit: MarkerFit, noise: Noise = None) -> AngleUncertainty:
    """The covariance of each frame's coordinates: H^-1 J^T W S W J H^-1, plus what sensors and priors add.

    That is H^-1 if the weights W are the inverse of the noise S, but it holds for any weights. For a whole-trial fit
    it is that of each frame alone, and so too large.

    Args:
        model: As given to `fit_markers`.
        markers: Likewise.
        fit: Its result.
        noise: m, the standard deviation on each axis; one number, or by marker name. By default it is the
            estimator's covariance where there is one, or else estimated from each marker's path.
    """
    linear = LinearFit(model, markers, fit)
    errors, count = noise_covariance(linear, markers, noise), len(fit.time)
    covariance, (data_sigma, prior_share) = np.empty((count, model.nv, model.nv)), np.empty((2, count, model.nv))
    for start in range(0, count, FRAMES_AT_ONCE):
        rows = np.arange(start, min(start + FRAMES_AT_ONCE, count))
        response = linear.respond(rows)
        covariance[rows], prior_share[rows] = (
            response.covariance(errors) + response.prior_covariance,
            response.prior_share,
        )
        data_sigma[rows] = _data_sigma(linear, rows, errors)
    frames, coordinates = np.nonzero(~fit.determined)
    covariance[frames, coordinates, coordinates] = data_sigma[frames, coordinates] = np.inf
    seen = judge_observability(linear, np.arange(count))
    return AngleUncertainty(
        fit.time, fit.coordinate_names, covariance, data_sigma, prior_share, noise_by_marker(fit, errors), **vars(seen)
    )


def noise_by_marker(fit: MarkerFit, covariance: Floats) -> dict[str, float]:
    return dict(zip(fit.marker_names, np.sqrt(np.diag(covariance).reshape(-1, 3).mean(axis=1)).tolist(), strict=True))


def _data_sigma(linear: LinearFit, rows: Indices, errors: Floats) -> Floats:
    response = linear.respond(rows, with_priors=False)
    return np.where(response.is_open, np.inf, np.sqrt(np.diagonal(response.covariance(errors), 0, 1, 2).clip(0)))


def judge_observability(linear: LinearFit, rows: Indices) -> Observability:
    """Name the coordinates that the data says little about in most of these frames."""
    fit, names = linear.fit, linear.fit.coordinate_names
    limit_names = tuple(names[n] for n in np.flatnonzero(fit.at_limit[rows].any(axis=0)))
    rows = rows[:: len(rows) // _JUDGED_FRAMES + 1]
    # Coordinates that are open have findings of their own.
    sigma = _data_sigma(linear, rows, _TRIAL_ERROR**2 * np.eye(3 * len(linear.markers)))
    sigma = np.median(np.where(fit.determined[rows], sigma, 0), axis=0)
    share = np.median(linear.respond(rows).prior_share, axis=0)
    held = {name: fraction for name, fraction in zip(names, share.tolist(), strict=True) if fraction > 0.5}
    weak = {
        name: deviation
        for name, deviation in zip(names, sigma.tolist(), strict=True)
        if deviation > _WEAK and name in linear.model.structure.angles.turning
    }
    findings = []
    if loose := {name: deviation for name, deviation in weak.items() if name not in held}:
        worst = max(loose.values())
        size = f"up to {math.degrees(worst):.0f}" if worst < 1.5 else "any number of"
        message = (
            f"The markers barely fix {listing(loose, 12)}: 1 cm of error at each would move them by {size} degrees. "
            "Add markers farther from their axes, lock them, or give them priors."
        )
        findings.append(warn("weakly_observed", message, worst, "rad", loose))
    if held:
        message = f"Priors or tasks, more than the measurements, decide {listing(held, 12)}."
        findings.append(info("held_by_prior", message, max(held.values())))
    return Observability(tuple(weak), tuple(held), limit_names, tuple(findings))
