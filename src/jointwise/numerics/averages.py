"""Averages of the samples that are known."""

import numpy as np

from ..base.arrays import Floats


def rms(values: Floats, axis: int | None = 0) -> Floats:
    """Of the entries that are not NaN; NaN if there are none."""
    known = ~np.isnan(values)
    count = np.count_nonzero(known, axis=axis)
    return np.sqrt(np.sum(values**2, axis=axis, where=known) / np.where(count, count, np.nan))


def moving_mean(values: Floats, width: int) -> Floats:
    """Along axis 0, over `width` samples around each. Near the ends it is that of the nearest whole window."""
    width = int(np.clip(width, 1, len(values)))
    sums = np.cumsum(np.concatenate([np.zeros_like(values[:1]), values]), axis=0)
    starts = np.clip(np.arange(len(values)) - width // 2, 0, len(values) - width)
    return (sums[starts + width] - sums[starts]) / width


def trailing_max(values: Floats, width: int) -> Floats:
    """Along axis 0: the largest of each sample and the `width` - 1 before it, passing over NaN."""
    result, covered = values.copy(), 1
    while covered < min(width, len(values)):
        shift = min(covered, width - covered)
        result[shift:], covered = np.fmax(result[shift:], result[:-shift]), covered + shift
    return result
