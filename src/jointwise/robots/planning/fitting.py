"""Lays a smooth spline through the chosen configurations, and mends it where it strays."""

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Flags, Floats, Indices
from ..timing.paths import JointPath, jogs
from .following import flawed
from .lines import ToolLines
from .sweeping import Sweeper
from .task import ROOM, Break, Flaw, Task

_ALLOWED = 0.7  # Of the tolerance, at the points that are looked at.
_MOST_HALVINGS = 3  # Of a straight move, to draw the spline towards it; after that the arm stops at the corner.
_REVERSAL = -0.9  # The cosine between two moves.
_LONG_MOVE = 0.5  # rad
_SWING = 0.05  # rad: a spline may always stray this far from a straight move.
_REFINEMENTS = 20
_ROWS_AT_ONCE = 50_000


@dataclass(frozen=True, eq=False)
class Fit:
    path: JointPath
    u: Floats  # Of each waypoint, on the tool's lines. In a joint move it only tells the order.
    s: Floats  # Of each target, on the path.


def project(task: Task, lines: ToolLines, u: Floats, seeds: Floats) -> Floats:
    """The solutions on the curve that are nearest to good guesses."""
    poses = lines(u)
    q, reached = task.solve(poses, seeds)
    # At a singularity the exact solution can be far from a guess that is well within the tolerance.
    rows = np.flatnonzero(~reached | (np.abs(q - seeds).max(axis=1) > 0.02))
    q[rows], reached[rows] = task.solve(poses[rows], seeds[rows], loosely=True)
    if not reached.all():
        raise _lost(lines, u[reached.argmin()], seeds[reached.argmin()])
    if (flaws := task.flaws(q)).any():
        at = int((flaws > 0).argmax())
        raise flawed(task, flaws[at], q[at], lines.place(u[at]))
    return q


def _lost(lines: ToolLines, u: float, q: Floats) -> Break:
    cause = "The path meets a singularity, through which no smooth motion of the joints keeps the tool on it."
    return Break("path_singularity", lines.place(u), cause, q)


def fit_moves(
    task: Task, lines: ToolLines, u: Floats, q: Floats, s: Floats, knots: Flags, stops: Flags, is_timed: bool
) -> Fit:
    """Through the `knots` among the configurations q, and within the tolerance of the others.

    The straight moves between neighbours are free. Where the spline is not, or loses most of their room, it is drawn
    towards them.
    """
    sweeper, steps = Sweeper(task), np.diff(q, axis=0)
    directions = steps / np.linalg.norm(steps, axis=1, keepdims=True)
    stops = stops | np.concatenate([[True], np.sum(directions[1:] * directions[:-1], axis=1) < _REVERSAL, [True]])
    stops |= jogs(s, q, stops)
    knots, halvings, index = knots | stops, np.zeros(len(steps), int), np.arange(len(q))
    if not is_timed:  # A spline swings widest in its first and last piece.
        halvings[(stops[1:] ^ stops[:-1]) & knots[1:] & knots[:-1] & (np.diff(s) > _LONG_MOVE)] = 1
    has_room = np.zeros(len(steps), bool)
    if task.scene and not is_timed:
        moves = np.flatnonzero(knots[1:] & knots[:-1])
        has_room[moves] = task.scene.check_segment(q[moves], q[moves + 1], task.clearance + ROOM / 2).free
    while True:
        halvings[stops[1:] & stops[:-1]] = 0
        added = [move + np.arange(1, 2**n) / 2**n for move in np.flatnonzero(halvings) for n in [halvings[move]]]
        places = np.sort(np.concatenate([index[knots], *added]))
        waypoints = np.column_stack([np.interp(places, index, column) for column in q.T])
        path = JointPath(waypoints, np.searchsorted(places, index[stops]), np.interp(places, index, s))
        skipped = index[~knots]
        missed = skipped[np.abs(path(s[skipped]) - q[skipped]) @ task.tool_levers > _ALLOWED * task.tolerance]
        if len(missed):
            pieces = np.unique(np.searchsorted(places, missed)) - 1
            knots[((places[pieces] + places[pieces + 1]) // 2).astype(int)] = True
            continue
        if is_timed and len(moves := _swinging(path, q, s)):
            stops[moves] = stops[moves + 1] = True
            continue
        pieces, where, flaws = sweeper.faults(path)
        if not len(pieces):
            owners = places[:-1].astype(int)
            pieces = np.flatnonzero((has_room & (halvings < _MOST_HALVINGS) & ~(stops[1:] & stops[:-1]))[owners])
            if len(pieces) and (is_tight := sweeper.comes_within(ROOM / 3, path, pieces)).any():
                halvings[np.unique(owners[pieces[is_tight]])] += 1
                continue
            return Fit(path, np.interp(places, index, u), s[np.searchsorted(u, lines.u)])
        is_long = places[pieces + 1] - places[pieces] > 1
        knots[((places[pieces] + places[pieces + 1])[is_long] // 2).astype(int)] = True
        moves, first = np.unique(places[pieces[~is_long]].astype(int), return_index=True)
        for move, at, flaw in zip(moves, where[~is_long][first], flaws[~is_long][first], strict=True):
            ends = [end for end in (move, move + 1) if not stops[end]]
            if ends and halvings[move] < _MOST_HALVINGS:
                halvings[move] += 1
            elif ends:
                stops[min(ends, key=lambda end: abs(s[end] - at))] = True
            elif {move, move + 1} <= set(places[path.stops].tolist()):  # It was straight already.
                raise flawed(task, flaw, path(at), lines.place(np.interp(at, s, u)))


def _swinging(path: JointPath, q: Floats, s: Floats) -> Indices:
    """The moves from which the spline strays by over half of their or a neighbour's length, as uneven times make it."""
    steps = np.diff(q, axis=0)
    lengths = np.pad(np.linalg.norm(steps, axis=1), 1)
    strays = [
        np.linalg.norm(path(s[:-1] + share * np.diff(s)) - q[:-1] - share * steps, axis=1) for share in (1 / 3, 2 / 3)
    ]
    longest = np.max([lengths[:-2], lengths[1:-1], lengths[2:]], axis=0)
    return np.flatnonzero(np.max(strays, axis=0) > np.maximum(longest / 2, _SWING))


def fit_lines(task: Task, lines: ToolLines, u: Floats, q: Floats) -> Fit:
    """Through the configurations q at u, and as many more as keep the tool within the tolerance of its lines."""
    sweeper = Sweeper(task)
    for _ in range(_REFINEMENTS):
        path = JointPath(q, np.searchsorted(u, lines.u[lines.stops]), u)
        looked_at = np.concatenate([lines.u, *(u[:-1] + share * np.diff(u) for share in (0.2, 0.5, 0.8))])
        misses = np.concatenate(
            [
                task.misses(path(some), lines(some))
                for some in np.array_split(looked_at, len(looked_at) // _ROWS_AT_ONCE + 1)
            ]
        )
        pieces = np.unique(np.searchsorted(u, looked_at[misses > _ALLOWED], "right").clip(max=len(u) - 1)) - 1
        if not len(pieces):
            pieces, where, flaws = sweeper.faults(path)
            if not len(pieces):
                return Fit(path, u, lines.u)
            # An overshoot of the spline shrinks with its pieces; a true flaw shows on the line itself.
            project(task, lines, where, path(where))
            if (is_hit := flaws == Flaw.COLLISION).any():
                at = where[is_hit][0]
                raise flawed(task, Flaw.COLLISION, path(at), lines.place(at))
        new = _dividing_points(lines.u, u, pieces)
        u, q = np.insert(u, pieces + 1, new), np.insert(q, pieces + 1, project(task, lines, new, path(new)), axis=0)
    raise _lost(lines, new[0], path(new[0]))


def _dividing_points(targets: Floats, u: Floats, pieces: Indices) -> Floats:
    """The middle of each piece, or a target near it: dense targets lie on a smooth curve, and their chords do not."""
    middle, length = (u[pieces] + u[pieces + 1]) / 2, u[pieces + 1] - u[pieces]
    nearest = targets[np.searchsorted((targets[1:] + targets[:-1]) / 2, middle)]
    return np.where(np.abs(nearest - middle) < 0.4 * length, nearest, middle)
