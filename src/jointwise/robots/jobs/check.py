"""From a robot and a sampled motion to a verdict on whether it can do it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from ...base.arrays import Flags
from ...base.context import blaming
from ...base.errors import InputError, ModelError, UnsupportedError, listing
from ...base.findings import Finding, info, warn
from ...collision.parts import Part, axis_of
from ...collision.scene import CollisionScene
from ...dynamics.contact.touching import Tolerances
from ...io.models.collision_scenes import NoShapesError, load_collision_scene
from ...io.text.columns import Columns
from ...io.text.files import PathLike, as_path
from ...io.text.results_folder import ResultsFolder
from ...kinematics.chains import chain_of
from ...kinematics.poses import forward_kinematics, jacobian
from ...numerics.signals.smoothing import smoothing_spline
from ...report.summary import summarize, with_findings, write_summary
from ..formats.motions import has_free_base, missing_joints, read_motion
from ..motions import checks as sampled
from ..motions.samples import Samples
from ..motions.slowing import OF_DYNAMICS, slowing
from ..motions.soles import Sole, find_soles, standing_height
from ..motions.support import Support
from ..report.check_page import write_check_report
from ..results.check import MotionCheck, motion_metrics, write_loads
from ..setup.robot import Robot
from ..setup.torques import joint_torques
from ..timing.checks import Check, CheckStatus, has_torques
from ..timing.feedback import check_feedback
from ..timing.limits import POWERS, Bounds, MotionLimits
from .check_settings import CheckSettings, FootSettings
from .judging import check_findings
from .plan_limits import assume_limits, stated_limits
from .plan_scene import build_plan_scene
from .plan_settings import Feedback, Workspace
from .robot_settings import gather
from .robot_setup import RobotSetup, set_up_robot

OUTPUTS = ("report.html", "summary.json", "loads.csv")
_COARSE = 0.3  # rad from one sample to the next: the motion between them is then anybody's guess.
_OTHER_FLOOR = 0.25  # Of the robot's size: feet that stay this far from the floor are on another one.
_Settings = TypeVar("_Settings", bound=FootSettings)


def check_motion(
    robot: PathLike,
    motion: PathLike,
    *,
    out: PathLike | None = None,
    config: PathLike | Mapping[str, Any] | None = None,
    progress: Callable[[str], None] | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> MotionCheck:
    """Do what `jointwise check` does. Check `success`.

    Args:
        robot: A URDF, xacro or MJCF file, or a robot file (.toml) such as `compare` writes.
        motion: A CSV file with the columns time and q_NAME, and perhaps contact_FRAME.
        out: The folder for the results. None writes nothing.
        config: A TOML file, an earlier summary.json, or a mapping of settings; also one of `plan`.
        progress: Called with a few words as each step begins.
        overwrite: Also replace files in `out` that jointwise did not write, or that were edited since.
        settings: Single settings, such as `floating`, `friction`, `cutoff` and `payload`, over the config.
    """
    progress = progress or (lambda step: None)
    progress("Reading the files")
    options, file = gather(CheckSettings, config, settings)
    floating = has_free_base(motion) if options.floating is None else options.floating
    options = options.completed().changed(floating=floating)
    setup = set_up_robot(robot, options.of_robot(), file, options.max_acceleration, not floating, floating)
    samples, contacts, table = read_motion(motion, setup.robot.model)
    samples, model = _smoothed(samples, options.cutoff, table), setup.robot.model
    chain = [] if floating else chain_of(model, setup.robot.frame, "pose", "z").moving
    moving = sorted({*chain, *np.flatnonzero(np.abs(samples.v).max(axis=0) + floating).tolist()})
    rig, soles = open_rig(setup, options, file, moving), []
    if floating:
        with blaming(file):
            soles = find_soles(model, rig.parts, list(contacts) or options.feet, options.soles)
        chain = [
            int(at) for sole in soles for at in np.flatnonzero(jacobian(model, model.default_q, sole.frame).any(axis=0))
        ]
        if len(contacts) == 1:
            message = f"Only {soles[0].frame} has a contact column, so no other foot carries load."
            table.findings.append(warn("one_contact", message))
    _require_joints(table, samples, chain, floating)
    rig = replace(rig, inputs=(*rig.inputs, table.path), findings=(*rig.findings, *table.findings))
    folder = None if out is None else ResultsFolder(as_path(out), OUTPUTS, rig.inputs, overwrite)

    progress("Checking the motion")
    support = None
    if floating:
        floor, remarks = (options.floor, []) if options.floor is not None else _floor(rig.robot, samples, soles, table)
        rig = replace(rig, options=rig.options.changed(floor=floor), findings=(*rig.findings, *remarks))
        claimed = np.column_stack(list(contacts.values())) if contacts else None
        support = Support(rig.robot, replace(samples, model=rig.robot.model), soles, floor, options.friction, claimed)
    result = judge(rig, samples, support, lambda time: f"line {table.lines[np.abs(samples.time - time).argmin()]}")
    if folder:
        progress("Writing the results")
        with folder.writing() as draft:
            write_loads(draft / "loads.csv", result)
            write_check_report(draft / "report.html", table.path.name, result)
            write_summary(draft / "summary.json", result.summary, folder.path)
    return result


@dataclass(frozen=True, eq=False)
class Rig(Generic[_Settings]):
    """A robot with all that a motion of it is held to."""

    robot: Robot  # With the limits that are stated.
    limits: MotionLimits
    scene: CollisionScene | None
    parts: tuple[Part, ...]  # The robot's own that move, even if collisions are waived.
    moving: Sequence[int]
    options: _Settings
    robot_settings: dict[str, Any]
    inputs: tuple[Path, ...]
    findings: tuple[Finding, ...]


def open_rig(setup: RobotSetup, options: _Settings, file: Path | None, moving: list[int]) -> Rig[_Settings]:
    if setup.doubts and "model" not in options.waive:
        cause = f"compare found that this model is not to be used: {' '.join(setup.doubts).rstrip('.')}"
        raise ModelError(cause, "Mend the log and fit it again. --waive model goes on with it.", path=setup.inputs[0])
    with blaming(file):
        robot, limits, options, sources = stated_limits(setup.robot, setup.description, options)
        scene, options, notes = build_plan_scene(robot, setup.description, moving, options)
    model, shaped = robot.model, scene
    if model.structure.angles.root:
        model.structure.require_bodies("a check of balance")
        if abs(model.gravity[2]) < 0.9999 * np.linalg.norm(model.gravity) or model.gravity[2] >= 0:
            raise UnsupportedError("the floor is level, and gravity is not along -z", path=setup.description)
        if not scene and not options.soles:
            try:
                shaped = load_collision_scene(model, skip_links=options.skip_links)
            except NoShapesError:
                shaped = None
    parts = tuple(p for p in (shaped._contents.parts if shaped else ()) if p.is_robot and axis_of(model, p.body))
    others = [file, options.srdf, options.joint_limits, *(entry.mesh or entry.sdf for entry in options.obstacles)]
    inputs = (*setup.inputs, *(Path(str(other)) for other in others if other))
    return Rig(
        robot, limits, scene, parts, moving, options, setup.settings, inputs, (*robot.findings, *sources, *notes)
    )


def judge(rig: Rig[Any], samples: Samples, support: Support | None, place_at: Callable[[float], str]) -> MotionCheck:
    robot, options, model = rig.robot, rig.options, rig.robot.model
    bounds, findings = Bounds(robot, rig.limits, may_float=True), [*rig.findings, *_sampling_findings(samples)]
    loads = support.loads(explains=True) if support else None
    tau = (
        loads.tau
        if loads
        else None
        if model.structure.unweighed
        else joint_torques(robot, samples.q, samples.v, samples.a)
    )
    is_in_use, box = np.isin(np.arange(model.nv), rig.moving), options.workspace or Workspace()
    found = [sampled.position_check(bounds, samples), *sampled.rate_checks(bounds, samples, tau, is_in_use)]
    found += [
        sampled.workspace_check(samples, robot.frame, np.array([box.lower, box.upper])),
        sampled.clearance_check(samples, rig.scene, options.clearance),
    ]
    if support and loads:
        found += sampled.floor_checks(support, loads, list(rig.parts))
        if next(check for check in found if check.name == "velocity").status is CheckStatus.NOT_CHECKED:
            message = "Some joints have no velocity limit. State them with the setting limits.velocity."
            findings.append(warn("velocity_not_checked", message))
    else:
        chain = chain_of(model, robot.frame, options.match or "pose", options.axis)
        found.append(sampled.singularity_check(samples, chain, options.max_condition))
        found, remarks = _with_assumed_limits(found, rig, samples, is_in_use)
        findings += remarks
    checks = {check.name: check for check in found}
    judged = check_findings(checks, options, place_at)
    findings += [f for f in judged if f.code != "torque_not_checked" or not loads or np.isfinite(loads.tau).any()]
    factor = slowing(checks, bounds, samples, support, loads)
    findings += _slowing_findings(checks, factor)
    summary = summarize(rig.inputs, rig.robot_settings | options.of_job(), {}, findings)
    tau = tau if tau is not None and has_torques(robot) else np.full(samples.v.shape, np.nan)
    result = MotionCheck(summary, robot, rig.scene, checks, tau, factor, loads, None, samples, support, rig.parts)
    if result.success and not support and isinstance(options.feedback, Feedback):
        result = _simulated(result, options.feedback)
    return replace(result, summary=replace(result.summary, metrics=motion_metrics(result)))


def _with_assumed_limits(
    checks: list[Check], rig: Rig[Any], samples: Samples, is_in_use: Flags
) -> tuple[list[Check], list[Finding]]:
    """An arm is held to the cautious limits that `plan` assumes. To exceed one of those is a warning."""
    robot, limits, findings = assume_limits(rig.robot, rig.limits, list(rig.moving))
    cautious = {c.name: c for c in sampled.rate_checks(Bounds(robot, limits), samples, None, is_in_use)}
    for n, check in enumerate(checks):
        if check.name not in ("velocity", "acceleration", "jerk") or check.status is not CheckStatus.NOT_CHECKED:
            continue
        checks[n] = assumed = cautious[check.name]
        if assumed.status is CheckStatus.FAILED:
            checks[n] = replace(assumed, status=CheckStatus.NOT_CHECKED)
            findings.append(warn("assumed_limit_exceeded", f"{assumed.message} That limit is only assumed."))
    return checks, findings


def _slowing_findings(checks: Mapping[str, Check], factor: float) -> list[Finding]:
    failed = [name for name, check in checks.items() if check.status is CheckStatus.FAILED]
    stays = [name for name in failed if name not in (*POWERS, *OF_DYNAMICS)]
    if math.isinf(factor):
        return [info("slowing", "No slowing mends it: the poses themselves must change.")]
    if factor == 1:
        return []
    message = (
        f"Taking {math.ceil(100 * factor) / 100:g} times as long mends {listing(n for n in failed if n not in stays)}"
    )
    return [info("slowing", message + f", but not {listing(stays)}" * bool(stays) + ".", factor)]


def _sampling_findings(samples: Samples) -> list[Finding]:
    findings, step = [], float(np.median(np.diff(samples.time)))
    turning = np.isin(samples.model.velocity_names, list(samples.model.structure.angles.turning))
    steps = np.abs(samples.model.structure.tree.difference(samples.q[:-1], samples.q[1:]))[:, turning]
    if (step > 0.1 and steps.max(initial=0) > _COARSE) or step >= 1:
        message = f"The samples are {step:.3g} s apart, so the true peaks between them may be far higher."
        findings.append(warn("samples_sparse", message, step, "s"))
    if samples.stride > 1:
        span = 2 * samples.stride * step
        message = (
            f"The positions are rounded to {2 * samples.rounding:.1g}, so accelerations are means over {span:.3g} s."
        )
        findings.append((warn if span > 0.15 else info)("positions_rounded", message, span, "s"))
    return findings


def _require_joints(table: Columns, samples: Samples, chain: Sequence[int], floating: bool) -> None:
    """Fingers and the like may be left out."""
    model, missing = samples.model, missing_joints(table, samples.model)
    missing = [name for name in missing if name not in model.locked_names]
    if needed := [name for name in missing if model.velocity_names.index(name) in chain]:
        raise table.error(f"there is no column for {listing(needed)}", "Label each q_NAME, or lock the joint.")
    if missing:
        message = f"{table.path.name} has no column for {listing(missing)}, which stay at their default."
        table.findings.append((warn if floating else info)("joints_not_given", message))


def _smoothed(samples: Samples, cutoff: float | None, table: Columns) -> Samples:
    if cutoff is None:
        return samples
    model, q = samples.model, samples.q.copy()
    quaternions = [
        [model.coordinate_names.index(c.name) for c in joint.positions[-4:]]
        for joint in model.structure.joints
        if joint.quaternion_speeds
    ]
    for columns in quaternions:  # q and -q are one rotation.
        q[1:, columns] *= np.cumprod(np.where(np.sum(q[1:, columns] * q[:-1, columns], axis=1) < 0, -1, 1))[:, None]
    with blaming(table.path):
        smooth = np.where(np.ptp(q, axis=0) > 0, smoothing_spline(samples.time, q, cutoff), q)
    for columns in quaternions:
        smooth[:, columns] /= np.linalg.norm(smooth[:, columns], axis=1, keepdims=True)
    message = f"The motion is smoothed at {cutoff:g} Hz, which moves it by up to {np.abs(smooth - q).max():.2g}."
    table.findings.append(info("motion_smoothed", message))
    return Samples(model, samples.time, smooth)


def _floor(robot: Robot, samples: Samples, soles: list[Sole], table: Columns) -> tuple[float, list[Finding]]:
    """At zero, unless the feet stay so far from there that they cannot be meant to stand on it."""
    heights = np.min([sole.heights(forward_kinematics(robot.model, samples.q, sole.frame)) for sole in soles], axis=0)
    level, size = float(np.percentile(heights, 25)), standing_height(robot.model, soles)
    if np.ptp(heights) > 20 * size or abs(level) > 200 * size:
        cause = f"the feet are between {heights.min():.4g} and {heights.max():.4g} m high"
        raise InputError(cause, "Give the base's position in metres with z up, or state --floor.", path=table.path)
    if abs(level) < _OTHER_FLOOR * size:
        message = f"The lowest foot is mostly at z = {level:.3f} m. If the floor is not at zero, give --floor."
        return 0.0, [info("floor_offset", message, level, "m")] * (abs(level) > Tolerances.of(robot.model, size).height)
    return level, [
        warn("floor_moved", f"The feet stand at z = {level:.3f} m, which is taken as the floor.", level, "m")
    ]


def _simulated(result: MotionCheck, options: Feedback) -> MotionCheck:
    try:
        run = check_feedback(result.robot, result.time, result.q, result.v, result.a, **options.recorded())
    except (ModelError, UnsupportedError) as error:
        note = info("feedback_not_checked", f"Tracking is not simulated: {error.cause}.")
        return replace(result, summary=with_findings(result.summary, [note]))
    return replace(result, summary=with_findings(result.summary, run.findings), feedback=run)
