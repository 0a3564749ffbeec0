"""A motion as samples of q, and its rates.

Rates are divided differences. Each is a mean of the true rate, so it never overshoots as a spline's would, and it
hides no spike. Rounded positions make differences noisy; those are taken over a longer stride.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...base.arrays import Floats
from ...model.model import Model

FEWEST_SAMPLES = 4
_NOISE = 0.01  # Of the peak acceleration: the most that rounding may add to those of the dynamics.


@dataclass(frozen=True, eq=False)
class Samples:
    model: Model
    time: Floats  # (n,), s
    q: Floats  # (n, nq)
    rounding: float = 1e-9  # rad or m: the most by which a position is off

    def slowed(self, factor: float) -> "Samples":
        return replace(self, time=self.time[0] + (self.time - self.time[0]) * factor)

    def _differences(self, order: int, stride: int) -> tuple[Floats, Floats, float]:
        """The times, a derivative, (n - order * stride, nv), and the most that rounding adds to it."""
        time, step = self.time, float(np.min(self.time[stride:] - self.time[:-stride]))
        rates = self.model.structure.tree.difference(self.q[:-stride], self.q[stride:])
        for level in range(1, order + 1):
            span = time[level * stride :] - time[: -level * stride]
            rates = (rates if level == 1 else rates[stride:] - rates[:-stride]) * (level / span[:, None])
        return time[: len(span)] + span / 2, rates, self.rounding * (2 / step) ** order

    def _strides(self, order: int) -> Iterator[int]:
        stride = 1
        while stride == 1 or (order + 1) * stride < len(self.time):
            yield stride
            stride *= 2

    def peaks(self, order: int) -> tuple[Floats, Floats]:
        """The least that the peak of a derivative can be, (nv,), in spite of rounding; and when it is."""
        values, times, columns = np.zeros(self.model.nv), np.full(self.model.nv, self.time[0]), np.arange(self.model.nv)
        for stride in self._strides(order):
            time, rates, noise = self._differences(order, stride)
            rows = np.abs(rates).argmax(axis=0)
            proved = np.abs(rates[rows, columns]) - noise
            values, times = np.maximum(values, proved), np.where(proved > values, time[rows], times)
            if noise <= 1e-4 * values.max():
                break
        return values, times

    @cached_property
    def stride(self) -> int:
        """Of `v` and `a`."""
        most = _NOISE * max(self.peaks(2)[0].max(), 1.0)  # An acceleration under 1 hardly loads a joint.
        step, strides = float(np.median(np.diff(self.time))), list(self._strides(2))
        return next((k for k in strides if self.rounding * (2 / (k * step)) ** 2 <= most), strides[-1])

    @cached_property
    def a(self) -> Floats:
        """(n, nv). At the ends it is held."""
        return np.pad(self._differences(2, self.stride)[1], ((self.stride, self.stride), (0, 0)), "edge")

    @cached_property
    def v(self) -> Floats:
        """(n, nv), of the same parabolas."""
        middle, rates, _ = self._differences(1, self.stride)
        rows = np.minimum(np.arange(len(self.time)), len(middle) - 1)
        return rates[rows] + self.a * (self.time - middle[rows])[:, None]
