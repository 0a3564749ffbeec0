"""A log's torques beside the motion that goes with them, and what a robot would need for that motion."""

from dataclasses import dataclass, fields

import numpy as np

from ...base.arrays import Flags, Floats, Indices, any_along
from ...base.errors import InputError, listing
from ...dynamics.inverse import inverse_dynamics
from ..setup.drives import Drives
from ..setup.robot import Payload, Robot
from ..setup.torques import joint_torques, motor_loads
from .log import RobotLog
from .motion import Motion

STILL = 0.01  # rad/s or m/s: a slower joint counts as standing.
_AT_ONCE = 20_000  # Rows.


@dataclass(frozen=True, eq=False)
class Samples:
    """One row for each of the log's; all but the first two are (n, nv)."""

    time: Floats
    carried: Floats  # kg, the logged payload; NaN where the robot's own counts
    q: Floats
    v: Floats
    a: Floats
    measured: Floats  # NaN where there is none, where it is saturated, and near the ends
    saturated: Flags

    def rows(self, rows: slice | Flags | Indices) -> "Samples":
        return Samples(*(getattr(self, part.name)[rows] for part in fields(self)))

    def thinned(self, most: int) -> "Samples":
        """At most so many rows, spread over those with a measurement."""
        rows = np.flatnonzero(~np.isnan(self.measured).all(axis=1))
        return self.rows(rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(np.intp)])


def logged_torques(robot: Robot, log: RobotLog) -> Floats | None:
    """The measured torques; failing those, the currents'; failing those, the commanded ones."""
    if log.tau is not None or log.current is None:
        return log.tau_command if log.tau is None else log.tau
    drives = robot.drives
    if unknown := [
        name for name, constant in zip(drives.names, drives.torque_constant, strict=True) if np.isnan(constant)
    ]:
        raise InputError(
            f"the log has currents, but {listing(unknown)} has no torque constant",
            "Give torque_constant and gear_ratio under [drives] in the config.",
        )
    motors = log.current * drives.torque_constant
    lacking = np.isnan(motors) @ (drives.transmission != 0)
    return np.where(lacking, np.nan, np.nan_to_num(motors) @ drives.transmission)


def is_by_current(log: RobotLog) -> bool:
    return log.tau is None and log.current is not None


def take_samples(robot: Robot, log: RobotLog, motion: Motion, delay: float = 0.0) -> Samples:
    """`delay`, s, is how much later than the positions the torques are stamped."""
    if not isinstance(delay, int | float) or not abs(delay) < 10:
        raise InputError(f"the delay is {delay!r}", "Give seconds, from -10 to 10.")
    q, v, a = motion.at(log._clock - delay, abs(delay))
    torques = logged_torques(robot, log)
    if torques is None:
        raise InputError("the log has neither torques nor currents")
    saturated = _clipped(torques, robot.model.effort_limit, v)
    if log.current is not None:
        saturated |= _clipped(log.current, robot.drives.current_limit, v) @ (robot.drives.transmission != 0)
    usable = ~saturated & (motion.settled(log._clock - delay) & ~np.isnan(q[:, 0]))[:, None]
    carried = np.full(len(q), np.nan) if log.payload is None else held(log._clock, log.payload)
    return Samples(log._clock, carried, q, v, a, np.where(usable, torques, np.nan), saturated)


def moves(samples: Samples) -> bool:
    """Whether the arm is in motion for enough of the measured samples to learn from."""
    return int(any_along((np.abs(samples.v) > STILL) & ~np.isnan(samples.measured), 1).sum()) >= 50


def held(time: Floats, values: Floats) -> Floats:
    """Each value of a slow signal holds until the next, and the first one from the start."""
    seen = np.flatnonzero(~np.isnan(values))
    return values[seen[np.maximum(np.searchsorted(time[seen], time, "right") - 1, 0)]] if len(seen) else values


def _clipped(values: Floats, limit: Floats, v: Floats) -> Flags:
    """At the limit, unless the signal goes far past it, so that it is none; or on a flat top while the arm moves."""
    size = np.nan_to_num(np.abs(values))
    flags = (size >= 0.98 * limit) & (np.quantile(size, 0.999, axis=0) < 1.1 * limit)
    moving = any_along(np.abs(v) > 10 * STILL, 1)[:, None]
    for signed in (values, -values):
        top = (signed == np.fmax.reduce(signed)) & (signed > 0.5 * size.max(axis=0))
        lasting = np.count_nonzero(top[1:] & top[:-1] & moving[1:], axis=0)
        varied = np.array([len(np.unique(column[:100_000][~np.isnan(column[:100_000])])) > 50 for column in signed.T])
        flags |= top & (lasting >= max(5, 0.005 * len(values))) & varied
    return flags


def predicted(robot: Robot, samples: Samples, by_current: bool) -> Floats:
    """The joint torques; or, `by_current`, the motors' torques at the joints, which hold the gears' losses too."""
    if len(samples.time) > _AT_ONCE:
        parts = (samples.rows(slice(first, first + _AT_ONCE)) for first in range(0, len(samples.time), _AT_ONCE))
        return np.concatenate([predicted(robot, part, by_current) for part in parts])
    motion = samples.q, samples.v, samples.a
    if np.isnan(samples.carried).all():
        tau = joint_torques(robot, *motion)
    else:
        held = robot.payload if robot.payload and robot.payload.mass else Payload(1.0)
        weight = inverse_dynamics(robot._with(payload=held).loaded, *motion) - inverse_dynamics(robot.model, *motion)
        tau = joint_torques(robot._with(payload=None), *motion) + weight * samples.carried[:, None] / held.mass
    return tau + gear_losses(robot, samples, tau) if by_current else tau


def gear_losses(robot: Robot, samples: Samples, tau: Floats) -> Floats:
    return motor_loads(robot, tau, samples.v, samples.a).torque @ robot.drives.transmission - tau


def drive_terms(drives: Drives) -> list[tuple[str, int]]:
    """The values of the drives that a log can tell, as (attribute, joint)."""
    kinds = ("armature", "damping", "damping_backward", "friction", "friction_backward", "offset")
    coupled = np.flatnonzero(np.count_nonzero(drives.transmission, axis=1) > 1).tolist()
    return [(kind, joint) for joint in range(len(drives.names)) for kind in kinds] + [
        (kind, joint) for joint in coupled for kind in ("motor_damping", "motor_friction")
    ]


def drive_columns(drives: Drives, v: Floats, a: Floats) -> Floats:
    """(n, nv, terms): the torque that a unit of each of `drive_terms` gives."""
    dry, at_motors = np.tanh(v / drives.friction_speed), drives._at_motors(v, "v")
    signals = {
        "armature": drives._at_motors(a, "a"),
        "damping": np.maximum(v, 0),
        "damping_backward": np.minimum(v, 0),
        "friction": np.maximum(dry, 0),
        "friction_backward": np.minimum(dry, 0),
        "offset": np.ones_like(v),
        "motor_damping": at_motors,
        "motor_friction": np.tanh(at_motors / drives.friction_speed),
    }
    terms = drive_terms(drives)
    columns = np.zeros((*v.shape, len(terms)))
    for index, (kind, joint) in enumerate(terms):
        reached = np.flatnonzero(drives._referred[joint]) if kind.startswith(("armature", "motor")) else [joint]
        columns[:, reached, index] = np.outer(signals[kind][:, joint], drives._referred[joint, reached])
    return columns
