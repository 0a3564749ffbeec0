"""What a step of differential IK returns."""

from collections.abc import Sized
from enum import StrEnum
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ...base.arrays import Floats
from ...collision.scene import CollisionScene
from ...model.model import Model


class Servo(Protocol):
    """What a step asks of the `DifferentialIK` that took it."""

    model: Model
    scene: CollisionScene | None

    @property
    def frames(self) -> Sized: ...
    @property
    def tasks(self) -> Sized: ...
    def _least_singular_value(self, q: Floats) -> float: ...
    def _task_errors(self, q: Floats) -> Floats: ...


class DifferentialStatus(StrEnum):
    """What a step of differential IK achieved.

    Attributes:
        SOLVED: The command is met in full.
        SCALED: It is met in part. In the mode "direction" the twist is parallel to it.
        DEFLECTED: Only in the mode "direction": no parallel twist was possible, so this is the nearest.
        RECOVERING: The state is outside a limit or within the clearance, and is being brought back.
        STUCK: At rest, short of the command.
        NO_SOLUTION: The limits contradict one another. The step brakes; see `active_limits`.
    """

    SOLVED = "solved"
    SCALED = "scaled"
    DEFLECTED = "deflected"
    RECOVERING = "recovering"
    STUCK = "stuck"
    NO_SOLUTION = "no_solution"


_STATUSES = tuple(DifferentialStatus)  # In the core's order, as are these:
_LIMIT_KINDS = ("lower", "upper", "velocity", "acceleration", "constraint", "collision")


class DifferentialStep:
    """The next command, and how well it serves. What a control loop seldom reads is worked out when it is read.

    Attributes:
        q: (nq,), the position after the step: `integrate(model, q, v * dt)`.
        v: (nv,), the velocity during it.
        status: See `DifferentialStatus`.
        scale: From 0 to 1, the share of the command that is achieved, measured along it. A pose commands the twist
            that would reach it in one step.
    """

    __slots__ = ("_errors", "_met", "_servo", "q", "scale", "status", "v")

    def __init__(self, servo: Servo, row: tuple[Floats, Floats, int, float, Floats, NDArray[np.intc]]) -> None:
        self.q, self.v, status, self.scale, self._errors, self._met = row
        self.status = _STATUSES[status]
        self._servo = servo

    @property
    def success(self) -> bool:
        """The command is met, in full or in part, and no limit is broken: "solved", "scaled" or "deflected"."""
        return self.status in _STATUSES[:3]

    @property
    def position_error(self) -> Floats:
        """(frames,), m, from each frame at `q` to its target, over the axes that count. Without targets: its travel."""
        return self._errors[0, : len(self._servo.frames)]

    @property
    def orientation_error(self) -> Floats:
        """(frames,), rad, likewise."""
        return self._errors[1, : len(self._servo.frames)]

    @property
    def center_of_mass_error(self) -> float:
        """In m, likewise; 0 where there is no such task."""
        return float(self._errors[0, len(self._servo.frames) : self._errors.shape[1] - len(self._servo.tasks)].sum())

    @property
    def task_error(self) -> Floats:
        """(tasks,): the length of each `Task`'s error at `q`, in its own unit."""
        return self._servo._task_errors(self.q)

    @property
    def active_limits(self) -> tuple[tuple[str, str | int | tuple[str, str]], ...]:
        """The limits that the step met or broke, each as (kind, what).

        The kinds "lower", "upper", "velocity" and "acceleration" come with a coordinate's name; the first two begin
        where it has to brake. "constraint" comes with a row's index, and "collision" with the names of two shapes.
        """
        servo = self._servo
        limits: list[tuple[str, str | int | tuple[str, str]]] = []
        for code in self._met.tolist():
            index, kind = code // 8, _LIMIT_KINDS[code % 8]
            if kind == "collision" and servo.scene:
                limits.append((kind, servo.scene.pairs[index]))
            else:
                limits.append((kind, index if kind == "constraint" else servo.model.velocity_names[index]))
        return tuple(limits)

    @property
    def least_singular_value(self) -> float:
        """Of the tasks' Jacobian at `q`, without weights, and among the directions that it has in general."""
        return self._servo._least_singular_value(self.q)

    def __repr__(self) -> str:
        return f"<DifferentialStep {self.status}: scale {self.scale:.3g}, {len(self._met)} active limits>"
