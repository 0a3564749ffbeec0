"""What a user should know about a finished marker fit."""

import math
from collections.abc import Iterator

import numpy as np

from ...base.arrays import Flags, Floats, any_along
from ...base.errors import listing
from ...base.findings import Finding, describe_frames, warn
from ...kinematics.configuration import all_coordinates
from ...model.model import Model
from .result import FitStatus, MarkerFit

NEAR_LOCK = math.radians(5)
JUMP = math.radians(60)  # From one frame to the next.
OUTLIER = 0.04  # m, above the marker's own median error
LARGE_RMS = 0.04  # m; twice what is usual for a well-scaled model.


def gimbal_locks(model: Model, q: Floats) -> dict[tuple[str, str, str], Flags]:
    """For each triple of angles that ever comes near gimbal lock, the frames in which it does."""
    gimbals = [g for g in model.structure.angles.gimbals if not set(g.names) & set(model.locked_names)]
    middles = q[:, [model.coordinate_names.index(g.names[1]) for g in gimbals]]
    near = np.abs(np.sin(middles - [g.lock for g in gimbals])) < math.sin(NEAR_LOCK)
    return {gimbals[n].names: near[:, n] for n in np.flatnonzero(near.any(axis=0))}


def review_fit(
    model: Model, fit: MarkerFit, gaps: Flags, locks: dict[tuple[str, str, str], Flags]
) -> Iterator[Finding]:
    yield from _failures(fit, gaps)
    if (bridged := fit.status == FitStatus.BRIDGED).any():
        message = f"In {describe_frames(fit.time, bridged)} too few markers are seen, and the whole-trial fit fills in."
        yield warn("bridged", message, int(bridged.sum()), "frames")
    if not np.isnan(fit.rms).all():
        yield from _marker_errors(fit)
    if fit.estimator.loss != "squared":
        yield from _down_weighted(fit)
    yield from _orientation_errors(fit)
    state = "is past a soft limit" if fit.estimator.limit_sigma else "rests on a limit"
    for index in np.flatnonzero(fit.at_limit.any(axis=0)):
        frames = describe_frames(fit.time, fit.at_limit[:, index])
        message = f"{fit.coordinate_names[index]!r} {state} in {frames}; the markers may ask for more."
        remedy = "Check the markers of that joint, or widen its range."
        yield warn(
            "at_limit",
            f"{message} {remedy}",
            int(fit.at_limit[:, index].sum()),
            "frames",
            [fit.coordinate_names[index]],
        )
    yield from _followers_out_of_range(model, fit)
    for (first, middle, last), flags in locks.items():
        message = f"{middle!r} is near gimbal lock in {describe_frames(fit.time, flags)}"
        yield warn(
            "gimbal_lock",
            f"{message}; there {first!r} and {last!r} are only known together.",
            about=(first, middle, last),
        )
    angles = [n for n, name in enumerate(fit.coordinate_names) if name in model.structure.angles.turning]
    jumps = (np.abs(np.diff(fit.q, axis=0, prepend=fit.q[:1])) > JUMP)[:, angles]
    if jumps.any():
        names = [fit.coordinate_names[angles[n]] for n in np.flatnonzero(jumps.any(axis=0))]
        frames = describe_frames(fit.time, any_along(jumps, 1))
        yield warn(
            "angle_jump", f"{listing(names)}: a jump of over {math.degrees(JUMP):.0f} degrees in {frames}.", about=names
        )


def _failures(fit: MarkerFit, gaps: Flags) -> Iterator[Finding]:
    if fit.converged.all():
        return
    open_names = listing(
        (name for name, flag in zip(fit.coordinate_names, any_along(gaps, 0), strict=True) if flag), 40
    )
    for status, cause in (
        (FitStatus.TOO_FEW_MARKERS, f"too few markers are seen to fix {open_names}"),
        (FitStatus.LOOP_OPEN, "no pose within the limits and locks closes the model's loops"),
        (FitStatus.NOT_CONVERGED, "the fit did not converge"),
    ):
        if (flags := fit.status == status).any():
            yield warn(status.value, f"In {describe_frames(fit.time, flags)} {cause}.", int(flags.sum()), "frames")


def _marker_errors(fit: MarkerFit) -> Iterator[Finding]:
    rms = float(fit.rms[~np.isnan(fit.rms)].mean())
    if rms > LARGE_RMS:
        message = f"The markers are {rms * 1000:.0f} mm RMS from the model's."
        yield warn("large_marker_error", message, rms, "m")
    spans = np.fmax.reduce(fit.distance) - np.fmin.reduce(fit.distance)
    suspects = np.flatnonzero(spans > OUTLIER)
    if not suspects.size:
        return
    excess = fit.distance[:, suspects]
    for column in excess.T:
        column -= np.median(column[~np.isnan(column)])
    # A stray marker drags its neighbours' errors up too, but by less.
    stray = (excess > OUTLIER) & (excess > 0.7 * np.fmax.reduce(excess, axis=1, keepdims=True))
    for index, flags in zip(suspects, stray.T, strict=True):
        if flags.any():
            worst, frames = float(fit.distance[flags, index].max()), describe_frames(fit.time, flags)
            message = (
                f"Marker {fit.marker_names[index]!r} is up to {worst * 1000:.0f} mm from the model in {frames}, far "
                "more than usual."
            )
            yield warn("marker_outlier", f"{message} It may have come off, or be swapped with another.", worst, "m")


def _orientation_errors(fit: MarkerFit) -> Iterator[Finding]:
    for name, errors in zip(fit.sensor_names, fit.orientation_error.T, strict=True):
        if (unknown := np.isnan(errors)).any():
            yield warn(
                "orientation_gap", f"The orientation of {name!r} is unknown in {describe_frames(fit.time, unknown)}."
            )
        if (far := errors > 5 * fit.estimator.orientation_sigma).any():
            worst = float(errors[far].max())
            message = (
                f"The sensor on {name!r} is up to {math.degrees(worst):.0f} degrees from the model in "
                f"{describe_frames(fit.time, far)}."
            )
            yield warn("orientation_error", message, worst, "rad")


def _down_weighted(fit: MarkerFit) -> Iterator[Finding]:
    """What the robust loss has set aside, so that it hides nothing."""
    lowered = fit.kept_weight < 0.5
    counts = lowered.sum(axis=0)
    if counts.any():
        names = (
            f"{fit.marker_names[n]} in {describe_frames(fit.time, lowered[:, n])}"
            for n in np.argsort(-counts)
            if counts[n]
        )
        yield warn(
            "down_weighted",
            f"The robust loss more than halved the weight of {listing(names)}.",
            int(counts.sum()),
            "samples",
        )


def _followers_out_of_range(model: Model, fit: MarkerFit) -> Iterator[Finding]:
    """Only a straight-line coupling can pass a follower's limits on to its leader."""
    for index, c in enumerate(model.structure.layout.everything):
        if model.structure.layout.followers.get(c.name, True) is None and c.upper - c.lower < math.inf:
            values = all_coordinates(model, fit.q)[:, index]
            if (outside := (values < c.lower - 1e-6) | (values > c.upper + 1e-6)).any():
                yield warn(
                    "follower_out_of_range",
                    f"The coupled {c.name!r} leaves its range in {describe_frames(fit.time, outside)}.",
                )
