"""The report of `analyze`."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...base.arrays import any_along
from ...report.page import Fact, Section, write_page
from ..moments.sensitivity import soundest
from ..sensors.footing import ANCHOR
from ..trial.results import Analysis
from .check_sections import scaling_section
from .coordinates import figure
from .motion_sections import cycle_section, time_sections
from .skeleton import ARROW_LENGTH, walking_scene

_MOST_FRAMES = 2000  # Of the curves in time, which more strides would only blur.


class Excerpt(NamedTuple):
    """The frames that the curves in time show; and, if those are not all, a sentence that says so."""

    rows: slice
    remark: str


class Parts(NamedTuple):
    facts: list[Fact]
    sections: list[Section]


def excerpt_of(results: Analysis) -> Excerpt:
    time = results.fit.time
    worth = results.moments.valid * 1
    if bands := results.bands:
        worth[bands.kept.rows] += any_along(np.isfinite(bands.kept.angle), 1)
    frames = soundest(worth, range(len(time)), _MOST_FRAMES)
    rows, excerpt = slice(frames.start, frames.stop), ""
    if len(frames) < len(time):
        excerpt = f" Of this long trial, {time[frames[0]]:g} to {time[frames[-1]]:g} s is shown; the tables hold all."
    return Excerpt(rows, excerpt)


def write_analysis_report(
    path: Path, title: str, results: Analysis, leading: Parts, others: Parts, subjects: Collection[str]
) -> None:
    """`leading` and `others` are those of the steps."""
    model, time, (rows, excerpt) = results.model, results.fit.time, excerpt_of(results)
    viewer = (
        f"The fitted skeleton, the measured markers and the forces. An arrow of {ARROW_LENGTH:g} m is the body's "
        f"weight. Drag to turn, hold Ctrl and scroll to zoom, and point at a marker for its name.{excerpt}"
    )
    sections = [
        cycle_section(results),
        *time_sections(results, rows, excerpt),
        *others.sections,
        Section("Motion in 3-D", viewer, scene=walking_scene(results, rows)),
        scaling_section(results),
    ]
    if (first := next((n for n, section in enumerate(sections) if section), None)) is not None and leading.sections:
        sections[first] = replace(sections[first], own_sheet=True)
    subtitle = f"Model {model.name}, {model.total_mass:.1f} kg; from {time[0]:g} to {time[-1]:g} s"
    write_page(
        path,
        results.summary,
        title=title,
        subtitle=subtitle,
        facts=[*leading.facts, *_facts(results, others.facts)],
        sections=[*leading.sections, *sections],
        subjects=subjects,
    )


def _facts(results: Analysis, of_steps: list[Fact]) -> list[Fact]:
    metrics, moments = results.summary.metrics, results.moments
    facts = [
        Fact(
            "Frames solved",
            f"{metrics['frames_converged']} of {metrics['frames']}",
            f"{metrics['frames_valid']} with all moments",
        ),
        Fact(
            "Marker error",
            f"{figure(metrics['marker_rms'], 1, 1000)} mm",
            f"RMS; at most {figure(metrics['marker_max'], 0, 1000)} mm",
        ),
    ]
    if results.fit.marker_names == (ANCHOR,):
        facts[-1] = Fact("Sensor error", f"{figure(np.degrees(metrics['sensor_rms']))}°", "RMS")
    if results.estimated_forces:
        facts.append(Fact("Ground forces", "Estimated", "and so are moments and powers"))
    chosen = "by default" if results.estimated_forces else "from the data"
    origin = chosen if metrics["cutoff_from_data"] else "as set"
    return [
        *facts,
        *of_steps,
        Fact("Smoothing", f"{moments.cutoff:g} Hz", f"{moments.smoothing.capitalize()}, {origin}"),
    ]
