"""Time laws s(t): how far along its path a motion is. They never go back, and their acceleration is continuous."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solveh_banded

from ...base.arrays import Flags, Floats, Indices
from ...base.engine import core


@dataclass(frozen=True, eq=False)
class Law:
    """Quintic pieces, as the core takes them."""

    knots: Floats  # (k + 1,), from 0
    pieces: Floats  # (k, 6, 1), in powers of t - knots[i], lowest first

    @property
    def duration(self) -> float:
        return float(self.knots[-1])

    def passes(self, s: Floats) -> Floats:
        """The time of each s; where the law waits there, the last."""
        return core.passing_times(self.knots, self.pieces, s)

    def slowed(self, factor: float) -> "Law":
        return Law(self.knots * factor, self.pieces / factor ** np.arange(6.0)[:, None])

    def cut(self, parts: Indices) -> "Law":
        """The same law, with each piece cut into equal parts."""
        knots, owner = subdivide(self.knots, parts), np.repeat(np.arange(len(parts)), parts)
        pieces, shift = self.pieces[owner], (knots[:-1] - self.knots[owner])[:, None]
        for lowest in range(5):  # Taylor's shift
            for power in range(4, lowest - 1, -1):
                pieces[:, power] += shift * pieces[:, power + 1]
        return Law(knots, pieces)


def subdivide(edges: Floats, parts: int | Indices) -> Floats:
    """`edges`, with more between them that cut each interval into equal parts."""
    marks = np.zeros(len(edges))
    marks[1:] = parts
    marks = marks.cumsum()
    return np.interp(np.arange(marks[-1] + 1), marks, edges)


def evenly(duration: float, length: float) -> Law:
    """From s = 0 to `length` at one rate: for a path that holds its own timing, or stands still."""
    return Law(np.array([0.0, duration]), np.array([0, length / duration, 0, 0, 0, 0])[None, :, None])


def joined(laws: list[Law]) -> Law:
    starts = np.cumsum([0.0, *(law.duration for law in laws)])
    knots = [law.knots[1:] + start for law, start in zip(laws, starts, strict=False)]
    return Law(np.concatenate([[0.0], *knots]), np.concatenate([law.pieces for law in laws]))


def through(time: Floats, s: Floats, speed: Floats, acceleration: Floats) -> Law:
    """The law with these values at its knots. Speed and acceleration are cut back wherever it might turn round."""
    h = np.diff(time)
    mean = np.diff(s) / h
    # A quintic rises if its six Bezier points do.
    v, a = np.maximum(speed, 0.0), acceleration.copy()
    a[:-1] = np.maximum(a[:-1], -4 * v[:-1] / h)
    a[1:] = np.minimum(a[1:], 4 * v[1:] / h)
    claimed = 2 * (v[:-1] + v[1:]) + (a[:-1] - a[1:]) * h / 4
    share = np.ones(len(time) + 1)
    np.divide(5 * mean, claimed, out=share[1:-1], where=claimed > 5 * mean)
    share = np.minimum(share[:-1], share[1:])
    v, a = v * share, a * share
    # What the parabola from each piece's start misses at its end, all as accelerations.
    place, rate, bend = (mean - v[:-1]) / h - a[:-1] / 2, np.diff(v) / h - a[:-1], np.diff(a)
    higher = (
        (10 * place - 4 * rate + bend / 2) / h,
        (7 * rate - 15 * place - bend) / h**2,
        (6 * place - 3 * rate + bend / 2) / h**3,
    )
    return Law(time, np.stack([s[:-1], v[:-1], a[:-1] / 2, *higher], axis=1)[..., None])


def smoothest(time: Floats, s: Floats, resting: Flags) -> Law:
    """The law through (time, s) with the least squared jerk, at rest where flagged."""
    h, rise = np.diff(time), np.diff(s)
    # The unknowns are speed and acceleration in turn. Row k of `bands` is the k-th diagonal below the main one.
    bands, right = np.zeros((4, len(time), 2)), np.zeros((len(time), 2))
    for side, sign in ((slice(-1), 1), (slice(1, None), -1)):
        bands[0, side] += np.column_stack([192 / h**3, 9 / h])
        bands[1, side, 0] += sign * 36 / h**2
        right[side] += np.column_stack([360 * rise / h**4, sign * 60 * rise / h**3])
    free = ~(resting[:-1] | resting[1:])
    bands[1, :-1, 1], bands[3, :-1, 0] = free * 24 / h**2, free * -24 / h**2
    bands[2, :-1] = np.column_stack([free * 168 / h**3, free * -3 / h])
    right[resting] = 0.0
    speed, acceleration = solveh_banded(bands.reshape(4, -1), right.ravel(), lower=True).reshape(-1, 2).T
    return through(time, s, speed, acceleration)
