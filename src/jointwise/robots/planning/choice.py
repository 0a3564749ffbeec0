"""Chooses one way through each stretch of a path, so that the whole is cheapest, by dynamic programming.

A stretch is a target, or a curve with all the ways to follow it. Between two stretches is a joint move, from any way
to any other. Its cost is its length in seconds at top speed. A move is checked for collisions only once it is chosen.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Floats, Indices
from .detours import DetourSearch
from .following import Ways
from .task import ROOM, Break, Task

_FREE_ROUNDS = 4  # Of looking for a choice that needs no detour.
_DETOUR_COST = 0.5  # s, and as a share of the straight move's cost
_PROVED_BONUS = 1e4  # s: for a way that was found where others were not
_MOST_FAILURES = 4  # Of the search, for one move.


@dataclass(frozen=True, eq=False)
class Route:
    ways: Indices  # (stretches,)
    detours: dict[int, Floats]  # By the stretch that it leaves: the waypoints of a move that is not straight.
    extra: list[Floats]  # For each way of each stretch: how much more the best whole path through it costs, s.


class Chooser:
    def __init__(self, task: Task, stretches: list[Ways], targets: Indices, random: np.random.Generator) -> None:
        """`targets` has the index of each stretch's last target."""
        self.task, self.stretches, self.targets = task, stretches, targets
        self.search = task.scene and DetourSearch(task.scene, task.clearance, task.chain.moving, random, task.can_hold)
        # For each move, by its two ways: what is added to its cost, which is 0 if it is free; and the way round.
        self.added: list[dict[tuple[int, int], float]] = [{} for _ in stretches[1:]]
        self.found: dict[tuple[int, int, int], Floats] = {}

    def choose(self, roomy: bool) -> Route:
        """With `roomy`, a straight move that only just clears something goes round it too."""
        failures: Counter[int] = Counter()
        for _ in range(_FREE_ROUNDS):
            ways, so_far = self._cheapest()
            if not (blocked := self._check(ways)):
                break
            for move in blocked:
                self._survey(move, so_far[move])
        while self.search:
            self._check(ways)
            failed = [m for m, pair in enumerate(self._pairs(ways)) if not self._connect(m, *pair, failures[m])]
            if not failed:
                break
            failures.update(failed)
            ways, so_far = self._cheapest()
        if roomy and self.search and self.added:
            self._make_room(self.search, ways)
        detours = {m: self.found[m, *pair] for m, pair in enumerate(self._pairs(ways)) if (m, *pair) in self.found}
        return Route(ways, detours, self._extra(ways))

    def _costs(self, move: int) -> Floats:
        from scipy.spatial.distance import cdist

        task, last, first = self.task, self.stretches[move].last, self.stretches[move + 1].first
        weights = task.slowness.copy()
        weights[task.endless] = 0
        squares = cdist(last * weights, first * weights, "sqeuclidean")
        for at in task.endless:
            squares += (task.slowness[at] * ((first[:, at] - last[:, at, None] + np.pi) % (2 * np.pi) - np.pi)) ** 2
        costs = np.sqrt(squares, out=squares)
        for pair, added in self.added[move].items():
            costs[pair] += added
        return costs

    def _cheapest(self) -> tuple[Indices, list[Floats]]:
        """The best ways, and the least cost up to the end of each way of each stretch."""
        so_far, parents = [self.stretches[0].cost], []
        for move, stretch in enumerate(self.stretches[1:]):
            totals = self._costs(move)
            totals += so_far[-1][:, None]
            parents.append(totals.argmin(axis=0))
            so_far.append(totals[parents[-1], np.arange(totals.shape[1])] + stretch.cost)
        ways = [so_far[-1].argmin()]
        for parent in reversed(parents):
            ways.append(parent[ways[-1]])
        return np.array(ways[::-1]), so_far

    def _extra(self, ways: Indices) -> list[Floats]:
        self.added = [{pair: max(added, 0) for pair, added in node.items()} for node in self.added]
        so_far, to_go = self._cheapest()[1], [np.zeros(len(self.stretches[-1].cost))]
        for move in reversed(range(len(self.added))):
            to_go.append((self._costs(move) + self.stretches[move + 1].cost + to_go[-1]).min(axis=1))
        totals = [before + after for before, after in zip(so_far, reversed(to_go), strict=True)]
        return [total - total[way] for total, way in zip(totals, ways, strict=True)]

    @staticmethod
    def _pairs(ways: Indices) -> list[tuple[int, int]]:
        return list(zip(ways[:-1].tolist(), ways[1:].tolist(), strict=True))

    def _ends(self, move: int, leaving: Indices | int, arriving: Indices | int) -> tuple[Floats, Floats]:
        start = self.stretches[move].last[leaving]
        return start, start + self.task.step(start, self.stretches[move + 1].first[arriving])

    def _check(self, ways: Indices) -> list[int]:
        """The moves that are only now found to be blocked."""
        new = [(m, pair) for m, pair in enumerate(self._pairs(ways)) if self.search and pair not in self.added[m]]
        return [move for move, pair in new if not self._try(move, *np.array(pair)[:, None])]

    def _survey(self, move: int, so_far: Floats) -> None:
        """Check the best move to each way, and from each, since these are the ones that would be chosen next."""
        costs = self._costs(move)
        rows, columns = np.arange(costs.shape[0]), np.arange(costs.shape[1])
        totals = costs + so_far[:, None]
        pairs = np.vstack([np.c_[rows, costs.argmin(axis=1)], np.c_[totals.argmin(axis=0), columns]])
        pairs = pairs[np.argsort(totals[*pairs.T], kind="stable")]
        if new := [pair for pair in dict.fromkeys(map(tuple, pairs.tolist())) if pair not in self.added[move]][:48]:
            self._try(move, *np.transpose(new))

    def _try(self, move: int, leaving: Indices, arriving: Indices) -> bool:
        assert self.task.scene
        start, goal = self._ends(move, leaving, arriving)
        scene, (start, goal) = self.task.scene, np.broadcast_arrays(start, goal)
        free = ~np.any(scene.collides(np.linspace(start, goal, 17)[1:-1], self.task.clearance), axis=0)
        free[free] = scene.check_segment(start[free], goal[free], self.task.clearance).free  # Proofs cost far more.
        added = np.where(free, 0, _DETOUR_COST * (1 + np.linalg.norm((goal - start) * self.task.slowness, axis=1)))
        self.added[move].update(zip(zip(leaving.tolist(), arriving.tolist(), strict=True), added.tolist(), strict=True))
        return bool(free.all())

    def _make_room(self, search: DetourSearch, ways: Indices) -> None:
        moves = [(move, *pair) for move, pair in enumerate(self._pairs(ways))]
        ends, scene = np.array([self._ends(*move) for move in moves]), search.scene
        is_tight = ~scene.check_segment(ends[:, 0], ends[:, 1], search.clearance + ROOM / 2).free
        for move in np.flatnonzero(is_tight):
            if moves[move] in self.found or np.any(scene.collides(ends[move], search.clearance + 0.75 * ROOM)):
                continue
            if found := search.run(ends[move, :1], ends[move, 1:], roomy=True):
                self.found[moves[move]] = found[2]

    def _connect(self, move: int, leaving: int, arriving: int, failures: int) -> bool:
        """Whether the move can be made. If not, another between the same stretches is found, and favoured."""
        assert self.search
        if self.added[move][leaving, arriving] == 0 or (move, leaving, arriving) in self.found:
            return True
        start, goal = self._ends(move, leaving, arriving)
        if found := self.search.run(start[None], goal[None], roomy=True):
            self.found[move, leaving, arriving] = found[2]
            return True
        self.added[move][leaving, arriving] = _PROVED_BONUS
        starts, goals = self.stretches[move].last, self.stretches[move + 1].first
        for rows in ([leaving], range(len(starts)))[: 1 + (len(starts) > 1)] if failures < _MOST_FAILURES else ():
            if found := self.search.run(starts[rows], goals):
                pair = rows[found[0]], found[1]
                self.found[move, *pair], self.added[move][pair] = found[2], -_PROVED_BONUS
                return pair == (leaving, arriving)
        check = self.search.scene.check_segment(start, goal, self.task.clearance)
        cause = (
            f"The path is blocked: on the straight move {check.pair[0]!r} collides with {check.pair[1]!r}, and the "
            "search found no way round, on any branch."
        )
        fraction = float(np.clip(check.fraction, 0.01, 0.99))
        raise Break("path_blocked", self.targets[move] + fraction, cause, start + fraction * (goal - start))
