"""Splits a robot's error by the layer that causes it.

    desired pose -(trajectory)- pose of the desired q -(control)- pose of the measured q -(geometry)- measured pose

The three steps add up to the tool's error. Of the middle one, what follows a demand past the robot's limits goes to
the trajectory, and what follows the model's torque error goes to the model.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Floats, any_along
from ...base.errors import InputError, listing
from ...base.findings import Finding, warn
from ...kinematics.poses import forward_kinematics
from ...model.model import Model
from ...numerics.averages import rms
from ..setup.robot import Robot, as_robot
from ..setup.torques import joint_torques
from .calibration import error_sizes, pose_error
from .comparison import TorqueComparison, compare_torques
from .log import RobotLog, require_log
from .motion import FEWEST, Motion, at_times
from .samples import logged_torques

LAYERS = ("geometry", "trajectory", "model", "control")
TOLERANCES = {"position": 0.0005, "angle": 0.002, "torque": 0.03}
_RECOVERY = 0.5  # s: for so long after an impossible demand, the joints may still lag because of it.
_RESPONSES = (0.0, 0.01, 0.03, 0.1, 0.3)  # s: time constants with which a controller may give way to a torque.
_CAUSES = {
    "geometry": "The measured tool pose is not that of the measured joint positions",
    "trajectory": "The desired joint positions do not give the desired tool pose, or cannot be followed",
    "model": "The model does not predict the torques",
    "control": "The joints do not follow what they are told",
}


@dataclass(frozen=True, eq=False)
class Layer:
    """One layer's part of the error. What the log does not show is NaN."""

    name: str
    tool_error: Floats  # (n, 6): shift, m, and turn, rad, in world axes
    position: float  # m, RMS
    angle: float  # rad, RMS
    torque: float  # Relative: measured against predicted for the model, and against commanded for control.
    excess: float  # The largest of the three over its tolerance, or of an impossible demand over its limit.


@dataclass(frozen=True, eq=False)
class ErrorLayers:
    """A robot's error, split into geometry, trajectory, model and control.

    Attributes:
        layers: "geometry", "trajectory", "model" and "control".
        blamed: The one that is furthest past its tolerance, if any is.
        lag: s: how long the joints trail their desired positions; NaN without those.
        findings: What was guessed, repaired or doubted.
    """

    layers: dict[str, Layer]
    blamed: str | None
    lag: float
    findings: tuple[Finding, ...]


def split_error(
    robot: Robot | Model,
    log: RobotLog,
    *,
    position: float = TOLERANCES["position"],
    angle: float = TOLERANCES["angle"],
    torque: float = TOLERANCES["torque"],
    cutoff: float | None = None,
    delay: float = 0.0,
    pose_delay: float = 0.0,
) -> ErrorLayers:
    """Put a log's signals on one clock, and split the error into geometry, trajectory, model and control.

    Args:
        position: m, RMS, of the tool: a layer that causes no more is not blamed.
        angle: rad, likewise.
        torque: The same for the relative error of the torques.
        cutoff: Hz, as for `compare_torques`.
        delay: s, likewise.
        pose_delay: s, how much later than the joint positions the measured poses are stamped.
    """
    robot = as_robot(robot)
    require_log(robot.model, log)
    if not all(isinstance(tolerance, int | float) and tolerance > 0 for tolerance in (position, angle, torque)):
        raise InputError("a tolerance is not a number above 0")
    time, blank = log._clock, np.full((len(log.time), 6), np.nan)

    def pose(q: Floats) -> Floats:
        return forward_kinematics(robot.model, q, robot.frame)

    tool, torques, details = dict.fromkeys(LAYERS, blank), dict.fromkeys(LAYERS, np.nan), dict.fromkeys(LAYERS, "")
    demands = dict.fromkeys(LAYERS, np.nan)
    q, lag, comparison = at_times(time, log.q, time), np.nan, None
    if log.pose is not None:
        tool["geometry"] = pose_error(log.pose, pose(at_times(time, log.q, time - pose_delay)))
    if (measured := logged_torques(robot, log)) is not None:
        comparison = compare_torques(robot, log, cutoff=cutoff, delay=delay)
        torques["model"] = comparison.relative_error
        if log.tau_command is not None and log.tau_command is not measured:
            unmet = np.where(np.isnan(comparison.measured), np.nan, measured - at_times(time, log.tau_command, time))
            unmet = log._motion(cutoff).filtered(time, unmet)
            torques["control"] = float(rms(unmet, None) / (rms(comparison.measured, None) or np.nan))

    if log.q_desired is not None:
        desired = at_times(time, log.q_desired, time)
        overload = _overload(robot, time, desired, comparison.cutoff if comparison else cutoff)
        impossible, joints = (
            any_along(overload > 1, 1),
            np.array(robot.drives.names)[any_along(overload > 1, 0)].tolist(),
        )
        recent = time - np.maximum.accumulate(np.where(impossible, time, -np.inf)) <= _RECOVERY
        followable = np.where(recent[:, None], q, desired)
        yielded, (lag, share) = followable, _lag(time, desired, q)
        # Friction that the model lacks makes joints trail too, but not all by the same time.
        if comparison and torques["model"] > torque and share < 0.9:
            yielded = followable + _given_way(time, q - followable, comparison)
            tool["model"] = pose_error(pose(yielded), pose(followable))
        tool["control"] = pose_error(pose(q), pose(yielded))
        if log.pose_desired is not None or joints:
            tool["trajectory"] = pose_error(
                pose(followable), pose(desired) if log.pose_desired is None else log.pose_desired
            )
        if joints:
            demands["trajectory"] = float(overload.max())
            details["trajectory"] = f" From {log.time[impossible.argmax()]:g} s they ask too much of {listing(joints)}."
        if share > 0.5:
            details["control"] = f" They trail their desired positions by {lag * 1000:.3g} ms."
    elif log.pose_desired is not None:
        tool["control"] = pose_error(pose(q), log.pose_desired)
        details["control"] = " Without desired joint positions, this holds the trajectory's error too."

    layers = {}
    for name in LAYERS:
        sizes = (*error_sizes(tool[name]), torques[name])
        excess = np.fmax.reduce([*np.divide(sizes, (position, angle, torque)), demands[name]])
        layers[name] = Layer(name, tool[name], *sizes, float(excess))
    faulty = sorted((layer for layer in layers.values() if layer.excess > 1), key=lambda layer: -layer.excess)
    return ErrorLayers(layers, faulty[0].name if faulty else None, lag, tuple(_findings(faulty, details)))


def _overload(robot: Robot, time: Floats, desired: Floats, cutoff: float | None) -> Floats:
    """(n, nv): over 1 where the desired motion is clearly past a limit of position, speed or effort."""
    model = robot.model
    overload = 1 + np.fmax(model.lower - desired, desired - model.upper) - 0.01
    if np.count_nonzero(~np.isnan(desired).any(axis=1)) >= 5 * FEWEST and np.median(np.diff(time)) < 0.1:
        motion = Motion(time, desired, cutoff)
        q, v, a = motion.at(time)
        # The filter overshoots where the acceleration steps, so the effort gets more room.
        limits = (1.05 * model.velocity_limit, 1.25 * model.effort_limit)
        for demand, limit in zip((v, joint_torques(robot, q, v, a)), limits, strict=True):
            overload = np.fmax(
                overload, np.abs(demand) / np.where(limit > 0, limit, np.inf) * motion.settled(time)[:, None]
            )
    return np.nan_to_num(overload)


def _given_way(time: Floats, tracking: Floats, comparison: TorqueComparison) -> Floats:
    """The part of each joint's tracking error that follows the model's torque errors, as a controller's would."""
    from scipy.signal import lfilter

    error = np.nan_to_num(at_times(time, comparison.error, time))
    keeps = [np.exp(-np.median(np.diff(time)) / response) if response else 0.0 for response in _RESPONSES]
    responses = np.stack([lfilter([1 - keep], [1, -keep], error, axis=0) for keep in keeps], axis=2)
    explained = np.zeros(tracking.shape)
    known = time - np.maximum.accumulate(np.where(error.any(axis=1), time[0], time)) > _RESPONSES[-1]
    for joint, lag in enumerate(tracking.T):
        # Computed torque passes one joint's torque error on to the others.
        columns = np.hstack([responses[:, joint], responses[:, :, 2]])
        seen = ~np.isnan(lag) & known
        fitted = columns @ np.linalg.lstsq(columns[seen], lag[seen], rcond=1e-4)[0]
        # Only if the joint falls short where it needs more torque than predicted, or the fit is too good for chance.
        left = (np.sum((lag - fitted)[seen] ** 2) + 1e-300) / (np.sum(lag[seen] ** 2) + 1e-300)
        if left < (0.5 if lag[seen] @ error[seen, joint] < 0 else 0.2):
            explained[:, joint] = np.where(known, fitted, (1 - left) * lag)
    return explained


def _lag(time: Floats, desired: Floats, q: Floats) -> tuple[float, float]:
    """The delay that best turns the desired positions into the measured ones, and the share of the error in it."""
    from scipy.optimize import minimize_scalar

    rows = slice(None, None, len(time) // 2000 + 1)

    def cost(lag: float) -> float:
        return float(np.nan_to_num(rms(q[rows] - at_times(time, desired, time[rows] - lag), None), nan=1e9)) ** 2

    best = minimize_scalar(cost, bounds=(-0.25, 0.25), method="bounded", options={"xatol": 2e-5})
    return round(float(best.x), 4) + 0.0, 1 - (best.fun + 1e-300) / (cost(0.0) + 1e-300)


def _findings(faulty: list[Layer], details: dict[str, str]) -> Iterator[Finding]:
    for layer in faulty:
        sizes = [f"the torques differ by {layer.torque:.1%}"] * bool(layer.torque >= 0)
        if layer.position >= 0:
            turn = f" and {round(layer.angle * 1000, 3):.3g} mrad" * bool(layer.angle >= 0)
            sizes.append(f"the tool is off by {round(layer.position * 1000, 3):.3g} mm{turn} RMS")
        rank = " This is the largest error, for its tolerance." * (layer is faulty[0] and len(faulty) > 1)
        message = f"{_CAUSES[layer.name]}: {', and '.join(sizes)}.{details[layer.name]}{rank}"
        yield warn(f"{layer.name}_error", message, layer.excess)
