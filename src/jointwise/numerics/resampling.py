"""Signals at other times than those they were sampled at. Time is axis 0."""

import numpy as np

from ..base.arrays import Floats, Indices
from ..base.findings import runs


def interpolate(time: Floats, values: Floats, at: Floats) -> Floats:
    """The cubic through the four nearest samples. It is local, so NaN spreads by two samples at most.

    Beyond the ends, the end value holds.
    """
    at, count = np.clip(at, time[0], time[-1]), min(len(time), 4)
    first = np.clip(np.searchsorted(time, at) - count // 2, 0, len(time) - count)
    result = np.zeros((len(at), *values.shape[1:]))
    for i in range(count):
        weight = np.ones(len(at))
        for j in set(range(count)) - {i}:
            weight *= (at - time[first + j]) / (time[first + i] - time[first + j])
        result += values[first + i] * weight.reshape(-1, *[1] * (values.ndim - 1))
    return result


def bridge_gaps(time: Floats, values: Floats, longest: float) -> Floats:
    """A copy of an (n, m) table in which each inner run of NaN that spans at most `longest` seconds is filled.

    The filling is a cubic fitted to as many samples on each side as the gap is long, so noise is not magnified.
    """
    bridged = values.copy()
    for column in np.flatnonzero(np.isnan(values).any(axis=0)):
        signal = values[:, column]
        for start, stop in runs(np.isnan(signal)):
            if start == 0 or stop == len(time) or time[stop - 1] - time[start] > longest:
                continue
            reach = max(stop - start, 3)
            near = np.arange(max(start - reach, 0), min(stop + reach, len(time)))
            near = near[~np.isnan(signal[near])]
            curve = np.polynomial.Polynomial.fit(time[near], signal[near], min(3, len(near) - 1))
            bridged[start:stop, column] = curve(time[start:stop])
    return bridged


def neighbours(time: Floats, at: Floats) -> tuple[Indices, Indices, Floats]:
    """For each of `at`, the samples on its two sides, and its share of the way between them: NaN outside `time`.

    Within a microsecond of a sample both sides are that sample, so that a gap beside it does not spread.
    """
    before = np.clip(np.searchsorted(time, at + 1e-6) - 1, 0, len(time) - 1)
    after = np.clip(np.searchsorted(time, at - 1e-6), before, len(time) - 1)
    share = (at - time[before]) / np.where(after > before, time[after] - time[before], np.inf)
    return before, after, np.where((at < time[0] - 1e-6) | (at > time[-1] + 1e-6), np.nan, share)
