"""Uses spare joints to straighten a chosen sequence, whose redundancy was picked from a coarse grid."""

from itertools import product

import numpy as np

from ...base.arrays import Flags, Floats
from .task import ROOM, Flaw, Task

_SWEEPS = 40
_LONGEST_PULL = 0.1  # rad
_SETTLED = 1e-4  # rad


def relax(task: Task, q: Floats, poses: Floats, lengths: Floats, pinned: Flags) -> Floats:
    """Lower the sum of |step|^2 / length by moves in the null space, keeping each step as free as it was."""
    q, stiffness = q.copy(), np.concatenate([[0], 1 / lengths, [0]])
    discomfort, awake = task.discomfort(q), ~pinned
    rooms = np.zeros(len(q))  # Of the step after each.
    if task.scene:
        rooms[:-1] = ROOM / 2 * task.scene.check_segment(q[:-1], q[1:], task.clearance + ROOM / 2).free
    for sweep in range(2 * _SWEEPS):
        # Every other one moves at a time, so that its neighbours stand still.
        rows = np.flatnonzero(awake & (np.arange(len(q)) % 2 == sweep % 2))
        if not awake.any():
            break
        before, after = np.maximum(rows - 1, 0), np.minimum(rows + 1, len(q) - 1)
        share = (stiffness[rows] / (stiffness[rows] + stiffness[rows + 1]))[:, None]
        middle = share * q[before] + (1 - share) * q[after]
        pull = task.null_part(q[rows], middle - q[rows])
        size = np.linalg.norm(pull, axis=1)
        moved, good = task.solve(
            poses[rows], q[rows] + pull * (_LONGEST_PULL / np.maximum(size, _LONGEST_PULL))[:, None]
        )
        now = task.discomfort(moved)
        good &= (size > _SETTLED) & (now <= np.maximum(discomfort[rows], 0.25)) & (task.flaws(moved) == Flaw.NONE)
        good &= np.linalg.norm(moved - middle, axis=1) < np.linalg.norm(q[rows] - middle, axis=1)
        if task.scene:
            for neighbours, room in product((before, after), (0, ROOM / 2)):
                in_room = good & (rooms[np.minimum(rows, neighbours)] == room)
                good[in_room] = task.scene.check_segment(
                    moved[in_room], q[neighbours[in_room]], task.clearance + room
                ).free
        q[rows[good]], discomfort[rows[good]] = moved[good], now[good]
        awake[rows] = False
        awake[np.concatenate([rows[good], before[good], after[good]])] = True
        awake &= ~pinned
    return q
