"""What a motion asks of a robot, at every instant.

A motion is cut into short intervals, at every place where one of its demands can have a kink. Each is then smooth
within an interval, so the parabola through the ends and the middle finds a peak that lies between samples.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ...base.arrays import Floats
from ...base.engine import core
from ..setup.passive import passive_torque
from ..setup.torques import motor_loads
from .laws import Law, subdivide
from .limits import OF_DRIVES, POWERS, Bounds
from .paths import Curve
from .trajectory import follow

CHUNK = 2048  # Intervals at a time, which bounds the memory.
PARTS = 4  # Intervals in each piece of a law, for the checks.
_STEPS = np.array([0.02, 0.3, 0.6, 1.0, 1.5, 2.0, 2.7, 3.5, 5.0])
_FRICTION_SPEEDS = np.concatenate([-_STEPS[::-1], _STEPS])  # Where tanh is cut.
_MISS = 5e-5  # What an interval's parabola may miss of an acceleration, as a share of its limit.
_MOST_SLOW_DOWN = 1e9


class CannotHoldError(Exception):
    """Somewhere, holding still takes all that a drive can give."""


class Demands:
    """The demands at some samples of a motion, each (samples, joints) or (samples, 1)."""

    def __init__(self, bounds: Bounds, rates: Floats) -> None:
        self.bounds, self.robot, self.rates = bounds, bounds.robot, rates
        self.q, self.v, self.a, self.jerk = rates
        self._still = np.zeros(self.robot.model.nv)

    @cached_property
    def holding(self) -> Floats:
        """The torque that holds still."""
        model, still = self.robot.loaded, self._still
        torque = model.structure.tree.inverse_dynamics_loaded(self.q, still, still, *self.bounds.loads, True)
        return torque + self.robot.drives.offset + passive_torque(self.robot.model, self.q)

    @cached_property
    def moving(self) -> Floats:
        """The torque that goes with the square of the speed."""
        return self.inertial(self.v, self.a)

    def inertial(self, v: Floats, a: Floats) -> Floats:
        model, drives = self.robot.loaded, self.robot.drives
        torque = model.structure.tree.inverse_dynamics_loaded(self.q, v, a, (), np.empty(0), False)
        return torque + drives.rotor_torque(a) if drives.armature.any() else torque

    def value(self, kind: str, slower: float = 1.0) -> Floats:
        """A demand of the same motion, made `slower` times as long."""
        if kind in OF_DRIVES:
            torque = self.holding + self.moving / slower**2
            if self.bounds.rubs:
                torque += self.robot.drives.friction_torque(self.v / slower)
            return torque if kind == "torque" else self.of_motors(kind, torque, self.v / slower, self.a / slower**2)
        if kind == "tool_speed":
            model = self.robot.model
            linear = model.structure.tree.jacobian(self.q, model.structure.frame(self.robot.frame), 0)[:, :3]
            return np.linalg.norm(linear @ self.v[..., None], axis=1) / slower
        return self.rates[POWERS[kind]] / slower ** POWERS[kind]

    def at_rest(self, kind: str) -> Floats:
        return self.holding if kind == "torque" else self.of_motors(kind, self.holding, self._still, self._still)

    def of_motors(self, kind: str, torque: Floats, v: Floats, a: Floats) -> Floats:
        loads = motor_loads(self.robot, torque, v, a)
        return loads.bus_power[..., None] if kind == "bus_power" else np.nan_to_num(loads.current)

    def rooms(self, kind: str) -> tuple[Floats, Floats, Floats]:
        """A drive's demand at rest, and how far it may fall and rise from there."""
        rest, limit = self.at_rest(kind), self.bounds.active[kind]
        below, above = limit + rest, limit - rest
        if not min(below.min(), above.min()) > 1e-6 * limit.min():
            raise CannotHoldError
        return rest, np.full_like(below, np.inf) if kind == "bus_power" else below, above


class Intervals(Demands):
    """The demands at the ends and middles of the intervals between `edges`."""

    def __init__(self, bounds: Bounds, curve: Curve, law: Law, edges: Floats) -> None:
        self.time = subdivide(edges, 2)
        self.s, rates = follow(curve, law, self.time)
        super().__init__(bounds, rates)
        self._curve, self._law, self._edges = curve, law, edges

    def extremes(self, values: Floats, kind: str = "") -> Floats:
        """(4, columns): the highest value, its fractional sample, the lowest, and its sample."""
        rough = np.zeros(len(self._edges) - 1)
        if kind in ("current", "bus_power"):  # A gear's loss changes sides where its motor turns round.
            speed = self.robot.drives._at_motors(self.v, "v")
            slow = np.abs(speed) < 0.05 * self.robot.drives.friction_speed
            turning = (slow[:-2:2] | slow[2::2] | (speed[:-2:2] * speed[2::2] < 0)) & speed.any(axis=0)
            rough += turning.any(axis=1)
        return core.extremes(values, rough)

    def peaks(self, kind: str, slower: float = 1.0) -> tuple[Floats, Floats]:
        """The greatest size of each column of a demand, and its time."""
        time = self.time
        if kind == "jerk":  # It jumps at the edges, so each gets a sample on either side, and a gap between those.
            inside = self._edges[:-1, None] + np.diff(self._edges)[:, None] * [1e-4, 0.5, 1 - 1e-4, 1 - 1e-4]
            time = inside.ravel()[:-1]
            jerk = follow(self._curve, self._law, time)[1][3] / slower**3
            high, high_at, low, low_at = core.extremes(jerk, np.arange(len(time) // 2, dtype=float) % 2)
        else:
            high, high_at, low, low_at = self.extremes(self.value(kind, slower), kind)
        rises = (high >= -low) | (kind == "bus_power")
        return np.where(rises, high, -low), np.interp(np.where(rises, high_at, low_at), np.arange(len(time)), time)

    def slow_down(self, least: float, aim: float) -> float:
        """The factor, from `least`, that brings every demand within its limit, using the share `aim` of its room."""
        for kind, limit in self.bounds.active.items():
            if kind in OF_DRIVES:
                least = self._slow_drives(kind, least, aim)
            else:
                least = max(least, float((self.peaks(kind)[0] / limit).max() / aim) ** (1 / POWERS[kind]))
        return least

    def _slow_drives(self, kind: str, least: float, aim: float) -> float:
        rest, below, above = self.rooms(kind)

        def excess(slower: float) -> float:
            """The factor that would still be needed if the demand went with the square of the speed."""
            extra = self.value(kind, slower) - rest
            high, low = self.extremes(extra / above, kind)[0], self.extremes(extra / below, kind)[2]
            return float(max(high.max(), -low.min(), 0.0) / aim) ** 0.5

        if (needed := excess(least)) <= 1:
            return least
        enough = least * needed
        if kind == "torque" and not self.bounds.rubs:
            return enough
        while excess(enough) > 1:
            least, enough = enough, enough * max(enough / least, 1.0001) ** 2
            if enough > _MOST_SLOW_DOWN:
                raise CannotHoldError
        while enough > 1.0005 * least:
            middle = (least * enough) ** 0.5
            least, enough = (middle, enough) if excess(middle) > 1 else (least, middle)
        return enough


def edges_of(bounds: Bounds, curve: Curve, law: Law, parts: int, tolerance: float = _MISS) -> Iterator[Floats]:
    """Times that cut each piece of the law into `parts` or more, and cut at every kink; a chunk at a time."""
    limits = bounds.stated["acceleration"]
    edges = core.cut_motion(
        curve.breaks, curve.pieces, law.knots, law.pieces, parts, tolerance, "jerk" in bounds.active, limits
    )
    for start in range(0, len(edges) - 1, CHUNK):
        chunk = edges[start : start + CHUNK + 1]
        yield _merged(chunk, _reversals(bounds, curve, law, chunk)) if bounds.dry or bounds.motors else chunk


def slow_down(bounds: Bounds, curve: Curve, law: Law, parts: int, aim: float) -> float:
    """`Intervals.slow_down` for a whole motion, from 1."""
    least = 1.0
    while True:
        before = least
        for edges in edges_of(bounds, curve, law, parts):
            least = Intervals(bounds, curve, law, edges).slow_down(least, aim)
        # Where braking hides friction, slower can be worse: what passed at a smaller factor must be seen again.
        if least == before or bounds.linear:
            return least


def _merged(edges: Floats, more: Floats) -> Floats:
    """Both in order, without those of `more` that all but repeat an edge."""
    after = np.searchsorted(edges, more).clip(1, len(edges) - 1)
    before, beyond = more - edges[after - 1], edges[after] - more
    return np.unique(np.concatenate([edges, more[np.minimum(before, beyond) > 1e-5 * (before + beyond)]]))


def _reversals(bounds: Bounds, curve: Curve, law: Law, time: Floats) -> Floats:
    """Times that resolve the swing of dry friction wherever a joint or a motor starts, stops or turns round."""
    drives, v = bounds.robot.drives, follow(curve, law, time)[1][1]
    speeds = v / drives.friction_speed
    if drives._coupling:
        speeds = np.hstack([speeds, drives._at_motors(v, "v") / drives.friction_speed])
    band = np.searchsorted(_FRICTION_SPEEDS, speeds)
    row, column = np.nonzero(np.diff(band, axis=0))
    first, last = speeds[row, column, None], speeds[row + 1, column, None]
    share = (_FRICTION_SPEEDS - first) / (last - first)
    return (time[row, None] + share * np.diff(time)[row, None])[(share > 0) & (share < 1)]
