"""How the moments move with the choices that no data settles: cut-off, derivatives, ends and the forces' clock."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Flags, Floats, Indices, as_floats, freeze
from ...base.errors import InputError, listing
from ...base.findings import Finding, warn
from ...base.trial import ExternalForce, ExternalLoads
from ...model.model import Model
from ...numerics.averages import rms
from ...numerics.signals.splines import sample_times
from .measured_loads import loads_again
from .net import FEWEST_FRAMES, JointMoments, forces_behind, frames_of, net_moments, smooth_motion, with_margin

CLOCK_SHIFT = 0.005  # s
_CUTOFF_RATIO = 4 / 3
_MOST_FRAMES = 3000
_SENSITIVE = 0.35  # Of a moment's own RMS.
_MINOR = 0.2  # Of the largest joint's RMS; smaller moments are not judged.


@dataclass(frozen=True, eq=False)
class Variant:
    label: str  # In words.
    tau: Floats  # (n_frames, nv)
    change: Floats  # (nv,): the RMS difference from the moments as chosen
    peak_change: Floats  # (nv,): how much larger the greatest absolute moment is


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """The moments under other reasonable choices; of a long trial, over its soundest 3000 frames.

    Attributes:
        time: (n_frames,), s.
        names: Of the coordinates.
        tau: (n_frames, nv): as chosen.
        variants: cutoff_lower, cutoff_higher, differences, ends, forces_earlier, forces_later.
        main_names: The joints with large moments, which are judged.
        findings: What was guessed, repaired or doubted.
    """

    time: Floats
    names: tuple[str, ...]
    tau: Floats
    variants: dict[str, Variant]
    main_names: tuple[str, ...]
    findings: tuple[Finding, ...]

    def __post_init__(self) -> None:
        freeze(self)


def smoothing_sensitivity(
    model: Model,
    q: ArrayLike,
    moments: JointMoments,
    forces: ExternalLoads | Iterable[ExternalForce] = (),
    *,
    rows: slice = slice(None),
) -> Sensitivity:
    """Find the moments again, changing one choice at a time.

    The cut-off goes down by a quarter and up by a third; derivatives come from central differences; the ends are
    handled by the other smoother; and the forces' clock moves by 5 ms each way. A variant that the trial does not
    allow is left out.

    Args:
        model: As given to `joint_moments`.
        q: Likewise.
        moments: Its result.
        forces: Likewise.
        rows: The frames to look at.
    """
    forces, q = forces_behind(model, moments, forces), as_floats(q, "q", (model.nq,))
    if q.shape != moments.q.shape:
        raise InputError(f"q has shape {q.shape}, where the moments were made from {moments.q.shape}")
    wanted = soundest(moments.valid, frames_of(moments.time, rows), _MOST_FRAMES)
    span, inside = with_margin(moments.time, wanted, 4 / moments.cutoff)
    chosen = moments.tau[span][inside]
    variants = {}
    if len(moments.time) >= FEWEST_FRAMES and not np.isnan(chosen).all():
        for key, (label, tau) in _variants(model, q[span], moments, span, forces).items():
            tau = np.where(np.isnan(chosen), np.nan, tau[inside])
            peaks = (np.fmax.reduce(np.abs(values)) for values in (tau, chosen + 0 * tau))
            variants[key] = Variant(label, tau, rms(tau - chosen), next(peaks) - next(peaks))
    joints = [name not in model.structure.angles.root and name not in model.locked_names for name in moments.names]
    size = np.nan_to_num(rms(chosen)) * joints
    main = np.flatnonzero(size > max(_MINOR * size.max(initial=0), 1e-9))
    names = tuple(moments.names[n] for n in main)
    relative = {variant.label: np.nan_to_num(variant.change[main]) / size[main] for variant in variants.values()}
    return Sensitivity(moments.time[span][inside], moments.names, chosen, variants, names, _review(names, relative))


def soundest(worth: Flags | Indices, frames: range, most: int) -> range:
    """The stretch of at most that many of the frames whose worth adds up to the most."""
    if len(frames) <= most:
        return frames
    counts = np.cumsum(np.append(0, worth[frames.start : frames.stop]))
    start = int(np.argmax(counts[most:] - counts[:-most]))
    return frames[start : start + most]


def _variants(
    model: Model, q: Floats, moments: JointMoments, span: slice, forces: list[ExternalForce]
) -> dict[str, tuple[str, Floats]]:
    time, cutoff, smoothing = moments.time[span], moments.cutoff, moments.smoothing
    clock = sample_times(time)

    def solve(cutoff: float, smoothing: str, delay: float = 0.0, differences: bool = False) -> Floats:
        smooth, v, a = smooth_motion(time, q, cutoff, smoothing)
        if differences:
            v = np.gradient(smooth, clock, axis=0)
            slopes = np.diff(smooth, axis=0) / np.diff(clock)[:, None]
            a = np.pad(2 * np.diff(slopes, axis=0) / (clock[2:] - clock[:-2])[:, None], ((1, 1), (0, 0)), "edge")
        loads = loads_again(model, forces, clock, smooth, cutoff, moments.force_threshold, smoothing, delay)
        return net_moments(model, smooth, v, a, loads)

    lower, higher = cutoff / _CUTOFF_RATIO, cutoff * _CUTOFF_RATIO
    other = "spline" if smoothing == "butterworth" else "butterworth"
    variants = {"cutoff_lower": (f"cut-off {lower:.3g} Hz", solve(lower, smoothing))}
    if higher * np.median(np.diff(clock)) < 0.49:
        variants["cutoff_higher"] = (f"cut-off {higher:.3g} Hz", solve(higher, smoothing))
    variants["differences"] = ("central differences", solve(cutoff, smoothing, differences=True))
    variants["ends"] = (
        "free ends (spline)" if other == "spline" else "reflected ends (Butterworth)",
        solve(cutoff, other),
    )
    for word, delay in (("earlier", CLOCK_SHIFT), ("later", -CLOCK_SHIFT)) if forces else ():
        variants[f"forces_{word}"] = (f"forces {CLOCK_SHIFT * 1000:g} ms {word}", solve(cutoff, smoothing, delay))
    return variants


def _review(names: tuple[str, ...], relative: dict[str, Floats]) -> tuple[Finding, ...]:
    over = {label: changes for label, changes in relative.items() if (changes > _SENSITIVE).any()}
    if not over:
        return ()
    worst = np.max(list(over.values()), axis=0)
    joints = [names[n] for n in np.argsort(-worst) if worst[n] > _SENSITIVE]
    message = (
        f"The moments of {listing(joints)} change by up to {worst.max():.0%} of their RMS with {' or '.join(over)}."
    )
    return (warn("smoothing_sensitive", message, float(worst.max()), about=joints),)
