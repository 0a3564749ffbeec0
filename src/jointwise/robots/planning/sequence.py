"""One continuous sequence of configurations along all the targets."""

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Flags, Floats, Indices
from .candidates import Candidates, list_candidates, no_candidate, sort_out
from .choice import Chooser, Route
from .following import Follower, Ways
from .lines import ToolLines
from .relaxing import relax
from .task import Break, Task

_DISCOMFORT_COST = 0.1  # s
_TIE_BREAK = 1e-3  # s for each radian from the resting posture
_MOST_DIAGNOSED = 100  # Targets beyond a break, of which one may be its plainer cause.


@dataclass(frozen=True, eq=False)
class Sequence:
    u: Floats  # Of each station, on the tool's lines.
    q: Floats  # (stations, nq)
    detours: dict[int, Floats]  # By the station that it leaves: the waypoints between that and the next.
    targets: Indices  # The first of each stretch.
    candidates: list[Candidates]  # At those targets.
    stretches: list[Ways]
    route: Route


def choose_sequence(
    task: Task,
    follower: Follower,
    followed: Flags,
    spacing: float,
    start: Floats | None,
    *,
    thorough: bool,
    roomy: bool,
) -> Sequence:
    """`followed` tells for each two neighbouring targets whether the tool's way between them is prescribed."""
    lines, model, random = follower.lines, task.model, follower.random
    rest = np.clip(model.default_q, model.lower, model.upper) if start is None else start
    firsts, lasts = np.flatnonzero(np.append(True, ~followed)), np.flatnonzero(np.append(~followed, True))
    given = [] if start is None else [Candidates(start[None], np.empty((0, model.nq)), np.empty(0, int))]
    candidates = given.copy()
    for first, found in zip(
        firsts[len(given) :], list_candidates(task, lines.poses[firsts[len(given) :]], rest, random), strict=True
    ):
        if not len(found.usable):
            raise no_candidate(task, found, lines.poses[first], first, rest)
        candidates.append(found)

    stretches = []
    for n, (first, last) in enumerate(zip(firsts, lasts, strict=True)):
        u = _stations(lines.u[first : last + 1], lines.stops[first : last + 1], spacing)
        if thorough and last > first and n >= len(given):
            candidates[n] = _with_those_that_lead_on(task, lines, candidates[n], u, rest, random)
        q = candidates[n].usable
        cost = _DISCOMFORT_COST * task.discomfort(q) + _TIE_BREAK * np.linalg.norm(q - rest, axis=1)
        try:
            stretches.append(follower.explore(u, q, cost))
        except Break as error:
            raise _target_at_fault(task, lines, error.place, rest, random) or error from None
    route = Chooser(task, stretches, lasts, random).choose(roomy)
    return Sequence(
        *_assemble(task, follower, stretches, route, start is not None), firsts, candidates, stretches, route
    )


def _stations(targets: Floats, stops: Flags, spacing: float) -> Floats:
    """Values of u about a spacing apart. They are targets, where those are that close; and each stop is one."""
    counts = np.ceil(np.diff(targets) / spacing).astype(int)
    owner = np.repeat(np.arange(len(counts)), counts)
    nth = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
    u = np.append(targets[owner] + nth * (np.diff(targets) / counts)[owner], targets[-1])
    gaps = np.diff(u, prepend=-np.inf, append=np.inf)
    kept = (np.maximum(gaps[1:], gaps[:-1]) > spacing / 2) | (np.diff(u // spacing, prepend=0) != 0)
    return u[kept | np.append(stops[owner] & (nth == 0), True)]


def _with_those_that_lead_on(
    task: Task, lines: ToolLines, found: Candidates, u: Floats, rest: Floats, random: np.random.Generator
) -> Candidates:
    """A singular target has a continuum of solutions, of which few lead along the line: look back from just beyond."""
    here, beyond = lines(np.array([u[0], u[0] + (u[1] - u[0]) / 4]))
    q, reached = task.solve(here, next(list_candidates(task, beyond[None], rest, random)).usable)
    q = task.chain.nearest_turns(q[reached], rest)
    q = q[np.unique(np.round(q, 4), axis=0, return_index=True)[1]]
    q = np.vstack([found.usable, sort_out(task, here, q, rest).usable])
    return Candidates(q[np.sort(np.unique(np.round(q, 4), axis=0, return_index=True)[1])], found.rejected, found.flaws)


def _target_at_fault(
    task: Task, lines: ToolLines, place: float, rest: Floats, random: np.random.Generator
) -> Break | None:
    ahead = np.unique(np.linspace(np.ceil(place), len(lines.u) - 1, _MOST_DIAGNOSED).astype(int))
    for target, found in zip(ahead, list_candidates(task, lines.poses[ahead], rest, random), strict=True):
        if not len(found.usable):
            return no_candidate(task, found, lines.poses[target], target, rest)
    return None


def _assemble(
    task: Task, follower: Follower, stretches: list[Ways], route: Route, has_start: bool
) -> tuple[Floats, Floats, dict[int, Floats]]:
    parts: list[tuple[Floats, Floats, Flags]] = []
    detours, count = {}, 0
    for n, (stretch, way) in enumerate(zip(stretches, route.ways, strict=True)):
        u, q, pinned = _with_halved_steps(follower, stretch.u, stretch.trace(way))
        if parts:  # A joint without limits goes on from the turn that it is at.
            previous = parts[-1][1][-1]
            if (detour := route.detours.get(n - 1)) is not None:
                detour = detour + (previous - detour[0])
                detours[count - 1], parts[-1][2][-1], pinned[0] = detour[1:-1], True, True
            arrival = previous + task.step(previous, q[0]) if detour is None else detour[-1]
            q[:, task.endless] += (arrival - q[0])[task.endless]
        parts.append((u, q, pinned))
        count += len(u)
    u, q, pinned = (np.concatenate(column) for column in zip(*parts, strict=True))
    if task.is_redundant and len(u) > 1:
        pinned[0] |= has_start
        q = relax(task, q, follower.lines(u), np.diff(u), pinned)
    return u, q, detours


def _with_halved_steps(follower: Follower, u: Floats, q: Floats) -> tuple[Floats, Floats, Flags]:
    """With the stations that were put in where the joints move fast. These and their neighbours are flagged."""
    places, added = [], []
    if len(u) > 1:
        for step in np.flatnonzero(~follower.is_continuous(q[:-1], q[1:], u[:-1], u[1:])):
            trail: list[tuple[float, Floats]] = []
            follower.advance(q[[step]], u[step], u[step + 1], follower.lines(u[[step + 1]])[0], trail=trail)
            places += [step + 1] * len(trail)
            added += trail
    if not added:
        return u, q, np.zeros(len(u), bool)
    is_new = np.insert(np.zeros(len(u), bool), places, True)
    return (
        np.insert(u, places, [at for at, _ in added]),
        np.insert(q, places, [row for _, row in added], axis=0),
        np.convolve(is_new, [1, 1, 1], "same") > 0,
    )
