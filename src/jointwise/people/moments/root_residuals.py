"""The root's residuals as a force and a moment in the world: size, direction, duration, impulse and work."""

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Flags, Floats, freeze
from ...base.findings import Finding, info, runs, warn
from ...model.model import Model, require_model
from ...numerics.signals.resampling import holes
from ...numerics.signals.splines import sample_times
from ..lab.feet import mass_centre_height
from .net import JointMoments, frames_of, near_ends, require_moments
from .residual_wrench import residual_wrench, root_twist
from .residuals import FORCE_MARK, MOMENT_MARK


@dataclass(frozen=True, eq=False)
class Residual:
    """A residual force, in N, or moment, in N m. The figures are over the frames that are judged.

    Attributes:
        values: (n_frames, 3), in the world; NaN where unknown.
        mark: The usual limit; NaN without external forces.
        rms: In N or N m.
        peak: In N or N m.
        peak_time: s.
        mean: (3,): the steady part, which shows a direction.
        rms_by_axis: (3,).
        time_over_mark: s.
        longest_over_mark: s, without a break.
        impulse: (3,), N s or N m s.
        work: J, net: positive if it puts energy into the body.
        absolute_work: J, in and out alike.
    """

    values: Floats
    mark: float
    rms: float
    peak: float
    peak_time: float
    mean: Floats
    rms_by_axis: Floats
    time_over_mark: float
    longest_over_mark: float
    impulse: Floats
    work: float
    absolute_work: float

    def __post_init__(self) -> None:
        freeze(self)


@dataclass(frozen=True, eq=False)
class RootResiduals:
    """The force and moment at a free root that the measured loads do not explain.

    Attributes:
        time: (n_frames,), s.
        judged: (n_frames,): the residual is known, and the frame is away from the ends of the data.
        duration: s, of those frames.
        force: In N.
        moment: About the root body's mass centre.
        findings: What was guessed, repaired or doubted.
    """

    time: Floats
    judged: Flags
    duration: float
    force: Residual
    moment: Residual
    findings: tuple[Finding, ...]

    def __post_init__(self) -> None:
        freeze(self)


def root_residuals(model: Model, moments: JointMoments, *, rows: slice = slice(None)) -> RootResiduals | None:
    """Judge what a free root would need from nowhere. None if there is no free root, or no frame to judge.

    The marks are 5% of the peak external force, and 1% of that force times the mass centre's height.

    Args:
        model: As given to `joint_moments`.
        moments: Its result.
        rows: The frames to look at.
    """
    require_model(model)
    require_moments(model, moments)
    frames_of(moments.time, rows)
    time, tau, q, v = (values[rows] for values in (moments.time, moments.tau, moments.q, moments.v))
    root = [name in model.structure.angles.root for name in moments.names]
    known = np.isfinite(tau[:, root]).all(axis=1) & np.isfinite(q).all(axis=1)
    judged = known & ~near_ends(moments.time, moments.cutoff)[rows]
    if not any(root) or not judged.any():
        return None
    wrench, twist = np.full((2, len(time), 6), np.nan)
    for part in np.array_split(np.flatnonzero(known), known.sum() // 10_000 + 1):
        wrench[part], twist[part] = residual_wrench(model, q[part], tau[part])[0], root_twist(model, q[part], v[part])

    external = sum((np.asarray(load.force)[rows][judged] for load in moments.loads), np.zeros((1, 3)))
    peak = float(np.linalg.norm(external, axis=1).max()) or np.nan
    height = mass_centre_height(model, q[judged]) if model.total_mass else 0
    steps = np.diff(clock := sample_times(moments.time))
    steps[holes(clock)] = np.median(steps)
    spans = (np.append(steps[0], steps) + np.append(steps, steps[-1]))[rows] / 2 * judged
    force, moment = (
        _describe(time, spans, wrench[:, part], twist[:, part], mark)
        for part, mark in ((slice(3), FORCE_MARK * peak), (slice(3, 6), MOMENT_MARK * peak * height or np.nan))
    )
    duration = float(spans.sum())
    return RootResiduals(time, judged, duration, force, moment, _review(force, moment, duration))


def _describe(time: Floats, spans: Floats, values: Floats, speeds: Floats, mark: float) -> Residual:
    """`spans` is the time that each frame stands for: 0 if it is not judged."""
    used, speeds = (np.where(spans[:, None] > 0, signal, 0) for signal in (values, speeds))
    size, power, duration = np.linalg.norm(used, axis=1), np.sum(used * speeds, axis=1), spans.sum()
    over = [float(spans[start:stop].sum()) for start, stop in runs(size > mark)]
    return Residual(
        values=values,
        mark=mark,
        rms=float(np.sqrt(spans @ size**2 / duration)),
        peak=float(size.max()),
        peak_time=float(time[size.argmax()]),
        mean=spans @ used / duration,
        rms_by_axis=np.sqrt(spans @ used**2 / duration),
        time_over_mark=sum(over, 0.0),
        longest_over_mark=max(over, default=0.0),
        impulse=spans @ used,
        work=float(spans @ power),
        absolute_work=float(spans @ np.abs(power)),
    )


def _review(force: Residual, moment: Residual, duration: float) -> tuple[Finding, ...]:
    """The RMS decides between a warning and a note, since marker noise alone can lift a peak over its mark."""
    kinds = (("force", "N", force), ("moment", "N m", moment))
    message = " ".join(
        f"The residual {kind} is {residual.rms:.1f} {unit} RMS, mostly along {'xyz'[residual.rms_by_axis.argmax()]}, "
        "and is "
        f"over its recommended limit of {residual.mark:.1f} {unit} "
        f"for {residual.time_over_mark / duration:.0%} of the time."
        for kind, unit, residual in kinds
        if residual.peak > residual.mark
    )
    _, unit, worst = max(kinds, key=lambda kind: kind[2].rms / kind[2].mark)
    if worst.rms > worst.mark:
        remedy = "Mend any cause that another warning names; then try a lower cut-off, or --reduce-residuals."
        return (warn("large_residual", f"{message} {remedy}", worst.rms, unit),)
    return (info("residual_peak", message),) if message else ()
