"""From a person's motion and a humanoid to the robot's motion, with `check`'s verdict on it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..base.arrays import Flags, Floats
from ..base.context import blaming
from ..base.errors import InputError, UnsupportedError, listing
from ..base.findings import Finding, Severity, info, warn
from ..io.text.files import PathLike, as_path
from ..io.text.results_folder import ResultsFolder
from ..kinematics.poses import center_of_mass
from ..report.summary import with_findings, write_summary
from ..robots.formats.motions import write_motion
from ..robots.jobs.check import Rig, judge, open_rig
from ..robots.jobs.robot_settings import gather
from ..robots.jobs.robot_setup import set_up_robot
from ..robots.motions.samples import Samples
from ..robots.motions.slowing import OF_DYNAMICS
from ..robots.motions.soles import find_soles
from ..robots.motions.support import Support
from ..robots.results.check import write_loads
from .balancing import balanced_centre, more_relief
from .bvh import read_bvh
from .figure import Figure, figure_of
from .following import Follower
from .footsteps import find_stances, without_flight
from .goals import Body
from .humanoid import find_humanoid
from .page import write_retarget_report
from .result import BONES, Attempt, Retargeting
from .settings import LIMBS, RetargetSettings
from .skeleton import Skeleton

OUTPUTS = ("report.html", "summary.json", "motion.csv", "loads.csv")
_LADDER = (1.0, 1.25, 1.5, 2.0, 3.0, 4.0, 6.0, 10.0, 20.0)
_ROUNDS = 4  # Of the mass centre's path and the poses, in turn.
_BENT = np.radians(12)  # A straight knee cannot lift the body, and snaps when it has to.
_ENOUGH = 0.99  # Of the frames.
_UNLIKE = np.radians(15)  # A bone that is off by more, on average, is worth a warning.
_SLIP = 0.012  # Legs a second: a foot that moves more is not called planted.
_ONLY_WARNED = {f"{name}_limit" for name in (*OF_DYNAMICS, "acceleration", "jerk", "tool_speed", "workspace")}


def retarget_motion(
    motion: PathLike,
    robot: PathLike,
    *,
    out: PathLike | None = None,
    config: PathLike | Mapping[str, Any] | None = None,
    progress: Callable[[str], None] | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Retargeting:
    """Do what `jointwise retarget` does. Check `success`, and `check.loads.feasible`.

    Args:
        motion: A BVH clip; or markers or coordinates, with the setting `model` or `static`.
        robot: A humanoid's URDF, xacro or MJCF file.
        out: The folder for the results. None writes nothing.
        config: A TOML file, an earlier summary.json, or a mapping of settings.
        progress: Called with a few words as each step begins.
        overwrite: Also replace files in `out` that jointwise did not write, or that were edited since.
        settings: Single settings, such as `model`, `balance` and `friction`, over the config.
    """
    progress = progress or (lambda step: None)
    progress("Reading the files")
    options, file = gather(RetargetSettings, config, settings)
    if as_path(robot).suffix.lower() in (".bvh", ".c3d", ".trc", ".mot", ".osim"):
        raise InputError("this is no robot", "Give the person's motion first, and then the robot.", path=as_path(robot))
    rig, follower = open_humanoid(robot, options.completed(), file)
    skeleton = _read_person(as_path(motion), options)
    figure, joints, up, remarks = figure_of(skeleton, options.person_limbs.given(), options.up, options.cutoff)
    links = {key: list(limb.links) for key, limb in zip(LIMBS, follower.body.robot.limbs, strict=True)}
    rig = replace(
        rig,
        options=rig.options.changed(person_limbs=joints, robot_limbs=links, up=None if skeleton.up else up),
        inputs=(*skeleton.inputs, *rig.inputs),
        findings=(*skeleton.findings, *remarks, *rig.findings),
    )
    folder = None if out is None else ResultsFolder(as_path(out), OUTPUTS, rig.inputs, overwrite)

    progress("Following the person")
    planted = find_stances(figure)
    q = follow_plainly(follower, figure, planted)
    best = plain = _attempt(rig, follower, figure, planted, q, 1.0)
    if options.balance and plain.feasible < 1:
        for slower in dict.fromkeys(min(rung, options.slowest) for rung in _LADDER):
            progress(f"Balancing it, at {slower:g} times as long")
            best = max(best, _balanced(rig, follower, figure, planted, slower), key=_merit)
            if best.feasible >= _ENOUGH:
                break
    progress("Checking it")
    result = _judged(rig, follower, plain, best)
    if folder:
        progress("Writing the results")
        with folder.writing() as draft:
            if result.success:
                write_motion(draft / "motion.csv", best.support.samples, list(result.contacts), best.support.planted)
                write_loads(draft / "loads.csv", result.check)
            write_retarget_report(draft / "report.html", skeleton.path.name, result, skeleton.subjects)
            write_summary(draft / "summary.json", result.summary, folder.path)
    return result


def open_humanoid(
    robot: PathLike, options: RetargetSettings, file: Path | None
) -> tuple[Rig[RetargetSettings], Follower]:
    setup = set_up_robot(robot, options.of_robot(), file, options.max_acceleration, floating=True)
    with blaming(file or setup.description):
        humanoid = find_humanoid(setup.robot.model, options.robot_limbs.given())
    if setup.robot.model.structure.description.closures:
        raise UnsupportedError(
            "the robot has closed loops, which retargeting cannot keep",
            "Give its model without them.",
            path=setup.description,
        )
    rig = open_rig(setup, options, file, humanoid.moving)
    with blaming(file or setup.description):
        soles = find_soles(rig.robot.model, rig.parts, [leg.links[2] for leg in humanoid.limbs[:2]], options.soles)
    return rig, Follower(Body(replace(humanoid, model=rig.robot.model), soles), rig.scene, options.clearance)


def _read_person(path: Path, options: RetargetSettings) -> Skeleton:
    if path.suffix.lower() == ".bvh":
        if options.model or options.static:
            raise InputError("a BVH clip brings its own skeleton", "Leave out --model and --static.", path=path)
        return read_bvh(path)
    from .recordings import read_person  # Here, so that a clip does not wait for the whole of `analyze`.

    return read_person(path, Path(options.model) if options.model else None, options.static, options.up)


def follow_plainly(follower: Follower, figure: Figure, planted: Flags) -> Floats:
    feet = follower.body.foot_goals(figure, planted, follower.free_soles(figure), 1.0)
    return follower.follow(figure, [*follower.body.pose_goals(figure), *feet])


def _support(rig: Rig[RetargetSettings], follower: Follower, time: Floats, q: Floats, planted: Flags) -> Support:
    """A foot that a limit kept from its footstep is not called planted."""
    samples = Samples(rig.robot.model, time, q)
    support = Support(rig.robot, samples, follower.body.soles, 0.0, rig.options.friction, planted)
    slips = [
        np.linalg.norm(np.gradient(corners, time, axis=0), axis=-1)[np.arange(len(q)), corners[..., 2].argmin(axis=1)]
        for corners in support.corners
    ]
    is_kept = (np.column_stack(slips) < _SLIP * follower.body.length) & (support.heights < support.near.height / 2)
    return Support(rig.robot, samples, follower.body.soles, 0.0, rig.options.friction, planted & is_kept)


def _attempt(
    rig: Rig[RetargetSettings], follower: Follower, figure: Figure, planted: Flags, q: Floats, slower: float
) -> Attempt:
    support, errors = _support(rig, follower, figure.time, q, planted), follower.body.errors(figure.directions, q)
    feasible = float(support.loads().feasible.mean()) if rig.options.balance else np.nan
    return Attempt(figure, support, slower, errors.reshape(len(q), -1), feasible)


def _merit(attempt: Attempt) -> float:
    """A slower motion must gain something."""
    return attempt.feasible - 0.003 * attempt.slower


def _balanced(rig: Rig[RetargetSettings], follower: Follower, figure: Figure, planted: Flags, slower: float) -> Attempt:
    figure = figure.slowed(slower)
    planted = without_flight(planted[np.round(np.arange(len(figure.time)) / slower).astype(int)])
    body, relief = follower.body, np.zeros((len(figure.time), 5))
    feet = body.foot_goals(figure, planted, follower.free_soles(figure, slower), slower)
    q = follower.follow(figure, [*body.pose_goals(figure), *feet], slower, _BENT)
    wanted = center_of_mass(rig.robot.loaded, q)[:, :2]
    for _ in range(_ROUNDS):
        samples = Samples(rig.robot.model, figure.time, q)
        support = Support(rig.robot, samples, body.soles, 0.0, rig.options.friction, planted)
        centre, relief = body.centre_goal(balanced_centre(support, wanted)), more_relief(body, support, relief, slower)
        q = follower.follow(figure, [*body.pose_goals(figure, relief), *feet, centre], slower, _BENT)
    return _attempt(rig, follower, figure, planted, q, slower)


def _judged(rig: Rig[RetargetSettings], follower: Follower, plain: Attempt, best: Attempt) -> Retargeting:
    support = best.support
    check = judge(rig, support.samples, support, lambda time: f"frame {np.abs(best.figure.time - time).argmin() + 1}")
    assert check.loads
    findings: list[Finding] = []
    for finding in check.summary.findings:
        if finding.code in _ONLY_WARNED:
            findings.append(replace(finding, severity=Severity.WARN))
        elif finding.code != "slowing" or (check.slow_down < np.inf):
            findings.append(finding)
    errors, feasible = dict(zip(BONES, best.errors.T, strict=False)), float(check.loads.feasible.mean())
    if unlike := [
        f"{bone} ({np.degrees(error.mean()):.0f}°)" for bone, error in errors.items() if error.mean() > _UNLIKE
    ]:
        findings.append(warn("limbs_unlike", f"On average, these bones are far from the person's: {listing(unlike)}."))
    if len(errors) < len(BONES):
        findings.append(info("no_arms", "The person has no arms, so the robot's hang."))
    if best is not plain:
        message = (
            f"The motion takes {best.slower:g} times as long, and is adjusted for balance. {feasible:.1%} of the "
            f"frames are feasible, against {plain.feasible:.1%}."
        )
        findings.append(info("motion_adjusted", message, best.slower))
    elif feasible < 1 and not rig.options.balance:
        findings.append(info("not_balanced", f"The robot can balance {feasible:.1%} of the frames."))
    metrics = check.summary.metrics | {
        "stretch": best.slower,
        "limb_error": best.error,
        "limb_errors": {bone: float(error.mean()) for bone, error in errors.items()},
        "before_adjustment": None if best is plain else {"feasible": plain.feasible, "limb_error": plain.error},
    }
    summary = with_findings(replace(check.summary, metrics=metrics, findings=()), findings)
    return Retargeting(summary, check, best.slower, errors, (plain, best), follower.body.length)
