"""From tool poses to a path in joint space."""

from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Floats, as_floats
from ...base.errors import InputError, require_choice
from ...ik.obstacles import obstacles_of
from ...kinematics.poses import forward_kinematics
from ...model.arguments import as_finite
from ...model.model import Model
from ...numerics.rounding import limit_slack
from ..setup.robot import Robot, as_robot
from ..timing.paths import JointPath
from .detours import generator, require_plain
from .fitting import Fit, fit_lines, fit_moves, project
from .following import Follower, flawed
from .lines import ToolLines
from .result import BranchChoice, PathFailure, PathPlan, describe_place
from .sequence import Sequence, choose_sequence
from .targets import Distinct, distinct_targets
from .task import FREEDOMS, Break, Flaw, Task

if TYPE_CHECKING:
    from ...collision.scene import CollisionScene

MATCHES = tuple(FREEDOMS)
TOLERANCE = 1e-4  # m
_SPACINGS_AN_ARM = 40  # Stations are this many to the arm's length, or 0.1 rad, apart.
_ATTEMPTS = ((1, 64), (3, 600))  # The second, after a curve could not be followed, has closer stations and more states.
_REASONS = {
    Flaw.LIMITS: "outside the joint limits",
    Flaw.COLLISION: "collides",
    Flaw.LOAD: "cannot hold the load",
    Flaw.SINGULARITY: "meets a singularity",
}


def plan_path(
    robot: Robot | Model,
    targets: ArrayLike,
    *,
    start: ArrayLike | None = None,
    linear: bool = False,
    blend: ArrayLike = 0.0,
    stop: bool = False,
    times: ArrayLike | None = None,
    scene: "CollisionScene | None" = None,
    clearance: float = 0.0,
    match: Literal["pose", "position_axis", "position"] = "pose",
    axis: str | ArrayLike = "z",
    tolerance: float = TOLERANCE,
    seed: int = 0,
) -> PathPlan:
    """Find one smooth joint path through tool poses, within the limits and free of collisions. Check `success`.

    The branches are chosen over the whole path. Those on which the arm cannot hold its load are left out.

    Args:
        robot: Its `frame` is the tool. To choose the frame of a model, pass `Robot(model, frame=...)`.
        targets: (n, 4, 4), in the world; or (n, 3) where only positions count.
        start: (nq,), the present joint values. Without it the path begins at the first target, on the best branch.
        linear: Keep the tool on straight lines. Otherwise the moves are in joint space, and go round obstacles.
        blend: m: how far before a corner the tool may leave its line, so as to pass without stopping. One
            number, or one for each target.
        stop: Come to rest at every target.
        times: (n,), s, at which the targets are to be passed. A start is at time 0.
        scene: Made for `robot.model`.
        clearance: m, to be kept between any two of its shapes.
        match: What of a pose counts, as in `solve_ik`.
        axis: See `match`.
        tolerance: m, of the tool from its lines and targets. That of its orientation is ten times this, in radians.
        seed: For the random searches.

    Raises:
        InputError: A target is no pose, or the start is outside the limits.
    """
    robot = as_robot(robot)
    require_choice(match, MATCHES, "match for a path")
    obstacles_of(require_plain(robot.model), scene, clearance)
    blends = as_floats(blend, "blend")
    if blends.shape not in ((), np.shape(targets)[:1]):
        raise InputError(f"the blend has the shape {blends.shape}", "Give one number, or one for each target.")
    blend = float(blends.min() if blends.min() < 0 else blends.max())
    for name, value, least in (("blend", blend, 0), ("clearance", clearance, 0), ("tolerance", tolerance, 1e-6)):
        if not least <= as_finite(value, name) <= 10:
            raise InputError(f"the {name} is {value:g}", f"Give metres, from {least:g} to 10.")
    if blend and (stop or not linear):
        raise InputError(
            "a blend is for lines that are passed without stopping", "Use it with linear, and without stop."
        )
    task = Task(robot, match, axis, scene if scene and scene.pairs else None, float(clearance), float(tolerance))
    if not task.chain.moving:
        raise InputError(f"no joint moves the frame {robot.frame!r}", "Name the tool's frame.")
    start = None if start is None else legal_start(robot.model, start)
    spacing = task.chain.length / _SPACINGS_AN_ARM
    distinct = distinct_targets(task, targets, start, times, 10 * spacing)
    reach = blends[distinct.last.clip(0)] if blends.ndim else blend
    lines = ToolLines(distinct.poses, 10 * spacing, reach, task.tolerance, distinct.dwells | bool(stop))
    # Targets that are this close describe a curve, whose branch must not change between them.
    followed = (np.diff(lines.u) <= spacing) | bool(linear)
    if not linear:
        lines.stops = distinct.dwells | bool(stop)

    for closer, width in _ATTEMPTS:
        try:
            if start is not None and (flaw := task.flaws(start[None])[0]):
                raise flawed(task, flaw, start, 0)
            follower = Follower(task, lines, width, generator(seed))
            apart = spacing / closer if linear else spacing
            roomy = distinct.arrival is None  # A longer way could cost given times their feasibility.
            sequence = choose_sequence(task, follower, followed, apart, start, thorough=closer > 1, roomy=roomy)
            if len(lines.u) < 2:
                return _standing(lines, sequence, distinct)
            fit = _fit(task, lines, sequence, distinct, linear)
        except Break as error:
            failure = _failure(robot, lines, distinct, error)
            if error.code.startswith("target") or not np.append(followed, False)[int(error.place)]:
                break
        else:
            return _plan(lines, sequence, distinct, fit, linear)
    return PathPlan(None, failure, np.empty(0), None, (), np.empty(0, int))


def legal_start(model: Model, start: ArrayLike) -> Floats:
    q = as_finite(start, "start", model.nq)
    at = int((excess := np.maximum(model.lower - q, q - model.upper)).argmax())
    if excess[at] > limit_slack(q):
        raise InputError(
            f"the start has {model.coordinate_names[at]!r} at {q[at]:g}, outside its limits {model.lower[at]:.4g} to "
            f"{model.upper[at]:.4g}",
            "Give radians, not degrees." if excess[at] > np.pi else "Move it inside them.",
        )
    return np.clip(q, model.lower, model.upper)


def _fit(task: Task, lines: ToolLines, sequence: Sequence, distinct: Distinct, linear: bool) -> Fit:
    from scipy.interpolate import CubicHermiteSpline

    u, q = sequence.u, sequence.q
    is_station = np.isin(lines.u, u)
    if not is_station.all() and not (linear and distinct.arrival is None):
        others = lines.u[~is_station]
        more = project(task, lines, others, CubicHermiteSpline(u, q, np.gradient(q, u, axis=0))(others))
        q, u = np.insert(q, np.searchsorted(u, others), more, axis=0), np.union1d(u, others)
    if linear:
        return fit_lines(task, lines, u, q)

    for station, detour in sorted(sequence.detours.items(), reverse=True):
        at = int(np.searchsorted(u, sequence.u[station]))
        along = np.cumsum(np.linalg.norm(np.diff(np.vstack([q[at], detour, q[at + 1]]), axis=0), axis=1))
        u = np.insert(u, at + 1, u[at] + (u[at + 1] - u[at]) * along[:-1] / along[-1])
        q = np.insert(q, at + 1, detour, axis=0)
    if distinct.arrival is None or distinct.departure is None:
        s = np.append(0, np.cumsum(np.linalg.norm(np.diff(q, axis=0), axis=1)))
    else:
        s = np.interp(u, lines.u, np.append(0, np.cumsum(distinct.arrival[1:] - distinct.departure[:-1])))
    is_timed = distinct.arrival is not None
    knots, stops = ~np.isin(u, lines.u[~is_station]) | is_timed, np.isin(u, lines.u[lines.stops])
    return fit_moves(task, lines, u, q, s, knots, stops, is_timed)


def _plan(lines: ToolLines, sequence: Sequence, distinct: Distinct, fit: Fit, linear: bool) -> PathPlan:
    path, u, s, times, paused = fit.path, fit.u, fit.s, None, np.zeros(len(fit.s))
    if distinct.arrival is not None and distinct.departure is not None:
        times = np.full(len(u), np.nan)
        times[np.isin(u, lines.u)] = distinct.arrival
        if (dwells := distinct.dwells).any():  # Each is two equal waypoints, and takes as much of s as of time.
            at, lasting = np.searchsorted(u, lines.u[dwells]), (distinct.departure - distinct.arrival) * dwells
            rows = np.sort(np.append(np.arange(len(u)), at))
            second = np.append(False, rows[1:] == rows[:-1])
            shifts = np.zeros(len(rows))
            shifts[second], times, u = lasting[dwells], times[rows], u[rows]
            times[second] = distinct.departure[dwells]
            stops = np.flatnonzero(np.isin(rows, path.stops))
            path = JointPath(path.waypoints[rows], stops, path.s[rows] + np.cumsum(shifts))
            s, paused = s + np.cumsum(lasting) - lasting, lasting
    ends = np.column_stack([distinct.first, distinct.last]).ravel()
    s = np.interp(np.arange(ends[-1] + 1), ends, np.column_stack([s, s + paused]).ravel())
    detours = distinct.first[sequence.targets[[move + 1 for move in sorted(sequence.route.detours)]]]
    return PathPlan(path, None, s, times, _choices(lines, sequence, distinct), detours, (lines, u) if linear else None)


def _standing(lines: ToolLines, sequence: Sequence, distinct: Distinct) -> PathPlan:
    """All the targets are one pose, which the arm holds."""
    s, times = np.zeros(distinct.last[0] + 1), None
    if distinct.arrival is not None and distinct.departure is not None and distinct.dwells[0]:
        s, times = np.linspace(0, 1, len(s)), np.append(distinct.arrival, distinct.departure)
    path = JointPath(sequence.q[[0, 0]])
    return PathPlan(path, None, s, times, _choices(lines, sequence, distinct), np.empty(0, int))


def _choices(lines: ToolLines, sequence: Sequence, distinct: Distinct) -> tuple[BranchChoice, ...]:
    return tuple(
        _choice(lines, sequence, distinct, n) for n, at in enumerate(sequence.targets) if distinct.first[at] >= 0
    )


def _choice(lines: ToolLines, sequence: Sequence, distinct: Distinct, n: int) -> BranchChoice:
    found, ways, target = sequence.candidates[n], sequence.stretches[n], sequence.targets[n]
    extra = np.full(len(found.usable), np.inf)
    np.minimum.at(extra, ways.origin, sequence.route.extra[n].clip(0))
    reasons = ["" if np.isfinite(cost) else "merges into a cheaper way" for cost in extra]
    for row in np.flatnonzero(ways.ended_by):
        place = describe_place(distinct.place(lines.place(ways.ended_at[row])))
        reasons[row] = f"{_REASONS[ways.ended_by[row]]} {place}"
    order = np.lexsort((np.arange(len(extra)) != ways.origin[sequence.route.ways[n]], extra))
    q = np.vstack([found.usable[order], found.rejected])
    q[0] = sequence.q[np.searchsorted(sequence.u, lines.u[target])]
    return BranchChoice(
        int(distinct.first[target]),
        q,
        np.append(extra[order], np.full(len(found.flaws), np.inf)),
        (*(reasons[row] for row in order), *(_REASONS[flaw] for flaw in found.flaws)),
    )


def _failure(robot: Robot, lines: ToolLines, distinct: Distinct, error: Break) -> PathFailure:
    if error.place % 1 == 0:
        position = lines.poses[int(error.place), :3, 3]
    else:
        position = forward_kinematics(robot.model, error.q, robot.frame)[:3, 3]
    return PathFailure(error.code, distinct.place(error.place), error.cause, position, error.q)
