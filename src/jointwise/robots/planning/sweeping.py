"""Finds where a spline leaves the joint limits or collides, between its waypoints too."""

import numpy as np

from ...base.arrays import Flags, Floats, Indices
from ...collision.parts import axis_of
from ..timing.paths import JointPath
from .task import LIMIT_SLACK, Flaw, Task

_PADS = 0.016 / 4.0 ** np.arange(6)  # m
_PIECES_AT_ONCE = 2000


class Sweeper:
    def __init__(self, task: Task) -> None:
        self.task, self.levers = task, np.zeros(task.model.nv)
        for part in task.scene._contents.parts if task.scene else ():
            if axis_of(task.model, part.body):
                corners = getattr(part.shape, "vertices", np.abs(part.shape._bounds).max(axis=0)[None])
                radius = np.linalg.norm(corners, axis=1).max() + getattr(part.shape, "radius", 0)
                reach = radius + np.linalg.norm(part.pose[:3, 3])
                # Twice, since both shapes of a pair may move.
                self.levers = np.maximum(self.levers, 2 * task.levers_on(part.body, float(reach)))

    def faults(self, path: JointPath) -> tuple[Indices, Floats, Indices]:
        """The pieces that have a flaw, a value of s in each at which it shows, and the flaw."""
        found = [
            self._faults(path, np.arange(first, min(first + _PIECES_AT_ONCE, len(path.s) - 1)))
            for first in range(0, len(path.s) - 1, _PIECES_AT_ONCE)
        ]
        pieces, s, flaws = (np.concatenate(column) for column in zip(*found, strict=True))
        return pieces, s, flaws

    def comes_within(self, room: float, path: JointPath, pieces: Indices) -> Flags:
        """Which of the pieces keep less than that beyond the clearance."""
        return ~np.isnan(self._collisions(path, path.s[pieces], path.s[pieces + 1], room))

    def _faults(self, path: JointPath, pieces: Indices) -> tuple[Indices, Floats, Indices]:
        start, end = path.s[pieces], path.s[pieces + 1]
        s, flaws = self._beyond_limits(path, start, end), np.full(len(pieces), Flaw.LIMITS)
        if self.task.scene:
            rows = np.flatnonzero(np.isnan(s))
            s[rows], flaws[rows] = self._collisions(path, start[rows], end[rows], 0), Flaw.COLLISION
        bad = ~np.isnan(s)
        return pieces[bad], s[bad], flaws[bad]

    def _beyond_limits(self, path: JointPath, start: Floats, end: Floats) -> Floats:
        """A cubic has its extremes where a quadratic is zero."""
        middle, half = (start + end) / 2, (end - start)[:, None] / 2
        q, c, b, a = (path(middle, order) / factor for order, factor in enumerate((1, 1, 1, 2)))
        with np.errstate(divide="ignore", invalid="ignore"):
            root = -(b + np.copysign(np.sqrt(b * b - 4 * a * c), b)) / 2
            x = np.clip(np.nan_to_num(np.stack([root / a, c / root])), -half, half)
        q = q + x * (c + x * (b / 2 + x * a / 3))
        excess, x = np.hstack([*self.task.excess(q)]), np.hstack([*x])
        worst = excess.argmax(axis=1)[:, None]
        is_beyond = np.take_along_axis(excess, worst, 1)[:, 0] > 2 * LIMIT_SLACK
        return np.where(is_beyond, middle + np.take_along_axis(x, worst, 1)[:, 0], np.nan)

    def _collisions(self, path: JointPath, start: Floats, end: Floats, room: float) -> Floats:
        """A chord that is free by more than its arc can stray from it shows the arc free. Others are halved."""
        scene, clearance = self.task.scene, self.task.clearance + room
        assert scene
        hit, piece = np.full(len(start), np.nan), np.arange(len(start))
        while len(piece):
            middle, length = (start + end) / 2, (end - start)[:, None]
            stray = (np.abs(path(middle, 2)) + np.abs(path(middle, 3)) * length / 2) * length**2 / 8 @ self.levers
            pads = np.append(0, _PADS[::-1])
            level = np.searchsorted(pads, stray - 1e-9)
            is_open = np.ones(len(piece), bool)
            for depth in np.unique(level[level < len(pads)]):
                rows = np.flatnonzero(level == depth)
                check = scene.check_segment(path(start[rows]), path(end[rows]), clearance + pads[depth])
                is_open[rows] = ~check.free
                if depth <= 1:
                    at = start[rows] + check.fraction * length[rows, 0]
                    hit[piece[rows[~check.free]]] = at[~check.free]
            rows = np.flatnonzero(is_open)
            rows = rows[scene.collides(path(middle[rows]), clearance)]
            hit[piece[rows]] = middle[rows]
            is_open &= np.isnan(hit[piece])
            piece = np.tile(piece[is_open], 2)
            start, end = np.append(start[is_open], middle[is_open]), np.append(middle[is_open], end[is_open])
        return hit
