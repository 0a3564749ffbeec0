"""The report of `plan`."""

import math
from collections.abc import Mapping
from pathlib import Path

from ...report.page import Fact, Section, write_page
from ..results.plan import Plan, overview
from ..timing.checks import Check, CheckStatus
from ..timing.feedback import FeedbackCheck
from .plan_sections import (
    Plotter,
    branch_section,
    check_name,
    drive_section,
    feedback_section,
    joint_section,
    margin_section,
    tool_section,
    torque_section,
)
from .plan_view import robot_scene

_NOT_CERTIFIED = (
    "It does not cover",
    "Safety. No standard is applied, and people, stopping distances and faults are not modelled.",
    "The real arm. Geometry, masses, friction and limits are the files'; jointwise compare tests them on a log.",
    "The real cell. Only the listed shapes are there: no cables, and no payload that was given no shape.",
    "Flexing and heat. Links and gears are rigid and have no play, and the motors do not warm up.",
    "The real controller, with its own gains, limits and interpolation. The simulated one is a stand-in.",
    "Getting there. The arm must already be at rest in the trajectory's first configuration.",
)


def write_plan_report(path: Path, title: str, plan: Plan) -> None:
    robot, settings = plan.robot, plan.summary.settings
    viewer = "The planned motion." if plan.trajectory else "The arm where the plan fails, as near as it gets."
    viewer += " The solids are the collision shapes; the nearest pair has an obstacle, if there are any."
    viewer += " Drag to turn, hold Ctrl and scroll to zoom, and point at a target for its number."
    margins = "between the targets too. A fastest motion uses some limit nearly in full at every moment."
    sections = [margin_section(plan.checks, margins), Section("Motion in 3-D", viewer, scene=robot_scene(plan))]
    if plan.trajectory:
        plot = Plotter(plan, overview(plan.trajectory))
        sections += [section(plot) for section in (joint_section, torque_section, drive_section, tool_section)]
    caution = "A pass says that this trajectory keeps the stated limits, on the stated model. Try it slowly first."
    sections += [
        branch_section(plan),
        feedback_section(robot.model, plan.feedback),
        Section("What a pass does not certify", caution, table=[[line] for line in _NOT_CERTIFIED]),
    ]
    subtitle = (
        f"Robot {robot.model.name}, frame {robot.frame}; {len(plan.targets)} target{'s' * (len(plan.targets) > 1)}"
    )
    how = ", along straight lines" if settings["linear"] else ", by moves in joint space"
    subtitle += f", as a program in {len(plan.stages)} stages" if plan.stages else how
    subtitle += f"; payload {robot.payload.mass:g} kg" if robot.payload else ""
    write_page(path, plan.summary, title=title, subtitle=subtitle, facts=plan_facts(plan), sections=sections)


def plan_facts(plan: Plan) -> list[Fact]:
    if not plan.trajectory:
        return []
    checks = plan.checks
    how = "the fastest found" if plan.path.times is None else "by the given times"
    how += f", which need stretching by {plan.slow_down:.4g}" if plan.slow_down > 1 else ""
    facts = [Fact("Duration", f"{plan.trajectory.duration:.3f} s", how)]
    return facts + usage_facts(checks, plan.feedback)


def usage_facts(checks: Mapping[str, Check], feedback: FeedbackCheck | None) -> list[Fact]:
    facts = []
    used = sorted((check for check in checks.values() if math.isfinite(check.usage)), key=lambda check: -check.usage)
    for check in dict.fromkeys([*used[:1], *(check for check in used if check.name == "torque")]):
        facts.append(
            Fact(check_name(check), f"{check.usage:.1%}", "of its limit" + f", at {check.joint}" * bool(check.joint))
        )
    if checks["clearance"].status is not CheckStatus.NOT_CHECKED:
        facts.append(Fact("Clearance", f"{1000 * checks['clearance'].value:.1f} mm", checks["clearance"].joint or ""))
    if feedback:
        error = feedback.with_feedback.peak_tool_error
        facts.append(Fact("Tracking error", f"{1000 * error:.2f} mm", "simulated, on a wrong model"))
    return facts
