"""Averages of the samples that are known."""

import numpy as np

from ..base.arrays import Floats


def rms(values: Floats, axis: int | None = 0) -> Floats:
    """Of the entries that are not NaN; NaN if there are none."""
    known = ~np.isnan(values)
    count = np.count_nonzero(known, axis=axis)
    return np.sqrt(np.sum(values**2, axis=axis, where=known) / np.where(count, count, np.nan))
