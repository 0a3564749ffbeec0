"""The clock behind rounded time stamps, and derivatives of sampled signals. Time is axis 0."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Floats, any_along, as_floats, as_time
from ...base.engine import core
from ...base.errors import InputError
from ...base.findings import runs

if TYPE_CHECKING:
    from scipy.interpolate import BSpline

MIN_SPLINE_SAMPLES = 3  # Through two points, every parabola is a natural quintic.
_BLOCK_VALUES = 2**21  # Columns are worked on in blocks of about this size, to bound the temporaries.
_EPSILON = float(np.finfo(np.float64).eps)


def stamp_resolution(time: Floats) -> Floats:
    """The last decimal place of each stamp, s, if written to fixed decimals or significant digits; else 0."""
    largest = np.abs(time).max()
    noise = 8 * _EPSILON * largest + 1e-9 * np.ptp(time) / len(time)
    decade = 10.0 ** np.floor(np.log10(np.maximum(np.abs(time), 1e-9)))

    def coarsest(unit: Floats | float) -> Floats | float:
        for digits in range(13):
            place = unit / 10.0**digits
            if (np.abs(time - np.rint(time / place) * place) <= noise).all():
                return place
        return 0.0

    return np.zeros_like(time) + np.maximum(coarsest(1.0), coarsest(decade))


def clock_at_rate(time: Floats, ticks: Floats, rate: float, resolution: Floats) -> Floats | None:
    """The times `start + ticks / rate` that round to the stamps `time`, or None if no start gives them."""
    slack = resolution / 2 + 1e-6 / rate + 4 * _EPSILON * np.abs(time).max()
    starts = time - ticks / rate
    earliest, latest = (starts - slack).max(), (starts + slack).min()
    if not earliest <= latest:
        return None
    middle = (earliest + latest) / 2
    whole = np.rint(middle * rate)  # Most clocks pass through zero.
    return (whole + ticks) / rate if earliest <= whole / rate <= latest else middle + ticks / rate


def _best_rate(time: Floats, ticks: Floats, resolution: Floats) -> float:
    """The rate that leaves the widest choice of starts. The width is concave in the step, so bisect."""
    mean = (time[-1] - time[0]) / ticks[-1]
    reach = min(resolution.max() / ticks[-1], mean / 2)
    low, high = mean - reach, mean + reach
    for _ in range(40):
        step = (low + high) / 2
        starts = time - ticks * step
        if np.argmax(starts - resolution / 2) > np.argmin(starts + resolution / 2):
            low = step
        else:
            high = step
    return float(2 / (low + high))


def even_clock(time: ArrayLike) -> Floats | None:
    """Recover the uniform clock behind stamps that are uniform up to their decimal rounding.

    60 Hz written as 0.017, 0.033, 0.050 gives 1/60, 2/60, 3/60. Of the rates that explain the
    stamps, the one with the fewest decimals is taken.

    Args:
        time: (n,), s, increasing.

    Returns:
        (n,), s; or None if the stamps are truly uneven, as with jitter or dropped frames.

    Raises:
        InputError: `time` is empty, not finite or not increasing.
    """
    time = as_time(time)
    line = np.linspace(time[0], time[-1], len(time))
    if len(time) < 3 or np.abs(time - line).max() <= 4 * _EPSILON * np.abs(time).max():
        return line
    ticks, steps = np.arange(len(time), dtype=np.float64), np.diff(time)
    resolution = stamp_resolution(time)
    best = _best_rate(time, ticks, resolution)
    rates = [*(round(best, decimals) for decimals in range(4)), best]
    if steps.min() < 1.5 * resolution.max():
        # Steps of one and two last places are also what dropped frames leave. Only a
        # recurring pattern at a video rate, such as 60 Hz to two decimals, is taken for rounding.
        recurs = np.count_nonzero(steps > 1.5 * steps.min()) >= 3
        rates = [60.0 * round(best / 60)] if recurs else []
    clocks = (clock_at_rate(time, ticks, rate, resolution) for rate in rates if rate > 0)
    return next((clock for clock in clocks if clock is not None), None)


def sample_times(time: ArrayLike) -> Floats:
    """When the samples were taken, (n,), s: `even_clock(time)` if there is one, or else the stamps."""
    clock = even_clock(time)
    return as_time(time) if clock is None else clock


def as_signal(time: ArrayLike, values: ArrayLike, shortest: int, *, gaps: bool) -> tuple[Floats, Floats]:
    """Checked stamps, and values with one row for each. `gaps` says whether NaN is allowed."""
    time, values = as_time(time), as_floats(values, "values")
    if values.shape[:1] != time.shape:
        raise InputError(f"values has shape {values.shape}, where ({len(time)}, ...) is needed to match time")
    if len(time) < shortest:
        raise InputError(
            f"the signal is too short: it has {len(time)} samples, and {shortest} are needed",
            "Use a longer stretch of the trial.",
        )
    bad = np.isinf(values) if gaps else ~np.isfinite(values)
    if bad.any():
        at = np.unravel_index(np.argmax(bad), bad.shape)
        raise InputError(
            f"values holds {values[at]} at {time[at[0]]:g} s",
            "Use NaN to mark a gap." if gaps else "Fill the gap, or use a stretch without it.",
        )
    return time, values


def finite_blocks(table: Floats, shortest: int) -> Iterator[tuple[slice, list[int]]]:
    """The rows and columns of each run of `shortest` or more samples without NaN in an (n, m) table."""
    columns_by_run: dict[tuple[int, int], list[int]] = {}
    gaps, whole = np.isnan(table), [(0, len(table))]
    for column, has_gap in enumerate(any_along(gaps, 0).tolist()):
        for start, stop in runs(~gaps[:, column]) if has_gap else whole:
            if stop - start >= shortest:
                columns_by_run.setdefault((start, stop), []).append(column)
    for (start, stop), columns in columns_by_run.items():
        width = max(_BLOCK_VALUES // (stop - start), 1)
        for first in range(0, len(columns), width):
            yield slice(start, stop), columns[first : first + width]


def quintic_spline(time: ArrayLike, values: ArrayLike) -> "BSpline":
    """The natural quintic interpolant: its third and fourth derivatives are zero at both ends.

    Args:
        time: (n,), s, increasing, n >= 3. Used as given; pass `sample_times(time)` to undo rounding.
        values: (n, ...), finite.

    Returns:
        A SciPy spline: `spline(t)` gives values and `spline(t, k)` the k-th derivative.

    Raises:
        InputError: The shapes do not match, the signal is too short, or a value is not finite.
    """
    from scipy.interpolate import BSpline, make_interp_spline

    time, values = as_signal(time, values, MIN_SPLINE_SAMPLES, gaps=False)
    # With time in steps, the end conditions and the interpolation rows are of one size, which pivoting needs.
    scale = 2.0 ** np.rint(np.log2((time[-1] - time[0]) / (len(time) - 1)))
    ends = [(order, np.zeros(values.shape[1:])) for order in (3, 4)]
    try:
        spline = make_interp_spline(time / scale, values, k=5, bc_type=(ends, ends), check_finite=False)
    except np.linalg.LinAlgError as error:
        raise InputError(
            "the time steps are too unequal for a spline", "Remove frames that nearly repeat a time."
        ) from error
    return BSpline.construct_fast(spline.t * scale, spline.c, 5)


def differentiate(time: ArrayLike, values: ArrayLike) -> tuple[Floats, Floats]:
    """First and second time derivatives at the samples, from the natural quintic spline through them.

    The spline does not smooth, so filter noisy data first. It is laid on `sample_times(time)`,
    so rounded stamps add no noise. Each run between NaNs is differentiated on its own; gaps,
    and runs of fewer than three samples, come out NaN.

    Args:
        time: (n,), s, increasing, n >= 3.
        values: (n, ...); NaN marks a gap.

    Returns:
        Two arrays shaped like `values`, in its unit per s and per s^2.

    Raises:
        InputError: The shapes do not match, the signal is too short, or a value is infinite.
    """
    time, values = as_signal(time, values, MIN_SPLINE_SAMPLES, gaps=True)
    time, table = sample_times(time), values.reshape(len(time), -1)
    first, second = np.full(table.shape, np.nan), np.full(table.shape, np.nan)
    for rows, columns in finite_blocks(table, MIN_SPLINE_SAMPLES):
        first[rows, columns], second[rows, columns] = core.quintic_derivatives(time[rows], table[rows, columns])
    return first.reshape(values.shape), second.reshape(values.shape)
