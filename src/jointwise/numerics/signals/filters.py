"""Zero-phase low-pass filtering. Time is axis 0."""

import math
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Floats
from ...base.errors import InputError
from .splines import as_signal, even_clock, finite_blocks

SHORTEST = 10  # Samples that the filter of the usual order can work on.
_SETTLED = 37  # exp(-37) is below the rounding of a double.
_MAX_UPSAMPLING = 16  # Bounds the even grid when stamps come in bursts with long pauses between.


def as_cutoff(cutoff: object) -> float:
    """A cut-off frequency: a positive, finite number."""
    if isinstance(cutoff, bool) or not isinstance(cutoff, Real) or not 0 < float(cutoff) < math.inf:
        raise InputError(f"the cut-off is {cutoff!r}", "Give a positive frequency in Hz.")
    return float(cutoff)


def require_below_nyquist(cutoff: float, step: float) -> None:
    if cutoff * step >= 0.5 - 1e-9:  # The step carries rounding error, and exactly half must not slip by.
        raise InputError(
            f"the cut-off of {cutoff:g} Hz is not below half the sample rate of {1 / step:g} Hz",
            f"Choose one below {0.5 / step:g} Hz.",
        )


def lowpass(time: ArrayLike, values: ArrayLike, cutoff: float, *, order: int = 3) -> Floats:
    """Filter with a Butterworth low-pass, forwards and backwards, so that nothing lags.

    The gain is 1/2 at `cutoff`. The signal is continued by odd reflection without end, so there is
    no start-up transient, a straight line passes unchanged, and the first and last samples keep
    their values. Stamps that are even up to rounding count as even. Truly uneven ones are resampled
    at their median step with a cubic spline, filtered, and evaluated back.

    Each run between NaNs is filtered on its own. Gaps, and runs of `3 * order` samples or fewer,
    come out NaN.

    Args:
        time: (n,), s, increasing, n > 3 * order.
        values: (n, ...); NaN marks a gap.
        cutoff: Hz, above zero and below half the sample rate.
        order: Of each of the two passes.

    Returns:
        The filtered values at the same stamps, shaped like `values`.

    Raises:
        InputError: The cut-off or order is out of range, the shapes do not match, the signal is
            too short, or a value is infinite.
    """
    cutoff = as_cutoff(cutoff)
    if isinstance(order, bool) or not isinstance(order, Integral) or order < 1:
        raise InputError(f"the filter order is {order!r}", "Give a whole number of 1 or more.")
    shortest = 3 * order + 1
    time, values = as_signal(time, values, shortest, gaps=True)
    clock = even_clock(time)
    if clock is None:
        step = max(float(np.median(np.diff(time))), np.diff(time).mean() / _MAX_UPSAMPLING)
    else:
        step = (clock[-1] - clock[0]) / (len(clock) - 1)
    require_below_nyquist(cutoff, step)
    table = values.reshape(len(time), -1)
    filtered = np.full(table.shape, np.nan)
    for rows, columns in finite_blocks(table, shortest):
        if clock is None:
            filtered[rows, columns] = _filter_uneven(time[rows], table[rows, columns], step, cutoff, order)
        else:
            filtered[rows, columns] = _filter_even(table[rows, columns], cutoff * step, order)
    return filtered.reshape(values.shape)


def _filter_even(table: Floats, cycles_per_sample: float, order: int) -> Floats:
    """Both passes at once, exactly.

    Endless odd reflection is the chord between the end samples plus a sine series. The chord passes,
    and the two passes scale a sine of frequency w by 1 / (1 + (tan(w / 2) / tan(w_c / 2))^(2 order)).
    """
    # Transforms of awkward length are slow. Reflecting on to a better length changes nothing, provided
    # that the slowest pole, which decays by at least this exponent a sample, has died out by then.
    count, decay = len(table), math.sin(2 * math.pi * cycles_per_sample) * math.sin(math.pi / (2 * order))
    if decay * count > 2 * _SETTLED:
        extra = _fast_length(count + math.ceil(_SETTLED / decay)) + 1 - count
        table = np.pad(table, ((0, extra), (0, 0)), "reflect", reflect_type="odd")
    half_angles = np.linspace(0, np.pi / 2, len(table))[1:-1, None]
    with np.errstate(over="ignore", divide="ignore"):  # An infinite ratio is a gain of zero.
        gain = 1 / (1 + (np.tan(half_angles) / np.tan(np.pi * cycles_per_sample)) ** (2 * order))
    result = np.linspace(table[0], table[-1], len(table))
    result[1:-1] += sine_transform(gain * sine_transform(table[1:-1] - result[1:-1]))
    return result[:count]


def sine_transform(table: Floats) -> Floats:
    """Of type I, along axis 0, and orthonormal: it is its own inverse. SciPy's is slow to import."""
    padded = np.zeros((table.shape[1], 2 * len(table) + 2))
    padded[:, 1 : len(table) + 1] = table.T
    return np.fft.rfft(padded).imag[:, 1:-1].T * -math.sqrt(2 / (len(table) + 1))


def _fast_length(least: int) -> int:
    odd = (3**threes * 5**fives for threes in range(5) for fives in range(4))
    return min(factor << ((least - 1) // factor).bit_length() for factor in odd)


def _filter_uneven(time: Floats, table: Floats, step: float, cutoff: float, order: int) -> Floats:
    from scipy.interpolate import make_interp_spline

    intervals = max(math.ceil((time[-1] - time[0]) / step - 1e-6), 3)
    grid, spacing = np.linspace(time[0], time[-1], intervals + 1, retstep=True)
    filtered = _filter_even(make_interp_spline(time, table)(grid), cutoff * float(spacing), order)
    return make_interp_spline(grid, filtered)(time)
