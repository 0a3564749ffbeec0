"""Smoothing splines, and the cut-off that the data asks for. Time is axis 0."""

import math
from collections.abc import Callable
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Floats, as_floats
from ...base.engine import core
from ...base.errors import InputError
from .filters import SHORTEST, as_cutoff, lowpass, require_below_nyquist, sine_transform
from .resampling import interpolate, mark_holes
from .splines import as_signal, differentiate, finite_blocks, sample_times

_KNOTS_A_PERIOD = 16  # Of the cut-off. More change nothing, and spoil the conditioning.
_LONGEST_RUN = 4096  # Samples of a signal that are enough to choose its cut-off.


def smoothing_spline(time: ArrayLike, values: ArrayLike, cutoff: float | None = None) -> Floats:
    """The quintic smoothing spline at the samples: it minimises sum (f - values)^2 + weight * integral f'''^2.

    Away from the ends it acts like `lowpass`. At the ends it keeps the acceleration, which that filter takes to zero.
    Each run between NaNs is smoothed on its own; gaps, and runs of under 10 samples, come out NaN.

    Args:
        time: (n,), s, increasing, n >= 10; need not be even.
        values: (n, ...); NaN marks a gap.
        cutoff: Hz, where the gain is 1/2; this sets the weight. By default `choose_cutoff` finds it.
    """
    time, values = as_signal(time, values, SHORTEST, gaps=True)
    cutoff = choose_cutoff(time, values) if cutoff is None else as_cutoff(cutoff)
    time, table = sample_times(time), values.reshape(len(time), -1)
    require_below_nyquist(cutoff, float(np.median(np.diff(time))))
    smooth = np.full(table.shape, np.nan)
    for rows, columns in finite_blocks(table, SHORTEST):
        smooth[rows, columns] = _fit_spline(2 * np.pi * cutoff * (time[rows] - time[rows][0]), table[rows, columns])
    return smooth.reshape(values.shape)


SMOOTHERS: dict[str, Callable[[Floats, Floats, float], Floats]] = {"butterworth": lowpass, "spline": smoothing_spline}


def _fit_spline(x: Floats, table: Floats) -> Floats:
    """x is in radians of the cut-off, so that the weight is just the density of the samples."""
    step = float(np.median(np.diff(x)))
    pieces = math.ceil(x[-1] / max(step, 2 * np.pi / _KNOTS_A_PERIOD) - 1e-6)
    width = x[-1] / pieces
    chord = table[0] + np.outer(x / x[-1], table[-1] - table[0])  # It passes unchanged, and would only cost digits.
    return chord + core.quintic_smoothing(x / width, table - chord, pieces, 1 / (step * width**5))


def choose_cutoff(time: ArrayLike, values: ArrayLike, *, least_noise: float = 0.0) -> float:
    """The cut-off, in Hz, with which `lowpass` or `smoothing_spline` best predicts a sample that is left out.

    Each signal's longest run without gaps is scored by generalised cross-validation, and the upper quartile of
    the choices is returned: the fast signals, such as those of the feet, have to pass too, but a few odd ones must
    not decide.

    Args:
        time: (n,), s, increasing.
        values: (n, ...); NaN marks a gap.
        least_noise: A standard deviation, in the unit of `values`. The method takes all that is smooth for signal,
            also the wobble of skin and noise that was filtered before. This scores each signal as if it had at least
            so much white noise.

    Raises:
        InputError: No signal moves over 10 samples in a row.
    """
    if isinstance(least_noise, bool) or not isinstance(least_noise, Real) or not 0 <= float(least_noise) < 1e100:
        raise InputError(f"least_noise is {least_noise!r}", "Give a number from 0.")
    time, values = as_signal(time, values, SHORTEST, gaps=True)
    clock, table, _ = mark_holes(sample_times(time), values.reshape(len(time), -1))
    step = float(np.median(np.diff(sample_times(time))))
    longest: dict[int, tuple[int, int]] = {}
    for rows, columns in sorted(finite_blocks(table, SHORTEST), key=lambda block: block[0].stop - block[0].start):
        start = rows.start + max(rows.stop - rows.start - _LONGEST_RUN, 0) // 2
        longest.update(dict.fromkeys(columns, (start, min(start + _LONGEST_RUN, rows.stop))))
    choices: list[float] = []
    for run in set(longest.values()):
        run_clock = clock[slice(*run)]
        grid, spacing = np.linspace(
            run_clock[0],
            run_clock[-1],
            min(max(round(np.ptp(run_clock) / step) + 1, SHORTEST), 4 * len(run_clock)),
            retstep=True,
        )
        signals = table[slice(*run), [column for column, other in longest.items() if other == run]]
        signals = interpolate(run_clock, signals[:, np.ptp(signals, axis=0) > 0], grid)
        choices += (_cross_validate(signals, least_noise) / spacing).tolist()
    if not choices:
        raise InputError(f"no signal moves over {SHORTEST} samples in a row", "Give the cut-off yourself.")
    return float(np.quantile(choices, 0.75))


def _cross_validate(signals: Floats, least_noise: float) -> Floats:
    """Each column's best cut-off, in cycles a sample. In sines the smoother is a gain, so no candidate is run."""
    count, shares = len(signals), np.geomspace(0.002, 0.4, 160)
    power = sine_transform((signals - np.linspace(signals[0], signals[-1], count))[1:-1]) ** 2
    power += np.maximum(least_noise**2 - power[count // 2 :].mean(axis=0), 0)
    ratio = (np.tan(np.linspace(0, np.pi / 2, count)[1:-1]) / np.tan(np.pi * shares)[:, None]) ** 6
    removed = ratio / (1 + ratio)
    return shares[np.argmin(removed**2 @ power / removed.sum(axis=1, keepdims=True) ** 2, axis=0)]


def derivative_noise(sigma: float, rate: float, *, derivative: int = 2, cutoff: float | None = None) -> float:
    """The standard deviation that white noise leaves in a derivative, away from the ends.

    Without a cut-off it is that of central differences: 1 mm at 100 Hz gives sqrt(6) * 0.001 * 100^2 = 24.5 m/s^2.
    With one, it is that of `differentiate` after `lowpass`.

    Args:
        sigma: Of the noise in each sample.
        rate: Hz.
        derivative: 0 for the values, 1 for speeds, 2 for accelerations.
        cutoff: Hz.
    """
    numbers = as_floats([sigma, rate], "sigma and rate")
    if numbers.shape != (2,) or not (0 <= sigma < math.inf and 0 < rate < math.inf) or derivative not in (0, 1, 2):
        raise InputError(
            f"sigma is {sigma!r}, rate {rate!r} and derivative {derivative!r}",
            "Give a sigma from 0, a positive rate, and a derivative of 0, 1 or 2.",
        )
    if cutoff is None:
        return sigma * rate**derivative * math.sqrt((1, 0.5, 6)[derivative])
    require_below_nyquist(as_cutoff(cutoff), 1 / rate)
    reach = min(math.ceil(15 * rate / cutoff) + 50, 10**6)  # The response to one sample has died out by then.
    time = np.arange(-reach, reach + 1) / rate
    response = lowpass(time, time == 0, cutoff)
    return sigma * float(np.linalg.norm((response, *differentiate(time, response))[derivative]))
