"""What a step of differential IK returns."""

from collections.abc import Sized
from enum import StrEnum
from typing import Any, Protocol

import numpy as np

from ...base.arrays import Flags, Floats, InArrays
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


class DifferentialStatus(StrEnum, metaclass=InArrays):
    """What a step of differential IK achieved.

    Attributes:
        SOLVED: The command is met in full.
        SCALED: It is met in part. In the mode "direction" the twist is parallel to it.
        DEFLECTED: Only in the mode "direction": no parallel twist was possible, so this is the nearest.
        RECOVERING: The state is outside a limit or within the clearance, and is being brought back.
        STUCK: At rest, short of the command.
        NO_SOLUTION: The limits contradict one another. The step brakes; see `active_limits`.
        INVALID_TARGET: Only in a batch: this row's target or twist holds NaN or infinity. The step brakes.
    """

    SOLVED = "solved"
    SCALED = "scaled"
    DEFLECTED = "deflected"
    RECOVERING = "recovering"
    STUCK = "stuck"
    NO_SOLUTION = "no_solution"
    INVALID_TARGET = "invalid_target"


_STATUSES = np.array(list(DifferentialStatus), object)  # In the core's order, as are these:
_LIMIT_KINDS = ("lower", "upper", "velocity", "acceleration", "jerk", "constraint", "collision")


class DifferentialStep:
    """The next command, and how well it serves. What a control loop seldom reads is worked out when it is read.

    Of a batch, each has its axes in front, and what is a word or a tuple for one step is an array of these.

    Attributes:
        q: (nq,), the position after the step: `integrate(model, q, v * dt)`.
        v: (nv,), the velocity during it.
        a: (nv,), the change of velocity, over dt.
        status: See `DifferentialStatus`.
        scale: From 0 to 1, the share of the command that is achieved, measured along it. A pose commands the twist
            that would reach it in one step.
    """

    __slots__ = ("_errors", "_met", "_servo", "a", "q", "scale", "status", "v")

    q: Floats
    v: Floats
    a: Floats
    status: Any
    scale: Any

    def __init__(self, servo: Servo, found: tuple[Any, ...]) -> None:
        self.q, self.v, self.a, status, self.scale, self._errors, self._met = found
        self.status = _STATUSES[status]
        self._servo = servo

    @property
    def success(self) -> Any:
        """The command is met, in full or in part, and no limit is broken: "solved", "scaled" or "deflected"."""
        return (self.status == "solved") | (self.status == "scaled") | (self.status == "deflected")

    @property
    def position_error(self) -> Floats:
        """(frames,), m, from each frame at `q` to its target, over the axes that count. Without targets: its travel."""
        return self._errors[..., 0, : len(self._servo.frames)]

    @property
    def orientation_error(self) -> Floats:
        """(frames,), rad, likewise."""
        return self._errors[..., 1, : len(self._servo.frames)]

    @property
    def center_of_mass_error(self) -> Any:
        """In m, likewise; 0 where there is no such task."""
        servo = self._servo
        return self._errors[..., 0, len(servo.frames) : self._errors.shape[-1] - len(servo.tasks)].sum(axis=-1)

    @property
    def task_error(self) -> Floats:
        """(tasks,): the length of each `Task`'s error at `q`, in its own unit."""
        return np.apply_along_axis(self._servo._task_errors, -1, self.q)

    @property
    def active_limits(self) -> Any:
        """The limits that the step met or broke, each as (kind, what).

        The kinds "lower", "upper", "velocity", "acceleration" and "jerk" come with a coordinate's name; the first two
        begin where it has to brake. "constraint" comes with a row's index, and "collision" with two shapes' names.
        """
        if self.q.ndim == 1:
            return tuple(map(self._limit, self._met.tolist()))
        limits = np.empty(self.status.size, object)
        limits.fill(())
        for row, code in self._met.reshape(-1, 2).tolist():
            limits[row] += (self._limit(code),)
        return limits.reshape(self.status.shape)

    @property
    def least_singular_value(self) -> Any:
        """Of the tasks' Jacobian at `q`, without weights, and among the directions that it has in general."""
        return np.apply_along_axis(self._servo._least_singular_value, -1, self.q)[()]

    def _limit(self, code: int) -> tuple[str, str | int | tuple[str, str]]:
        servo, index, kind = self._servo, code // 8, _LIMIT_KINDS[code % 8]
        if kind == "collision" and servo.scene:
            return kind, servo.scene.pairs[index]
        return kind, index if kind == "constraint" else servo.model.velocity_names[index]

    def _demote(self, is_short: Flags) -> None:
        status = np.array(self.status, object)
        status[is_short & (status == "solved")] = DifferentialStatus.SCALED
        self.status = status[()]

    def __repr__(self) -> str:
        if self.q.ndim > 1:
            return f"<DifferentialStep of a batch {self.status.shape}: {self.success.sum()} succeed>"
        return f"<DifferentialStep {self.status}: scale {self.scale:.3g}, {len(self._met)} active limits>"
