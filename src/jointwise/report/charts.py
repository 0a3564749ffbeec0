"""Charts for any report. They hold arrays, which the page thins to what its size allows; charts.js draws them."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base.arrays import Floats, Indices
from ..base.engine import core

# Okabe and Ito's colours, which are told apart with any common colour blindness.
BLUE, ORANGE, GREEN, PINK, YELLOW, SKY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
RED = "#cf2233"  # With BLUE, the customary colours of the left and the right side.
INK, GREY = "#1c2430", "#8a94a3"
COLOURS = (BLUE, ORANGE, GREEN, PINK, YELLOW, SKY)
_STACKED = (*COLOURS, GREY, INK)
_MOST_CELLS = 60_000  # Of a heat map.


@dataclass(frozen=True, eq=False)
class Curve:
    name: str  # For the legend; a curve without one is drawn faintly, behind the others.
    colour: str
    y: Floats
    band: Floats | None = None  # Its width on each side.
    width: float = 1.8


@dataclass(frozen=True, eq=False)
class LineChart:
    title: str
    unit: str
    x: Floats
    curves: Sequence[Curve]
    x_unit: str = "s"
    wide: bool = False
    shaded: Sequence[tuple[float, float]] = ()  # Spans of x in which the curves are not all to be used.
    levels: Sequence[float] = ()  # Of y, such as limits; drawn dashed.
    events: Sequence[tuple[float, str]] = ()  # Values of x, each with a colour; drawn dotted.

    @property
    def legend(self) -> dict[str, str]:
        return {curve.name: curve.colour for curve in self.curves if curve.name}

    def data(self, points: int) -> dict[str, Any]:
        curves = []
        for curve in self.curves:
            kept = _extremes(curve.y, points)
            values = {"x": plain(self.x[kept], 9), "y": plain(curve.y[kept], 5)}
            curves.append(vars(curve) | values | {"band": [] if curve.band is None else plain(curve.band[kept], 3)})
        levels = [level for level in self.levels if math.isfinite(level)]
        marks = {"shaded": self.shaded, "levels": levels, "events": self.events}
        return {"kind": "lines", "curves": curves, "xUnit": self.x_unit, **marks}


@dataclass(frozen=True, eq=False)
class BarChart:
    title: str
    unit: str
    labels: Sequence[str]
    stacks: Mapping[str, Floats]  # By name, with one height a label; piled up if there are several.
    wide: bool = True

    @property
    def legend(self) -> dict[str, str]:
        return dict(zip(self.stacks, _STACKED, strict=False)) if len(self.stacks) > 1 else {}

    def data(self, points: int) -> dict[str, Any]:
        stacks = [
            {"name": name, "colour": colour, "y": plain(heights[:points], 4)}
            for (name, heights), colour in zip(self.stacks.items(), _STACKED, strict=False)
        ]
        return {"kind": "bars", "labels": self.labels[:points], "stacks": stacks}


@dataclass(frozen=True, eq=False)
class HeatMap:
    title: str
    unit: str
    time: Floats
    labels: Sequence[str]
    values: Floats  # (n_frames, labels), from 0; NaN is left blank
    wide: bool = True

    @property
    def legend(self) -> dict[str, str]:
        return {}

    def data(self, points: int) -> dict[str, Any]:
        """Each column shows the largest value of its frames."""
        step = math.ceil(len(self.time) / min(points, _MOST_CELLS // len(self.labels) + 1))
        starts = np.arange(0, len(self.time), step)
        rows = [plain(row, 3) for row in np.fmax.reduceat(self.values, starts).T]
        return {"kind": "heat", "x": plain(self.time[starts], 9), "labels": self.labels, "rows": rows}


Chart = LineChart | BarChart | HeatMap


def _extremes(values: Floats, points: int) -> Indices:
    """The samples to draw: all, or the lowest and highest of each stretch, so that no peak is lost."""
    if len(values) <= points:
        return np.arange(len(values))
    width = math.ceil(2 * len(values) / points)
    blocks = np.pad(values, (0, -len(values) % width), "edge").reshape(-1, width)
    lowest, highest = (
        np.nan_to_num(blocks, nan=np.inf).argmin(axis=1),
        np.nan_to_num(blocks, nan=-np.inf).argmax(axis=1),
    )
    return np.unique(np.arange(len(blocks)) * width + [lowest, highest])


def plain(values: Floats, digits: int) -> list[float | None]:
    """For JSON, which has no NaN."""
    column = np.where(np.isfinite(values), values, np.nan)[:, None]
    return json.loads(f"[{','.join(core.format_table(column, [digits], ',', 'null', '').split())}]")
