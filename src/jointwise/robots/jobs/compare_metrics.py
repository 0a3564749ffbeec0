"""The figures in the summary of `compare`, and its remarks on a log."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from ...base.arrays import any_along
from ...base.errors import listing
from ...base.findings import Finding, describe_frames, info, warn
from ..logs.calibration import Calibration
from ..logs.comparison import TorqueComparison, compare_torques, status_counts
from ..logs.identification import Identification
from ..logs.layers import ErrorLayers
from ..logs.log import RobotLog
from ..logs.samples import logged_torques
from ..setup.robot import Robot


def metrics_of(
    robot: Robot,
    log: RobotLog,
    before: TorqueComparison | None,
    after: TorqueComparison | None,
    identification: Identification | None,
    calibration: Calibration | None,
    layers: ErrorLayers | None,
) -> dict[str, Any]:
    def by_joint(values: np.ndarray) -> dict[str, float]:
        return dict(zip(robot.drives.names, values.tolist(), strict=True))

    metrics: dict[str, Any] = {"samples": len(log.time), "duration": float(log._clock[-1])}
    if before and after:
        metrics["saturated"] = by_joint(after.saturated.sum(axis=0))
        scored = (identification.before, identification.after) if identification else (before, after)
        metrics["scored_from"] = float(scored[1].time[0])
        for suffix, comparison in zip(("_before", ""), scored, strict=True):
            metrics |= {
                f"relative_error{suffix}": comparison.relative_error,
                f"rms_error{suffix}": by_joint(comparison.rms_error),
            }
        for suffix, comparison in (("_before", before), ("", after)):
            metrics[f"error_by{suffix}"] = {
                kind: {
                    g.label: {key: by_joint(getattr(g, key)) for key in ("count", "level", "mean", "rms")}
                    for g in groups
                }
                for kind, groups in comparison.groups.items()
            }
    if log.status is not None:
        metrics["status"] = dict(list(status_counts(np.asarray(log.status)).items())[:100])
    if identification:
        metrics["parameters"] = [asdict(parameter) for parameter in identification.parameters]
        metrics["not_identifiable"] = [
            f"{combination.owner}.{combination.name}" for combination in identification.undetermined
        ]
    if identification and identification.payload_error is not None:
        metrics |= {"payload": identification.payload, "payload_se": identification.payload_error}
    else:
        metrics |= {"payload": robot.payload.mass if robot.payload else None, "payload_se": None}
    if calibration:
        metrics["calibration"] = {
            "base": calibration.base.tolist(),
            "tool": calibration.tool.tolist(),
            "joint_offsets": by_joint(calibration.joint_offsets),
            "delay": calibration.delay,
            "compliance": calibration.compliance,
            "parameters": [asdict(parameter) for parameter in calibration.parameters],
            **{
                key: dict(zip(("position", "angle"), getattr(calibration, key), strict=True))
                for key in ("before", "after")
            },
        }
    if layers:
        sizes = ("position", "angle", "torque", "excess")
        metrics["layers"] = {name: {key: getattr(layer, key) for key in sizes} for name, layer in layers.layers.items()}
        metrics |= {"blamed": layers.blamed, "lag": layers.lag}
    return metrics


def log_findings(robot: Robot, log: RobotLog, file: str, cutoff: float | None, delay: float) -> Iterator[Finding]:
    if log.status is not None and len(counts := status_counts(np.asarray(log.status))) > 1:
        usual = next(iter(counts))
        odd = ~np.isin(log.status, [usual, ""])
        others = listing(map(repr, list(counts)[1:]), 4)
        message = f"The status in {file} is mostly {usual!r}, but {others} in {describe_frames(log.time, odd)}."
        yield warn("solver_status", message, int(odd.sum()))
    if (torques := logged_torques(robot, log)) is None:
        return
    if torques is log.tau_command:
        yield info("commands_as_torques", f"{file} has no measured torques, so the commanded ones stand in for them.")
    if robot.model.structure.massless:
        message = f"These links have no mass: {listing(robot.model.structure.massless)}."
        yield warn("no_inertias", message)
    result, names = compare_torques(robot, log, cutoff=cutoff, delay=delay), np.array(robot.drives.names)
    if (rows := any_along(result.saturated, 1)).any():
        message = (
            f"In {file}, {listing(names[any_along(result.saturated, 0)])} is saturated in "
            f"{describe_frames(log.time, rows)}. Those samples are set aside."
        )
        yield warn("saturated", message, int(rows.sum()))
    if (lost := any_along(np.isnan(result.predicted), 1)).any():
        message = f"{file} has too few positions to give the motion in {describe_frames(log.time, lost)}."
        yield warn("too_few_positions", message, int(lost.sum()))
