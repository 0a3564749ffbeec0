"""The parts of a plan's report."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import fields
from operator import attrgetter
from typing import Any

import numpy as np

from ...base.arrays import Floats
from ...kinematics.chains import chain_of
from ...kinematics.poses import forward_kinematics, jacobian
from ...kinematics.singularities import analyse
from ...model.model import Model
from ...report.charts import BLUE, GREEN, GREY, INK, ORANGE, PINK, SKY, YELLOW, Curve, LineChart
from ...report.page import Section
from ..planning.result import BranchChoice
from ..results.plan import Plan
from ..setup.torques import TorqueTerms, motor_loads, torque_terms
from ..timing.checks import Check, CheckStatus, has_torques
from ..timing.feedback import FeedbackCheck
from ..timing.limits import sliding
from ..timing.trajectory import Motion

_MOST_MARKS = 30  # Targets that are marked in a chart.
_MOST_CHOICES, _MOST_CANDIDATES = 12, 16
_GEOMETRY_SAMPLES = 2000
_TERM_COLOURS = (BLUE, SKY, GREEN, ORANGE, PINK, YELLOW, GREY, "#7b5ea7", "#8c6d31")
_CHECK_NAMES = {
    "position": "Joint position",
    "velocity": "Joint velocity",
    "acceleration": "Joint acceleration",
    "jerk": "Joint jerk",
    "torque": "Joint torque",
    "current": "Motor current",
    "contact": "Depth of contact",
    "floor": "Depth below the floor",
    "stance": "Feet that are said to touch",
    "support": "Force without support",
    "pulling": "The floor's vertical force",
    "friction": "Friction needed",
    "balance": "Zero-moment point in the polygon",
    "rms_torque": "RMS motor torque",
    "singularity": "Condition number",
    "path_position": "Distance from the line",
    "path_orientation": "Angle from the line",
}


def check_name(check: Check) -> str:
    return _CHECK_NAMES.get(check.name) or check.name.replace("_", " ").capitalize()


def _number(value: float, unit: str = "") -> str:
    return f"{value + 0.0:.4g} {unit}".rstrip() if math.isfinite(value) else ""


def margin_section(checks: Mapping[str, Check], text: str) -> Section:
    rows = [["Check", "Result", "Worst", "Limit", "Margin", "Used", "Where", "At"]]
    order = [CheckStatus.FAILED, CheckStatus.PASSED, CheckStatus.NOT_CHECKED]
    for check in sorted(checks.values(), key=lambda check: order.index(check.status)):
        margin = round(check.margin, 6)
        figures = map(_number, (check.value, check.limit, margin))
        unit = f" ({check.unit.replace('^2', '²').replace('^3', '³')})" * bool(check.unit)
        used = f"{check.usage:.1%}" if math.isfinite(check.usage) else ""
        status = "FAILED" if check.status is CheckStatus.FAILED else check.status.replace("_", " ")
        rows.append(
            [check_name(check) + unit, status, *figures, used, check.joint or "", _number(round(check.time, 3), "s")]
        )
    text = f"The worst moment for each kind of limit, {text} What lacks a limit or data is not checked."
    return Section("Margins", text, table=rows)


def limited_chart(
    title: str, unit: str, time: Floats, curves: Sequence[Curve], limits: Sequence[float] = (), **marks: Any
) -> LineChart:
    """A limit far beyond the curves is only named."""
    low, high = min(np.fmin.reduce(c.y) for c in curves), max(np.fmax.reduce(c.y) for c in curves)
    reach = 3 * max(high - low, abs(low), abs(high))
    limits = [float(limit) for limit in limits if math.isfinite(limit)]
    near = [limit for limit in limits if low - reach <= limit <= high + reach]
    if limits and not near:
        unit += f", limit {' to '.join(map(_number, limits))}"
    return LineChart(title, unit, time, curves, levels=near, **marks)


class Plotter:
    """Charts over the time of one motion, with the targets marked."""

    def __init__(self, plan: Plan, motion: Motion) -> None:
        self.plan, self.motion, self.model = plan, motion, plan.robot.model
        self.events = [(time, GREY) for time in plan.target_times.tolist()] if len(plan.targets) <= _MOST_MARKS else []
        self.moving = np.flatnonzero(np.ptp(motion.q, axis=0) > 0)

    def chart(
        self, title: str, unit: str, curves: Sequence[Curve], limits: Sequence[float] = (), rows: slice = slice(None)
    ) -> LineChart:
        return limited_chart(title, unit, self.motion.time[rows], curves, limits, events=self.events)

    def by_joint(self, name: str, unit: str, values: Floats, lower: Floats, upper: Floats) -> list[LineChart]:
        return [
            self.chart(
                self.model.coordinate_names[at],
                unit_of(self.model, at, unit),
                [Curve(name, BLUE, values[:, at])],
                (lower[at], upper[at]),
            )
            for at in self.moving
        ]


def unit_of(model: Model, at: int | np.integer, unit: str) -> str:
    slides = sliding(model, model.velocity_names)[at]
    return unit.replace("rad", "m").replace("N m", "N") if slides else unit


def joint_section(plot: Plotter) -> Section:
    model, motion = plot.model, plot.motion
    fastest, hardest = model.velocity_limit, model.acceleration_limit
    parts = [
        Section("Velocity", charts=plot.by_joint("Planned", "rad/s", motion.v, -fastest, fastest)),
        Section("Position", charts=plot.by_joint("Planned", "rad", motion.q, model.lower, model.upper), folded=True),
        Section("Acceleration", charts=plot.by_joint("Planned", "rad/s²", motion.a, -hardest, hardest), folded=True),
    ]
    return Section(
        "Joints", "Dashed lines are limits." + " Dotted ones are the targets." * bool(plot.events), parts=parts
    )


def torque_section(plot: Plotter) -> Section:
    robot, motion, model = plot.plan.robot, plot.motion, plot.model
    if not has_torques(robot):
        return Section("Torques")
    kinds = [field.name for field in fields(TorqueTerms)]
    terms = motion._by_load(lambda *state: np.stack([*attrgetter(*kinds)(torque_terms(*state))], axis=1))
    shown = {
        kind.capitalize(): (colour, values)
        for kind, colour, values in zip(kinds, _TERM_COLOURS, terms.swapaxes(0, 1), strict=True)
        if np.abs(values).max() > 1e-9
    }
    charts, rows = [], [["Peak of", *shown, "Total", "Limit"]]
    for at in np.flatnonzero(np.abs(motion.tau).max(axis=0) > 1e-9):
        name, limit, unit = model.velocity_names[at], model.effort_limit[at], unit_of(model, at, "N m")
        curves = [Curve(term, colour, values[:, at], width=1.1) for term, (colour, values) in shown.items()]
        charts.append(
            plot.chart(name, unit, [*curves, Curve("Total", INK, motion.tau[:, at], width=2.2)], (-limit, limit))
        )
        peaks = (f"{np.abs(curve.y).max():.2f}" for curve in curves)
        rows.append([f"{name} ({unit})", *peaks, f"{np.abs(motion.tau[:, at]).max():.2f}", _number(limit) or "none"])
    text = (
        "What each joint must give, and why. Inertia, velocity and gravity are the links' own terms. A term that is "
        "not shown is zero, as friction and rotor inertia are unless the model or the settings state them."
    )
    return Section("Torques", text, charts, rows)


def drive_section(plot: Plotter) -> Section:
    robot, motion, drives = plot.plan.robot, plot.motion, plot.plan.robot.drives
    if not has_torques(robot):
        return Section("Drives")
    loads = motor_loads(robot, motion.tau, motion.v, motion.a)
    most = plot.plan.summary.settings["max_bus_power"] or math.inf
    charts = [plot.chart("Bus power", "W", [Curve("Planned", BLUE, loads.bus_power)], [most])]
    rows = [
        ["Motor", "Gear ratio", "Peak speed", "Peak torque", "RMS torque", "RMS load", "Peak current", "Current limit"]
    ]
    for at, rms in enumerate(loads.rms_torque(motion.time)):
        limit, rated = drives.current_limit[at], drives.rated_torque[at]
        if math.isfinite(drives.torque_constant[at]):
            charts.append(
                plot.chart(drives.names[at], "A", [Curve("Planned", BLUE, loads.current[:, at])], (-limit, limit))
            )
        speed, torque, current = (np.abs(values[:, at]).max() for values in (loads.speed, loads.torque, loads.current))
        unit = "N m" if drives.gear_ratio[at] != 1 else unit_of(plot.model, at, "N m")
        rows.append(
            [
                drives.names[at],
                _number(drives.gear_ratio[at]),
                _number(speed, "rad/s" if unit == "N m" else "m/s"),
                *(_number(round(value, 6), unit) for value in (torque, rms)),
                f"{rms / rated:.0%}" if math.isfinite(rated) else "",
                *(_number(value, "A") for value in (current, limit)),
            ]
        )
    text = "At the motors, beyond the gears. The RMS load is that of this motion, repeated without a pause."
    return Section("Drives", text, charts, rows)


def tool_section(plot: Plotter) -> Section:
    plan, model, frame = plot.plan, plot.model, plot.plan.robot.frame
    settings, rows = plan.summary.settings, slice(None, None, len(plot.motion.time) // _GEOMETRY_SAMPLES + 1)
    q, v = plot.motion.q[rows], plot.motion.v[rows]
    speed = np.linalg.norm(jacobian(model, q, frame)[:, :3] @ v[..., None], axis=(1, 2))
    condition = analyse(chain_of(model, frame, settings["match"], settings["axis"]), q).condition_number
    curves = {
        ("Tool speed", "m/s"): (speed, settings["max_tool_speed"]),
        ("Dexterity", "1 / condition number"): (1 / condition, 1 / (settings["max_condition"] or math.inf)),
    }
    gaps = np.full((2, len(q)), np.nan)
    for scene, during in plan._scenes(plot.motion.time[rows]):
        if scene._apart.pairs:
            gaps[0, during] = scene._apart.clearance(q[during])
        if scene._to_obstacles:
            gaps[1, during] = scene._to_obstacles.clearance(q[during])
    for title, gap in zip(("Clearance", "Clearance from obstacles"), gaps, strict=True):
        if np.isfinite(gap).any():
            curves[title, "mm"] = 1000 * gap, 1000 * settings["clearance"]
    if plan.checks["path_position"].status is not CheckStatus.NOT_CHECKED:
        error = (forward_kinematics(model, q, frame) - plan.path.tool_poses(plot.motion.s[rows]))[:, :3, 3]
        curves["Distance from the line", "mm"] = 1000 * np.linalg.norm(error, axis=1), 1000 * settings["tolerance"]
    charts = [
        plot.chart(*key, [Curve("Planned", BLUE, y)], [limit] if limit else [], rows)
        for key, (y, limit) in curves.items()
    ]
    return Section("Tool and surroundings", f"The tool is the frame {frame}. Dexterity is 0 at a singularity.", charts)


def branch_section(plan: Plan) -> Section:
    rows = [["Target", "Candidates", "Usable", "The next best costs", "Reached by"]]
    parts: list[Section] = []
    for choice in plan.path.choices[: 10 * _MOST_CHOICES]:
        kept = _one_a_branch(choice)
        usable = np.isfinite(choice.extra_cost[kept])
        runner_up = f"{choice.extra_cost[kept[1]]:.2f} s more" if usable[1:].any() else ""
        move = (
            "a way round"
            if choice.target in plan.path.detours
            else "a direct move"
            if plan.path.s[choice.target]
            else ""
        )
        rows.append([str(choice.target + 1), str(len(kept)), str(usable.sum()), runner_up, move])
        if len(parts) < _MOST_CHOICES:
            # Some of each kind, so that the reasons show too.
            kept = np.concatenate([kept[usable][: _MOST_CANDIDATES // 2], kept[~usable][: _MOST_CANDIDATES // 2]])
            parts.append(_candidates(plan.robot.model, choice, kept))
    text = (
        "The branches are chosen together, so that the whole path is continuous and free, and the joints travel least. "
        "A cost is that travel in seconds at top speed, with a charge for a way round and for being near a joint "
        "limit or "
        "an obstacle. Along a line or a run of close targets the branch cannot change, so only its first target is "
        "listed. Whole turns of a joint are counted as one candidate."
    )
    if len(plan.path.choices) >= len(rows):
        text += f" These are the first {len(rows) - 1} of {len(plan.path.choices)} choices."
    return Section("Branches", text, table=rows, parts=parts)


def _one_a_branch(choice: BranchChoice) -> np.ndarray:
    return np.sort(
        np.unique(np.round(np.hstack([np.sin(choice.q), np.cos(choice.q)]), 4) + 0.0, axis=0, return_index=True)[1]
    )


def _candidates(model: Model, choice: BranchChoice, kept: np.ndarray) -> Section:
    columns = np.flatnonzero(np.ptp(choice.q, axis=0) > 0) if len(choice.q) > 1 else np.arange(model.nq)
    rows = [["Outcome", *(f"{model.coordinate_names[at]} ({unit_of(model, at, 'rad')})" for at in columns)]]
    for row in kept:
        extra = choice.extra_cost[row]
        outcome = (
            "chosen"
            if row == 0
            else choice.reasons[row] or (f"costs {extra:.2f} s more" if extra < 1000 else "no way was found")
        )
        rows.append([outcome, *(f"{round(value, 2) + 0.0:.2f}" for value in choice.q[row, columns])])
    return Section(f"Candidates at target {choice.target + 1}", table=rows, folded=True)


def feedback_section(model: Model, check: FeedbackCheck | None) -> Section:
    if not check:
        return Section("Feedback")
    closed, opened = check.with_feedback, check.without_feedback
    charts = [
        LineChart(
            f"Tool error {name.lower()}", "mm", check.time, [Curve(name, colour, 1000 * run.tool_error)], wide=True
        )
        for name, colour, run in (("With feedback", BLUE, closed), ("Without feedback", ORANGE, opened))
    ]
    corrections = [
        LineChart(name, unit_of(model, at, "N m"), check.time, [Curve("With feedback", BLUE, closed.correction[:, at])])
        for at, name in enumerate(check.names)
    ]
    text = check.description
    if opened.lost_at is not None:
        text += f" Without feedback a joint is a radian off after {opened.lost_at:.2f} s, where that run ends."
    return Section(
        "Feedback", text, charts, parts=[Section("The torque that feedback adds", charts=corrections, folded=True)]
    )
