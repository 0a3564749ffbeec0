"""The report of `retarget`."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..base.arrays import Floats, Indices, thinned
from ..kinematics.poses import center_of_mass
from ..numerics.signals.resampling import interpolate
from ..report.charts import BLUE, COLOURS, GREY, ORANGE, Curve, LineChart
from ..report.page import Fact, Section, write_page
from ..report.viewer import Layer, Scene
from ..robots.report.check_page import check_facts, check_sections, motion_scene, robot_solids
from .result import Retargeting

_APART = 1.5  # Legs, between the figures.


def retarget_facts(result: Retargeting) -> list[Fact]:
    duration, *rest = check_facts(result.check)
    pace = "as the person's" if result.slow_down == 1 else f"{result.slow_down:g} times the person's"
    error = f"{np.degrees(result.summary.metrics['limb_error']):.1f}°"
    return [replace(duration, remark=pace), Fact("Limb directions", error, "from the person's, on average"), *rest]


def write_retarget_report(path: Path, title: str, result: Retargeting, subjects: Collection[str]) -> None:
    plain, best = result._attempts
    words = "The person, at the robot's size, and the robot." + " The grey one is before the adjustment." * (
        best is not plain
    )
    view = Section("Motion in 3-D", f"{words} Drag to turn, and hold Ctrl and scroll to zoom.", scene=_scene(result))
    sections = check_sections(result.check, view, _adjustment(result), _limbs(result))
    subtitle = f"On the robot {result.check.robot.model.name}; {len(result.time)} frames"
    facts = retarget_facts(result)
    write_page(path, result.summary, title=title, subtitle=subtitle, facts=facts, sections=sections, subjects=subjects)


def _before(result: Retargeting) -> Indices:
    """For each frame, that of the motion before the adjustment."""
    return np.round(np.arange(len(result.time)) / result.slow_down).astype(int)


def _scene(result: Retargeting) -> Scene:
    (plain, best), rows = result._attempts, np.arange(len(result.time))[thinned(len(result.time), 300)]
    scene, figure = motion_scene(result.check, rows), best.figure
    aside = _APART * result._length * np.array([-1, -1, 0]) / np.sqrt(2)
    limbs, soles, hips = figure.limbs[rows], figure.soles[rows], figure.hips[rows]
    top = limbs[:, 2:, 0].mean(axis=1) if limbs.shape[1] > 2 else hips + 0.6 * figure.chest[rows, 1]
    bones = [limbs[:, :, :2], limbs[:, :, 1:], soles, limbs[:, :, 0].reshape(len(rows), -1, 2, 3)]
    bones += [np.stack([limbs[:, :2, 2], soles[:, :, end]], axis=2) for end in (0, 1)]
    bones.append(np.stack([hips, top], axis=1)[:, None])
    size, head = result._length, top + 0.25 * figure.chest[rows, 1]
    person = [
        Layer("Person", ORANGE, "lines", size * np.concatenate(bones, axis=1) + aside, size=size / 20),
        Layer("Person", ORANGE, "points", size * head[:, None] + aside, ["head"], size / 9),
    ]
    solids, focus = list(scene.solids), scene.focus + aside / 2
    if best is not plain:
        before = robot_solids(
            result.check, plain.support.samples.q[_before(result)[rows]], "Before the adjustment", GREY
        )
        solids, focus = [*solids, *replace(scene, solids=before).moved(-aside).solids], scene.focus
    return replace(scene, layers=[*scene.layers, *person], solids=solids, focus=focus, reach=1.4 * size)


def _adjustment(result: Retargeting) -> Section:
    plain, best = result._attempts
    if best is plain:
        return Section("What the adjustment changed")
    time, model = result.time, result.check.robot.loaded

    def slowed(values: Floats) -> Floats:
        return interpolate(plain.support.samples.slowed(result.slow_down).time, values, time)

    shift = 1000 * (center_of_mass(model, result.q) - slowed(center_of_mass(model, plain.support.samples.q)))

    def both(title: str, unit: str, before: Floats, after: Floats, *levels: float) -> LineChart:
        curves = [Curve("Before", GREY, slowed(before)), Curve("After", BLUE, after)]
        return LineChart(title, unit, time, curves, wide=True, levels=levels)

    margins = (
        np.maximum(1000 * attempt.support.balance_margins, -1000 * result._length / 2) for attempt in (plain, best)
    )
    charts = [
        both("Balance margin", "mm", next(margins), next(margins), 0),
        LineChart(
            "Shift of the mass centre",
            "mm",
            time,
            [Curve(axis, COLOURS[n + 1], shift[:, n]) for n, axis in enumerate("xyz")],
            wide=True,
        ),
        both("Limb directions", "°", *(np.degrees(attempt.errors.mean(axis=1)) for attempt in (plain, best))),
    ]
    table = [["", "Duration", "Feasible frames", "Limb directions", "Both feet off the floor"]] + [
        [
            name,
            f"{np.ptp(one.figure.time):.2f} s",
            f"{one.feasible:.1%}",
            f"{np.degrees(one.error):.1f}°",
            f"{1 - one.support.planted.any(axis=1).mean():.1%}",
        ]
        for name, one in (("Before", plain), ("After", best))
    ]
    text = "Time is stretched evenly, one foot stays down, the mass centre is shifted, and weak joints lean less."
    return Section("What the adjustment changed", text, charts, table)


def _limbs(result: Retargeting) -> Section:
    settings = result.summary.settings
    table = [["Limb", "The person's", "The robot's"]]
    for key, links in settings["robot_limbs"].items():
        table.append(
            [
                key.replace("_", " ").capitalize(),
                ", ".join(settings["person_limbs"].get(key, ["none"])),
                ", ".join(links),
            ]
        )
    charts = [
        LineChart(
            bone.replace("_", " ").capitalize(),
            "°",
            result.time,
            [Curve("Angle from the person's", BLUE, np.degrees(error))],
        )
        for bone, error in result.limb_errors.items()
    ]
    text = "How the limbs were matched, which the settings person_limbs and robot_limbs override, and how they follow."
    return Section("Limbs", text, charts, table)
