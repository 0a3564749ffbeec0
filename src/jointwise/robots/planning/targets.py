"""Checks the user's targets, and leaves out those that add nothing."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Flags, Floats, Indices, as_floats, as_time, require_finite
from ...base.errors import InputError
from ...ik.pose.problem import as_poses, pose_problem
from ...ik.pose.solver import IKSolver
from ...kinematics.poses import forward_kinematics
from .lines import tool_steps, without_twist
from .task import RADIANS_A_METRE, Task

MAX_TARGETS = 1_000_000
_SHORTEST_STEP = 0.01  # s: between closer samples, the rounding of a file's numbers would pass for acceleration.


@dataclass(frozen=True, eq=False)
class Distinct:
    """The targets, after the start if there is one, with each run of equal ones as one."""

    poses: Floats
    first: Indices  # Of each run among the user's targets, where the start is -1.
    last: Indices
    arrival: Floats | None  # s
    departure: Floats | None

    @property
    def dwells(self) -> Flags:
        return (self.last > np.maximum(self.first, 0)) & (self.arrival is not None)

    def place(self, place: float) -> float:
        """From a fractional index into these to one into the user's."""
        run, share = int(place), place % 1
        if share:
            return float(self.last[run] + share * (self.first[run + 1] - self.last[run]))
        return float(min(max(self.first[run], 0), self.last[run]))


def distinct_targets(
    task: Task, targets: ArrayLike, start: Floats | None, times: ArrayLike | None, lever: float
) -> Distinct:
    model, frame = task.model, task.robot.frame
    poses = require_finite(as_floats(as_poses(task.chain, targets), "targets", (4, 4)), "targets")
    if poses.ndim != 3 or not 0 < len(poses) <= MAX_TARGETS:
        raise InputError(
            f"the targets have the shape {poses.shape}", f"Give (n, 4, 4), with n from 1 to {MAX_TARGETS}."
        )
    # The core checks that they are poses.
    IKSolver(restarts=0, max_iterations=0)._build(pose_problem(task.chain)).solve(poses, model.default_q, False, False)
    time = None if times is None else as_time(times)
    if time is not None and len(time) != len(poses):
        raise InputError(f"there are {len(time)} times for {len(poses)} targets")
    rows = np.arange(len(poses))
    if time is not None:
        rows = _spaced(task, time, poses)
        time, poses = time[rows], poses[rows]
    if start is not None:
        rows, is_there = np.append(-1, rows), task.misses(start, poses[0]) < 1
        if time is not None and not is_there and time[0] <= 0:
            raise InputError(
                f"the start is not at the first target, whose time is {time[0]:g} s",
                "The start is at time 0: give the first target a later one.",
            )
        at_start = forward_kinematics(model, start, frame)
        poses = np.concatenate([[at_start], [at_start] if is_there else poses[:1], poses[1:]])
        time = None if time is None else np.append(time[0] if is_there else 0, time)
    if task.match != "pose":
        poses = poses.copy()
        axis = np.array(task.chain.tasks[0].axis)
        poses[:, :3, :3] = np.eye(3) if task.match == "position" else without_twist(poses[:, :3, :3], axis)
    steps = np.pad(tool_steps(poses, lever)[1], 1, constant_values=np.inf)
    # A lone step that is far within the tolerance is a repeat with other rounding, whose direction means nothing.
    is_repeat = (steps[1:-1] < task.tolerance / 4) & (np.minimum(steps[:-2], steps[2:]) > 10 * task.tolerance)
    is_new = np.append(True, (steps[1:-1] > 1e-8) & ~(is_repeat & (time is None)))
    first, last = np.flatnonzero(is_new), np.flatnonzero(np.append(is_new[1:], True))
    arrival, departure = (None, None) if time is None else (time[first], time[last])
    return Distinct(poses[first], rows[first], rows[last], arrival, departure)


def _spaced(task: Task, time: Floats, poses: Floats) -> Indices:
    """Timed targets about a shortest step apart, and any between them that are not on the spline through those."""
    from scipy.interpolate import CubicSpline

    kept = np.diff((time - time[0] + 1e-9) // _SHORTEST_STEP, prepend=-1) > 0
    kept[1:] &= time[1:] < time[-1] - _SHORTEST_STEP / 2
    kept[-1] = True
    if not kept.all():
        values = (poses[:, :3] / [RADIANS_A_METRE, RADIANS_A_METRE, RADIANS_A_METRE, 1]).reshape(len(time), -1)
        kept |= np.linalg.norm(CubicSpline(time[kept], values[kept])(time) - values, axis=1) > task.tolerance / 2
    return np.flatnonzero(kept)
