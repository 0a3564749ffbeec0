"""The cut-off for a trial's motion and forces, from its markers and its impacts."""

import numpy as np

from ...base.arrays import Floats
from ...base.errors import InputError
from ...numerics.averages import moving_mean
from ...numerics.signals.filters import SHORTEST, lowpass
from ...numerics.signals.smoothing import choose_cutoff
from ...numerics.signals.splines import sample_times
from ..moments.net import DEFAULT_CUTOFF

# m, at 100 Hz. A marker follows its bone no better, however clean its path looks; and more frames do not help.
SKIN_NOISE = 0.002
LOWEST, HIGHEST = 3.0, 15.0  # Hz
_MOST_FRAMES = 20_000
_IMPACT, _KEPT = 30.0, 0.9  # Hz, above which a force is a plate's ringing; and the share of the peak that has to stay.


def trial_cutoff(time: Floats, positions: Floats, used: list[bool] | slice = slice(None)) -> tuple[float, str]:
    """In Hz, to the nearest half; and how it came about, in words."""
    rate = 1 / float(np.median(np.diff(sample_times(time)))) if len(time) > 1 else 100.0
    start = max(len(time) - _MOST_FRAMES, 0) // 2
    rows = slice(start, start + _MOST_FRAMES)
    try:
        found = choose_cutoff(time[rows], positions[rows, used], least_noise=SKIN_NOISE * (rate / 100) ** 0.5)
    except InputError:
        cutoff, origin = (
            DEFAULT_CUTOFF,
            "as is usual for walking, since the markers show too little motion to choose by",
        )
    else:
        cutoff, origin = min(max(round(2 * found) / 2, LOWEST), HIGHEST), "chosen from the markers by cross-validation"
        if not LOWEST <= found <= HIGHEST:
            origin = f"the nearest to the {found:.2g} Hz that cross-validation on the markers asks for"
    if cutoff > 0.4 * rate:
        return float(f"{0.4 * rate:.2g}"), "the most that the frame rate allows"
    return cutoff, origin


def impact_cutoff(forces: list[tuple[Floats, Floats]], least: float, most: float) -> float:
    """The lowest cut-off, from `least` to `most` Hz, that keeps the largest peak of the forces (their times, and N).

    Markers say little of a landing, above all if the subject stands for most of the trial.
    """
    sizes = [np.nan_to_num(np.linalg.norm(force, axis=1)) for _, force in forces]
    if not any(size.any() for size in sizes):
        return least
    strongest = int(np.argmax([np.percentile(size, 99.5) for size in sizes]))
    time, size = sample_times(forces[strongest][0]), sizes[strongest]
    if len(time) < 2 or (step := float(np.median(np.diff(time)))) > 0.4 / _IMPACT:
        return least
    peak = time[moving_mean(size, round(0.05 / step)).argmax()]
    rows = slice(*np.searchsorted(time, [peak - 1, peak + 1]))
    if len(time[rows]) < SHORTEST:
        return least
    whole, cutoff = np.nanmax(lowpass(time[rows], size[rows], _IMPACT)), least
    while cutoff < most and np.nanmax(lowpass(time[rows], size[rows], cutoff)) < _KEPT * whole:
        cutoff = min(cutoff + 0.5, most)
    return cutoff
