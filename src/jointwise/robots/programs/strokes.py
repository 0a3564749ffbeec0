"""The tool's way along lines and arcs, as poses that are close enough to be joined by lines."""

import math
from collections.abc import Sequence

import numpy as np

from ...base.arrays import Floats, Indices
from ...numerics.lie import so3_exp, so3_log
from .moves import Move, RowError, poses_of

_STRAIGHT = 1e-4  # The sine of the angle at which three points lie on a line.


def stroke(start: Floats, moves: Sequence[Move], first: int, sag: float, fewest: Indices) -> tuple[Floats, Floats]:
    """The poses after `start`, and each one's place: an index into `moves`, where the start is -1.

    `first` is the first move's row. An arc's chords sag by at most `sag`. Each move has at least its `fewest` poses.
    """
    ends, poses, places, opens = np.concatenate([start[None], poses_of(moves)]), [], [], False
    points = ends[:, :3, 3]
    for n, move in enumerate(moves):
        opens = not opens and move.kind == "arc" and n + 1 < len(moves) and moves[n + 1].kind == "arc"
        if move.kind != "arc":
            shares = np.arange(1, fewest[n] + 1) / fewest[n]
            positions = points[n] + shares[:, None] * (points[n + 1] - points[n])
        elif not (opens or n):
            remedy = "Give two arc rows with one speed, its middle and its end, and nothing to do at the first."
            raise RowError.at(first, "an arc has only two points", remedy)
        else:
            centre, turn = _arc(points[n - (not opens) :][:3], opens, first + n)
            arm, angle = points[n] - centre, float(np.linalg.norm(turn))
            count = max(math.ceil(angle * math.sqrt(np.linalg.norm(arm) / (8 * sag))), fewest[n], 4)
            shares = np.arange(1, count + 1) / count
            positions = centre + so3_exp(shares[:, None] * turn) @ arm
        part = np.tile(ends[n], (len(shares), 1, 1))
        part[:, :3, :3] = ends[n, :3, :3] @ so3_exp(shares[:, None] * so3_log(ends[n, :3, :3].T @ ends[n + 1, :3, :3]))
        part[:, :3, 3] = positions
        poses.append(part)
        places.append(n - 1 + shares)
    return np.concatenate(poses), np.concatenate(places)


def _arc(points: Floats, is_first_half: bool, row: int) -> tuple[Floats, Floats]:
    """The centre of the circle through three points, and the rotation vector to the second or from it."""
    a, b = points[1:] - points[0]
    normal = np.cross(a, b)
    if (size := np.linalg.norm(normal)) <= _STRAIGHT * np.linalg.norm(a) * np.linalg.norm(b):
        raise RowError.at(row, "the three points of the arc lie on a line", "Move its middle, or make it linear.")
    centre = points[0] + np.cross(a @ a * b - b @ b * a, normal) / (2 * size**2)
    one, other = (points[:2] if is_first_half else points[1:]) - centre
    return centre, normal / size * (math.atan2(np.cross(one, other) @ normal / size, one @ other) % (2 * math.pi))
