"""The fastest law from one rest to the next.

A rough law gives a draft motion, with a clock r of its own. The core then finds the best pace x(r) = (dr/dt)^2 at which
to play it: v becomes v sqrt(x), and a becomes a x + v x'/2. The draft starts and ends with v = a = 0, so any pace
does too, and a pace with a continuous slope keeps the acceleration continuous. Limits that are not linear in x are
linearised at x = 1, and the result is the next draft. Last, whatever is left above a limit is removed by slowing down.
"""

import math

import numpy as np

from ...base.arrays import Floats
from ...base.engine import core
from ...base.errors import InputError
from .demands import CHUNK, PARTS, Demands, edges_of, slow_down
from .laws import Law, through
from .limits import OF_DRIVES, Bounds
from .paths import Curve
from .trajectory import follow

AIM = 0.9995  # Of each limit: the rest covers what the search for peaks may miss.
SPAN = 0.02  # s: about the time in which the acceleration can change, in all but very short or long moves.
_LANDMARK = 0.15  # rad or m of travel, plus rad of turning
_HEAD_START = 0.4  # In spans. With it, a draft reaches a law's first acceleration in one span, and not two.
_MOST_PACE = 4.0
_MOST_PARTS = 8
_MOST_ROUNDS = 20
_GAUSS, _WEIGHTS = (1 + np.array([-1.0, 0.0, 1.0]) * 0.6**0.5) / 2, np.array([5.0, 8.0, 5.0]) / 18
_BASIS = np.array([(1 - _GAUSS) ** 2 / 2, 0.5 + _GAUSS * (1 - _GAUSS), _GAUSS**2 / 2])

Rows = tuple[Floats, Floats, Floats, Floats]  # -below <= by_pace x + by_slope x' <= above, in that order


def fastest_law(bounds: Bounds, curve: Curve) -> Law:
    if np.abs(curve.pieces[:, 1:]).max() == 0:
        law = through(np.array([0.0, SPAN]), curve.breaks[[0, -1]], np.zeros(2), np.zeros(2))
    elif (law := _paced_law(bounds, curve)).duration >= SPAN:
        return law
    # A twitch between two nearly equal targets would swing the acceleration from limit to limit within a sample.
    law = law.slowed(SPAN / law.duration)
    return law.slowed(slow_down(bounds, curve, law, 1, AIM))


def _paced_law(bounds: Bounds, curve: Curve) -> Law:
    linear = bounds.linear and "jerk" not in bounds.active
    law, best, previous = _rough_law(bounds, curve), None, math.inf
    fewest, most = 120 if "jerk" in bounds.active else 50, 150 + len(law.pieces)
    parts, checked = (
        2,
        1 if linear else PARTS,
    )  # In each span: where limits are imposed, and intervals that are checked.
    # Where momentum helps against friction or gravity, a little slower is worse. There, leave less to be mended.
    share = 1.0 if bounds.linear else 0.996
    for _ in range(_MOST_ROUNDS):
        draft = _draft(curve, law, int(min(max(law.duration / SPAN, fewest), most)))
        pace = _best_pace(bounds, curve, draft, parts, share)
        law = _played(curve, draft, pace)
        settled = abs(law.duration / previous - 1) < 0.004
        suited = linear and 0.6 < law.duration / draft.duration < 1.4 and pace.min() > 0.15 and _seldom_capped(pace)
        previous = law.duration
        if settled or suited:
            factor = slow_down(bounds, curve, law, checked, AIM)
            if best is None or law.duration * factor < best.duration:
                best = law.slowed(factor)
            if best.duration < 1.015 * law.duration or (parts == _MOST_PARTS and bounds.linear):
                return best
            parts, most, share = min(2 * parts, _MOST_PARTS), 2 * most, share**2
    last = law.slowed(slow_down(bounds, curve, law, checked, AIM))
    return best if best and best.duration < last.duration else last


def _seldom_capped(pace: Floats) -> bool:
    return int(np.count_nonzero(pace > 0.9 * _MOST_PACE)) <= 4 + 0.02 * len(pace)


def _landmarks(curve: Curve) -> Floats:
    """Values of s between which the path neither goes far nor turns much."""
    h, sizes = np.diff(curve.breaks), np.sqrt(np.einsum("kdj,kdj->dk", curve.pieces[:, 1:], curve.pieces[:, 1:]))
    bend = h * (2 * sizes[1] + 3 * h * sizes[2])
    slope = sizes[0] + bend / 2 + 1e-100
    events = np.concatenate([[0.0], np.cumsum(h * slope + bend / slope)])
    return np.interp(np.linspace(0, events[-1], max(48, int(events[-1] / _LANDMARK))), events, curve.breaks)


def _rough_law(bounds: Bounds, curve: Curve) -> Law:
    """Speeding up and braking as if speed and acceleration each had a limit to themselves."""
    s, (start, end) = _landmarks(curve), curve.breaks[[0, -1]]
    s = np.concatenate([s[:1], (7 * s[:1] + s[1]) / 8, s[1:-1], (7 * s[-1:] + s[-2]) / 8, s[-1:]])
    steady = Law(np.array([0.0, end - start]), np.array([start, 1.0, 0.0, 0.0, 0.0, 0.0]).reshape(1, 6, 1))
    loads = [
        _loads(Demands(bounds, follow(curve, steady, s[first : first + CHUNK] - start)[1]))
        for first in range(0, len(s), CHUNK)
    ]
    by_pace, by_slope, by_jerk = np.concatenate(loads, axis=1)
    if not (by_pace.any() or by_slope.any()):
        raise InputError(
            "no limit bounds the speed of the joints that move",
            "Give them a velocity or an acceleration limit, as with model.with_limits.",
        )
    top = ((end - start) / SPAN) ** 2
    cap, step = 1 / np.maximum(by_pace, 1 / top), np.diff(s)
    slope = 1 / np.maximum(by_slope, (end - start) / top)
    slope = np.minimum(slope, ((end - start) / np.maximum(by_jerk, 1e-30) ** 2) ** (1 / 3))
    cap[[0, -1]] = 0.0
    # No step gains more than the whole cap, so that the sums keep their precision.
    gains = np.minimum(np.minimum(slope[:-1], slope[1:]) * step, np.maximum(cap[:-1], cap[1:]))
    gained = np.concatenate([[0.0], np.cumsum(gains)])
    rising, falling = np.minimum.accumulate(cap - gained), np.minimum.accumulate((cap + gained)[::-1])[::-1]
    speed = np.sqrt(np.maximum(np.minimum(rising + gained, falling - gained), 1e-14 * gained[-1]))
    speed[[0, -1]] = 0.0
    lasts = np.maximum(2 * step / (speed[:-1] + speed[1:]), 1e-300)
    pieces = np.zeros((len(step), 6, 1))
    pieces[:, 0, 0], pieces[:, 1, 0], pieces[:, 2, 0] = s[:-1], speed[:-1], np.diff(speed) / (2 * lasts)
    return Law(np.concatenate([[0.0], np.cumsum(lasts)]), pieces)


def _loads(demands: Demands) -> Floats:
    """(3, samples): the share of a limit that is taken by x = 1, by x' = 1, and by a jerk of s of 1."""
    bounds, v = demands.bounds, demands.v
    by_pace, by_slope, by_jerk = _speed_load(demands), np.zeros(len(v)), np.zeros(len(v))
    rows = [(demands.a, v / 2, bounds.active["acceleration"])] if "acceleration" in bounds.active else []
    if bounds.driven:
        inertia, drives = demands.inertial(demands._still, v / 2), demands.robot.drives
        if "torque" in bounds.active:
            rows.append((demands.moving, inertia, np.minimum(*demands.rooms("torque")[1:])))
        if "current" in bounds.active:
            to_current = np.nan_to_num(drives._to_motors / (drives.torque_constant * drives.efficiency))
            rows.append((demands.moving @ to_current, inertia @ to_current, np.minimum(*demands.rooms("current")[1:])))
        if "bus_power" in bounds.active:  # The power at x = x' = 1.
            power = np.abs(inertia * v).sum(axis=1, keepdims=True)
            rows.append((power, power, demands.rooms("bus_power")[2]))
    for pace, slope, room in rows:
        by_pace, by_slope = np.maximum(by_pace, _greatest(pace / room)), np.maximum(by_slope, _greatest(slope / room))
    if (limit := bounds.active.get("jerk")) is not None:
        by_pace, by_jerk = np.maximum(by_pace, _greatest(demands.jerk / limit) ** (2 / 3)), _greatest(v / limit)
    return np.array([by_pace, by_slope, by_jerk])


def _greatest(values: Floats) -> Floats:
    """The greatest size in each row."""
    return np.abs(values.T, order="C").max(axis=0)


def _speed_load(demands: Demands) -> Floats:
    """The square of the greatest share that is taken of a limit on speed."""
    share = np.zeros(len(demands.v))
    for kind in ("velocity", "tool_speed"):
        if kind in demands.bounds.active:
            share = np.maximum(share, _greatest(demands.value(kind) / demands.bounds.active[kind]))
    return share**2


def _draft(curve: Curve, law: Law, spans: int) -> Law:
    """A cubic B-spline on equal spans that follows the law, and starts and ends with no speed or acceleration."""
    h = law.duration / (spans - 2 + 2 * _HEAD_START)
    points = np.empty(spans + 3)
    points[2:-2] = follow(curve, law, (np.arange(spans - 1) + _HEAD_START) * h)[0]
    points[:3], points[-3:] = curve.breaks[0], curve.breaks[-1]
    steps = np.diff(points)
    bends = np.diff(steps)
    pieces = np.zeros((spans, 6, 1))
    pieces[:, 0, 0], pieces[:, 1, 0] = points[1:-2] + bends[:-1] / 6, (steps[:-2] + steps[1:-1]) / (2 * h)
    pieces[:, 2, 0], pieces[:, 3, 0] = bends[:-1] / (2 * h**2), np.diff(bends) / (6 * h**3)
    return Law(np.arange(spans + 1, dtype=float) * h, pieces)


def _played(curve: Curve, draft: Law, pace: Floats) -> Law:
    """The draft at a pace, which is given by its B-spline coefficients."""
    h = draft.knots[1]
    inside = np.stack([pace[:-2], pace[1:-1], pace[2:]], axis=1) @ _BASIS
    time = np.concatenate([[0.0], np.cumsum(h / np.sqrt(inside) @ _WEIGHTS)])
    s, speed, half_bend = np.concatenate([draft.pieces[:, :3, 0], [[curve.breaks[-1], 0.0, 0.0]]]).T
    x = (pace[:-1] + pace[1:]) / 2
    return through(time, s, speed * np.sqrt(x), 2 * half_bend * x + speed * np.diff(pace) / (2 * h))


def _best_pace(bounds: Bounds, curve: Curve, draft: Law, parts: int, share: float) -> Floats:
    """The B-spline coefficients of the fastest pace that uses `share` of each limit."""
    span = draft.knots[1]
    problem = core.PaceProblem(len(draft.pieces), span, _MOST_PACE)
    # Near a rest the limits hardly hold the pace, and a steep one would make the acceleration all but jump.
    ends, ones = draft.knots[[0, 1, 2, -3, -2, -1]], np.ones((6, 2))
    problem.add(ends, np.full(6, np.inf), [(-0.2 * ones, ones * [-span, span], np.inf * ones, 0.01 * ones)])
    for time in edges_of(bounds, curve, draft, parts, 8e-3 / parts**3):
        demands = Demands(bounds, follow(curve, draft, time)[1])
        rows = _drive_rows(demands, span, share) if bounds.driven else []
        if "acceleration" in bounds.active:
            room = np.tile(share * bounds.active["acceleration"], (len(time), 1))
            rows.append((demands.a, demands.v / 2, room, room))
        problem.add(time, share / (_speed_load(demands) + 1e-100), rows)
        if "jerk" in bounds.active:
            inside = (time[:-1, None] + np.diff(time)[:, None] * [1e-4, 1 - 1e-4]).ravel()
            problem.add_jerk(inside, follow(curve, draft, inside)[1][1:] / (share * bounds.active["jerk"]))
    return problem.solve()


def _drive_rows(demands: Demands, span: float, share: float) -> list[Rows]:
    bounds, drives, v, a = demands.bounds, demands.robot.drives, demands.v, demands.a
    inertia = demands.inertial(demands._still, v / 2)
    if bounds.linear:
        return [(demands.moving, inertia, *demands.rooms("torque")[1:])]

    # Each demand is taken at three points (x, x'), which give its tangent plane at the first.
    nudge = 1e-3
    states = [(1.0, 0.0), (1 + nudge, 0.0), (1.0, nudge)]
    speeds, accelerations = np.array([v * x**0.5 for x, _ in states]), np.array([a * x + v * u / 2 for x, u in states])
    torques = np.array([demands.holding + demands.moving * x + inertia * u for x, u in states])
    torques += drives.friction_torque(speeds)
    rooms = {kind: demands.rooms(kind) for kind in OF_DRIVES if kind in bounds.active}

    def plane(kind: str, value: Floats, by_pace: Floats, by_slope: Floats) -> Rows:
        rest, below, above = rooms[kind]
        extra, below, above = value - rest, share * below, share * above
        # Some room must be left at x = 0, so the plane may have to turn about x = 1.
        fixed = np.clip(extra - by_pace, -0.9 * below, 0.9 * above)
        return extra - fixed, by_slope, below + fixed, above - fixed

    def tangent(kind: str, values: Floats) -> Rows:
        return plane(kind, values[0], *(values[1:] - values[0]) / nudge)

    rows = [tangent("torque", torques)] if "torque" in rooms else []
    if "current" in rooms:
        at_motors = (
            drives._at_motors(accelerations, "a") * drives.armature + drives._motor_drag(speeds)
        ) / drives.gear_ratio
        geared, per_torque = torques @ drives._to_motors - at_motors, np.nan_to_num(1 / drives.torque_constant)
        rows.append(tangent("current", (at_motors + geared * drives.efficiency_backdriven) * per_torque))
        # The greater current, of a motor that drives, flows only the way that it turns.
        by_pace, by_slope, below, above = tangent("current", (at_motors + geared / drives.efficiency) * per_torque)
        turning = drives._at_motors(v, "v") * np.sign(drives.gear_ratio) / drives.friction_speed
        rows.append((by_pace, by_slope, np.where(turning > 1, np.inf, below), np.where(turning < -1, np.inf, above)))
    if "bus_power" in rooms:  # Losses curve upwards with x', so one plane would not hold it.
        reach = (np.abs(a).max() / np.maximum(_greatest(v), span * np.abs(a).max() + 1e-100))[:, None]
        power = demands.of_motors("bus_power", torques, speeds, accelerations)
        rows.append(tangent("bus_power", power))
        for slope in (-reach, reach / 4, reach, 3 * reach):
            loads = (torques[::2] + inertia * slope, speeds[::2], accelerations[::2] + v / 2 * slope)
            there, beside = demands.of_motors("bus_power", *loads)
            by_slope = (beside - there) / nudge
            rows.append(plane("bus_power", there - by_slope * slope, (power[1] - power[0]) / nudge, by_slope))
    return rows
