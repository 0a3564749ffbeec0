"""Predicted torques beside measured ones, and where the two differ."""

from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Flags, Floats, freeze
from ...base.errors import InputError
from ...model.model import Model
from ...numerics.averages import rms
from ..setup.robot import Robot, as_robot
from .log import RobotLog, require_log
from .motion import Motion
from .samples import STILL, Samples, held, is_by_current, predicted, take_samples

_SPEED_BINS, _BINS, _MOST_KINDS = 4, 4, 8


@dataclass(frozen=True, eq=False)
class ErrorGroup:
    """Measured less predicted torque over some of the samples. Each array is (nv,), and NaN for a joint with none."""

    label: str
    count: Floats
    level: Floats  # The mean of what the samples are grouped by: speed, payload or temperature.
    mean: Floats  # N m
    rms: Floats


@dataclass(frozen=True, eq=False)
class TorqueComparison:
    """The arrays are (n, nv), with one row for each of the log's that is compared.

    Attributes:
        time: (n,).
        predicted: N m; NaN where the log has no motion.
        measured: Filtered like the motion. NaN where set aside: saturated, missing, or at a moving end.
        error: Measured less predicted, filtered likewise.
        saturated: (n, nv): the drive is at its limit.
        cutoff: Hz.
        groups: By "direction", "speed"; if logged "payload", "temperature", "status".
    """

    time: Floats
    predicted: Floats
    measured: Floats
    error: Floats
    saturated: Flags
    cutoff: float
    groups: dict[str, tuple[ErrorGroup, ...]]

    @property
    def rms_error(self) -> Floats:
        """(nv,), N m."""
        return rms(self.error)

    @property
    def relative_error(self) -> float:
        """|error| / |measured|, over all joints and samples."""
        return float(rms(self.error, None) / (rms(self.measured, None) or np.nan))


def compare_torques(
    robot: Robot | Model, log: RobotLog, *, cutoff: float | None = None, delay: float = 0.0
) -> TorqueComparison:
    """Predict the torques of the logged motion, and set them beside the logged ones. Nothing is fitted.

    Args:
        cutoff: Hz, of the filter for positions and torques; by default chosen from the positions.
        delay: s, how much later than the positions the torques are stamped.
    """
    robot = as_robot(robot)
    require_log(robot.model, log)
    motion = log._motion(cutoff)
    return compare_rows(robot, log, motion, take_samples(robot, log, motion, delay))


def compare_rows(
    robot: Robot, log: RobotLog, motion: Motion, samples: Samples, rows: slice = slice(None)
) -> TorqueComparison:
    selected = samples.rows(rows)
    if np.isnan(selected.measured).all():
        raise InputError("the log has no torque that can be used", "Check that they are filled in, and not saturated.")
    tau = predicted(robot, selected, is_by_current(log))
    v = selected.v.copy()  # The rest of the motion is let go, for the sake of a long log.
    samples = selected = replace(selected, q=v, v=v, a=v)
    measured, error = (
        motion.filtered(selected.time, values) for values in (selected.measured, selected.measured - tau)
    )
    directions = {
        "forwards": selected.v > STILL,
        "backwards": selected.v < -STILL,
        "standing": np.abs(selected.v) <= STILL,
    }
    speed = np.abs(selected.v)
    share = np.ceil(speed / np.maximum(np.fmax.reduce(speed), STILL) * _SPEED_BINS).astype(np.float16)
    speeds = {
        f"{n / _SPEED_BINS:.0%} to {(n + 1) / _SPEED_BINS:.0%}": (speed > STILL) & (share > n) & (share <= n + 1)
        for n in range(_SPEED_BINS)
    }
    groups = {"direction": _grouped(error, selected.v, directions), "speed": _grouped(error, speed, speeds)}
    if log.payload is not None:
        groups["payload"] = _grouped(error, selected.carried[:, None], _bins(selected.carried[:, None], " kg"))
    if log.temperature is not None:
        warmth = np.column_stack([held(log._clock, column)[rows] for column in log.temperature.T])
        groups["temperature"] = _grouped(error, warmth, _bins(warmth, ""))
    if log.status is not None:
        status = np.asarray(log.status)[rows, None]
        kinds = {kind: status == kind for kind in list(status_counts(status))[:_MOST_KINDS]}
        groups["status"] = _grouped(error, np.array(np.nan), kinds)
    comparison = TorqueComparison(log.time[rows], tau, measured, error, selected.saturated, motion.cutoff, groups)
    freeze(comparison)
    return comparison


def status_counts(status: np.ndarray) -> dict[str, int]:
    """The commonest first. Blank cells are none."""
    kinds, counts = np.unique(status[status != ""], return_counts=True)
    return {str(kinds[at]): int(counts[at]) for at in np.argsort(-counts, kind="stable")}


def _bins(values: Floats, unit: str) -> dict[str, Flags]:
    """One for each value, or where there are many, for each part of their range."""
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) <= _MOST_KINDS:
        return {f"{value:g}{unit}": values == value for value in distinct}
    edges = np.linspace(distinct[0], distinct[-1], _BINS + 1)
    place = np.where(np.isnan(values), -1, np.searchsorted(edges[1:-1], values))
    return {f"{edges[n]:.4g} to {edges[n + 1]:.4g}{unit}": place == n for n in range(_BINS)}


def _grouped(error: Floats, level: Floats, members: dict[str, Flags]) -> tuple[ErrorGroup, ...]:
    groups = []
    for label, flags in members.items():
        inside = flags & ~np.isnan(error)
        if (count := inside.sum(axis=0)).any():
            sums = (
                np.broadcast_to(level, error.shape).sum(axis=0, dtype=float, where=inside),
                error.sum(axis=0, where=inside),
            )
            squares = [np.sum(own[rows] ** 2) for own, rows in zip(error.T, inside.T, strict=True)]
            mean_level, mean, square = np.array([*sums, squares]) / np.where(count, count, np.nan)
            groups.append(ErrorGroup(label, count, mean_level, mean, np.sqrt(square)))
    return tuple(groups)
