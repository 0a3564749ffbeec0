"""The clinical gait report: the figures of the steps, and the usual grid of angles, moments and powers."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ...base.arrays import Floats
from ...report.charts import GREY, Curve
from ...report.drawn_chart import DrawnChart
from ...report.page import Fact, Section
from ..clinic.clinical import ClinicalGait
from ..clinic.norms import PERCENT, Norms
from ..clinic.variables import ANGLES, MOMENTS, POWERS, SCORED, SIDES, VARIABLES
from .coordinates import SIDE_COLOURS, figure

_MOST_CYCLES = 6  # That are drawn singly.
_ROWS = {  # With the factor and the digits.
    "stride_length": ("Stride length, m", 1, 2),
    "stride_time": ("Stride time, s", 1, 2),
    "step_length": ("Step length, m", 1, 2),
    "step_time": ("Step time, s", 1, 2),
    "step_width": ("Step width, m", 1, 2),
    "stance_share": ("Stance, % of the cycle", 100, 0),
    "double_support_share": ("Double support, %", 100, 0),
}
_WORDS = ("left", "right")


def step_facts(steps: Mapping[str, Any], profile: Mapping[str, Any] | None) -> list[Fact]:
    def both(name: str, unit: str) -> str:
        values = (steps[side][name] for side in _WORDS)
        return " / ".join(figure(v, _ROWS[name][2], _ROWS[name][1]) if np.isfinite(v) else "?" for v in values) + unit

    if not np.isfinite(steps["cadence"]):
        return []
    facts = [
        Fact("Speed", f"{figure(steps['speed'], 2)} m/s"),
        Fact("Cadence", figure(steps["cadence"], 0), "steps a minute"),
        Fact("Step length", both("step_length", " m"), "left / right"),
        Fact("Stance", both("stance_share", " %"), "left / right"),
    ]
    if profile and np.isfinite(profile["overall"]):
        sides = " / ".join(figure(profile[side]["score"]) for side in _WORDS)
        facts.append(Fact("Gait Profile Score", f"{figure(profile['overall'])}°", f"left / right: {sides}"))
    return facts


def step_tables(steps: Mapping[str, Any], profile: Mapping[str, Any] | None) -> list[Section]:
    rows = [
        (title, *(figure(steps[side][name], digits, factor) for side in _WORDS))
        for name, (title, factor, digits) in _ROWS.items()
    ]
    tables = [Section("Steps", table=[("", "Left", "Right"), *rows])] if np.isfinite(steps["cadence"]) else []
    if profile:
        names = {name: VARIABLES[name].title for name in SCORED} | {"score": "Gait Profile Score"}
        rows = [(title, *(figure(profile[side][name]) for side in _WORDS)) for name, title in names.items()]
        text = "The RMS difference from the norm's mean, in degrees."
        tables.append(Section("Gait profile", text, table=[("", "Left", "Right"), *rows]))
    return tables


def grid(
    x: Floats,
    x_unit: str,
    curves: Callable[[str, str, str], list[Curve]],
    norms: Norms | None,
    offs: Mapping[str, float],
    label: str = "",
) -> list[Section]:
    """`curves` gives those of a key, such as "knee_flexion_r", under a name and in a colour."""
    events = [(off, SIDE_COLOURS[SIDES[side]]) for side, off in offs.items()]

    def chart(name: str) -> DrawnChart:
        variable = VARIABLES[name]
        drawn = [curve for side in "lr" for curve in curves(f"{name}_{side}", SIDES[side], SIDE_COLOURS[SIDES[side]])]
        drawn = sorted((curve for curve in drawn if np.isfinite(curve.y).any()), key=lambda curve: bool(curve.name))
        normal = (
            Curve("Normal, ±1 SD", GREY, norms.mean[name], norms.spread[name]) if norms and name in norms.mean else None
        )
        ends = variable.positive, variable.negative
        return DrawnChart(variable.title, variable.unit, x, drawn, variable.span, ends, x_unit, normal, events)

    groups = {"Angles": [*ANGLES], f"Internal moments and powers{label}": [*MOMENTS, *POWERS]}
    charts = {title: [chart(name) for name in names] for title, names in groups.items()}
    return [Section(title, charts=found) for title, found in charts.items() if any(chart.curves for chart in found)]


def clinical_section(found: ClinicalGait, repeats: bool, rows: slice, label: str) -> Section:
    """`rows` are drawn in time, if there is no cycle. `label` marks what rests on estimated forces."""

    def over_cycle(key: str, name: str, colour: str) -> list[Curve]:
        if not (curves := found.cycles.get(key)):
            return []
        singles = curves.at_most(_MOST_CYCLES) if curves.n_cycles > 1 else ()
        return [
            *(Curve("", colour, y, width=0.5) for y in singles),
            Curve(
                name,
                colour,
                curves.mean,
                np.linalg.norm(found.cycle_bands[key], axis=1) if key in found.cycle_bands else None,
                1.5,
            ),
        ]

    def in_time(key: str, name: str, colour: str) -> list[Curve]:
        return [
            Curve(name, colour, found.curves[key][rows], found.bands[key][rows] if key in found.bands else None, 1.2)
        ]

    counts = [curves.n_cycles if (curves := found.cycles.get(f"knee_flexion_{side}")) else 0 for side in "lr"]
    if not found.cycles:
        title, text, parts = (
            "Movement analysis",
            "The trial has no whole cycle, so these run in time.",
            grid(found.time[rows], "s", in_time, None, {}, label),
        )
    else:
        title = "Movement analysis" if repeats else "Gait analysis"
        text = (
            f"The mean of {max(counts)} repetitions."
            if repeats
            else f"The clinical curves, over cycles ({counts[0]} left, {counts[1]} right). Dotted lines mark foot off."
        )
        parts = grid(PERCENT, "%", over_cycle, found.norms, found.foot_off, label)
    text += " Coloured shading is the 95% band of the measurement." * bool(
        found.cycle_bands if found.cycles else found.bands
    )
    return Section(title, text, parts=[*parts, *step_tables(found.spatiotemporal, found.profile), _sides(found)])


def _sides(found: ClinicalGait) -> Section:
    rows = []
    for name, sides in found.compare_sides().items():
        at, variable, digits = sides.largest, VARIABLES[name], 1 if name in ANGLES else 2
        size = f"{figure(sides.difference[at], digits)} ± {figure(sides.band[at], digits)} {variable.unit}"
        rows.append((variable.title, "differ" if sides.differs else "within error", size, f"{at} %"))
    text = (
        "Whether the mean curves differ by more than markers, skin, scaling and the strides' own spread explain. "
        "Errors of placement are not shared by the sides. The size is left less right, where it is clearest. "
        "One point may pass its band by chance, so the verdict is on the whole curve."
    )
    return Section("Left against right", text, table=[("", "The sides", "Difference", "At"), *rows])
