"""The torques that a motion needs, by cause, and what they ask of the motors."""

from collections.abc import Iterable
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Floats, as_floats, as_time
from ...base.errors import InputError
from ...dynamics.inverse import inverse_dynamics, inverse_dynamics_terms
from ...dynamics.loads import Load
from ...model.model import Model
from .passive import passive_torque
from .robot import Robot, as_robot


@dataclass(frozen=True, eq=False)
class TorqueTerms:
    """The parts of `joint_torques`, each (..., nv), N m or N. They add up to `total`.

    Attributes:
        inertia: M(q) a of the links, as are the next two without the payload.
        velocity: Coriolis and centrifugal.
        gravity: (..., nv): what holds the weight.
        payload: Its weight and its inertia.
        external: (..., nv): what resists the external loads.
        rotor: (..., nv): what accelerates the rotors.
        friction: (..., nv): what overcomes friction.
        offset: (..., nv): the drives' constant torques.
        passive: Against springs and weight compensation.
    """

    inertia: Floats
    velocity: Floats
    gravity: Floats
    payload: Floats
    external: Floats
    rotor: Floats
    friction: Floats
    offset: Floats
    passive: Floats

    @property
    def total(self) -> Floats:
        return np.sum([getattr(self, term.name) for term in fields(self)], axis=0)


@dataclass(frozen=True, eq=False)
class MotorLoads:
    """What each motor does, (..., nv). A motor has the name and the place of its joint.

    Attributes:
        torque: N m.
        speed: rad/s.
        current: A; NaN without a torque constant.
        power: W, drawn from the bus: mechanical, plus the windings' loss where known. Negative when it brakes.
    """

    torque: Floats
    speed: Floats
    current: Floats
    power: Floats

    @property
    def bus_power(self) -> Floats:
        """(...,), W: the motors share one bus, so one that brakes feeds the others."""
        return self.power.sum(axis=-1)

    def rms_torque(self, time: ArrayLike) -> Floats:
        """(nv,), N m, over a motion with one row for each of `time`. Over `rated_torque`, it is the RMS load."""
        time = as_time(time)
        if self.torque.shape[:-1] != time.shape or len(time) < 2:
            raise InputError(f"{len(time)} times do not span torques of shape {self.torque.shape}")
        squares = self.torque**2
        return np.sqrt(np.diff(time) @ (squares[1:] + squares[:-1]) / (2 * (time[-1] - time[0])))


def joint_torques(robot: Robot | Model, q: ArrayLike, v: ArrayLike, a: ArrayLike, loads: Iterable[Load] = ()) -> Floats:
    """All that the drives must give, (..., nv), at the joints. `loads` act beside the robot's own."""
    robot = as_robot(robot)
    drives, rigid = robot.drives, inverse_dynamics(robot.loaded, q, v, a, (*robot.loads, *loads))
    return rigid + drives.rotor_torque(a) + drives.friction_torque(v) + drives.offset + _passive(robot, q)


def torque_terms(
    robot: Robot | Model, q: ArrayLike, v: ArrayLike, a: ArrayLike, loads: Iterable[Load] = ()
) -> TorqueTerms:
    """`joint_torques`, split by cause."""
    robot = as_robot(robot)
    drives, links = robot.drives, inverse_dynamics_terms(robot.model, q, v, a, (*robot.loads, *loads))
    payload = (
        inverse_dynamics(robot.loaded, q, v, a) - inverse_dynamics(robot.model, q, v, a)
        if robot.loaded is not robot.model
        else 0.0
    )
    parts = (links.inertia, links.velocity, links.gravity, payload, links.external)
    parts_of_drives = (drives.rotor_torque(a), drives.friction_torque(v), drives.offset, _passive(robot, q))
    return TorqueTerms(*(np.broadcast_to(part, links.inertia.shape) for part in (*parts, *parts_of_drives)))


def _passive(robot: Robot, q: ArrayLike) -> Floats | float:
    return passive_torque(robot.model, as_floats(q, "q", (robot.model.nq,)))


def motor_loads(robot: Robot | Model, tau: ArrayLike, v: ArrayLike, a: ArrayLike) -> MotorLoads:
    """The motors' side of the joint torques `tau`, (..., nv), as `joint_torques` gives them.

    What passes through a gear is divided by `efficiency` while the motor drives the load or holds it, and multiplied
    by `efficiency_backdriven` while the load drives the motor. The rotor's own inertia and drag do not pass through.
    """
    drives = as_robot(robot).drives
    speed = drives._at_motors(v, "v") * drives.gear_ratio
    at_motors = (drives._at_motors(a, "a") * drives.armature + drives._motor_drag(v)) / drives.gear_ratio
    geared = as_floats(tau, "tau", (len(drives.names),)) @ drives._to_motors - at_motors
    torque = at_motors + geared * np.where(geared * speed >= 0, 1 / drives.efficiency, drives.efficiency_backdriven)
    current = torque / drives.torque_constant
    copper = drives.resistance * np.where(np.isnan(drives.torque_constant), 0.0, current) ** 2
    return MotorLoads(torque, np.broadcast_to(speed, torque.shape), current, torque * speed + copper)
