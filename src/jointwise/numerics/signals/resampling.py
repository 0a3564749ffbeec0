"""Signals at other times than those they were sampled at. Time is axis 0."""

import numpy as np

from ...base.arrays import Flags, Floats, Indices
from ...base.findings import runs

LONGEST_BRIDGE = 0.1  # s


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


def bridge_gaps(time: Floats, values: Floats) -> Floats:
    """A copy of an (n, m) table in which each inner run of NaN that spans at most LONGEST_BRIDGE is filled.

    The filling is a cubic fitted to as many samples on each side as the gap is long, so noise is not magnified.
    """
    bridged = values.copy()
    for column in np.flatnonzero(np.isnan(values).any(axis=0)):
        signal = values[:, column]
        for start, stop in runs(np.isnan(signal)):
            if start == 0 or stop == len(time) or time[stop - 1] - time[start] > LONGEST_BRIDGE:
                continue
            reach = max(stop - start, 3)
            near = np.arange(max(start - reach, 0), min(stop + reach, len(time)))
            near = near[~np.isnan(signal[near])]
            curve = np.polynomial.Polynomial.fit(time[near], signal[near], min(3, len(near) - 1))
            bridged[start:stop, column] = curve(time[start:stop])
    return bridged


def neighbours(time: Floats, at: Floats) -> tuple[Indices, Indices, Floats]:
    """For each of `at`, the samples on its two sides, and its share of the way between them: NaN where none are near.

    Within a microsecond of a sample both sides are that sample, so that a gap beside it does not spread.
    """
    before = np.clip(np.searchsorted(time, at + 1e-6) - 1, 0, len(time) - 1)
    after = np.clip(np.searchsorted(time, at - 1e-6), before, len(time) - 1)
    share = (at - time[before]) / np.where(after > before, time[after] - time[before], np.inf)
    unknown = (
        (at < time[0] - 1e-6) | (at > time[-1] + 1e-6) | (np.append(holes(time), False)[before] & (after > before))
    )
    return before, after, np.where(unknown, np.nan, share)


def holes(time: Floats) -> Flags:
    """The steps between samples that are no steps, but missing rows: too long to interpolate across."""
    steps = np.diff(time)
    return steps > max(LONGEST_BRIDGE, 2.5 * float(np.median(steps))) if len(steps) else steps > 0


def mark_holes(time: Floats, values: Floats) -> tuple[Floats, Floats, Flags]:
    """Put a row of NaN at each edge of each hole, which makes it a gap like any other. Also flags the original rows."""
    after = np.flatnonzero(holes(time)) + 1
    if not len(after):
        return time, values, np.ones(len(time), dtype=bool)
    step, where = 1e-3 * np.diff(time).min(), np.repeat(after, 2)
    edges = np.column_stack([time[after - 1] + step, time[after] - step]).ravel()
    return (
        np.insert(time, where, edges),
        np.insert(values, where, np.nan, axis=0),
        np.insert(np.ones(len(time), dtype=bool), where, False),
    )
