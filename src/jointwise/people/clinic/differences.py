"""Whether two sides, trials or sessions differ by more than their measurement can explain."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...base.arrays import Floats
from .cycles import CycleCurves

_LOCAL = 1.7  # Times the band: so far outside, at any one point, is as unlikely as being outside on the whole.


class Measured(NamedTuple):
    """One variable over the cycle, with its band's two parts: the session's and one stride's, each (101,)."""

    curves: CycleCurves
    session: Floats
    stride: Floats


@dataclass(frozen=True, eq=False)
class CurveDifference:
    """One mean curve less another, from 0 to 100% of the cycle. NaN is unknown.

    Attributes:
        difference: (101,), in the variable's unit.
        band: Half the width of its 95% band.
        differs: It lies outside the band on the whole (by their RMS ratio), or far outside anywhere.
    """

    difference: Floats
    band: Floats
    differs: bool

    @property
    def largest(self) -> int:
        """The percentage of the cycle at which the difference is largest against its band."""
        return int(np.nan_to_num(np.abs(self.difference) / self.band).argmax())


def difference_of(first: Measured, second: Measured, share_errors: bool) -> CurveDifference | None:
    """None where under half of the cycle is known. Strides differ at least as measured, and average out."""
    variance = np.zeros(len(first.session))
    for curves, session, stride in first, second:
        variance += np.fmax(stride, 1.96 * curves.spread) ** 2 / np.maximum(curves.count, 1) + 0 * stride
        variance += 0 if share_errors else session**2
    gap, band = first.curves.mean - second.curves.mean, np.sqrt(variance)
    with np.errstate(all="ignore"):
        ratio = np.abs(gap / band)
    if np.isfinite(ratio).mean() < 0.5:
        return None
    return CurveDifference(gap, band, bool(np.nanmean(ratio**2) > 1 or np.nanmax(ratio) > _LOCAL))
