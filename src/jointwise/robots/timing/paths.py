"""Where the joints go, without saying when."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import PPoly
from scipy.linalg import solve_banded

from ...base.arrays import Flags, Floats, Indices, as_floats, freeze, require_finite
from ...base.errors import InputError

_SAME = 1e-9  # rad or m: waypoints this close are one.
_SHORT = 0.1  # Of the steps on both sides: a cluster of waypoints that is shorter is one place.
_HARMLESS = 0.005  # rad or m, of a wrong slope times its step. The spline strays by about a fifth of that.


@dataclass(frozen=True, eq=False)
class Curve:
    """Cubic pieces, as the core takes them."""

    breaks: Floats  # (k + 1,)
    pieces: Floats  # (k, 4, nq), in powers of s - breaks[i], lowest first

    def __call__(self, s: Floats, derivative: int = 0) -> Floats:
        return PPoly.construct_fast(self.pieces.transpose(1, 0, 2)[::-1].copy(), self.breaks)(s, derivative)

    def part(self, first: int, last: int) -> "Curve":
        return Curve(self.breaks[first : last + 1], self.pieces[first:last])


class JointPath:
    """A curve q(s) through waypoints. From stop to stop it is a cubic spline, and so straight if none lie between.

    Args:
        waypoints: (n, nq), rad or m.
        stops: The indices of the waypoints at which the robot rests, or True for all. Both ends always are, and so
            are waypoints that nearly coincide, if the short step between them would steer the spline.
        s: (n,), increasing: the parameter at each waypoint. By default it is the distance along the straight lines
            between them, and a repeated waypoint shares its value.

    Attributes:
        waypoints: (n, nq), rad or m.
        stops: The indices of the waypoints at which it rests.
        s: (n,), the parameter at each waypoint.
    """

    waypoints: Floats
    stops: Indices
    s: Floats

    def __init__(self, waypoints: ArrayLike, stops: ArrayLike = (), s: ArrayLike | None = None) -> None:
        self.waypoints = q = require_finite(as_floats(waypoints, "waypoints"), "waypoints").copy()
        if q.ndim != 2 or len(q) < 2 or not q.size:
            raise InputError(f"waypoints has shape {q.shape}", "Give two or more rows, with one number a joint.")
        resting = _resting(stops, len(q))
        chords = np.linalg.norm(np.diff(q, axis=0), axis=1)
        self._travel = np.concatenate([[0.0], np.cumsum(np.where(chords > _SAME, chords, 0.0))])
        if s is None:
            self.s = self._travel if self._travel[-1] else np.arange(len(q), dtype=float)
        else:
            self.s = require_finite(as_floats(s, "s"), "s").copy()
            if self.s.shape != (len(q),) or not (np.diff(self.s) > 0).all():
                raise InputError("s does not rise from each waypoint to the next", f"Give {len(q)} increasing numbers.")
        distinct = np.flatnonzero(np.diff(self.s, prepend=-np.inf))
        resting[distinct] |= jogs(self.s[distinct], q[distinct], np.logical_or.reduceat(resting, distinct))
        self.stops = np.flatnonzero(resting)
        resting = np.logical_or.reduceat(resting, distinct)
        self._rests = np.flatnonzero(resting)  # Among the curve's breaks.
        self._curve = _spline(self.s[distinct], q[distinct], resting)
        freeze(self)

    def __call__(self, s: ArrayLike, derivative: int = 0) -> Floats:
        """q, or a derivative by s, (..., nq). An s beyond an end counts as that end."""
        if derivative not in range(4):
            raise InputError(f"the derivative is {derivative!r}", "Ask for 0, 1, 2 or 3.")
        return self._curve(np.clip(as_floats(s, "s"), self.s[0], self.s[-1]), derivative)

    def place(self, s: ArrayLike) -> Floats:
        """s as an index of the waypoints: 2.4 is 40% of the way from waypoint 2 to waypoint 3."""
        return np.interp(as_floats(s, "s"), self.s, np.arange(len(self.s), dtype=float))

    def __repr__(self) -> str:
        return f"<JointPath of {len(self.s)} waypoints, {len(self.stops)} of them stops>"


def _resting(stops: ArrayLike, count: int) -> Flags:
    resting, given = np.zeros(count, dtype=bool), np.asarray(stops)
    if given.size:
        try:
            resting[given] = True
        except IndexError:
            raise InputError(
                f"stops does not index the {count} waypoints", "Give whole numbers from 0, or True for all."
            ) from None
    resting[[0, -1]] = True
    return resting


def jogs(s: Floats, q: Floats, resting: Flags) -> Flags:
    """The first and the last of each cluster of waypoints whose short steps would set the course of the long ones.

    A spline takes its slope from its shortest step, however little the direction of that step means. A step whose
    slope lies between those on its two sides, as on a smooth curve that is sampled unevenly, does no harm.
    """
    found, lengths = np.zeros(len(q), bool), np.linalg.norm(np.diff(q, axis=0), axis=1)
    before, after = np.append(np.inf, lengths), np.append(lengths, np.inf)
    before[resting], after[resting] = np.inf, np.inf  # Nothing is steered across a stop.
    opens = np.flatnonzero(np.append(lengths, np.inf) < _SHORT * before)
    closes = np.flatnonzero(np.append(np.inf, lengths) < _SHORT * after)
    travel, slopes = np.append(0, np.cumsum(lengths)), np.diff(q, axis=0) / np.diff(s)[:, None]
    rests = np.flatnonzero(resting)
    for first in opens if len(closes) > len(rests) - 1 or len(opens) > len(rests) - 1 else ():
        end = min(
            rests[np.searchsorted(rests, first, "right")],
            np.searchsorted(travel, travel[first] + _SHORT * before[first]),
        )
        lasts = closes[slice(*np.searchsorted(closes, [first, end], "right"))]
        reach = np.minimum(before[first], after[lasts])
        for last in lasts[(travel[lasts] - travel[first] < _SHORT * reach) & np.isfinite(reach) & (reach > _HARMLESS)]:
            sides = [n for n, long in ((first - 1, before[first]), (last, after[last])) if np.isfinite(long)]
            one, other = slopes[sides[0]], slopes[sides[-1]]
            if len(sides) == 1:  # At a stop, the curve may go on bending as it does at the next waypoint.
                beyond = last + 1 if sides[0] == last else first - 2
                other = one if resting[max(beyond, sides[0])] else 2 * one - slopes[beyond]
            inside, bend = slopes[first:last] - one, other - one
            share = np.clip(inside @ bend / max(bend @ bend, 1e-300), 0, 1)
            excess = np.linalg.norm(inside - share[:, None] * bend, axis=1).max()
            found[[first, last]] |= excess * np.diff(s)[sides].max() > max(_HARMLESS, 0.05 * lengths[sides].max())
    return found & ~resting


def _spline(s: Floats, q: Floats, resting: Flags) -> Curve:
    """Not-a-knot splines from each rest to the next, all from one tridiagonal system in the second derivatives."""
    h = np.diff(s)
    slopes = np.diff(q, axis=0) / h[:, None]
    # At a rest, a piece's second derivative continues the line of the next piece in, or else stays level.
    inner = ~resting
    opens, closes = np.flatnonzero(resting[:-1] & inner[1:]), np.flatnonzero(inner[:-1] & resting[1:])
    lead, trail = inner[opens + 2] * h[opens] / h[opens + 1], inner[closes - 1] * h[closes] / h[closes - 1]
    bands = np.zeros((3, len(s)))
    bands[0, 1:] = bands[2, :-1] = h * (inner[:-1] & inner[1:])
    bands[1, 1:-1] = 2 * (h[:-1] + h[1:])
    bands[1, opens + 1] += h[opens] * (1 + lead)
    bands[0, opens + 2] -= h[opens] * lead
    bands[1, closes] += h[closes] * (1 + trail)
    bands[2, closes - 1] -= h[closes] * trail
    bands[1, resting] = 1.0
    right = np.zeros_like(q)
    right[1:-1] = 6 * np.diff(slopes, axis=0) * inner[1:-1, None]
    bends = solve_banded((1, 1), bands, right, check_finite=False)
    start, end = bends[:-1].copy(), bends[1:].copy()
    start[opens] = bends[opens + 1] + lead[:, None] * (bends[opens + 1] - bends[opens + 2])
    end[closes] = bends[closes] + trail[:, None] * (bends[closes] - bends[closes - 1])
    h = h[:, None]
    return Curve(s, np.stack([q[:-1], slopes - h * (2 * start + end) / 6, start / 2, (end - start) / (6 * h)], axis=1))


def path_along(curve: Curve, rests: ArrayLike = (0, -1)) -> JointPath:
    """One whose waypoints are a curve's breaks."""
    path = JointPath(curve(curve.breaks), rests, curve.breaks)
    path._curve, path.stops = curve, np.unique(np.arange(len(curve.breaks))[np.array(rests)])
    path._rests = path.stops
    return path
