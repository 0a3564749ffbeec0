"""Muscles as the drive of a simulation: a controller may change their excitations, and nothing else of them."""

from typing import NamedTuple

import numpy as np

from ...base.arrays import Floats
from ...base.engine import core
from ...simulation.tracking import FREQUENCY, Course
from ..muscles.hill import Geometry, Muscles, Tension
from ..muscles.passive import PassiveForces
from ..muscles.sharing import SOLVED, least_effort

_NUDGE = 1e-6  # rad or m, and the same a second, for the slopes of passive forces


class Estimate(NamedTuple):
    """The activations to be tested, and what they assumed."""

    muscles: Muscles
    time: Floats
    activations: Floats  # (frames, muscles)
    passive: bool
    elastic: bool
    capacity: Floats  # (nv,): the sum of the muscles' strengths times arms; zero where none crosses


class MuscleDrive:
    """At each knot it takes the activations nearest to the estimate that give the demand and can be reached in time.

    Muscles are judged at the course's speed, not at the actual one, so that their own damping opposes an error.
    `reserves`, (nv,), are the ideal forces that cost as much as one activation changed by 1.
    """

    def __init__(self, estimate: Estimate, springs: PassiveForces, course: Course, reserves: Floats) -> None:
        self._estimate, self._muscles, self._springs, self._course = estimate, estimate.muscles, springs, course
        self._step = float(course.time[1] - course.time[0])
        self._reserves = np.diag(reserves)
        self._upper = np.minimum(self._muscles.upper, np.maximum(1.0, np.nanmax(estimate.activations, axis=0)))
        self.intended = np.column_stack([np.interp(course.knots, estimate.time, a) for a in estimate.activations.T])
        # At each knot; and held from each knot to the next.
        self.activations, self.excitations = np.full((2, *self.intended.shape), np.nan)
        self._on_the_way: list[Floats] = []

    def aim(self, knot: int, q: Floats, v: Floats, error: Floats, demand: Floats, motions: Floats) -> Floats:
        muscles, duration = self._muscles, self._step * self._course.hold
        low, high = bounds = muscles.lower, self._upper
        if self._on_the_way:
            low, high = (core.activate(muscles.core, self._on_the_way[-1], bound, duration) for bound in bounds)
        geometry, intended = muscles.geometry(q, v), self.intended[knot]
        arms, tension = geometry.arms, self._tension(geometry, intended)
        if self._springs.names:
            demand = demand - self._springs.generalised(q, v) * ~self._course.driven
        # Their damping would hold back the return of a light segment, unless the feedback overcomes it.
        demand = demand - FREQUENCY / 2 * ((arms @ error) * np.maximum(tension.by_speed, 0)) @ arms
        effects = np.vstack([tension.by_activation[:, None] * arms, self._reserves]) @ motions
        free = np.full(len(demand), np.inf)
        ends = np.r_[low - intended, -free], np.r_[high - intended, free]
        changes, code = least_effort(effects, (demand - tension.force @ arms) @ motions, *ends, 2.0)
        wanted = np.clip(intended + changes[: len(low)] if code == SOLVED else intended, low, high)
        if self._on_the_way:
            self._on_the_way = self._on_the_way[-1:]
            excitation = core.excitations_for(muscles.core, self._on_the_way[0], wanted, duration, *bounds)
            for _ in range(self._course.hold):
                self._on_the_way.append(core.activate(muscles.core, self._on_the_way[-1], excitation, self._step))
            self.excitations[knot - 1 : knot + 1] = excitation
        else:
            self._on_the_way = [wanted]
        self.activations[knot] = self._on_the_way[-1]
        return demand - self._tension(geometry, self._on_the_way[-1]).force @ arms

    def act(self, step: int, q: Floats, v: Floats) -> Floats:
        geometry = self._muscles.geometry(q, v)
        tension = self._tension(geometry, self._on_the_way[step])
        self._last = q, v, geometry.arms, tension
        tau: Floats = tension.force @ geometry.arms
        return tau + self._springs.generalised(q, v) * ~self._course.driven if self._springs.names else tau

    def slopes(self) -> tuple[Floats, Floats]:
        q, v, arms, tension = self._last
        stiffness, damping = ((arms.T * np.maximum(by, 0)) @ arms for by in (tension.by_length, tension.by_speed))
        if self._springs.names:
            nudges = _NUDGE * np.eye(2 * len(q) + 1, 2 * len(q))
            forces = self._springs.generalised(q + nudges[:, : len(q)], v + nudges[:, len(q) :]) * ~self._course.driven
            by_position, by_speed = np.split((forces[-1] - forces[:-1]).T / _NUDGE, 2, axis=1)
            stiffness, damping = stiffness + by_position, damping + by_speed
        return stiffness, damping

    def _tension(self, geometry: Geometry, activation: Floats) -> Tension:
        passive, elastic = self._estimate.passive, self._estimate.elastic
        return self._muscles.tension(geometry.lengths, geometry.speeds, activation, passive=passive, elastic=elastic)
