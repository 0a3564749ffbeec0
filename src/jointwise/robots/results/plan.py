"""What `plan` found, and its forms for programs: the metrics and trajectory.csv."""

import csv
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ...base.arrays import Flags, Floats
from ...base.findings import Severity
from ...collision.scene import CollisionScene
from ...io.text.files import atomic_writer
from ...kinematics.configuration import all_coordinates
from ...report.summary import Summary, Verdict
from ..planning.result import PathFailure, PathPlan, describe_place
from ..programs.program import Stage
from ..setup.robot import Robot
from ..setup.torques import motor_loads
from ..timing.checks import Check, has_torques
from ..timing.feedback import FeedbackCheck
from ..timing.trajectory import Motion, Trajectory

_MOST_SAMPLES = 200_000  # Of an overview.
_ROWS_AT_ONCE = 5000
_STEP = 1e-4  # rad or m, of the differences that give a coupled coordinate's rates


@dataclass(frozen=True, eq=False)
class Plan:
    """What a stage could not make is None or empty.

    Attributes:
        summary: What summary.json holds.
        robot: With the limits that were used.
        scene: None if collisions were not checked.
        targets: (n, 4, 4).
        path: The geometric path, or its failure.
        failure: Where the path breaks, or the load cannot be held.
        trajectory: Also one that fails a check.
        slow_down: By how much the given times must be stretched; 1 if they need not.
        checks: By name.
        feedback: The simulated tracking, if it was run.
        stages: Of a program: its parts, each with the scene and the load of its time.
    """

    summary: Summary
    robot: Robot
    scene: CollisionScene | None
    targets: Floats
    path: PathPlan
    failure: PathFailure | None
    trajectory: Trajectory | None = None
    slow_down: float = math.nan
    checks: Mapping[str, Check] = field(default_factory=dict)
    feedback: FeedbackCheck | None = None
    stages: tuple[Stage, ...] = ()

    def _scenes(self, time: Floats) -> list[tuple[CollisionScene, Flags]]:
        """Each with the times that it holds for."""
        which = np.searchsorted([stage.start for stage in self.stages[1:]], time, "right")
        scenes = [stage.scene for stage in self.stages] or [self.scene]
        return [(scene, which == n) for n, scene in enumerate(scenes) if scene and (which == n).any()]

    @property
    def success(self) -> bool:
        return self.trajectory is not None and self.summary.verdict is not Verdict.FAIL

    @property
    def target_times(self) -> Floats:
        """(n,), s: when each target is passed. NaN without a trajectory."""
        if self.trajectory is None:
            return np.full(len(self.targets), np.nan)
        is_last = self.path.s >= self.trajectory.path.s[-1]
        return np.where(is_last, self.trajectory.duration, self.trajectory._law.passes(self.path.s))

    def _place_at(self, time: float) -> str:
        assert self.trajectory
        return describe_place(self.path.place(float(self.trajectory.at(time).s)))

    @property
    def status(self) -> str:
        """Either "solved", or the code of the first finding that fails it."""
        return next((f.code for f in self.summary.findings if f.severity is Severity.FAIL), "solved")


def overview(trajectory: Trajectory) -> Motion:
    """At 1 kHz, or less for a long motion."""
    return trajectory.at(
        np.linspace(0, trajectory.duration, int(np.clip(1000 * trajectory.duration, 200, _MOST_SAMPLES)))
    )


def check_metrics(checks: Mapping[str, Check]) -> dict[str, Any]:
    parts = ("status", "value", "limit", "margin", "unit", "joint", "time")
    return {name: {part: getattr(check, part) for part in parts} for name, check in checks.items()}


def plan_metrics(plan: Plan) -> dict[str, Any]:
    metrics: dict[str, Any] = {"targets": len(plan.targets), "duration": None}
    if failure := plan.failure:
        place = {"target": failure.target + 1, "position": failure.position.tolist(), "q": failure.q.tolist()}
        metrics["failure"] = {"code": failure.code, **place}
    if not (trajectory := plan.trajectory):
        return metrics
    motion, names = overview(trajectory), plan.robot.model.velocity_names
    columns = {"velocity": motion.v, "acceleration": motion.a}
    if has_torques(plan.robot):
        motors = motor_loads(plan.robot, motion.tau, motion.v, motion.a)
        columns |= {
            "torque": motion.tau,
            "motor_torque": motors.torque,
            "motor_speed": motors.speed,
            "current": motors.current,
        }
        metrics["rms_motor_torque"] = dict(zip(names, motors.rms_torque(motion.time).tolist(), strict=True))
    return metrics | {
        "duration": trajectory.duration,
        "slow_down": plan.slow_down,
        "stops": len(trajectory.path.stops) - 2,
        "detours": (plan.path.detours + 1).tolist(),
        "checks": check_metrics(plan.checks),
        "peaks": {
            kind: dict(zip(names, np.abs(values).max(axis=0).tolist(), strict=True)) for kind, values in columns.items()
        },
        "feedback": plan.feedback and plan.feedback.metrics(),
        "target_times": plan.target_times.tolist(),
    }


def write_trajectory(path: Path, trajectory: Trajectory, rate: float) -> None:
    """Coupled coordinates come last, and have no torque. Torques that are not known are left blank."""
    model, is_weighed = trajectory.robot.model, has_torques(trajectory.robot)
    coupled = [at for at, name in enumerate(model.all_coordinate_names) if name not in model.coordinate_names]
    labels = [f"{kind}_{name}" for name in model.coordinate_names for kind in ("q", "v", "a", "tau")]
    labels += [f"{kind}_{model.all_coordinate_names[at]}" for at in coupled for kind in "qva"]
    row = "%.12g" + (",%.10g" * 3 + (",%.10g" if is_weighed else ",")) * model.nq + ",%.10g" * 3 * len(coupled) + "\n"
    count = math.ceil(rate * trajectory.duration - 1e-9) + 1
    with atomic_writer(path) as stream:
        csv.writer(stream, lineterminator="\n").writerow(["time", *labels])
        for first in range(0, count, _ROWS_AT_ONCE):
            motion = trajectory.at(np.arange(first, min(first + _ROWS_AT_ONCE, count)) / rate)
            by_joint = np.stack([motion.q, motion.v, motion.a, *([motion.tau] if is_weighed else [])], axis=-1)
            blocks = [
                motion.time[:, None],
                by_joint,
                *([_coupled_motion(trajectory, motion)[:, coupled]] if coupled else []),
            ]
            values = np.hstack([block.reshape(len(by_joint), -1) for block in blocks]) + 0.0
            stream.write(row * len(values) % tuple(values.ravel().tolist()))


def _coupled_motion(trajectory: Trajectory, motion: Motion) -> Floats:
    """g(q), g' v and g' a + g'' v v, (n, all coordinates, 3)."""
    model = trajectory.robot.model
    full = all_coordinates(model, motion.q)

    def derivatives(along: Floats) -> tuple[Floats, Floats]:
        size = np.maximum(np.abs(along).max(axis=1, keepdims=True), 1e-12) / _STEP
        ahead, behind = (all_coordinates(model, motion.q + sign * along / size) for sign in (1, -1))
        return (ahead - behind) / 2 * size, (ahead - 2 * full + behind) * size**2

    speed, bend = derivatives(motion.v)
    return np.stack([full, speed, derivatives(motion.a)[0] + bend], axis=-1)
