"""What a robot recorded."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...base.arrays import Floats, as_floats, as_time, freeze
from ...base.errors import InputError, UnsupportedError
from ...base.findings import Finding
from ...model.model import Model
from .motion import Motion

PER_JOINT = ("q", "tau", "current", "q_desired", "tau_command", "temperature")


@dataclass(frozen=True, eq=False)
class RobotLog:
    """Signals with one row for each time stamp. NaN marks no sample, so each signal may have a rate of its own.

    Attributes:
        time: (n,), s, increasing; need not be even.
        q: (n, nv), measured, in the model's order.
        tau: (n, nv), N m or N, measured.
        current: (n, nv), A; stands in for a missing `tau`.
        q_desired: (n, nq), rad or m.
        tau_command: (n, nv), N m or N.
        pose: (n, 4, 4), of the tool frame, measured in the world; the axes may be NaN throughout.
        pose_desired: (n, 4, 4), of the tool in the world.
        payload: (n,), kg.
        temperature: (n, nv), in any unit.
        status: (n,), of the robot's solver or controller.
        findings: What was guessed, repaired or doubted.
    """

    time: Floats
    q: Floats
    tau: Floats | None = None
    current: Floats | None = None
    q_desired: Floats | None = None
    tau_command: Floats | None = None
    pose: Floats | None = None
    pose_desired: Floats | None = None
    payload: Floats | None = None
    temperature: Floats | None = None
    status: Sequence[str] | None = None
    findings: tuple[Finding, ...] = ()

    def __post_init__(self) -> None:
        vars(self).update(time=as_time(self.time).copy(), q=as_floats(self.q, "q"))
        count = len(self.time)
        shapes = dict.fromkeys(PER_JOINT, (count, self.q.shape[-1] if self.q.ndim > 1 else 1))
        for name, shape in (
            shapes | {"pose": (count, 4, 4), "pose_desired": (count, 4, 4), "payload": (count,)}
        ).items():
            if (given := getattr(self, name)) is not None:
                vars(self)[name] = values = as_floats(given, name).copy()
                if values.shape != shape:
                    raise InputError(f"{name} has shape {values.shape}, where {shape} is needed")
                if (np.abs(values) > 1e12).any():
                    raise InputError(f"{name} holds an infinite or huge value", "Mark a missing sample with NaN.")
        if self.payload is not None and (self.payload < 0).any():
            raise InputError("the payload is negative", "Give its mass in kg, and 0 where there is none.")
        if self.status is not None:
            vars(self)["status"] = np.array(self.status, dtype=str)
            if np.shape(self.status) != (count,):
                raise InputError(f"status has shape {np.shape(self.status)}, where {(count,)} is needed")
        freeze(self)

    @cached_property
    def _clock(self) -> Floats:
        """From zero, since stamps counted from 1970 leave too few digits for an even grid."""
        return self.time - self.time[0]

    def _motion(self, cutoff: float | None) -> Motion:
        """The measured positions on `_clock`, filtered. The last answer is kept."""
        kept = vars(self).get("_kept")
        if kept is None or (cutoff != kept[0] and cutoff != kept[1].cutoff):
            vars(self)["_kept"] = kept = cutoff, Motion(self._clock, self.q, cutoff)
        return kept[1]


def require_plain_joints(model: Model) -> None:
    if model.nq != model.nv or not model.nv or model.structure.description.closures:
        raise UnsupportedError(
            "a log can be compared only with a fixed robot that has joints, and no ball joint or closed loop",
            path=model.structure.path,
        )


def require_log(model: Model, log: RobotLog) -> None:
    require_plain_joints(model)
    if not isinstance(log, RobotLog):
        raise InputError(f"the log is a {type(log).__name__}", "Pass what jointwise.read_robot_log returns.")
    if log.q.shape[1] != model.nv:
        raise InputError(f"the log has {log.q.shape[1]} joints, and the model has {model.nv}")
