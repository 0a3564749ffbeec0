"""From moves to one timed and checked trajectory."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Floats
from ...base.errors import InputError
from ...base.findings import Finding, info, warn
from ...collision.scene import CollisionScene
from ...kinematics.poses import forward_kinematics, jacobian
from ...model.arguments import as_finite
from ...model.model import Model
from ..planning.detours import require_plain
from ..planning.planner import TOLERANCE, legal_start
from ..planning.result import PathFailure, PathPlan, describe_place
from ..planning.task import RADIANS_A_METRE
from ..setup.robot import Robot, as_robot
from ..timing.checks import Check, CheckStatus, check_trajectory, heating_check
from ..timing.demands import PARTS, CannotHoldError, slow_down
from ..timing.laws import Law, joined, through
from ..timing.limits import Bounds, MotionLimits
from ..timing.pacing import AIM
from ..timing.paths import Curve, JointPath, path_along
from ..timing.timing import quickest
from ..timing.trajectory import Trajectory
from .braking import braking
from .cell import Cell
from .legs import Leg, Router
from .moves import Move, Stuck

MAX_MOVES = 10_000
_KEPT = 0.97  # Of a stated speed.


@dataclass(frozen=True, eq=False)
class Stage:
    """A part of a program that ends at rest.

    Attributes:
        start: s, in the whole trajectory.
        trajectory: Its own, from time 0. Its robot has what is held.
        scene: With all objects where they then are. Pairs that may touch count as farther apart than they are.
    """

    start: float
    trajectory: Trajectory
    scene: CollisionScene | None


@dataclass(frozen=True, eq=False)
class ProgramPlan:
    """What `plan_program` found. Check `success`.

    Attributes:
        path: The whole geometric path, with each move's `s`; or the `failure`.
        trajectory: None after a failure. Its torques allow for what is held at each time.
        stages: Its parts.
        checks: By name, the worst of all stages.
        findings: What was guessed, repaired or doubted.
    """

    path: PathPlan
    trajectory: Trajectory | None = None
    stages: tuple[Stage, ...] = ()
    checks: Mapping[str, Check] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()

    @property
    def failure(self) -> PathFailure | None:
        return self.path.failure

    @property
    def success(self) -> bool:
        return self.trajectory is not None and all(c.status is not CheckStatus.FAILED for c in self.checks.values())


def plan_program(
    robot: Robot | Model,
    moves: Sequence[Move],
    *,
    start: ArrayLike | None = None,
    start_velocity: ArrayLike | None = None,
    start_acceleration: ArrayLike | None = None,
    scene: CollisionScene | None = None,
    masses: Mapping[str, float] | None = None,
    work_frame: str | None = None,
    limits: MotionLimits | None = None,
    clearance: float = 0.0,
    match: Literal["pose", "position_axis", "position"] = "pose",
    axis: str | ArrayLike = "z",
    tolerance: float = TOLERANCE,
    seed: int = 0,
    **checked: Any,
) -> ProgramPlan:
    """Plan, time and check a program. The way to its first target is a joint move.

    Args:
        robot: Its `frame` is the tool.
        moves: In order.
        start: (nq,). Without it the program begins at its first target.
        start_velocity: (nv,). A robot that is moving first brakes, within its acceleration and jerk limits.
        start_acceleration: Likewise.
        scene: Its obstacles can be grasped by name.
        masses: kg, by obstacle; they count while it is held.
        work_frame: The frame of the model in which the poses are given, such as a positioner's table.
        limits: Beside the model's own.
        clearance: This and the next four as in `plan_path`.
        match: See there.
        axis: See there.
        tolerance: See there.
        seed: See there.
        checked: `workspace` and `max_condition`, as in `check_trajectory`.

    Raises:
        InputError: A move cannot be meant, such as an arc along a line, or a grasp of what is held.
    """
    robot, limits = as_robot(robot), limits or MotionLimits()
    model = require_plain(robot.model)
    if (
        not isinstance(moves, Sequence)
        or not 0 < len(moves) <= MAX_MOVES
        or not all(isinstance(m, Move) for m in moves)
    ):
        raise InputError("the moves are no list of jointwise.Move", f"Give from 1 to {MAX_MOVES:,}.")
    shared = {"match": match, "axis": axis}
    router = Router(robot, moves, work_frame, shared | {"tolerance": tolerance, "seed": seed})
    q = model.default_q.clip(model.lower, model.upper) if start is None else legal_start(model, start)
    cell, legs = Cell(robot, scene, dict(masses or {}), float(as_finite(clearance, "clearance")), q), []
    for name in cell.masses:
        if not cell.pieces(name) or not 0 <= as_finite(cell.masses[name], "a mass") < 1e5:
            raise InputError(f"{name!r} is given a mass, and is no obstacle or has none", "Give kg, by obstacle.")
    v, a = (
        as_finite(np.zeros(model.nv) if x is None else x, "the start's motion", model.nv)
        for x in (start_velocity, start_acceleration)
    )
    shared |= checked | {"clearance": clearance, "position_tolerance": tolerance}
    shared["orientation_tolerance"] = RADIANS_A_METRE * tolerance
    try:
        if v.any() or a.any():
            if start is None:
                raise InputError("a start that is moving needs its joint values", "Give start too.")
            legs = [_braking_leg(cell, v, a, limits)]
            cell = replace(cell, q=legs[0].path.waypoints[-1].clip(model.lower, model.upper))
        legs += router.route(router.start_at_first(cell) if start is None else iter([cell]))
        legs = [leg for leg in legs if leg.law or np.ptp(leg.path.waypoints, axis=0).max() > 1e-9] or legs[-1:]
        timed = [_timed(leg, limits) for leg in legs]
    except Stuck as stuck:
        position = forward_kinematics(model, stuck.q, robot.frame)[:3, 3]
        failure = PathFailure(stuck.code, float(stuck.place), stuck.cause, position, stuck.q)
        return ProgramPlan(PathPlan(None, failure, np.empty(0), None, (), np.empty(0, int)))
    starts = np.cumsum([0.0, *(trajectory.duration for trajectory in timed)]).tolist()
    stages = tuple(Stage(*parts) for parts in zip(starts, timed, (leg.scene for leg in legs), strict=False))
    path, whole = _joined(robot, legs, timed, len(moves))
    by_stage = [_checks(leg, stage, _limits_of(leg, limits), shared) for leg, stage in zip(legs, stages, strict=True)]
    names = dict.fromkeys(name for found in by_stage for name in found)
    checks = {name: max((found[name] for found in by_stage if name in found), key=_badness) for name in names}
    if checks["rms_torque"].status is not CheckStatus.NOT_CHECKED:
        checks["rms_torque"] = heating_check(whole)
    return ProgramPlan(path, whole, stages, checks, tuple(_remarks(router.moves, legs, timed)))


def _braking_leg(cell: Cell, v: Floats, a: Floats, limits: MotionLimits) -> Leg:
    """Gently enough for the drives, if any of a few tries is."""
    bounds = Bounds(cell.robot, limits)
    most, jerk = bounds.stated["acceleration"], bounds.stated["jerk"]
    if np.isinf([most, jerk])[:, (v != 0) | (a != 0)].any():
        raise InputError("a joint that is moving at the start has no acceleration or jerk limit", "State both.")
    ways = [braking(cell.q, v, a, share * most, AIM * jerk) for share in AIM * 0.7 ** np.arange(6)]
    path, law = next((way for way in ways if _slowing(bounds, *way, 1.0) == 1), ways[0])
    return Leg(cell.robot, cell.scene, path, path.s[[0, -1]], np.array([-1.0, -1.0]), law=law)


def _slowing(bounds: Bounds, path: JointPath, law: Law, aim: float) -> float:
    try:
        return slow_down(bounds, path._curve, law, PARTS, aim)
    except CannotHoldError:
        return math.inf


def _limits_of(leg: Leg, limits: MotionLimits) -> MotionLimits:
    if leg.speed is None or leg.is_by_length:
        return limits
    return replace(limits, tool_speed=min(leg.speed, limits.tool_speed or math.inf))


def _timed(leg: Leg, limits: MotionLimits) -> Trajectory:
    law = leg.law
    if leg.is_by_length and leg.speed:
        law = _steady(Bounds(leg.robot, limits), leg.path, leg.speed)
    if law:
        return Trajectory(leg.robot, leg.path, law, law.passes(leg.path.s))
    timing = quickest(leg.robot, leg.path, _limits_of(leg, limits), False)
    if overload := timing.overload:
        place = float(np.interp(overload.s, leg.s, leg.places))
        raise Stuck("cannot_hold", place, overload.in_words(leg.robot), overload.q)
    assert timing.trajectory
    return timing.trajectory


def _steady(bounds: Bounds, path: JointPath, speed: float) -> Law | None:
    """At that rate of s, with the shortest ramps that the limits allow; slower if none do."""
    laws = []
    for first, last in pairwise(path._rests.tolist()):
        part, tries = path_along(path._curve.part(first, last)), []
        start, end = part.s[[0, -1]]
        for ramp in np.minimum(0.1 * 2.0 ** np.arange(5), 0.9 * (end - start) / speed):
            time = np.array([0, ramp, (end - start) / speed, (end - start) / speed + ramp])
            s = np.array([start, start + speed * ramp / 2, end - speed * ramp / 2, end])
            law = through(time, s, np.array([0, speed, speed, 0]), np.zeros(4)).cut(np.array([8, len(part.s), 8]))
            tries.append((_slowing(bounds, part, law, AIM), law))
        factor, law = min(tries, key=lambda attempt: attempt[0])
        if math.isinf(factor):
            return None
        laws.append(law.slowed(factor))
    return joined(laws)


def _joined(robot: Robot, legs: list[Leg], timed: list[Trajectory], count: int) -> tuple[PathPlan, Trajectory]:
    offsets = np.cumsum([0.0, *(leg.path.s[-1] for leg in legs)])
    shifted = list(zip(offsets, legs, strict=False))
    breaks = np.concatenate([[0.0], *(leg.path._curve.breaks[1:] + offset for offset, leg in shifted)])
    firsts = np.cumsum([0, *(len(leg.path._curve.pieces) for leg in legs)])
    rests = np.unique(np.concatenate([leg.path._rests + first for leg, first in zip(legs, firsts, strict=False)]))
    path = path_along(Curve(breaks, np.concatenate([leg.path._curve.pieces for leg in legs])), rests)
    moved = (t._law.pieces + np.eye(6, 1) * offset for t, offset in zip(timed, offsets, strict=False))
    law = joined([Law(t._law.knots, pieces) for t, pieces in zip(timed, moved, strict=True)])
    s, places = (
        np.concatenate(x) for x in zip(*((leg.s + offset, leg.places) for offset, leg in shifted), strict=True)
    )

    def on_lines(at: Floats) -> Floats:
        poses = np.full((len(at), 4, 4), np.nan)
        for offset, leg in shifted:
            if leg.reference and (inside := (offset <= at) & (at <= offset + leg.path.s[-1])).any():
                poses[inside] = leg.reference(at[inside] - offset)
        return poses

    arrivals = s[np.searchsorted(places, np.arange(count) - 1e-9).clip(max=len(s) - 1)]
    whole = Trajectory(robot, path, law, np.where(path.s < path.s[-1], law.passes(path.s), law.duration))
    whole._loaded = tuple((offset, leg.robot) for offset, leg in shifted)
    return PathPlan(path, None, arrivals, None, (), np.empty(0, int), (on_lines, path.s), (s, places)), whole


def _checks(leg: Leg, stage: Stage, limits: MotionLimits, options: dict[str, Any]) -> dict[str, Check]:
    checks = check_trajectory(stage.trajectory, limits, scene=leg.scene, reference=leg.reference, **options)
    return {name: check.later(stage.start) for name, check in checks.items()}


def _badness(check: Check) -> tuple[bool, bool, float]:
    share = check.usage if math.isfinite(check.usage) else -check.margin if math.isfinite(check.margin) else check.value
    return check.status is CheckStatus.FAILED, math.isfinite(check.margin), -math.inf if math.isnan(share) else share


def _remarks(moves: list[Move], legs: list[Leg], timed: list[Trajectory]) -> Iterator[Finding]:
    for leg, trajectory in zip(legs, timed, strict=True):
        last = round(leg.places[-1])
        if leg.places[0] < leg.places[-1] and moves[last].blend and last + 1 < len(moves):
            message = f"The tool stops at target {last + 1} despite its blend: the kind of move or the speed changes"
            yield info("blend_not_used", f"{message}, or something is done there.")
        if not (leg.speed and leg.reference):
            continue
        motion, model = trajectory.at(np.linspace(0, trajectory.duration, 1000)), leg.robot.model
        speed = np.linalg.norm(jacobian(model, motion.q, leg.robot.frame)[:, :3] @ motion.v[..., None], axis=(1, 2))
        speed = np.gradient(motion.s, motion.time) if leg.is_by_length else speed
        stretch = np.searchsorted(leg.path.s[leg.path.stops[1:-1]], motion.s)
        for rows in (np.flatnonzero(stretch == n) for n in np.unique(stretch)):
            fast = rows[speed[rows] >= _KEPT * speed[rows].max()]
            slowest = fast[0] + speed[fast[0] : fast[-1] + 1].argmin()
            if speed[slowest] < _KEPT**2 * leg.speed:
                place = describe_place(float(np.interp(motion.s[slowest], leg.s, leg.places)))
                message = (
                    f"The limits hold the tool to {speed[slowest]:.3g} m/s {place}, where {leg.speed:g} is asked for."
                )
                yield warn("speed_not_kept", message, float(speed[slowest]), "m/s")
                break
