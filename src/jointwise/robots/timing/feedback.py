"""The feedback check: how a robot that differs from its model follows a trajectory."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Flags, Floats, as_time, freeze
from ...base.errors import InputError, ModelError, UnsupportedError, listing, require_choice
from ...base.findings import Finding, info, warn
from ...kinematics.poses import forward_kinematics
from ...model.arguments import as_finite
from ...model.model import Model
from ...simulation.servo import LOST, Drag, Plan, Plant, Servo, follow, joint_inertias
from ..setup.drives import Drives
from ..setup.passive import passive_torque
from ..setup.robot import Payload, Robot, as_robot
from ..setup.torques import joint_torques, motor_loads

CONTROLLERS = ("computed_torque", "pd")
_MOST_STEPS = 1_000_000
_UNSTATED_FRICTION = 0.05  # Of a joint's peak torque: what `friction_error` is a share of where none is stated.


@dataclass(frozen=True, eq=False)
class Tracking:
    """One simulated run, a row for each step of the controller. Rows after `lost_at` are NaN."""

    q: Floats  # (m, nv)
    error: Floats  # (m, nv), rad or m: simulated minus planned
    torque: Floats  # (m, nv), N m or N: what the drives gave
    correction: Floats  # (m, nv): `torque` minus the feed-forward
    saturated: Flags  # (m, nv)
    tool_error: Floats  # (m,), m
    lost_at: float | None  # s: when a joint was 1 rad or 1 m off

    @property
    def peak_error(self) -> float:
        return float(np.nanmax(np.abs(self.error)))

    @property
    def peak_tool_error(self) -> float:
        return float(np.nanmax(self.tool_error))


@dataclass(frozen=True, eq=False)
class FeedbackCheck:
    """How a trajectory is tracked on a model that is wrong on purpose, with and without feedback.

    Attributes:
        time: (m,), s.
        names: One for each column.
        with_feedback: The tracking under the controller.
        without_feedback: The tracking under feed-forward torques alone.
        controller: Either "computed_torque" or "pd".
        stiffness: (nv,): 1/s^2 for computed torque; N m/rad or N/m for PD.
        damping: (nv,): 1/s for computed torque; N m s/rad or N s/m for PD.
        payload_error: kg.
        friction_error: Relative.
        description: The controller and the model's errors, in words.
        findings: What was guessed, repaired or doubted.
    """

    time: Floats
    names: tuple[str, ...]
    with_feedback: Tracking
    without_feedback: Tracking
    controller: str
    stiffness: Floats
    damping: Floats
    payload_error: float
    friction_error: float
    description: str
    findings: tuple[Finding, ...]

    def metrics(self) -> dict[str, Any]:
        def by_joint(values: Floats) -> dict[str, float]:
            return dict(zip(self.names, values.tolist(), strict=True))

        def of(run: Tracking) -> dict[str, Any]:
            return {
                "peak_tool_error": run.peak_tool_error,
                "peak_error": by_joint(np.nanmax(np.abs(run.error), axis=0)),
                "peak_correction": by_joint(np.nanmax(np.abs(run.correction), axis=0)),
                "saturated_share": by_joint(run.saturated.mean(axis=0)),
                "lost_at": run.lost_at,
            }

        return {
            "controller": self.controller,
            "stiffness": by_joint(self.stiffness),
            "damping": by_joint(self.damping),
            "payload_error": self.payload_error,
            "friction_error": self.friction_error,
            "start": float(self.time[0]),
            "end": float(self.time[-1]),
            "with_feedback": of(self.with_feedback),
            "without_feedback": of(self.without_feedback),
        }

    @property
    def success(self) -> bool:
        """The status is solved."""
        return self.status == "solved"

    @property
    def status(self) -> str:
        """Either "solved", or the code of the finding against it: tracking_error."""
        return next((f.code for f in self.findings if f.code == "tracking_error"), "solved")


def check_feedback(
    robot: Robot | Model,
    time: ArrayLike,
    q: ArrayLike,
    v: ArrayLike,
    a: ArrayLike,
    *,
    controller: str = "computed_torque",
    bandwidth: float = 10.0,
    rate: float = 1000.0,
    payload_error: float | None = None,
    friction_error: float = 0.2,
    tolerance: float = 0.005,
    longest: float = 30.0,
) -> FeedbackCheck:
    """Simulate a trajectory, with and without feedback, on a robot that differs from the one that was planned for.

    Args:
        robot: What the controller believes in. Torques saturate at its effort and current limits.
        time: (n,), s.
        q: (n, nv), as are `v` and `a`.
        controller: "computed_torque", or "pd" for feed-forward plus a PD loop on each joint.
        bandwidth: Hz, the natural frequency of the critically damped error.
        rate: Hz, at which the controller runs.
        payload_error: kg more than the stated payload. By default a tenth of it, and at least 1% of the robot's mass.
        friction_error: The true friction is higher by this fraction.
        tolerance: m; a larger error of the tool, with feedback, is a warning.
        longest: s; of a longer motion, only so much round the highest load is simulated.

    Raises:
        ModelError: A joint moves no inertia.
        UnsupportedError: The robot has a closed loop, or a ball or free joint.
    """
    robot = as_robot(robot)
    model = robot.loaded
    model.structure.require_bodies("the feedback check")
    model.structure.require_constraints("the feedback check")
    if model.structure.description.closures or model.nq != model.nv:
        raise UnsupportedError("the feedback check does not simulate closed loops, ball joints or a free base")
    require_choice(controller, CONTROLLERS, "controller")
    for name, value in {"bandwidth": bandwidth, "rate": rate, "tolerance": tolerance, "longest": longest}.items():
        if as_finite(value, name) <= 0:
            raise InputError(f"{name} is {value:g}", "Give a number above 0.")
    if bandwidth > rate / 15:
        cause = f"a controller at {rate:g} Hz cannot have a bandwidth of {bandwidth:g} Hz"
        raise InputError(cause, "Keep the bandwidth under a fifteenth of the rate.")
    if payload_error is None:
        payload_error = max(0.1 * (robot.payload.mass if robot.payload else 0.0), 0.01 * robot.model.total_mass)
    payload_error = float(as_finite(payload_error, "payload_error"))
    friction_error = float(as_finite(friction_error, "friction_error"))

    time = as_time(time)
    if len(time) < 2:
        raise InputError("the trajectory has one sample", "Give at least two.")
    motion = [as_finite(x, name, len(time), model.nv) for x, name in ((q, "q"), (v, "v"), (a, "a"))]
    masses = _masses(robot, motion[0])
    clock = _clock(robot, time, motion, rate, longest)
    plan, step = _plan(robot, time, motion, clock), float(clock[1] - clock[0])
    plant = _wrong_plant(robot, payload_error, friction_error, np.abs(plan.feedforward).max(axis=0))
    servo = _servo(model, masses, controller, 2 * np.pi * bandwidth, step)
    tool = forward_kinematics(model, plan.q, robot.frame)[:, :3, 3]

    def run(servo: Servo, plan: Plan) -> Tracking:
        reached, asked = follow(plant, servo, plan, step)
        torque, error = np.clip(asked, plan.lower, plan.upper), reached - plan.q
        missed = np.linalg.norm(forward_kinematics(model, reached, robot.frame)[:, :3, 3] - tool, axis=1)
        lost = ~(np.abs(error) < LOST).all(axis=1)
        lost_at = float(clock[lost.argmax()]) if lost.any() else None
        saturated = (asked < plan.lower) | (asked > plan.upper)
        freeze(result := Tracking(reached, error, torque, torque - plan.feedforward, saturated, missed, lost_at))
        return result

    closed, opened = run(servo, plan), run(Servo(np.zeros(model.nv), np.zeros(model.nv)), plan)
    law = "Computed torque" if controller == "computed_torque" else "Feed-forward plus a PD loop on each joint"
    description = (
        f"{law}, at {rate:g} Hz with a bandwidth of {bandwidth:g} Hz, saturating at the stated effort and current "
        f"limits. The simulated robot differs from the controller's model by {payload_error:+.3g} kg of payload and "
        f"{friction_error:+.0%} of friction. Its links and gears are rigid, and its sensors exact."
    )
    findings = []
    if clock[-1] - clock[0] < (time[-1] - time[0]) * (1 - 1e-9):
        message = f"The feedback check covers {clock[0]:.4g}-{clock[-1]:.4g} s, round the highest load."
        findings.append(info("feedback_window", message))
    wrong = f"With errors of {payload_error:+.3g} kg in the payload and {friction_error:+.0%} in friction"
    unlimited = None
    if closed.saturated.any() and not _follows(closed, tolerance):
        unlimited = run(servo, plan._replace(lower=plan.lower - np.inf, upper=plan.upper + np.inf))
    findings.append(_verdict(wrong, model, clock, closed, opened, unlimited, tolerance))
    parts = (closed, opened, controller, servo.stiffness, servo.damping, payload_error, friction_error, description)
    freeze(check := FeedbackCheck(clock, model.velocity_names, *parts, tuple(findings)))
    return check


def _clock(robot: Robot, time: Floats, motion: list[Floats], rate: float, longest: float) -> Floats:
    start, end = time[0], time[-1]
    if end - start > longest:
        rows = slice(None, None, 1 + len(time) // 100_000)
        torques = np.abs(joint_torques(robot, *(x[rows] for x in motion)))
        limits = _effort_limits(robot.model)
        shares = torques / limits if np.isfinite(limits).any() else torques
        start = np.clip(time[rows][shares.max(axis=1).argmax()] - longest / 2, start, end - longest)
        end = start + longest
    if (steps := np.ceil((end - start) * rate - 1e-6)) > _MOST_STEPS:
        cause = f"{end - start:g} s at {rate:g} Hz is more than {_MOST_STEPS:,} steps"
        raise InputError(cause, "Lower `rate` or `longest`.")
    return np.linspace(start, end, max(int(steps), 1) + 1)


def _effort_limits(model: Model) -> Floats:
    return np.where(model.effort_limit > 0, model.effort_limit, np.inf)


def _plan(robot: Robot, time: Floats, motion: list[Floats], clock: Floats) -> Plan:
    from scipy.interpolate import CubicHermiteSpline

    rows = slice(max(np.searchsorted(time, clock[0]) - 1, 0), np.searchsorted(time, clock[-1]) + 1)
    q, v, a = (x[rows] for x in motion)
    position, speed = CubicHermiteSpline(time[rows], q, v), CubicHermiteSpline(time[rows], v, a)
    speeds = speed(clock)
    # A torque that is held for a step is that of its middle, for the step's mean acceleration.
    middle = np.minimum(clock + (clock[1] - clock[0]) / 2, clock[-1])
    mean = np.vstack([np.diff(speeds, axis=0) / np.diff(clock)[:, None], speed(clock[-1], 1)])
    torque = joint_torques(robot, position(middle), held := speed(middle), mean)
    # The simulated robot has no springs, so their torque is taken from what the drives give and can give.
    given = (torque, *_bounds(robot, torque, held, mean))
    return Plan(
        position(clock), speeds, mean, *(part - passive_torque(robot.model, position(middle)) for part in given)
    )


def _bounds(robot: Robot, torque: Floats, v: Floats, a: Floats) -> tuple[Floats, Floats]:
    """The joint torques that the drives can give along the plan."""
    drives, limit = robot.drives, np.broadcast_to(_effort_limits(robot.model), torque.shape)
    lower, upper = -limit, limit.copy()
    most = drives.current_limit * drives.torque_constant
    if np.isfinite(most).any():
        # A motor's torque is linear in its joint's on either side of the torque that loads no gear.
        idle = drives.rotor_torque(a) + drives._motor_drag(v) @ drives._referred
        motors, geared = motor_loads(robot, idle, v, a), (torque - idle) @ drives._to_motors
        for sign in (-1, 1):
            room = sign * most - motors.torque
            loss = np.where(room * motors.speed >= 0, 1 / drives.efficiency, drives.efficiency_backdriven)
            bound = torque + (room / np.maximum(loss, 1e-12) - geared) * drives.gear_ratio
            rising = np.isfinite(most) & (sign * drives.gear_ratio > 0)
            upper = np.where(rising, np.minimum(upper, bound), upper)
            lower = np.where(np.isfinite(most) & ~rising, np.maximum(lower, bound), lower)
    locked = ~_free(robot.model)
    return np.where(locked, -np.inf, np.minimum(lower, upper)), np.where(locked, np.inf, upper)


def _wrong_plant(robot: Robot, payload_error: float, friction_error: float, peaks: Floats) -> Plant:
    payload = robot.payload or Payload(0.0)
    if (mass := payload.mass + payload_error) < 0:
        raise InputError(f"a payload_error of {payload_error:g} kg leaves a payload of {mass:g} kg", "Raise it.")
    if friction_error < -1:
        raise InputError(f"friction_error is {friction_error:g}", "Give a fraction from -1, such as 0.2 for 20% more.")
    inertia = np.multiply(payload.inertia, mass / payload.mass if payload.mass else 1.0)
    heavier = robot._with(payload=replace(payload, mass=mass, inertia=inertia)) if payload_error else robot
    drives = robot.drives
    drags = _drags(drives, 1 + friction_error, max(friction_error, 0.0) * _UNSTATED_FRICTION * peaks)
    return Plant(heavier.loaded, drives.rotor_torque(np.eye(len(peaks))), drives.offset, drags, robot.loads)


def _drags(d: Drives, factor: float, unstated: Floats) -> list[Drag]:
    dry = np.column_stack([d.friction, d.friction_backward]) * factor
    bare = ~dry.any(axis=1) & (d.motor_friction == 0)
    dry[bare] = unstated[bare, None]
    viscous = np.column_stack([d.damping, d.damping_backward]) * factor
    at_motors = (np.column_stack([x, x]) * factor for x in (d.motor_friction, d.motor_damping))
    return [
        Drag(direction.tolist(), (dry_pair[0], dry_pair[1]), (wet[0], wet[1]), onset)
        for parts in ((np.eye(len(dry)), dry, viscous), (d._referred, *at_motors))
        for direction, dry_pair, wet, onset in zip(*parts, d.friction_speed, strict=True)
        if dry_pair.any() or wet.any()
    ]


def _free(model: Model) -> Flags:
    return ~np.isin(model.velocity_names, model.locked_names)


def _masses(robot: Robot, q: Floats) -> Floats:
    """Of the joints that are not locked, with their rotors, in some of the poses."""
    model, free = robot.loaded, _free(robot.model)
    rotors = robot.drives.rotor_torque(np.eye(model.nv))
    if not free.any():
        raise ModelError("the robot has no joint that can move", path=model.structure.path)
    masses = (model.structure.tree.mass_matrix(q[:: 1 + len(q) // 200]) + rotors)[:, free][:, :, free]
    values, vectors = np.linalg.eigh(masses)
    for n in np.flatnonzero(values[:, 0] <= 1e-12 * values[:, -1]):
        names = np.array(model.velocity_names)[free][np.abs(vectors[n, :, 0]) > 0.1]
        cause = f"the feedback check needs inertias, and a motion of {listing(names.tolist())} has none"
        raise ModelError(
            cause, "Give the links mass and inertia, or the drives an armature.", path=model.structure.path
        )
    return masses


def _servo(model: Model, masses: Floats, controller: str, frequency: float, step: float) -> Servo:
    inertias = _free(model).astype(float)
    if controller == "pd":
        inertias[_free(model)] = joint_inertias(masses, frequency, step)
    return Servo(frequency**2 * inertias, 2 * frequency * inertias, None if controller == "pd" else model)


def _follows(run: Tracking, tolerance: float) -> bool:
    return run.lost_at is None and run.peak_tool_error <= tolerance


def _verdict(
    wrong: str,
    model: Model,
    clock: Floats,
    closed: Tracking,
    opened: Tracking,
    unlimited: Tracking | None,
    tolerance: float,
) -> Finding:
    def outcome(run: Tracking) -> str:
        if run.lost_at is not None:
            return f"the motion is lost at {run.lost_at:.3g} s"
        return f"the tool strays by {1000 * run.peak_tool_error:.3g} mm at {clock[run.tool_error.argmax()]:.3g} s"

    names = model.velocity_names
    worst = names[np.nanmax(np.abs(closed.error), axis=0).argmax()]
    message = (
        f"{wrong}, {outcome(closed)} under feedback; without feedback {outcome(opened)}. Under feedback the largest "
        f"joint error is {closed.peak_error:.2g} {'rad' if worst in model.structure.angles.turning else 'm'}, "
        f"in {worst}."
    )
    shares = closed.saturated.mean(axis=0)
    spans = (f"{names[n]} ({shares[n]:.1%} of the time)" for n in np.argsort(-shares) if shares[n])
    saturation = f" These drives saturate: {listing(spans, most=4)}." * bool(shares.any())
    if _follows(closed, tolerance):
        return info("feedback_tracking", message + saturation, closed.peak_tool_error, "m")
    if unlimited and (_follows(unlimited, tolerance) or unlimited.peak_tool_error < closed.peak_tool_error / 2):
        remedy = f" Without their limits {outcome(unlimited)}: slow the motion down, to leave torque for feedback."
    else:
        remedy = " The feedback is too soft for these errors: raise its bandwidth, or identify the model."
    return warn("tracking_error", message + saturation + remedy, closed.peak_tool_error, "m")
