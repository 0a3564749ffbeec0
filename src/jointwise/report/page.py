"""The frame of any report: one HTML file that needs no network. All text in it is escaped."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from ..base.findings import by_cause
from .charts import Chart, LineChart
from .drawn_chart import DrawnChart
from .summary import Summary, cut_folders, input_paths, with_paths, without_folders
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
    charts: Sequence[Chart | DrawnChart] = ()
    table: Sequence[Sequence[str]] = ()  # Its first row is the header.
    scene: Scene | None = None
    parts: Sequence["Section"] = ()
    folded: bool = False  # For a part: closed until it is clicked.
    own_sheet: bool = False  # In print, it starts a page.

    @property
    def legend(self) -> dict[str, str]:
        shown: list[Chart | DrawnChart | Scene] = [*self.charts, *filter(None, [self.scene])]
        return {name: colour for cell in shown for name, colour in cell.legend.items()}

    def __bool__(self) -> bool:
        return bool(self.charts or self.table[1:] or self.scene or any(self.parts))

    def all_charts(self) -> Iterator[Chart | DrawnChart]:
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
    subjects: Collection[str] = (),
) -> None:
    """The verdict and findings, then the sections, then settings and inputs.

    A page gets passed on, so it names no folder, and none of the labels in `subjects`.
    """
    title, subtitle = _unlabelled([title, subtitle], subjects)
    summary = _for_passing_on(summary, subjects)
    charts = [chart for section in sections for chart in section.all_charts()]
    curves = sum(len(chart.curves) for chart in charts if isinstance(chart, LineChart))
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    render(
        path,
        read_asset("page.html"),
        title=title,
        subtitle=subtitle,
        facts=facts,
        sections=[*filter(None, sections)],
        findings=by_cause(summary.findings),
        summary=summary,
        points=min(max(_PAGE_POINTS // max(curves, 1), 20), _CURVE_POINTS),
        most_rows=MOST_ROWS,
        scripts=[
            plotly if any(not isinstance(chart, DrawnChart) for chart in charts) else "",
            read_asset("charts.js"),
            read_asset("viewer.js"),
        ],
    )


def _for_passing_on(summary: Summary, subjects: Collection[str]) -> Summary:
    files = input_paths(summary)

    def name(path: str) -> str:
        return Path(path).name if Path(path).suffix else "(a folder)"

    settings = with_paths(summary.settings, name)
    if arguments := settings.get("arguments"):
        settings["arguments"] = {key: cut_folders(str(value), files) for key, value in arguments.items()}
    return replace(
        summary,
        inputs=[entry | {"path": _unlabelled(Path(entry["path"]).name, subjects)} for entry in summary.inputs],
        settings=_unlabelled(settings, subjects),
        findings=tuple(replace(f, message=_unlabelled(f.message, subjects)) for f in without_folders(summary).findings),
    )


def _unlabelled(value: Any, subjects: Collection[str]) -> Any:
    if isinstance(value, dict):
        return {_unlabelled(key, subjects): _unlabelled(item, subjects) for key, item in value.items()}
    if isinstance(value, list):
        return [_unlabelled(item, subjects) for item in value]
    for label in sorted(subjects, key=len, reverse=True) if isinstance(value, str) else ():
        # A short label, such as A or 01, is also a word or a number, unless it is quoted or a prefix.
        spelt = re.escape(label)
        anywhere = r"[\W_]?".join(map(re.escape, re.findall(r"[^\W_]+", label))) or spelt
        short = rf"^{spelt}$|(?<![^\s']){spelt}(?=[:'])"
        value = re.sub(
            short if len(label) < 3 or label.isdigit() else rf"(?i)(?<![a-z]){anywhere}(?![a-z])", "[subject]", value
        )
    return value
