"""From a robot and tool poses to a checked trajectory with its torques."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..base.arrays import Floats
from ..base.errors import InputError, ModelError, UnsupportedError, listing, suggestion
from ..base.findings import Finding, Severity, info, warn
from ..base.limits import limit_file
from ..io.files import PathLike, as_path, protect_inputs
from ..io.robot_tables import Targets, read_targets
from ..kinematics.chains import Chain, chain_of
from ..kinematics.poses import forward_kinematics
from ..report.plan_page import write_plan_report
from ..report.plan_results import Plan, overview, plan_metrics, write_trajectory
from ..report.summary import Verdict, summarize, with_findings, write_summary
from ..robot.checks import CheckStatus, check_trajectory
from ..robot.feedback import check_feedback
from ..robot.limits import Bounds, MotionLimits
from ..robot.paths import JointPath
from ..robot.planning.detours import require_plain
from ..robot.planning.planner import plan_path
from ..robot.planning.result import PathFailure
from ..robot.planning.targets import MAX_TARGETS
from ..robot.planning.task import RADIANS_A_METRE
from ..robot.robot import Robot
from ..robot.timing import Timing, fastest_trajectory, timed_trajectory, unbounded_accelerations
from ..robot.trajectory import Trajectory
from .context import blaming
from .plan_scene import build_plan_scene
from .plan_settings import gather_plan_settings
from .poses import refuse_millimetres
from .robot_setup import set_up_robot

MAX_ROWS = 20_000_000  # Of trajectory.csv.
_NEAR_SINGULAR = 1000.0  # A condition number.
_MANY_STOPS = 20
_LITTLE_ROOM = 0.001  # m
_RUN_UP = 0.2  # s to top speed, for a joint whose acceleration nothing limits.


def plan(
    robot: PathLike,
    targets: PathLike,
    *,
    out: PathLike | None = None,
    config: PathLike | Mapping[str, Any] | None = None,
    progress: Callable[[str], None] | None = None,
    **settings: Any,
) -> Plan:
    """Do what `jointwise plan` does. Check `success`.

    Args:
        robot: A URDF, xacro or MJCF file, or a robot file (.toml) such as `compare` writes.
        targets: A CSV file with the columns x y z qx qy qz qw, and perhaps time.
        out: The folder for the results. None writes nothing.
        config: A TOML file, an earlier summary.json, or a mapping of settings. docs/plan.md lists them.
        progress: Called with a few words as each step begins.
        settings: Single settings, such as `frame`, `linear`, `max_acceleration` and `payload`, over the config.
    """
    progress, folder = progress or (lambda step: None), None if out is None else as_path(out)
    progress("Reading the files")
    given, own, file = gather_plan_settings(config, settings)
    setup, read = set_up_robot(robot, given, file, own["max_acceleration"]), read_targets(targets)
    limit_file(read.table.path, "targets", len(read.poses), MAX_TARGETS, "Split the task.")
    findings = [*setup.robot.findings, *read.table.findings, *_settle_match(own, read)]
    chain = chain_of(setup.robot.model, setup.robot.frame, own["match"], own["axis"])
    refuse_millimetres(chain, read.poses, read.table)
    with blaming(file):
        scene, notes = build_plan_scene(setup, own)
        start = _start(chain, own["start"])
    others = [file, own["srdf"], *(entry.get("mesh") for entry in own["obstacles"])]
    inputs = [*setup.inputs, read.table.path, *map(Path, filter(None, others))]
    if folder:
        protect_inputs((folder / name for name in ("report.html", "summary.json", "trajectory.csv")), inputs)

    progress("Choosing the path")
    times = None if own["times"] == "ignore" else read.time
    options = {key: own[key] for key in ("linear", "blend", "stop", "clearance", "match", "axis", "tolerance", "seed")}
    path = plan_path(setup.robot, read.poses, start=start, times=times, scene=scene, **options)
    summary = summarize(inputs, setup.settings | own, {}, findings + notes)
    result = Plan(summary, setup.robot, scene, read.poses, path, path.failure)
    if path.success:
        progress("Timing it")
        result = _timed(_with(result, *_path_findings(result, own, times)), own)
    if result.trajectory:
        if folder and result.trajectory.duration * own["rate"] > MAX_ROWS:
            raise InputError(
                f"the motion takes {result.trajectory.duration:.4g} s, which is over {MAX_ROWS:,} rows at "
                f"{own['rate']:g} Hz",
                "Lower the setting rate, or check the units of the times and limits.",
            )
        progress("Checking it")
        result = _checked(result, own)
    if result.success and own["feedback"]:
        progress("Simulating it")
        with blaming(file):
            result = _simulated(result, own["feedback"])
    if failure := result.failure:
        row = math.ceil(failure.target - 1e-6)
        place = f" ({read.table.path.name}, line {read.table.lines[row]}.)" if row >= 0 else ""
        result = _with(
            result, Finding(failure.code, Severity.FAIL, failure.message + place, failure.target + 1, "target")
        )
    result = replace(result, summary=replace(result.summary, metrics=plan_metrics(result)))
    if folder:
        progress("Writing the results")
        result = _write(folder, result, read.table.path.name)
    return result


def _with(result: Plan, *findings: Finding, **changes: Any) -> Plan:
    return replace(result, summary=with_findings(result.summary, findings), **changes)


def _settle_match(own: dict[str, Any], read: Targets) -> list[Finding]:
    if not read.has_rotations and own["match"] not in (None, "position"):
        raise read.table.error(f"matching the {own['match']} needs rotations", "Add the columns qx qy qz qw.")
    is_guess = not (read.has_rotations or own["match"])
    own["match"] = own["match"] or ("pose" if read.has_rotations else "position")
    message = "The targets have no rotations, so the tool's orientation is left free."
    return [warn("position_only", message)] * is_guess


def _start(chain: Chain, given: list[float] | dict[str, float] | None) -> Floats | None:
    """From values by name, or in order: one for each coordinate, or for each of those that move the tool."""
    if given is None:
        return None
    model = require_plain(chain.model)
    q, names = np.clip(model.default_q, model.lower, model.upper), model.coordinate_names
    arm = [names[at] for at in sorted(chain.moving)]
    if isinstance(given, list):
        if len(given) not in (len(arm), model.nq):
            raise InputError(f"the start has {len(given)} numbers", f"Give one for each of {listing(arm, 50)}.")
        given = dict(zip(names if len(given) == model.nq else arm, given, strict=True))
    for name, value in given.items():
        if name not in names:
            raise InputError(f"the start names {name!r}, which is no coordinate", suggestion(name, names))
        q[names.index(name)] = value
    if missing := [name for name in arm if name not in given]:
        raise InputError(f"the start has no value for {listing(missing)}", "Give each joint that moves the tool.")
    return q


def _path_findings(result: Plan, own: dict[str, Any], times: Floats | None) -> list[Finding]:
    findings, path = [], result.path
    assert path.path
    if not np.ptp(path.path.waypoints, axis=0).any():
        message = "All the targets are one pose, so the arm only holds it. For a motion, give more, or another --start."
        findings.append(warn("no_motion", message))
    elif own["start"] is None:
        message = (
            "No start is given, so the motion begins at the first target, on the branch that suits the whole path."
        )
        findings.append(info("start_chosen", message))
    if len(path.detours):
        reached = listing(map(str, path.detours + 1))
        message = f"The straight move would collide, or nearly, so the arm goes round, on its way to target {reached}."
        findings.append(info("detours", message, len(path.detours)))
    stops = len(path.path.stops) - 2
    if own["linear"] and stops > (_MANY_STOPS if times is None else 0) and not (own["blend"] or own["stop"]):
        message = (
            f"The tool stops at {stops} corners. With a blend, or a wider tolerance, it would pass them in motion."
        )
        findings.append(info("many_stops", message, stops))
    if times is not None and times[0] and (own["start"] is None or path.s[0] == 0):
        findings.append(info("time_shifted", f"The first target's time, {times[0]:g} s, is time 0 of the trajectory."))
    return findings


def _limits(own: dict[str, Any]) -> MotionLimits:
    return MotionLimits(own["max_jerk"], own["max_tool_speed"], own["max_bus_power"])


def _fastest(robot: Robot, path: JointPath, limits: MotionLimits) -> Timing:
    """An acceleration limit that is assumed shapes the motion, but stays out of the robot that is checked."""
    model = robot.model
    free = unbounded_accelerations(Bounds(robot, limits), path) & np.isfinite(model.velocity_limit)
    if not free.any():
        return fastest_trajectory(robot, path, limits)
    assumed = model.with_limits(acceleration=np.where(free, model.velocity_limit / _RUN_UP, model.acceleration_limit))
    timing = fastest_trajectory(robot._with(model=assumed), path, limits)
    message = (
        f"Nothing limits the acceleration of {listing(np.array(model.velocity_names)[free])}, so the duration rests "
        f"on a guess: that each needs {_RUN_UP:g} s to reach its top speed. Give --max-acceleration."
    )
    found = timing.trajectory
    return replace(
        timing,
        trajectory=found and Trajectory(robot, path, found._law, found.waypoint_times),
        findings=(warn("acceleration_unlimited", message), *timing.findings),
    )


def _timed(result: Plan, own: dict[str, Any]) -> Plan:
    robot, path = result.robot, result.path
    assert path.path
    if path.times is None:
        timing = _fastest(robot, path.path, _limits(own))
    else:
        timing = timed_trajectory(robot, path.path, path.times, _limits(own))
    if overload := timing.overload:
        carried = f" with the payload of {robot.payload.mass:g} kg" if robot.payload else ""
        cause = (
            f"The load is too heavy: to hold the arm still{carried}, "
            f"{repr(overload.joint) if overload.joint else 'the bus'} "
            f"needs a {overload.limit.replace('_', ' ')} of {overload.needed:.4g}, and its limit is "
            f"{overload.available:.4g}."
        )
        position = forward_kinematics(robot.model, overload.q, robot.frame)[:3, 3]
        return replace(result, failure=PathFailure("cannot_hold", path.place(overload.s), cause, position, overload.q))
    trajectory, findings = timing.trajectory, timing.findings
    if trajectory and not timing.success and own["times"] == "stretch":
        message = f"The given times are too short for the limits, and are stretched by {timing.slow_down:.4g}."
        trajectory, findings = (
            trajectory.slowed(timing.slow_down),
            (warn("times_stretched", message, timing.slow_down),),
        )
    return _with(result, *findings, trajectory=trajectory, slow_down=timing.slow_down)


def _checked(result: Plan, own: dict[str, Any]) -> Plan:
    assert result.trajectory
    box = {"lower": [-math.inf] * 3, "upper": [math.inf] * 3} | (own["workspace"] or {})
    checks = check_trajectory(
        result.trajectory,
        _limits(own),
        scene=result.scene,
        workspace=[box["lower"], box["upper"]],
        reference=result.path.tool_poses if own["linear"] else None,
        position_tolerance=own["tolerance"],
        orientation_tolerance=RADIANS_A_METRE * own["tolerance"],
        **{key: own[key] for key in ("clearance", "max_condition", "match", "axis")},
    )
    result, findings = replace(result, checks=checks), []
    for check in checks.values():
        message = check.message + ("" if math.isnan(check.time) else f" That is {result._place_at(check.time)}.")
        if check.status is CheckStatus.FAILED:
            findings.append(Finding(f"{check.name}_limit", Severity.FAIL, message, check.value, check.unit or None))
        elif check.status is CheckStatus.NOT_CHECKED and check.name in ("velocity", "torque"):
            findings.append(warn(f"{check.name}_not_checked", check.message))
        elif check.name == "clearance" and not own["clearance"] and check.value < _LITTLE_ROOM:
            message = (
                f"There is only {1000 * check.value:.2g} mm between {check.joint} at {check.time:.3f} s, "
                f"{result._place_at(check.time)}. The setting clearance asks for more."
            )
            findings.append(warn("little_room", message, check.value, "m"))
        elif check.name == "singularity" and own["max_condition"] is None and check.value > _NEAR_SINGULAR:
            message = (
                f"The arm is at or near a singularity at {check.time:.3f} s, {result._place_at(check.time)}: the "
                f"Jacobian's condition number reaches {check.value:.3g}. "
            )
            if own["linear"]:
                findings.append(
                    warn("near_singularity", message + "A controller that follows lines by itself may stop there.")
                )
            else:
                findings.append(info("near_singularity", message + "That does no harm to a move in joint space."))
    return _with(result, *findings)


def _simulated(result: Plan, options: Mapping[str, Any]) -> Plan:
    assert result.trajectory
    motion = overview(result.trajectory)
    try:
        feedback = check_feedback(result.robot, motion.time, motion.q, motion.v, motion.a, **options)
    except (ModelError, UnsupportedError) as error:
        return _with(result, info("feedback_not_checked", f"Tracking is not simulated: {error.cause}."))
    return _with(result, *feedback.findings, feedback=feedback)


def _write(folder: Path, result: Plan, title: str) -> Plan:
    """A trajectory that fails a check is not written, so that nobody runs it."""
    table = folder / "trajectory.csv"
    if result.trajectory and result.summary.verdict is not Verdict.FAIL:
        write_trajectory(table, result.trajectory, result.summary.settings["rate"])
    elif table.exists():
        result = _with(
            result, warn("stale_results", f"{table} is from an earlier run, and does not belong to these results.")
        )
    write_plan_report(folder / "report.html", title, result)
    write_summary(folder / "summary.json", result.summary)
    return result
