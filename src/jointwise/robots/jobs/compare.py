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
from ...io.text.setting_checks import Check, array, choice, flag, number, path
from ...report.summary import summarize, write_summary
from ..formats.logs import read_log
from ..formats.robot_file import RobotFile, write_robot_file
from ..logs.calibration import PARTS, calibrate_log
from ..logs.comparison import compare_torques
from ..logs.identification import CHOICES, common_cutoff
from ..logs.identification import identify as fit_robot
from ..logs.layers import TOLERANCES, split_error
from ..logs.mistakes import check_log
from ..logs.samples import logged_torques
from ..report.comparison import write_comparison_report
from ..results.comparison import Comparison, write_predicted
from .compare_metrics import log_findings, metrics_of
from .found_settings import with_calibration, with_identification
from .robot_settings import gather, sparse_record
from .robot_setup import set_up_robot

OUTPUTS = ("report.html", "summary.json", "predicted.csv", "identified.toml")
_OWN: dict[str, Check] = {
    "validate": path,
    "identify": choice(*CHOICES, "none"),
    "calibrate": array(choice(*PARTS)),
    "cutoff": number(0, above=True),
    "torque_delay": number(),
    "degrees": flag,
    "tolerances": sparse_record({}, dict.fromkeys(TOLERANCES, number(0, above=True))),
}
_SLIPS = ("wrong_sign", "wrong_unit", "wrong_zero", "wrong_joint_order", "wrong_gravity")
_DEFAULTS: dict[str, Any] = dict.fromkeys(_OWN) | {"calibrate": list(PARTS), "degrees": False}


def compare(
    robot: PathLike,
    log: PathLike,
    *,
    out: PathLike | None = None,
    validate: PathLike | None = None,
    identify: str | None = None,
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
        validate: A second log, which is predicted and scored on, and never fitted.
        identify: "drives", "payload", "all" or "none"; by default the drives, and a payload if there clearly is one;
            or all, if links have no mass.
        config: A TOML file, an earlier summary.json, or a mapping of settings. The arguments override it.
        progress: Called with a few words as each step begins.
        overwrite: Also replace files in `out` that jointwise did not write, or that were edited since.
        settings: Single settings, as in docs/compare.md and docs/drives.md.
    """
    progress = progress or (lambda step: None)
    given, own, file = gather(config, settings | {"validate": validate, "identify": identify}, _OWN)
    own = _DEFAULTS | own | {"tolerances": TOLERANCES | own.get("tolerances", {})}
    if own["validate"]:
        own["validate"] = str((Path(file.parent if file and validate is None else "") / own["validate"]).absolute())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", JointwiseWarning)  # Each is among the findings.
        return _compare(
            robot, as_path(log), None if out is None else as_path(out), overwrite, given, own, file, progress
        )


def _compare(
    robot_path: PathLike,
    log_path: Path,
    out: Path | None,
    overwrite: bool,
    given: dict[str, Any],
    own: dict[str, Any],
    config: Path | None,
    progress: Callable[[str], None],
) -> Comparison:
    progress("Reading the files")
    setup = set_up_robot(robot_path, given, config)
    paths = [log_path, *map(Path, filter(None, [own["validate"]]))]
    inputs = [*setup.inputs, *paths, *filter(None, [config])]
    folder = out and ResultsFolder(out, OUTPUTS, inputs, overwrite)
    robot, logs, findings = setup.robot, [], list(setup.robot.findings)
    for own_path in paths:
        with blaming(own_path):
            logs.append(read_log(own_path, robot, own["degrees"]))
            has_torques = logged_torques(robot, logs[0]) is not None
            if has_torques or len(logs) > 1:  # So that an error names the log that causes it.
                compare_torques(robot, logs[-1], cutoff=own["cutoff"])
    log, other = logs[0], logs[1] if len(logs) > 1 else None

    with blaming(log_path):
        progress("Looking for slips")
        if has_torques and own["cutoff"] is None:
            own["cutoff"] = common_cutoff(log, other)
            findings.append(
                info("cutoff_chosen", f"The data ask for a cut-off of {own['cutoff']:g} Hz.", own["cutoff"], "Hz")
            )
        findings += (of_log := _with_delay(list(check_log(robot, log, cutoff=own["cutoff"])), own))
        if other:
            slips = (f for f in check_log(robot, other, cutoff=own["cutoff"]) if f.code in _SLIPS)
            findings += (replace(f, message=f"In {paths[1].name}: {f.message}") for f in slips)
        timing = {"cutoff": own["cutoff"], "delay": own["torque_delay"]}

        found, calibration, layers = setup.settings, None, None
        if log.pose is not None and own["calibrate"]:
            progress("Calibrating")
            calibration = calibrate_log(robot, log, own["calibrate"])
            found, remarks = with_calibration(found, robot, calibration)
            findings += (*calibration.findings, *remarks)
        if any(signal is not None for signal in (log.pose, log.pose_desired, log.q_desired)) or (
            log.tau_command is not None and log.tau_command is not logged_torques(robot, log)
        ):
            pose_delay = calibration.delay if calibration else 0.0
            layers = split_error(robot, log, **own["tolerances"], **timing, pose_delay=pose_delay)
            findings += layers.findings

        best = robot if found is setup.settings else set_up_robot(setup.description, found).robot
        identification = None
        if has_torques and own["identify"] != "none":
            progress("Identifying")
            identification = fit_robot(best, log, own["identify"], validate=other, **timing)
            best, found = identification.robot, with_identification(found, identification)
            findings += identification.findings
        own["identify"] = identification.what if identification else "none"
        before, after = (
            compare_torques(each, logs[-1], **timing) if has_torques or other else None for each in (robot, best)
        )
        for each, own_path in zip(logs, paths, strict=True):
            findings += (*each.findings, *log_findings(best, each, own_path.name, **timing))
        if after and not identification and not layers and after.relative_error > own["tolerances"]["torque"]:
            message = f"The model does not predict the torques: they differ by {after.relative_error:.1%}."
            findings.append(warn("model_error", message, after.relative_error / own["tolerances"]["torque"]))

    doubts = list(setup.doubts)
    if found is not setup.settings:
        fits = (finding for part in (calibration, identification) if part for finding in part.findings)
        doubts += (f.message for f in (*of_log, *fits) if f.code in (*_SLIPS, "poor_fit", "fit_is_worse"))
    if len(doubts) > len(setup.doubts):
        findings = [f for f in findings if f.code not in ("model_improved", "payload_identified")]
        message = "Do not use the identified model until the warnings on its log and its fit are dealt with."
        findings.append(warn("doubtful_model", f"{message} identified.toml repeats them wherever it is loaded."))
    metrics = metrics_of(best, log, before, after, identification, calibration, layers)
    summary = summarize(inputs, setup.settings | own, metrics, dict.fromkeys(findings))
    results = Comparison(best, log, before, after, identification, calibration, layers, summary)
    if folder:
        progress("Writing the results")
        with folder.writing() as draft:
            if after:
                write_predicted(draft / "predicted.csv", best, after)
            fitted = RobotFile(setup.description, sha256(setup.description), doubts, found)
            write_robot_file(draft / "identified.toml", fitted)
            write_comparison_report(draft / "report.html", [own_path.name for own_path in paths], results)
            write_summary(draft / "summary.json", summary, folder.path)
    return results


def _with_delay(findings: list[Finding], own: dict[str, Any]) -> list[Finding]:
    """A delay that was found is used, unless the settings give one."""
    delay = next((finding for finding in findings if finding.code == "torque_delay"), None)
    if own["torque_delay"] is None:
        own["torque_delay"] = delay.value if delay else 0.0
    if delay:
        use = f" A delay of {own['torque_delay'] * 1000:.3g} ms is allowed for, by the setting torque_delay."
        findings[findings.index(delay)] = replace(delay, message=delay.message + use)
    return findings
