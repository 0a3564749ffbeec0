"""What `check` found, and its forms for programs: the metrics and loads.csv."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ...base.arrays import Flags, Floats
from ...base.findings import Severity
from ...collision.parts import Part
from ...collision.scene import CollisionScene
from ...io.text.spreadsheets import write_csv
from ...report.summary import Summary, Verdict
from ..motions.samples import Samples
from ..motions.support import FloorLoads, Support
from ..setup.robot import Robot
from ..timing.checks import Check
from ..timing.feedback import FeedbackCheck
from .plan import check_metrics


@dataclass(frozen=True, eq=False)
class MotionCheck:
    """Whether a robot can do a motion.

    Attributes:
        summary: What summary.json holds.
        robot: With the limits that are stated.
        scene: None if collisions were not checked.
        checks: By name.
        tau: (n, nv), N m or N; NaN where it is not known.
        slow_down: By how much the times must be stretched to mend all that depends on speed: 1 if they need not be,
            and infinite if that does not help.
        loads: Of a robot on its feet: each frame's status and forces.
        feedback: The simulated tracking, if it was run.
    """

    summary: Summary
    robot: Robot
    scene: CollisionScene | None
    checks: Mapping[str, Check]
    tau: Floats
    slow_down: float
    loads: FloorLoads | None
    feedback: FeedbackCheck | None
    _samples: Samples = field(repr=False)
    _support: Support | None = field(repr=False)
    _parts: tuple[Part, ...] = field(repr=False)

    @property
    def time(self) -> Floats:
        """(n,), s."""
        return self._samples.time

    @property
    def q(self) -> Floats:
        """(n, nq)."""
        return self._samples.q

    @property
    def v(self) -> Floats:
        """(n, nv), by differences, as is `a`."""
        return self._samples.v

    @property
    def a(self) -> Floats:
        """(n, nv)."""
        return self._samples.a

    @property
    def contacts(self) -> dict[str, Flags]:
        """By foot, (n,): where it can carry load."""
        support = self._support
        return dict(zip((sole.frame for sole in support.soles), support.planted.T, strict=True)) if support else {}

    @property
    def success(self) -> bool:
        return self.summary.verdict is not Verdict.FAIL

    @property
    def status(self) -> str:
        """Either "solved", or the code of the first finding that fails it."""
        return next((f.code for f in self.summary.findings if f.severity is Severity.FAIL), "solved")


def motion_metrics(result: MotionCheck) -> dict[str, Any]:
    names = result.robot.model.velocity_names
    joints = [at for at, name in enumerate(names) if name not in result.robot.model.structure.angles.root]
    columns = {"velocity": result.v, "acceleration": result.a, "torque": result.tau}
    metrics = {
        "frames": len(result.time),
        "duration": float(np.ptp(result.time)),
        "slow_down": result.slow_down if math.isfinite(result.slow_down) else None,
        "checks": check_metrics(result.checks),
        "peaks": {
            kind: {names[at]: float(np.fmax.reduce(np.abs(x[:, at]))) for at in joints} for kind, x in columns.items()
        },
        "feedback": result.feedback and result.feedback.metrics(),
    }
    if loads := result.loads:
        metrics["feasible"] = float(loads.feasible.mean())
        metrics["frames_by_status"] = {
            str(status): int(n) for status, n in zip(*np.unique(loads.status, return_counts=True), strict=True)
        }
        metrics["in_contact"] = {frame: float(flags.mean()) for frame, flags in result.contacts.items()}
    return metrics


def write_loads(path: Path, result: MotionCheck) -> None:
    model, loads = result.robot.model, result.loads
    columns: list[tuple[str, np.ndarray]] = [("time", result.time)]
    columns += [("status", loads.status)] if loads else []
    for at, name in enumerate(model.velocity_names):
        columns += [(f"tau_{name}", result.tau[:, at])] * (name not in model.structure.angles.root)
    for n, frame in enumerate(result.contacts):
        assert loads
        for kind, values in ("force", loads.force), ("moment", loads.moment):
            columns += [(f"{kind}_{frame}_{axis}", values[:, n, at] + 0.0) for at, axis in enumerate("xyz")]
    write_csv(path, columns)
