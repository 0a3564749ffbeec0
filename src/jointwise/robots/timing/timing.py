"""Timing a path: as fast as the limits allow, or by the user's own times."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Flags, Floats, as_floats, require_increasing
from ...base.errors import InputError, listing
from ...base.findings import Finding, Severity, warn
from ...model.model import Model
from ..setup.robot import Robot, as_robot
from .checks import rate_checks
from .demands import CHUNK, PARTS, CannotHoldError, Demands, slow_down
from .laws import joined, smoothest, subdivide
from .limits import OF_DRIVES, Bounds, MotionLimits
from .pacing import AIM, fastest_law
from .paths import JointPath
from .trajectory import Trajectory

_STEP = 0.05  # rad or m: the furthest that one piece of a law with given times goes.
_SLIGHTLY_SLOWER = 1.002
_MOST_TRAVEL = 1e6  # rad or m


@dataclass(frozen=True, eq=False)
class Overload:
    """The place on a path where holding still is furthest beyond a drive.

    Attributes:
        limit: "torque", "current" or "bus_power".
        joint: None for the bus.
        s: The path's parameter there.
        place: See `JointPath.place`.
        q: (nq,), the pose there.
        needed: N m or N, A, or W.
        available: The limit, in the unit of what is needed.
    """

    limit: str
    joint: str | None
    s: float
    place: float
    q: Floats
    needed: float
    available: float

    def in_words(self, robot: Robot) -> str:
        mass = sum(load.mass for load in filter(None, (robot.payload, *robot.held)))
        return (
            f"The load is too heavy: to hold the arm still{f' with the payload of {mass:g} kg' if mass else ''}, "
            f"{repr(self.joint) if self.joint else 'the bus'} needs a {self.limit.replace('_', ' ')} of "
            f"{self.needed:.4g}, and its limit is {self.available:.4g}."
        )


@dataclass(frozen=True, eq=False)
class Timing:
    """A trajectory, or why there is none.

    Attributes:
        trajectory: None only if no fastest one exists.
        slow_down: 1 if it keeps its limits; else `trajectory.slowed(slow_down)` does. Infinite with an overload.
        overload: Where the load cannot be held, if anywhere.
        findings: What was guessed, repaired or doubted.
    """

    trajectory: Trajectory | None
    slow_down: float
    overload: Overload | None
    findings: tuple[Finding, ...]

    @property
    def success(self) -> bool:
        return self.slow_down == 1

    @property
    def status(self) -> str:
        """One of "solved", "too_fast" and "cannot_hold"."""
        return "solved" if self.success else "cannot_hold" if self.overload else "too_fast"


def fastest_trajectory(robot: Robot | Model, path: JointPath, limits: MotionLimits | None = None) -> Timing:
    """The fastest motion along a path that has continuous acceleration and rests at each stop.

    It keeps the model's velocity, acceleration and effort limits, the drives' current limits, and `limits`. Where the
    robot cannot even hold still, the result has an `overload` and no trajectory.

    Raises:
        InputError: The path is not for this robot, or nothing limits its speed.
    """
    bounds = _bounds(robot, path, limits)
    try:
        law = joined([fastest_law(bounds, path._curve.part(*ends)) for ends in pairwise(path._rests.tolist())])
    except CannotHoldError:
        return _overloaded(bounds, path, None)
    times = np.where(path.s < path.s[-1], law.passes(path.s), law.duration)
    return Timing(Trajectory(bounds.robot, path, law, times), 1.0, None, _doubts(bounds, path))


def quickest(robot: Robot, path: JointPath, limits: MotionLimits, has_jerk_limit: bool) -> Timing:
    """A jerk limit makes timing several times slower, and one that is only assumed is often kept anyway."""
    if not has_jerk_limit:
        timing = fastest_trajectory(robot, path, replace(limits, jerk=None))
        if not timing.trajectory:
            return timing
        bounds = Bounds(robot, limits)
        bounds.active = {"jerk": bounds.stated["jerk"]}
        if (factor := slow_down(bounds, path._curve, timing.trajectory._law, PARTS, AIM)) < _SLIGHTLY_SLOWER:
            return replace(timing, trajectory=timing.trajectory.slowed(factor))
    return fastest_trajectory(robot, path, limits)


def timed_trajectory(
    robot: Robot | Model, path: JointPath, times: ArrayLike, limits: MotionLimits | None = None
) -> Timing:
    """The smoothest motion along a path that passes its waypoints on time, and whether it keeps its limits.

    Args:
        times: (n,), s, increasing. The first becomes time 0. NaN leaves the time of an inner waypoint open.
    """
    bounds, time = _bounds(robot, path, limits), _as_times(times, path)
    resting = np.zeros(len(time), dtype=bool)
    resting[path.stops] = True
    known = ~np.isnan(time)
    # A stop needs a time, and gets its share by distance.
    progress = path._travel + 1e-6 * (path._travel[-1] or 1.0) * np.linspace(0, 1, len(time))
    filled = np.where(known, time, np.interp(progress, progress[known], time[known]))
    kept = known | resting
    waits = np.diff(path.s[kept]) == 0
    law = smoothest(filled[kept], path.s[kept], resting[kept] | np.append(waits, False) | np.append(False, waits))
    fewest = 8 if len(waits) < 1000 else 2
    law = law.cut(np.maximum(np.ceil(np.diff(path._travel[kept]) / _STEP), fewest).astype(np.intp))
    trajectory = Trajectory(bounds.robot, path, law, np.where(kept, filled, law.passes(path.s)))
    try:
        if slow_down(bounds, path._curve, law, PARTS, 1.0) == 1:
            return Timing(trajectory, 1.0, None, ())
        factor = slow_down(bounds, path._curve, law, PARTS, AIM)
    except CannotHoldError:
        return _overloaded(bounds, path, trajectory)
    worst = max(rate_checks(bounds, trajectory), key=lambda check: np.nan_to_num(check.usage))
    message = (
        f"The times are too short. {worst.message} The motion keeps its limits if it takes {factor:.4g} times as long."
    )
    return Timing(trajectory, factor, None, (Finding("too_fast", Severity.FAIL, message, factor),))


def _bounds(robot: Robot | Model, path: JointPath, limits: MotionLimits | None) -> Bounds:
    bounds = Bounds(as_robot(robot), limits)
    if not isinstance(path, JointPath):
        raise InputError(f"the path is a {type(path).__name__}", "Pass jointwise.JointPath(waypoints).")
    names, width = bounds.robot.model.coordinate_names, path.waypoints.shape[1]
    if width != len(names):
        raise InputError(f"the waypoints have {width} numbers each", f"Give one for each of {listing(names)}.")
    if path._travel[-1] > _MOST_TRAVEL:
        raise InputError(f"the path is over {_MOST_TRAVEL:,.0f} rad or m long", "Check its units, or split it.")
    return bounds


def _as_times(times: ArrayLike, path: JointPath) -> Floats:
    time = as_floats(times, "times")
    if time.shape != path.s.shape:
        raise InputError(f"times has shape {time.shape}", f"Give one for each of the {len(path.s)} waypoints.")
    given = np.flatnonzero(~np.isnan(time))
    if np.isnan(time[[0, -1]]).any() or np.isinf(time).any():
        raise InputError("a time is infinite, or the first or last is missing", "Give finite times, in seconds.")
    require_increasing(time[given], lambda at, cause, remedy: InputError(f"{cause} at waypoint {given[at]}", remedy))
    return time - time[0]


def _unbounded_accelerations(bounds: Bounds, path: JointPath) -> Flags:
    """The joints that move, and whose acceleration nothing limits."""
    model = bounds.robot.model
    free = np.isinf(bounds.stated["acceleration"]) & np.isinf(bounds.stated["jerk"])
    if not (model.structure.massless or model.structure.unweighed):
        is_bounded = np.isfinite(bounds.stated["torque"]) | np.isfinite(bounds.stated["current"])
        free &= ~(is_bounded & (bounds.robot.drives.armature > 0))  # A light link alone bounds nothing.
    return free & (path.waypoints != path.waypoints[0]).any(axis=0) if free.any() else free


def _doubts(bounds: Bounds, path: JointPath) -> tuple[Finding, ...]:
    if not (free := _unbounded_accelerations(bounds, path)).any():
        return ()
    names = listing(np.array(bounds.robot.model.velocity_names)[free])
    message = (
        f"Nothing limits the acceleration of {names}. Give an acceleration limit, or an effort limit and the "
        "inertias of links and rotors."
    )
    return (warn("acceleration_unlimited", message),)


def _overloaded(bounds: Bounds, path: JointPath, trajectory: Trajectory | None) -> Timing:
    curve = path._curve
    travel = np.diff(np.interp(curve.breaks, path.s, path._travel))
    s = subdivide(curve.breaks, np.maximum(np.ceil(travel * 10 / _STEP), 2).astype(np.intp))
    worst = []
    for first in range(0, len(s), CHUNK):
        here = s[first : first + CHUNK]
        low, high = np.searchsorted(curve.breaks[1:-1], here[[0, -1]])
        demands = Demands(bounds, np.broadcast_to(q := curve.part(low, high + 1)(here), (4, *q.shape)))
        for kind in filter(bounds.active.__contains__, OF_DRIVES):
            needed, limit = np.abs(demands.at_rest(kind)), bounds.active[kind]
            row, column = divmod(int(np.argmax(needed / limit)), len(limit))
            worst.append((needed[row, column] / limit[column], kind, column, float(here[row])))
    share, kind, column, at = max(worst)
    joint, available, unit = bounds.joint(kind, column), float(bounds.active[kind][column]), bounds.unit(kind, column)
    overload = Overload(kind, joint, at, float(path.place(at)), path(at), float(share * available), available)
    message = (
        f"The robot cannot hold still at waypoint {round(overload.place, 2):g}: {joint or 'the bus'} would need "
        f"{overload.needed:.4g} {unit}, and its limit is {available:.4g} {unit}. Lighten the load, or change the path."
    )
    return Timing(
        trajectory, math.inf, overload, (Finding("cannot_hold", Severity.FAIL, message, overload.needed, unit),)
    )
