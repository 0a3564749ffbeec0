"""From a robot and tool poses to a checked trajectory with its torques."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from ...base.arrays import Floats
from ...base.context import blaming
from ...base.errors import InputError, ModelError, UnsupportedError, listing, suggestion
from ...base.findings import Finding, Severity, info, warn
from ...base.limits import limit_file
from ...collision.scene import CollisionScene
from ...io.text.files import PathLike, as_path
from ...io.text.results_folder import ResultsFolder
from ...kinematics.chains import Chain, chain_of
from ...kinematics.poses import forward_kinematics
from ...report.summary import summarize, with_findings, write_summary
from ..formats.tables import Targets, read_targets
from ..planning.detours import require_plain
from ..planning.planner import TOLERANCE, plan_path
from ..planning.result import PathFailure, PathPlan
from ..planning.targets import MAX_TARGETS
from ..planning.task import NEAR_ENOUGH, RADIANS_A_METRE
from ..programs.legs import grippers_of
from ..programs.moves import Move
from ..report.plan_page import write_plan_report
from ..results.exports import EXPORTS, require_exports, write_exports
from ..results.plan import Plan, overview, plan_metrics, write_trajectory
from ..setup.robot import Robot
from ..timing.checks import Check, check_trajectory
from ..timing.feedback import check_feedback
from ..timing.limits import MotionLimits
from ..timing.timing import quickest, timed_trajectory
from .judging import check_findings
from .plan_limits import assume_limits, stated_limits
from .plan_program import actions_of, carrying, in_work_frame, program_targets, run_program, start_rates
from .plan_refusals import require_checks
from .plan_scene import build_plan_scene
from .plan_settings import Feedback, PlanSettings, Workspace, gather_plan_settings
from .poses import refuse_millimetres
from .robot_setup import set_up_robot

OUTPUTS = ("report.html", "summary.json", "trajectory.csv")
MAX_ROWS = 20_000_000  # Of trajectory.csv.
_MANY_STOPS = 20
_OUT_OF_REACH = ("target_unreachable", "path_unreachable", "path_joint_limit")


def plan(
    robot: PathLike,
    targets: PathLike,
    *,
    out: PathLike | None = None,
    config: PathLike | Mapping[str, Any] | None = None,
    progress: Callable[[str], None] | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Plan:
    """Do what `jointwise plan` does. Check `success`.

    Args:
        robot: A URDF, xacro or MJCF file, or a robot file (.toml) such as `compare` writes.
        targets: A CSV file with the columns x y z qx qy qz qw, and perhaps time, or those of a program.
        out: The folder for the results. None writes nothing.
        config: A TOML file, an earlier summary.json, or a mapping of settings.
        progress: Called with a few words as each step begins.
        overwrite: Also replace files in `out` that jointwise did not write, or that were edited since.
        settings: Single settings, such as `frame`, `linear`, `max_acceleration` and `payload`, over the config.
    """
    progress = progress or (lambda step: None)
    progress("Reading the files")
    options, file = gather_plan_settings(config, settings)
    setup = set_up_robot(robot, options.of_robot(), file, options.max_acceleration, arm_alone=True)
    read = read_targets(targets, as_program=True)
    limit_file(read.table.path, "targets", len(read.poses), MAX_TARGETS, "Split the task.")
    read, moves = in_work_frame(read, setup.robot, options)
    findings = [*setup.robot.findings, *read.table.findings, *_match_findings(options, read)]
    options = options.changed(match=(match := options.match or ("pose" if read.has_rotations else "position")))
    chain = chain_of(require_plain(setup.robot.model), setup.robot.frame, match, options.axis)
    if (posed := np.isfinite(read.poses[:, 0, 0])).any():
        refuse_millimetres(chain, read.poses[posed], read.table)
    names, named = chain.model.coordinate_names, {name for move in moves for name in move.joints}
    with blaming(file):
        start, rates = start_of(chain, options.start), start_rates(chain, options)
    moving = sorted({*chain.moving, *map(names.index, named), *np.flatnonzero(rates.any(axis=0)).tolist()})
    with blaming(file):
        arm, limits, options, sources = stated_limits(setup.robot, setup.description, options)
        arm, limits, assumptions = assume_limits(arm, limits, moving)
    grippers = grippers_of(arm)
    require_exports(options.export, arm, [at for at in moving if names[at] not in grippers], bool(rates.any()))
    findings += require_checks(replace(setup, robot=arm), chain.moving, read, options)
    with blaming(file):
        scene, options, notes = build_plan_scene(arm, setup.description, moving, options)
    others = [file, options.srdf, options.joint_limits, *(entry.mesh or entry.sdf for entry in options.obstacles)]
    inputs = [*setup.inputs, read.table.path, *(Path(str(other)) for other in others if other)]
    outputs = [*OUTPUTS, *(name for kind in options.export for name in EXPORTS[kind])]
    folder = None if out is None else ResultsFolder(as_path(out), outputs, inputs, overwrite)

    progress("Choosing the path")
    findings += [*sources, *assumptions, *notes]
    if moves:
        options = options.changed(tolerance=options.tolerance or TOLERANCE)
        program = run_program(arm, moves, read, start, rates, scene, limits, options)
        summary = summarize(inputs, setup.settings | options.of_job(), {}, [*findings, *program.findings])
        poses = program_targets(arm, program, read.poses)
        result = Plan(
            summary, arm, scene, poses, program.path, program.failure, program.trajectory, stages=program.stages
        )
        result = _judged(replace(result, slow_down=1.0), program.checks, options) if program.trajectory else result
    else:
        arm = carrying(arm, scene, options)
        times = None if options.times == "ignore" else read.time
        path, tolerance, remarks = _path(arm, read, start, times, scene, options)
        options = options.changed(tolerance=tolerance)
        summary = summarize(inputs, setup.settings | options.of_job(), {}, [*findings, *remarks])
        result = Plan(summary, arm, scene, read.poses, path, path.failure)
        if path.success:
            progress("Timing it")
            result = _timed(_with(result, *_path_findings(result, options, times)), limits, options)
    if result.trajectory and folder and result.trajectory.duration * options.rate > MAX_ROWS:
        raise InputError(
            f"the motion takes {result.trajectory.duration:.4g} s, which is over {MAX_ROWS:,} rows at "
            f"{options.rate:g} Hz",
            "Lower the setting rate, or check the units of the times and limits.",
        )
    if result.trajectory and not moves:
        progress("Checking it")
        result = _checked(result, limits, options)
    if result.success and isinstance(options.feedback, Feedback):
        progress("Simulating it")
        with blaming(file):
            result = _simulated(result, options.feedback.recorded())
    if "urscript" in options.export and any(m.grasp or m.release or grippers & m.joints.keys() for m in moves):
        message = "trajectory.script moves the arm only. Put the gripper's and set_payload's commands at its comments."
        result = _with(result, warn("gripper_not_exported", message))
    if failure := result.failure:
        row = math.ceil(failure.target - 1e-6)
        place = f" ({read.table.path.name}, line {read.table.lines[row]}.)" if row >= 0 else ""
        result = _with(
            result, Finding(failure.code, Severity.FAIL, failure.message + place, failure.target + 1, "target")
        )
    result = replace(result, summary=replace(result.summary, metrics=plan_metrics(result)))
    if folder:
        progress("Writing the results")
        _write(folder, result, read.table.path.name, moves)
    return result


def _with(result: Plan, *findings: Finding, **changes: Any) -> Plan:
    return replace(result, summary=with_findings(result.summary, findings), **changes)


def _match_findings(options: PlanSettings, read: Targets) -> list[Finding]:
    if not read.has_rotations and options.match not in (None, "position"):
        raise read.table.error(f"matching the {options.match} needs rotations", "Add the columns qx qy qz qw.")
    is_guess = not (read.has_rotations or options.match)
    message = "The targets have no rotations, so the tool's orientation is left free."
    return [warn("position_only", message)] * is_guess


def start_of(chain: Chain, given: list[float] | dict[str, float] | None) -> Floats | None:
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


def _path(
    robot: Robot,
    read: Targets,
    start: Floats | None,
    times: Floats | None,
    scene: CollisionScene | None,
    options: PlanSettings,
) -> tuple[PathPlan, float, list[Finding]]:
    """Targets that only their rounding takes out of reach widen the default tolerance. Also gives the one used."""
    shared = {key: getattr(options, key) for key in ("linear", "blend", "stop", "clearance", "match", "axis", "seed")}
    attempt = partial(plan_path, robot, read.poses, start=start, times=times, scene=scene, **shared)
    findings, wider = [], 0.0 if options.tolerance else read.rounding / NEAR_ENOUGH
    path = attempt(tolerance=(tolerance := options.tolerance or TOLERANCE))
    is_missed = path.failure and path.failure.code in _OUT_OF_REACH and wider > TOLERANCE
    if is_missed and (again := attempt(tolerance=wider)).success:
        path, tolerance = again, wider
        message = f"The targets can be met only to within {wider:.2g} m, as they are rounded. That is the tolerance."
        findings.append(info("targets_rounded", message, wider, "m"))
    if start is not None and (moved := np.abs(start - np.clip(start, robot.model.lower, robot.model.upper)).max()):
        message = f"The start is {moved:.2g} beyond a joint limit, which is rounding or noise. It is put on the limit."
        findings.append(info("start_at_limit", message, float(moved)))
    return path, tolerance, findings


def _path_findings(result: Plan, options: PlanSettings, times: Floats | None) -> list[Finding]:
    findings, path = [], result.path
    assert path.path
    if not np.ptp(path.path.waypoints, axis=0).any():
        message = "All the targets are one pose, so the arm only holds it. For a motion, give more, or another --start."
        findings.append(warn("no_motion", message))
    elif options.start is None:
        message = (
            "No start is given, so the motion begins at the first target, on the branch that suits the whole path."
        )
        findings.append(info("start_chosen", message))
    if len(path.detours):
        reached = listing(map(str, path.detours + 1))
        message = f"The straight move would collide, or nearly, so the arm goes round, on its way to target {reached}."
        findings.append(info("detours", message, len(path.detours)))
    stops = len(path.path.stops) - 2
    if options.linear and stops > (_MANY_STOPS if times is None else 0) and not (options.blend or options.stop):
        message = (
            f"The tool stops at {stops} corners. With a blend, or a wider tolerance, it would pass them in motion."
        )
        findings.append(info("many_stops", message, stops))
    if times is not None and times[0] and (options.start is None or path.s[0] == 0):
        findings.append(info("time_shifted", f"The first target's time, {times[0]:g} s, is time 0 of the trajectory."))
    return findings


def _timed(result: Plan, limits: MotionLimits, options: PlanSettings) -> Plan:
    robot, path = result.robot, result.path
    assert path.path
    if path.times is None:
        timing = quickest(robot, path.path, limits, options.max_jerk is not None)
    else:
        timing = timed_trajectory(robot, path.path, path.times, limits)
    if overload := timing.overload:
        cause = overload.in_words(robot)
        position = forward_kinematics(robot.model, overload.q, robot.frame)[:3, 3]
        return replace(result, failure=PathFailure("cannot_hold", path.place(overload.s), cause, position, overload.q))
    trajectory, findings = timing.trajectory, timing.findings
    if trajectory and not timing.success and options.times == "stretch":
        message = f"The given times are too short for the limits, and are stretched by {timing.slow_down:.4g}."
        trajectory, findings = (
            trajectory.slowed(timing.slow_down),
            (warn("times_stretched", message, timing.slow_down),),
        )
    return _with(result, *findings, trajectory=trajectory, slow_down=timing.slow_down)


def _checked(result: Plan, limits: MotionLimits, options: PlanSettings) -> Plan:
    assert result.trajectory and options.tolerance
    box = options.workspace or Workspace()
    checks = check_trajectory(
        result.trajectory,
        limits,
        scene=result.scene,
        workspace=[box.lower, box.upper],
        reference=result.path.tool_poses if options.linear else None,
        position_tolerance=options.tolerance,
        orientation_tolerance=RADIANS_A_METRE * options.tolerance,
        **{key: getattr(options, key) for key in ("clearance", "max_condition", "match", "axis")},
    )
    return _judged(result, checks, options)


def _judged(result: Plan, checks: Mapping[str, Check], options: PlanSettings) -> Plan:
    result = replace(result, checks=checks)
    trajectory, condition = result.trajectory, checks["singularity"]
    assert trajectory
    is_on_line = options.linear or bool(
        result.stages
        and condition.time >= 0
        and np.isfinite(result.path.tool_poses(trajectory.at(condition.time).s)).all()
    )
    return _with(result, *check_findings(checks, options, result._place_at, is_on_line))


def _simulated(result: Plan, options: Mapping[str, Any]) -> Plan:
    assert result.trajectory
    motion, runs = overview(result.trajectory), []
    stages = [(stage.start, stage.trajectory.robot) for stage in result.stages] or [(0.0, result.robot)]
    spans = [next(group) for _, group in groupby(stages, lambda stage: [load.mass for load in stage[1].held])]
    try:
        for (start, robot), end in zip(spans, [*(start for start, _ in spans[1:]), np.inf], strict=True):
            if (rows := (start <= motion.time) & (motion.time < end)).sum() > 10:
                runs.append(
                    check_feedback(robot, *(x[rows] for x in (motion.time, motion.q, motion.v, motion.a)), **options)
                )
        feedback = max(runs, key=lambda run: run.with_feedback.peak_tool_error)
    except (ModelError, UnsupportedError) as error:
        return _with(result, info("feedback_not_checked", f"Tracking is not simulated: {error.cause}."))
    return _with(result, *feedback.findings, feedback=feedback)


def _write(folder: ResultsFolder, result: Plan, title: str, moves: list[Move]) -> None:
    """A trajectory that fails a check is not written, so that nobody runs it."""
    with folder.writing() as draft:
        if result.trajectory and result.success:
            write_trajectory(draft / "trajectory.csv", result.trajectory, result.summary.settings["rate"])
            notes = {
                time: note for time, move in zip(result.target_times, moves, strict=False) if (note := actions_of(move))
            }
            write_exports(draft, result.summary.settings["export"], result.trajectory, notes)
        write_plan_report(draft / "report.html", title, result)
        write_summary(draft / "summary.json", result.summary, folder.path)
