"""Any signal over the gait cycle, from 0 to 100%."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...base.arrays import Floats, as_floats, as_time, freeze, read_only, thinned
from ...base.errors import InputError
from ...numerics.signals.resampling import neighbours


@dataclass(frozen=True, eq=False)
class CycleCurves:
    """A signal from 0 to 100% of the cycle. Samples that are NaN are left out of `mean` and `spread`.

    Attributes:
        mean: (101, ...).
        spread: The standard deviation; NaN with fewer than two cycles.
        count: Of the cycles that have a value.
    """

    mean: Floats
    spread: Floats
    count: NDArray[np.intp]
    # A long trial's cycles take as much memory as its frames, so they are sampled again when they are asked for.
    _sampler: "CycleSampler" = field(repr=False)
    _factors: tuple[Floats, ...] = field(repr=False)

    def __post_init__(self) -> None:
        freeze(self)

    @cached_property
    def cycles(self) -> Floats:
        """(n_cycles, 101, ...)."""
        read_only(cycles := self._sampler.sample(self._factors))
        return cycles

    @property
    def n_cycles(self) -> int:
        """With or without values."""
        return self._sampler.n_cycles

    def at_most(self, most: int) -> Floats:
        """Evenly spaced ones of `cycles`."""
        return self._sampler.sample(self._factors, thinned(self.n_cycles - 1, most))


class CycleSampler:
    """`cycle_curves`, for many signals on one clock."""

    def __init__(self, time: Floats, spans: Floats) -> None:
        self._before, self._after, self._share = neighbours(time, np.linspace(spans[:, 0], spans[:, 1], 101, axis=1))
        self.n_cycles = len(spans)

    def curves(self, *factors: Floats) -> CycleCurves:
        """Of the product of these signals, which are kept, not copied."""
        cycles = self.sample(factors)
        return CycleCurves(*mean_and_spread(cycles), np.sum(~np.isnan(cycles), axis=0), self, factors)

    def sample(self, factors: tuple[Floats, ...], which: slice = slice(None)) -> Floats:
        values = np.ascontiguousarray(math.prod(factors), float)
        cycles, share = values[self._before[which]], self._share[which]
        cycles += share.reshape(*share.shape, *[1] * (values.ndim - 1)) * (values[self._after[which]] - cycles)
        return cycles


def cycle_curves(time: ArrayLike, values: ArrayLike, cycles: ArrayLike) -> CycleCurves:
    """Resample a signal, (n_frames, ...), at 101 even steps from start to end of each cycle, (n_cycles, 2)."""
    time, values, spans = as_time(time), as_floats(values, "values"), as_floats(cycles, "cycles", (2,))
    if values.shape[:1] != time.shape or spans.ndim != 2 or not (spans[:, 0] < spans[:, 1]).all():
        raise InputError("values needs one row a time, and cycles a start and a later end in each row")
    return CycleSampler(time, spans).curves(values.copy())


def mean_cycle(time: Floats, values: Floats, spans: Floats) -> Floats:
    """Of a signal that most cycles of a long trial lack, as a band is."""
    known = time[np.isfinite(values).reshape(len(time), -1).any(axis=1)]
    has_any = np.searchsorted(known, spans[:, 0] - 1e-6) < np.searchsorted(known, spans[:, 1] + 1e-6)
    return CycleSampler(time, spans[has_any]).curves(values).mean


def mean_and_spread(curves: Floats) -> tuple[Floats, Floats]:
    """Along axis 0, without the NaN."""
    count = np.sum(~np.isnan(curves), axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.nansum(curves, axis=0) / count
        return mean, np.sqrt(np.nansum((curves - mean) ** 2, axis=0) / np.where(count > 1, count - 1, np.nan))
