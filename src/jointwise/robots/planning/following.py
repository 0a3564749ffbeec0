"""Follows a curve of the tool on all branches at once.

A step between two stations is continuous if it is short in joint space and crosses no singularity, or if the straight
way in joint space keeps the tool on the curve. Any other step is halved until one of these holds. A jump does not
shrink with the step, so it is found without a threshold on the distance between the user's targets.

With joints to spare, each state also steps sideways in the null space, and the cheapest state in each cell of joint
space goes on: dynamic programming on a grid that is made as it is needed.
"""

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Flags, Floats, Indices
from ...ik.pose.solve import solve_ik
from ...kinematics.singularities import analyse
from .lines import ToolLines
from .task import Break, Flaw, Task

_LONGEST_STEP = 0.25  # rad or m, of any joint
_HALVINGS = 12
_SIDE_STEP = 0.08  # rad, in the null space
_CELL = 0.1  # rad
_NEAR_SINGULAR = 100.0  # A condition number.
_QUARTERS = np.array([0.25, 0.5, 0.75])


@dataclass(frozen=True, eq=False)
class Ways:
    """The k ways in which some of the e candidates at a curve's beginning get to its end."""

    u: Floats  # (stations,)
    states: list[Floats]  # At each station, (states, nq).
    parents: list[Indices]  # At each station but the first: each state's index at the one before.
    origin: Indices  # (k,): the candidate at which each begins
    cost: Floats  # (k,), s
    ended_by: Indices  # (e,): the Flaw that ended a candidate's last way, if any did
    ended_at: Floats  # (e,): the u at which it did

    @property
    def first(self) -> Floats:
        return self.states[0][self.origin]

    @property
    def last(self) -> Floats:
        return self.states[-1]

    def trace(self, way: int) -> Floats:
        """(stations, nq)."""
        rows = [way]
        for parents in reversed(self.parents):
            rows.append(parents[rows[-1]])
        return np.array([states[row] for states, row in zip(self.states, reversed(rows), strict=True)])


class Follower:
    def __init__(self, task: Task, lines: ToolLines, width: int, random: np.random.Generator) -> None:
        """`width` is the most states that a redundant arm keeps at a station."""
        self.task, self.lines, self.width, self.random = task, lines, width, random
        self._hash = random.integers(1, 2**62, task.model.nq)

    def explore(self, u: Floats, q: Floats, cost: Floats) -> Ways:
        """From the candidates q at u[0], each with its cost. Raises Break if none gets to u[-1]."""
        task, poses = self.task, self.lines(u)
        states, parents, origin = [q], [], np.arange(len(q))
        ended_by, ended_at = np.zeros(len(q), int), np.full(len(q), np.nan)
        for before, here, pose in zip(u[:-1], u[1:], poses[1:], strict=True):
            reached, got_to = self.advance(q, before, here, pose)
            flaws = np.where(got_to < here, Flaw.SINGULARITY, task.flaws(reached))
            dead, parent = flaws != Flaw.NONE, np.flatnonzero(flaws == Flaw.NONE)
            ended_by[origin[dead]], ended_at[origin[dead]] = flaws[dead], got_to[dead]
            following = reached[parent]
            if task.is_redundant:
                sideways, source = self._sidestep(q, reached, np.flatnonzero(got_to == here), pose)
                following, parent = np.vstack([following, sideways]), np.concatenate([parent, source])
            if not len(parent):
                best = np.lexsort((cost, -got_to))[0]
                raise self._explain(flaws[best], q[best], reached[best], before, got_to[best], here)
            travel = np.linalg.norm((following - q[parent]) * task.slowness, axis=1)
            cost = cost[parent] + travel * (1 + task.discomfort(following))
            kept = self._thin(following, cost) if task.is_redundant else slice(None)
            q, cost, origin = following[kept], cost[kept], origin[parent[kept]]
            states.append(q)
            parents.append(parent[kept])
        ended_by[origin] = Flaw.NONE
        return Ways(u, states, parents, origin, cost, ended_by, ended_at)

    def advance(
        self,
        q: Floats,
        start: float,
        end: float,
        pose: Floats,
        depth: int = 0,
        trail: list[tuple[float, Floats]] | None = None,
    ) -> tuple[Floats, Floats]:
        """Each q carried along the curve, and the u that it gets to. `trail` gathers the steps of a single q."""
        reached, solved = self.task.solve(pose, q)
        rough = np.flatnonzero(~(solved & self.is_continuous(q, reached, start, end)))
        got_to = np.full(len(q), end)
        reached[rough], got_to[rough] = q[rough], start
        if len(rough) and depth < _HALVINGS:
            middle = (start + end) / 2
            half_way = self.lines(np.array([middle]))[0]
            reached[rough], got_to[rough] = self.advance(q[rough], start, middle, half_way, depth + 1, trail)
            if len(rough := rough[got_to[rough] == middle]):
                if trail is not None:
                    trail.append((middle, reached[0].copy()))
                reached[rough], got_to[rough] = self.advance(reached[rough], middle, end, pose, depth + 1, trail)
        return reached, got_to

    def is_continuous(self, first: Floats, second: Floats, start: Floats | float, end: Floats | float) -> Flags:
        task = self.task
        is_short = np.abs(second - first).max(axis=1) < _LONGEST_STEP
        product = task.chain.jacobian(first) @ task.chain.jacobian(second).swapaxes(1, 2)
        crosses = np.linalg.det(product + 1e-12 * np.eye(product.shape[1])) <= 0
        if len(rows := np.flatnonzero(is_short & crosses)):
            start, end = (np.broadcast_to(u, len(first))[rows, None] for u in (start, end))
            between = first[rows, None] + _QUARTERS[:, None] * (second - first)[rows, None]
            is_short[rows] = task.misses(between, self.lines(start + _QUARTERS * (end - start))).max(axis=1) < 0.2
        return is_short

    def _sidestep(self, q: Floats, reached: Floats, rows: Indices, pose: Floats) -> tuple[Floats, Indices]:
        task = self.task
        step = task.null_part(reached[rows], self.random.normal(size=(len(rows), task.model.nq)))
        step *= _SIDE_STEP / (np.linalg.norm(step, axis=1, keepdims=True) + 1e-12)
        rows = np.tile(rows, 2)
        moved, solved = task.solve(pose, reached[rows] + np.vstack([step, -step]))
        product = task.chain.jacobian(q[rows]) @ task.chain.jacobian(moved).swapaxes(1, 2)
        solved &= np.linalg.det(product + 1e-12 * np.eye(product.shape[1])) > 0
        solved &= np.abs(moved - q[rows]).max(axis=1, initial=0) < _LONGEST_STEP
        solved[solved] = task.flaws(moved[solved]) == Flaw.NONE
        return moved[solved], rows[solved]

    def _thin(self, q: Floats, cost: Floats) -> Indices:
        """The cheapest in each cell, on the finest grid that leaves no more than the width."""
        kept, cell = np.argsort(cost, kind="stable"), _CELL
        while True:
            keys = np.round(q[kept] / cell).astype(np.int64) @ self._hash
            kept = kept[np.sort(np.unique(keys, return_index=True)[1])]
            if len(kept) <= self.width:
                return kept
            cell *= 1.5

    def _explain(self, flaw: int, good: Floats, bad: Floats, before: float, got_to: float, here: float) -> Break:
        """Why the branch that got furthest ends between two stations."""
        task, others = self.task, "No other branch gets further."
        if flaw == Flaw.SINGULARITY:
            pose = self.lines(np.array([min(here, got_to + (here - before) / 100)]))[0]
            beyond = solve_ik(task.model, task.robot.frame, pose, bad, match=task.match, axis=task.axis)
            if beyond.success:
                jump = np.abs(task.step(bad, beyond.q))
                name = task.model.coordinate_names[jump.argmax()]
                what = f"to go on, {name!r} would have to jump by {jump.max():.2g}"
            elif task.lacks_freedoms:
                cause = f"The line leaves what the arm can reach. {task.advice()}"
                return Break("path_unreachable", self.lines.place(got_to), cause, bad)
            else:
                what = "the poses beyond it are out of reach"
            cause = f"The line meets a singularity that cannot be followed: {what}. {others}"
            return Break("path_singularity", self.lines.place(got_to), cause, bad)
        for _ in range(8):  # Find where in the step the flaw begins.
            middle = (before + here) / 2
            q = self.advance(good[None], before, middle, self.lines(np.array([middle]))[0])[0]
            if task.flaws(q)[0] == flaw:
                here, bad = middle, q[0]
            else:
                before, good = middle, q[0]
        return flawed(task, flaw, bad, self.lines.place(here), others)


def flawed(task: Task, flaw: int, q: Floats, place: float, remark: str = "") -> Break:
    """The path cannot go on at q."""
    code, what = {
        Flaw.LIMITS: ("path_joint_limit", "The path runs into a joint limit"),
        Flaw.COLLISION: ("path_blocked", "The path is blocked by a collision"),
        Flaw.LOAD: ("cannot_hold", "The load is too heavy"),
    }[Flaw(flaw)]
    if flaw == Flaw.LIMITS and analyse(task.chain, q).condition_number > _NEAR_SINGULAR:
        code, what = "path_singularity", "The joints swing round near a singularity, and run into a limit"
    return Break(code, place, f"{what}: {task.describe(flaw, q)}. {remark}".strip(), q)
