"""From a robot's log to how well its model predicts it, which layer is at fault, and a better model."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...base.context import blaming
from ...base.findings import Finding, JointwiseWarning, info, warn
from ...io.text.files import PathLike, as_path, sha256
from ...io.text.results_folder import ResultsFolder
from ...report.summary import summarize, write_summary
from ..formats.logs import read_log
from ..formats.robot_file import RobotFile, write_robot_file
from ..logs.calibration import calibrate_log
from ..logs.comparison import compare_torques
from ..logs.identification import common_cutoff
from ..logs.identification import identify as fit_robot
from ..logs.layers import split_error
from ..logs.mistakes import check_log
from ..logs.samples import logged_torques
from ..report.comparison import write_comparison_report
from ..results.comparison import Comparison, write_predicted
from .compare_metrics import log_findings, metrics_of
from .compare_settings import CompareSettings
from .found_settings import with_calibration, with_identification
from .robot_settings import gather
from .robot_setup import set_up_robot

OUTPUTS = ("report.html", "summary.json", "predicted.csv", "identified.toml")
_MISTAKES = ("wrong_sign", "wrong_unit", "wrong_zero", "wrong_joint_order", "wrong_gravity")


def compare(
    robot: PathLike,
    log: PathLike,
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
        log: A CSV file.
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
        return _compare(robot, as_path(log), None if out is None else as_path(out), overwrite, options, file, progress)


def _compare(
    robot_path: PathLike,
    log_path: Path,
    out: Path | None,
    overwrite: bool,
    options: CompareSettings,
    config: Path | None,
    progress: Callable[[str], None],
) -> Comparison:
    progress("Reading the files")
    setup = set_up_robot(robot_path, options.of_robot(), config)
    paths = [log_path, *map(Path, filter(None, [options.validation]))]
    inputs = [*setup.inputs, *paths, *filter(None, [config])]
    folder = out and ResultsFolder(out, OUTPUTS, inputs, overwrite)
    robot, logs, findings = setup.robot, [], list(setup.robot.findings)
    for path in paths:
        with blaming(path):
            logs.append(read_log(path, robot, options.degrees))
            has_torques = logged_torques(robot, logs[0]) is not None
            if has_torques or len(logs) > 1:  # So that an error names the log that causes it.
                compare_torques(robot, logs[-1], cutoff=options.cutoff)
    log, other = logs[0], logs[1] if len(logs) > 1 else None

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
            mistakes = (f for f in check_log(robot, other, cutoff=options.cutoff) if f.code in _MISTAKES)
            findings += (replace(f, message=f"In {paths[1].name}: {f.message}") for f in mistakes)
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
            identification = fit_robot(best, log, options.identify, validate=other, **timing)
            best, found = identification.robot, with_identification(found, identification)
            findings += identification.findings
        options = options.changed(identify=identification.what if identification else "none", torque_delay=delay)
        before, after = (
            compare_torques(each, logs[-1], **timing) if has_torques or other else None for each in (robot, best)
        )
        for each, path in zip(logs, paths, strict=True):
            findings += (*each.findings, *log_findings(best, each, path.name, **timing))
        if after and not identification and not layers and after.relative_error > options.tolerances.torque:
            message = f"The model does not predict the torques: they differ by {after.relative_error:.1%}."
            findings.append(warn("model_error", message, after.relative_error / options.tolerances.torque))

    doubts = list(setup.doubts)
    if found is not setup.settings:
        fits = (finding for part in (calibration, identification) if part for finding in part.findings)
        doubts += (str(f) for f in (*of_log, *fits) if f.code in (*_MISTAKES, "poor_fit", "fit_is_worse"))
    if len(doubts) > len(setup.doubts):
        findings = [f for f in findings if f.code not in ("model_improved", "payload_identified")]
        message = "Do not use the identified model until the warnings on its log and its fit are dealt with."
        findings.append(warn("doubtful_model", f"{message} identified.toml repeats them wherever it is loaded."))
    metrics = metrics_of(best, log, before, after, identification, calibration, layers)
    summary = summarize(inputs, setup.settings | options.of_job(), metrics, dict.fromkeys(findings))
    results = Comparison(best, log, before, after, identification, calibration, layers, summary)
    if folder:
        progress("Writing the results")
        with folder.writing() as draft:
            if after:
                write_predicted(draft / "predicted.csv", best, after)
            fitted = RobotFile(setup.description, sha256(setup.description), doubts, found)
            write_robot_file(draft / "identified.toml", fitted)
            write_comparison_report(draft / "report.html", [path.name for path in paths], results)
            write_summary(draft / "summary.json", summary, folder.path)
    return results


def _with_delay(findings: list[Finding], stated: float | None) -> tuple[list[Finding], float]:
    """A delay that was found is used, unless one is stated."""
    found = next((finding for finding in findings if finding.code == "torque_delay"), None)
    delay = stated if stated is not None else (found and found.value) or 0.0
    if found:
        use = f" A delay of {delay * 1000:.3g} ms is allowed for, by the setting torque_delay."
        findings[findings.index(found)] = replace(found, message=found.message + use)
    return findings, delay
