"""From a robot's log to how well its model predicts it, which layer is at fault, and a better model."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...base.context import blaming
from ...base.findings import Finding, JointwiseWarning, info, warn
from ...io.text.files import PathLike, as_path, sha256
from ...io.text.results_folder import ResultsFolder
from ...kinematics.poses import forward_kinematics
from ...report.summary import summarize, write_summary
from ..formats.calibrated_urdf import is_urdf, write_calibrated_urdf
from ..formats.logs import joined_logs, read_log
from ..formats.robot_file import RobotFile, write_robot_file
from ..logs.calibration import calibrate_log
from ..logs.comparison import compare_torques
from ..logs.identification import common_cutoff
from ..logs.identification import identify as fit_robot
from ..logs.layers import split_error
from ..logs.log import RobotLog
from ..logs.mistakes import check_log
from ..logs.samples import logged_torques
from ..report.comparison import write_comparison_report
from ..results.comparison import Comparison, write_predicted
from ..setup.robot import Robot
from .compare_metrics import log_findings, metrics_of
from .compare_settings import CompareSettings
from .found_settings import with_calibration, with_identification
from .robot_settings import gather
from .robot_setup import TOOL_NAME, pose_of, set_up_robot

OUTPUTS = ("report.html", "summary.json", "predicted.csv", "identified.toml", "calibrated.urdf")
_IN_URDF = {"joint_offsets", "joint_origins", "bodies"}
_MISTAKES = ("wrong_sign", "wrong_unit", "wrong_zero", "wrong_joint_order", "wrong_gravity", "dead_channel")


def compare(
    robot: PathLike,
    log: PathLike | Sequence[PathLike],
    *,
    out: PathLike | None = None,
    config: PathLike | Mapping[str, Any] | None = None,
    progress: Callable[[str], None] | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Comparison:
    """Do what `jointwise compare` does.

    Args:
        robot: A URDF, xacro or MJCF file, or a robot file.
        log: A CSV file, a ROS bag, an RTDE recording or LeRobot's parquet; or several, to be fitted together.
        out: The folder for the results. None writes nothing.
        config: A TOML file, an earlier summary.json, or a mapping of settings. The arguments override it.
        progress: Called with a few words as each step begins.
        overwrite: Also replace files in `out` that jointwise did not write, or that were edited since.
        settings: Single settings, such as `validate`, `identify` and `frame`.
    """
    progress = progress or (lambda step: None)
    options, file = gather(CompareSettings, config, settings)
    options = options.changed(tolerances=options.tolerances.recorded())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", JointwiseWarning)  # Each is among the findings.
        paths = [*map(as_path, log if isinstance(log, list | tuple) and log else [log])]  # type: ignore[arg-type]
        return _compare(robot, paths, None if out is None else as_path(out), overwrite, options, file, progress)


def _compare(
    robot_path: PathLike,
    fitted_paths: list[Path],
    out: Path | None,
    overwrite: bool,
    options: CompareSettings,
    config: Path | None,
    progress: Callable[[str], None],
) -> Comparison:
    progress("Reading the files")
    setup = set_up_robot(robot_path, options.of_robot(), config)
    paths = [log_path := fitted_paths[0], *map(Path, filter(None, [options.validation]))]
    given = [*fitted_paths, *paths[1:], *map(Path, filter(None, [options.unloaded, config]))]
    inputs = [
        *setup.inputs,
        *(file for path in given for file in (sorted(path.glob("*.*")) if path.is_dir() else [path])),
    ]
    folder = out and ResultsFolder(out, OUTPUTS, inputs, overwrite)
    robot = setup.robot
    logs, bare, slips = _read_logs(robot, fitted_paths, options)
    log, other = logs[0], logs[1] if len(logs) > 1 else None
    has_torques = logged_torques(robot, log) is not None
    findings = [*robot.findings, *(bare.findings if bare else ()), *slips]

    with blaming(log_path):
        progress("Looking for mistakes")
        if has_torques and options.cutoff is None:
            options = options.changed(cutoff=common_cutoff(log, other))
            findings.append(
                info("cutoff_chosen", f"The data ask for a cut-off of {options.cutoff:g} Hz.", options.cutoff, "Hz")
            )
        of_log, delay = _with_delay(list(check_log(robot, log, cutoff=options.cutoff)), options.torque_delay)
        findings += of_log
        if other:
            findings += _mistakes(robot, other, paths[1], options.cutoff)
        timing: dict[str, Any] = {"cutoff": options.cutoff, "delay": delay}

        found, calibration, layers = setup.settings, None, None
        if log.pose is not None and options.calibrate:
            progress("Calibrating")
            calibration = calibrate_log(robot, log, options.calibrate)
            found, remarks = with_calibration(found, robot, calibration)
            findings += (*calibration.findings, *remarks)
        if any(signal is not None for signal in (log.pose, log.pose_desired, log.q_desired)) or (
            log.tau_command is not None and log.tau_command is not logged_torques(robot, log)
        ):
            pose_delay = calibration.delay if calibration else 0.0
            layers = split_error(robot, log, **options.tolerances.given(), **timing, pose_delay=pose_delay)
            findings += layers.findings

        best = robot if found is setup.settings else set_up_robot(setup.description, found).robot
        identification = None
        if has_torques and options.identify != "none":
            progress("Identifying")
            identification = fit_robot(best, log, options.identify, validate=other, unloaded=bare, **timing)
            best, found = identification.robot, with_identification(found, identification)
            findings += identification.findings
        options = options.changed(identify=identification.what if identification else "none", torque_delay=delay)
        for each, path in zip(logs, paths, strict=True):
            findings += (*each.findings, *log_findings(best, each, path.name, **timing))
        before, after = (compare_torques(each, logs[-1], **timing) if has_torques else None for each in (robot, best))
        if after and not identification and not layers and after.relative_error > options.tolerances.torque:
            message = f"The model does not predict the torques: they differ by {after.relative_error:.1%}."
            findings.append(warn("model_error", message, after.relative_error / options.tolerances.torque))

    doubts = list(setup.doubts)
    if found is not setup.settings:
        fits = (finding for part in (calibration, identification) if part for finding in part.findings)
        doubts += (str(f) for f in (*slips, *of_log, *fits) if f.code in (*_MISTAKES, "poor_fit", "fit_is_worse"))
    if len(doubts) > len(setup.doubts):
        findings = [f for f in findings if f.code not in ("model_improved", "payload_identified")]
        message = "Do not use the identified model until the warnings on its log and its fit are dealt with."
        findings.append(warn("doubtful_model", f"{message} identified.toml repeats them wherever it is loaded."))
    metrics = metrics_of(best, log, before, after, identification, calibration, layers)
    if calibration and other and other.pose is not None:
        misses = np.linalg.norm((other.pose - forward_kinematics(best.model, other.q, best.frame))[:, :3, 3], axis=1)
        metrics["calibration"]["validation"] = {"mean": float(np.nanmean(misses)), "most": float(np.nanmax(misses))}
    summary = summarize(inputs, setup.settings | options.of_job(), metrics, dict.fromkeys(findings))
    results = Comparison(best, log, before, after, identification, calibration, layers, summary)
    if folder:
        progress("Writing the results")
        with folder.writing() as draft:
            if after:
                write_predicted(draft / "predicted.csv", best, after)
            fitted = RobotFile(setup.description, sha256(setup.description), doubts, found)
            write_robot_file(draft / "identified.toml", fitted)
            if found is not setup.settings and found.keys() & _IN_URDF and not doubts and is_urdf(best.model):
                _write_urdf(draft / "calibrated.urdf", best, found)
            write_comparison_report(draft / "report.html", [path.name for path in paths], results)
            write_summary(draft / "summary.json", summary, folder.path)
    return results


def _read_logs(
    robot: Robot, fitted: list[Path], options: CompareSettings
) -> tuple[list[RobotLog], RobotLog | None, list[Finding]]:
    """The log to fit, and any to validate on; the unloaded log, and the mistakes in that.

    Each is tried at once, so that an error names the log that causes it.
    """
    read = partial(read_log, robot=robot, degrees=options.degrees, columns=options.columns, topic=options.topic)
    with blaming(fitted[0]):
        logs = [joined_logs([*map(read, fitted)])]
        if has_torques := logged_torques(robot, logs[0]) is not None:
            compare_torques(robot, logs[0], cutoff=options.cutoff)
    if options.validation:
        with blaming(path := Path(options.validation)):
            logs.append(read(path))
            if has_torques or logs[1].pose is None:
                compare_torques(robot, logs[1], cutoff=options.cutoff)
    if not options.unloaded:
        return logs, None, []
    with blaming(path := Path(options.unloaded)):
        compare_torques(robot, bare := read(path), cutoff=options.cutoff)
        return logs, bare, _mistakes(robot, bare, path, options.cutoff)


def _mistakes(robot: Robot, log: RobotLog, path: Path, cutoff: float | None) -> list[Finding]:
    found = check_log(robot, log, cutoff=cutoff)
    return [replace(f, message=f"In {path.name}: {f.message}") for f in found if f.code in _MISTAKES]


def _write_urdf(path: Path, robot: Robot, settings: Mapping[str, Any]) -> None:
    structure, offsets = robot.model.structure, settings.get("joint_offsets", {})
    joints = {
        *settings.get("joint_origins", ()),
        *(j.name for j in structure.joints if not isinstance(offsets, dict) or offsets.keys() & j.velocity_names),
    }
    name = settings["tool"].get("name", TOOL_NAME) if "tool" in settings else None
    tool = (name, structure.compiled.frames[structure.frame(name)].body) if name else None
    write_calibrated_urdf(
        path, robot.model, joints, settings.get("bodies", ()), pose_of(settings.get("mount", {})), tool
    )


def _with_delay(findings: list[Finding], stated: float | None) -> tuple[list[Finding], float]:
    """A delay that was found is used, unless one is stated."""
    found = next((finding for finding in findings if finding.code == "torque_delay"), None)
    delay = stated if stated is not None else (found and found.value) or 0.0
    if found:
        use = f" A delay of {delay * 1000:.3g} ms is allowed for, by the setting torque_delay."
        findings[findings.index(found)] = replace(found, message=found.message + use)
    return findings, delay
