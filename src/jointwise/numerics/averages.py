"""Averages of the samples that are known."""

import numpy as np

from ..base.arrays import Floats


def rms(values: Floats, axis: int | None = 0) -> Floats:
    """Of the entries that are not NaN; NaN if there are none."""
    count = np.count_nonzero(~np.isnan(values), axis=axis)
    return np.sqrt(np.nansum(values**2, axis=axis) / np.where(count, count, np.nan))
