"""What bounds the speed of a motion."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Flags, Floats
from ...base.errors import InputError, UnsupportedError
from ...dynamics.loads import pack_loads
from ...model.arguments import as_each
from ...model.description import Kind
from ...model.edits import Limits, values_by_name
from ...model.model import Model
from ..setup.robot import Robot

# Slowing down divides each by this power of the factor; for the drives roughly, and only what motion adds.
POWERS = {"velocity": 1, "acceleration": 2, "jerk": 3, "tool_speed": 1, "torque": 2, "current": 2, "bus_power": 2}
OF_DRIVES = ("torque", "current", "bus_power")


@dataclass(frozen=True, eq=False)
class MotionLimits:
    """Limits beside those that the model and its drives state. None means no limit.

    Attributes:
        jerk: rad/s^3 or m/s^3, as {name: value}, one number for all, or an array.
        tool_speed: m/s, of the origin of the robot's `frame`.
        bus_power: W, drawn by all motors together. What they feed back is not limited.
    """

    jerk: Limits = None
    tool_speed: float | None = None
    bus_power: float | None = None


def sliding(model: Model, names: Sequence[str]) -> Flags:
    """Which of these coordinates or velocities are lengths."""
    return np.isin(names, [c.name for c in model.structure.layout.positions if c.kind is Kind.TRANSLATIONAL])


class Bounds:
    """All limits of one robot.

    Attributes:
        stated: For each of `POWERS`, one limit a joint or one in all; infinite where there is none.
        active: Those of them that bound something, and can be computed.
    """

    def __init__(self, robot: Robot, limits: MotionLimits | None, may_float: bool = False) -> None:
        model, drives = robot.model, robot.drives
        if not isinstance(limits, MotionLimits | None):
            raise InputError(f"limits is a {type(limits).__name__}", "Pass a jointwise.MotionLimits.")
        if model.nq != model.nv and not may_float:
            raise UnsupportedError("a path cannot move a free or ball joint", "Load the robot with a fixed base.")
        limits = limits or MotionLimits()
        jerks = values_by_name(model.structure, limits.jerk, "jerk", model.velocity_names)
        given = {"jerk": [jerks.get(name, math.inf) for name in model.velocity_names]}
        for kind, value in (("tool_speed", limits.tool_speed), ("bus_power", limits.bus_power)):
            given[kind] = as_each(math.inf if value is None else value, kind, 1)
        for kind, values in given.items():
            if min(values) <= 0:
                raise InputError(f"the {kind} limit is {min(values):g}", "Give a number above 0, or None for no limit.")
        self.robot, self.loads = robot, pack_loads(model, robot.loads)
        self.stated: dict[str, Floats] = {
            "velocity": model.velocity_limit,
            "acceleration": model.acceleration_limit,
            "torque": np.where(model.effort_limit > 0, model.effort_limit, np.inf),
            "current": np.where(np.isnan(drives.torque_constant), np.inf, drives.current_limit),
        } | {kind: np.array(values) for kind, values in given.items()}
        self.active = {
            kind: limit
            for kind, limit in self.stated.items()
            if limit.min() < np.inf and not (model.structure.unweighed and kind in OF_DRIVES)
        }
        self.driven = any(kind in self.active for kind in OF_DRIVES)
        self.motors = "current" in self.active or "bus_power" in self.active
        self.dry = bool((drives.friction + drives.friction_backward + drives.motor_friction).any())
        self.rubs = self.dry or bool((drives.damping + drives.damping_backward + drives.motor_damping).any())
        self.linear = not (self.motors or (self.driven and self.rubs))  # In the square of the speed.

    def joint(self, kind: str, column: int) -> str | None:
        return None if kind in ("tool_speed", "bus_power") else self.robot.model.velocity_names[column]

    def unit(self, kind: str, column: int) -> str:
        """Of a limit, or of a joint's "position"."""
        if fixed := {"tool_speed": "m/s", "current": "A", "bus_power": "W", "rms_torque": "N m"}.get(kind):
            return fixed
        model = self.robot.model
        turns = not sliding(model, model.coordinate_names if kind == "position" else model.velocity_names)[column]
        if kind == "torque":
            return "N m" if turns else "N"
        return ("rad" if turns else "m") + {"velocity": "/s", "acceleration": "/s^2", "jerk": "/s^3"}.get(kind, "")
