"""A chart that is drawn into the page as SVG, so that it needs no script and prints as it looks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base.arrays import Floats, thinned
from ..base.findings import runs
from .charts import GREY, Curve

WIDTH, HEIGHT = 300, 132
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 290, 6, 114


@dataclass(frozen=True, eq=False)
class DrawnChart:
    title: str
    unit: str
    x: Floats
    curves: Sequence[Curve]
    span: tuple[float, float]  # The least that the y axis shows.
    ends: tuple[str, str]  # The words at its top and bottom.
    x_unit: str = "%"
    normal: Curve | None = None  # Only its band is drawn, behind all else.
    events: Sequence[tuple[float, str]] = ()
    wide: bool = False

    @property
    def legend(self) -> dict[str, str]:
        named = {curve.name: curve.colour for curve in self.curves if curve.name}
        return named | ({self.normal.name: GREY} if self.normal else {})

    def drawing(self) -> dict[str, Any]:
        """What the page's template draws."""
        shown = [*self.curves, *filter(None, [self.normal])]
        values = np.concatenate([self.span, *(curve.y for curve in shown)])
        step = _tick_step(float(np.nanmax(values) - np.nanmin(values)))
        low, high = (
            step * math.floor(np.nanmin(values) / step + 1e-9),
            step * math.ceil(np.nanmax(values) / step - 1e-9),
        )
        rows, first, last = thinned(len(self.x), 600), float(self.x[0]), float(self.x[-1])

        def across(x: Any) -> Any:
            return _LEFT + (_RIGHT - _LEFT) * (x - first) / (last - first or 1.0)

        def down(y: Any) -> Any:
            return _BOTTOM - (_BOTTOM - _TOP) * (np.clip(y, low, high) - low) / (high - low)

        def path(*sides: Floats) -> str:
            """A line; or, with two sides, the area between them."""
            x, pieces = across(self.x[rows]), []
            for start, stop in runs(np.isfinite(sum(sides)[rows])):  # type: ignore[index]
                parts = (
                    np.column_stack([x, down(side[rows])])[start:stop][::way]
                    for side, way in zip(sides, (1, -1), strict=False)
                )
                pieces.append("M" + " ".join(f"{a:.1f},{b:.1f}" for a, b in np.concatenate([*parts]).tolist()))
            return "".join(pieces)

        x_step = 25.0 if self.x_unit == "%" else _tick_step(last - first or 1.0)
        return {
            "box": (_LEFT, _TOP, _RIGHT, _BOTTOM),
            "size": (WIDTH, HEIGHT),
            "areas": [
                (path(c.y - c.band, c.y + c.band), c.colour, 0.4 if c is self.normal else 0.13)
                for c in reversed(shown)
                if c.band is not None
            ],
            "lines": [(path(c.y), c.colour, c.width, 1 if c.name else 0.45) for c in self.curves],
            "events": [(round(across(x), 1), colour) for x, colour in self.events],
            "y_ticks": [
                (round(float(down(y)), 1), f"{round(y, 6) + 0:g}")
                for y in np.arange(low, high + step / 2, step).tolist()
            ],
            "x_ticks": [
                (round(across(x), 1), f"{round(x, 6) + 0:g} {self.x_unit}")
                for x in (x_step * np.arange(math.ceil(first / x_step), last / x_step + 1e-9)).tolist()
            ],
        }


def _tick_step(span: float) -> float:
    power = 10.0 ** math.floor(math.log10(span / 5))
    return next(power * digit for digit in (1, 2, 5, 10) if power * digit >= span / 5)
