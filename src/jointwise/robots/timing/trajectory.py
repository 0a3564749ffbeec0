"""A path with its timing."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Floats, as_floats, freeze, read_only, require_finite
from ...base.engine import core
from ...base.errors import InputError
from ..setup.robot import Robot
from ..setup.torques import joint_torques
from .laws import Law
from .paths import Curve, JointPath

MOST_SAMPLES = 50_000_000


@dataclass(frozen=True, eq=False)
class Motion:
    """Samples of a trajectory.

    Attributes:
        time: (...), s.
        s: (...): the path's parameter.
        q: (..., nq), as are the next three.
        v: (n, nv), rad/s or m/s.
        a: (n, nv), rad/s^2 or m/s^2.
        jerk: (n, nv), rad/s^3 or m/s^3.
    """

    time: Floats
    s: Floats
    q: Floats
    v: Floats
    a: Floats
    jerk: Floats
    _loaded: tuple[tuple[float, Robot], ...] = field(repr=False)

    def __post_init__(self) -> None:
        freeze(self)

    @cached_property
    def tau(self) -> Floats:
        """(..., nv): `joint_torques`, with friction, rotors, payload and loads."""
        return self._by_load(joint_torques)

    def _by_load(self, function: Callable[[Robot, Floats, Floats, Floats], Floats]) -> Floats:
        """A function of the robot, q, v and a, for each sample with what the robot then holds."""
        if len(self._loaded) == 1:
            return function(self._loaded[0][1], self.q, self.v, self.a)
        which = np.searchsorted([s for s, _ in self._loaded[1:]], self.s, "right")
        found = {
            n: function(self._loaded[n][1], *(x[which == n] for x in (self.q, self.v, self.a)))
            for n in np.unique(which)
        }
        whole = np.empty(which.shape + next(iter(found.values()), self.v).shape[1:])
        for n, values in found.items():
            whole[which == n] = values
        return whole


def follow(curve: Curve, law: Law, time: Floats) -> tuple[Floats, Floats]:
    """s, (n,), and q with its first three time derivatives, (4, n, nq)."""
    return core.follow(curve.breaks, curve.pieces, law.knots, law.pieces, time)


class Trajectory:
    """A motion from time 0, with continuous acceleration. Get one from `fastest_trajectory` or `timed_trajectory`.

    Attributes:
        robot, path: What moves, and along what.
        duration: s.
        waypoint_times: (n,), s: when each of the path's waypoints is passed.
    """

    def __init__(self, robot: Robot, path: JointPath, law: Law, waypoint_times: Floats) -> None:
        self.robot, self.path, self._law, self.waypoint_times = robot, path, law, waypoint_times
        self.duration = law.duration
        self._loaded: tuple[tuple[float, Robot], ...] = ((0.0, robot),)  # From each s on.
        read_only(waypoint_times)

    def at(self, time: ArrayLike) -> Motion:
        """The motion at times of any shape. Before its start and after its end the robot holds still."""
        time = require_finite(as_floats(time, "time"), "time").copy()
        flat = time.ravel()
        s, rates = follow(self.path._curve, self._law, np.clip(flat, 0.0, self.duration))
        rates[1:, (flat < 0) | (flat >= self.duration)] = 0.0
        q, v, a, jerk = rates.reshape(4, *time.shape, rates.shape[-1])
        return Motion(time, s.reshape(time.shape), q, v, a, jerk, self._loaded)

    def sample(self, rate: float = 1000.0) -> Motion:
        """The motion at `rate` samples a second, up to the first sample at or after its end."""
        if not 0 < rate * self.duration <= MOST_SAMPLES:
            raise InputError(
                f"{self.duration:g} s cannot be sampled at {rate:g} Hz",
                f"Give a rate above 0 that makes at most {MOST_SAMPLES:,} samples, or use `at` part by part.",
            )
        return self.at(np.arange(math.ceil(rate * self.duration - 1e-9) + 1) / rate)

    def slowed(self, factor: float) -> "Trajectory":
        """The same motion, taking `factor` times as long."""
        if not 0 < factor < math.inf:
            raise InputError(f"the factor is {factor:g}", "Give a finite number above 0.")
        slower = Trajectory(self.robot, self.path, self._law.slowed(factor), self.waypoint_times * factor)
        slower._loaded = self._loaded
        return slower

    def __repr__(self) -> str:
        return f"<Trajectory of {self.duration:.4g} s through {len(self.path.s)} waypoints>"
