"""The frame of any report: one HTML file that needs no network. All text in it is escaped."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from .charts import Chart, LineChart
from .summary import Summary
from .templates import read_asset, render
from .viewer import Scene

_PAGE_POINTS, _CURVE_POINTS = 200_000, 2000  # With Plotly and a scene, that keeps a page under 20 MB.
MOST_ROWS = 200  # Of a table.


@dataclass(frozen=True)
class Fact:
    """A figure at the head of the page."""

    name: str
    value: str
    remark: str = ""


@dataclass(frozen=True, eq=False)
class Section:
    """A section that has nothing to show is left out."""

    title: str
    text: str = ""
    charts: Sequence[Chart] = ()
    table: Sequence[Sequence[str]] = ()  # Its first row is the header.
    scene: Scene | None = None
    parts: Sequence["Section"] = ()
    folded: bool = False  # For a part: closed until it is clicked.

    @property
    def legend(self) -> dict[str, str]:
        shown: list[Chart | Scene] = [*self.charts, *filter(None, [self.scene])]
        return {name: colour for own in shown for name, colour in own.legend.items()}

    def __bool__(self) -> bool:
        return bool(self.charts or self.table[1:] or self.scene or any(self.parts))

    def all_charts(self) -> Iterator[Chart]:
        yield from self.charts
        for part in self.parts:
            yield from part.all_charts()


def write_page(
    path: Path,
    summary: Summary,
    *,
    title: str,
    subtitle: str,
    facts: Sequence[Fact],
    sections: Sequence[Section],
    headings: Mapping[str, str],
) -> None:
    """The verdict and findings, then the sections, then settings and inputs. `headings` name findings, by code."""
    charts = [chart for section in sections for chart in section.all_charts()]
    curves = sum(len(chart.curves) for chart in charts if isinstance(chart, LineChart))
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    render(
        path,
        "page.html",
        title=title,
        subtitle=subtitle,
        facts=facts,
        sections=[*filter(None, sections)],
        headings=headings,
        summary=summary,
        points=min(max(_PAGE_POINTS // max(curves, 1), 20), _CURVE_POINTS),
        most_rows=MOST_ROWS,
        scripts=[plotly, read_asset("charts.js"), read_asset("viewer.js")],
    )
