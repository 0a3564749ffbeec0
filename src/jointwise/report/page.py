"""The report page: one HTML file that needs no network."""

import html
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from ..base.arrays import Floats
from ..base.findings import runs
from ..io.files import atomic_writer
from .summary import Summary

MAX_POINTS = 2000  # A curve; keeps the page of an hour-long trial to a few megabytes.
BLUE, ORANGE, GREEN = "#0072b2", "#d55e00", "#009e73"  # Told apart with any common colour blindness.


@dataclass(frozen=True)
class Chart:
    title: str
    unit: str
    traces: list[dict[str, Any]]  # As Plotly takes them.
    wide: bool = False
    x_unit: str = "s"
    shaded: Sequence[tuple[float, float]] = ()  # Spans of x in which the curves are not all to be used.


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    charts: list[Chart]
    table: Sequence[Sequence[str]] = ()  # Its first row is the header.


def line_chart(title: str, unit: str, time: Floats, curves: Mapping[str, Floats], *, wide: bool = False) -> Chart:
    traces = []
    for (name, values), colour in zip(curves.items(), (BLUE, ORANGE, GREEN), strict=False):
        kept = _extremes(values)
        style = {"mode": "lines" if len(kept) > 1 else "markers", "line": {"color": colour, "width": 1.6}}
        traces.append(
            {"name": html.escape(name, False), "x": _plain(time[kept], 10), "y": _plain(values[kept], 5), **style}
        )
    return Chart(title, unit, traces, wide)


def band_chart(title: str, unit: str, curves: Mapping[str, tuple[Floats, Floats]]) -> Chart:
    """Over the gait cycle: each mean, in a band of one spread on each side."""
    percent = np.arange(101.0)
    means = line_chart(title, unit, percent, {name: mean for name, (mean, _) in curves.items()})
    bands = []
    for (mean, spread), line in zip(curves.values(), means.traces, strict=True):
        for start, stop in runs(~np.isnan(spread)):
            x, low, high = (values[start:stop] for values in (percent, mean - spread, mean + spread))
            outline = {"x": [*x.tolist(), *x[::-1].tolist()], "y": _plain(np.append(low, high[::-1]), 5)}
            bands.append(
                {
                    **outline,
                    "mode": "none",
                    "fill": "toself",
                    "fillcolor": line["line"]["color"],
                    "opacity": 0.2,
                    "showlegend": False,
                    "hoverinfo": "skip",
                }
            )
    return Chart(title, unit, [*means.traces, *bands], x_unit="%")


def bar_chart(title: str, unit: str, bars: Mapping[str, float]) -> Chart:
    names = [html.escape(name, False) for name in bars]  # Plotly reads tags in its labels.
    heights = _plain(np.array(list(bars.values())), 4)
    return Chart(title, unit, [{"type": "bar", "x": names, "y": heights, "marker": {"color": BLUE}}], wide=True)


def _extremes(values: Floats) -> Sequence[int]:
    """The samples to draw: all, or the lowest and highest of each stretch, so that no peak or gap is lost."""
    if len(values) <= MAX_POINTS:
        return range(len(values))
    width = math.ceil(2 * len(values) / MAX_POINTS)
    blocks = np.pad(values, (0, -len(values) % width), "edge").reshape(-1, width)
    starts = np.arange(len(blocks)) * width
    picked = np.concatenate([starts + blocks.argmin(axis=1), starts + blocks.argmax(axis=1)])
    return np.unique(picked).tolist()


def _plain(values: Floats, digits: int) -> list[float | None]:
    return [float(f"{value:.{digits}g}") if math.isfinite(value) else None for value in values.tolist()]


def write_page(path: Path, title: str, facts: Mapping[str, str], sections: list[Section], summary: Summary) -> None:
    import jinja2

    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    template = environment.from_string((files(__package__) / "page.html").read_text(encoding="utf-8"))
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    sections = [section for section in sections if section.charts or section.table[1:]]
    with atomic_writer(path) as stream:
        stream.writelines(
            template.generate(title=title, facts=facts, sections=sections, summary=summary, plotly=plotly)
        )
