"""The filter of OpenSim's inverse dynamics, quirks included, for runs that must give OpenSim's numbers."""

from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Floats
from ...base.errors import InputError
from .filters import as_cutoff
from .splines import as_signal, quintic_spline

_ORDER = 3
_MAX_RESAMPLED_STEPS = 100_000
_EPSILON = float(np.finfo(np.float64).eps)


def opensim_lowpass(time: ArrayLike, values: ArrayLike, cutoff: float) -> tuple[Floats, Floats]:
    """Pad, resample and filter as OpenSim's `Storage.pad(n // 2)` and `Storage.lowpassIIR` do.

    The padding stays in the result. Stamps that are not even to machine precision are replaced by
    a grid at their smallest step, thinned to at most 100,000 steps. A cut-off at or above half the
    grid's rate becomes 0.49 of that rate. `lowpass` has none of these quirks.

    Args:
        time: (n,), s, increasing; n >= 4 to be filtered.
        values: (n, ...), finite.
        cutoff: Hz. As in a setup file, a negative one leaves the signal as it is.

    Returns:
        The new stamps (k,) and values (k, ...).

    Raises:
        InputError: The cut-off is zero, the shapes do not match, the signal is too short, or a
            value is not finite.
    """
    from scipy.signal import butter

    if isinstance(cutoff, Real) and cutoff < 0:
        time, values = as_signal(time, values, 1, gaps=False)
        return time.copy(), values.copy()
    cutoff = as_cutoff(cutoff)
    time, values = as_signal(time, values, _ORDER + 1, gaps=False)
    time, table = _pad(time), _pad(values.reshape(len(time), -1))
    step, span = np.diff(time).min(), time[-1] - time[0]
    if step < _EPSILON:
        raise InputError("two time stamps are all but equal", "Remove one of the two frames.")
    if span / (len(time) - 1) - step > _EPSILON:
        step = max(step, span / _MAX_RESAMPLED_STEPS)
        # A running sum, not a product: its rounding decides which rows fall inside a time range.
        grid = np.cumsum(np.concatenate([time[:1], np.full(int(span / step) + 1, step)]))
        grid = grid[grid <= time[-1]]
        time, table = grid, quintic_spline(time, table)(grid)
    b, a = butter(_ORDER, 2 * cutoff * step if cutoff * step < 0.5 else 2 * 0.49)
    table = _one_pass(b, a, _one_pass(b, a, table)[::-1])[::-1]
    return time, table.reshape(len(time), *values.shape[1:])


def opensim_rows(time: Floats, start: float, end: float) -> slice:
    """The rows that OpenSim reports for a time range: from the last at or before each of its ends."""
    first, last = np.maximum(np.searchsorted(time, [start, end], side="right") - 1, 0)
    return slice(int(first), int(last) + 1)


def _pad(rows: Floats) -> Floats:
    count = len(rows) // 2
    return np.concatenate([2 * rows[0] - rows[count:0:-1], rows, 2 * rows[-1] - rows[-2 : -count - 2 : -1]])


def _one_pass(b: Floats, a: Floats, table: Floats) -> Floats:
    """Run the recursion from the state in which the first three outputs equal the inputs."""
    from scipy.signal import lfilter

    head = table[:_ORDER]
    state = np.array([(b - a)[delay + 1 :] @ head[::-1][: _ORDER - delay] for delay in range(_ORDER)])
    return np.concatenate([head, lfilter(b, a, table[_ORDER:], axis=0, zi=state)[0]])
