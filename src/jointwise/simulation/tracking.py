"""A model that follows a motion under known loads, with a controller whose help is bounded and kept apart."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from ..base.arrays import Flags, Floats
from ..dynamics.loads import Sites
from ..model.model import Model
from .integration import Applied, Integrator
from .servo import LOST

FREQUENCY = 30.0  # rad/s, of the critically damped error


@dataclass(frozen=True, eq=False)
class Course:
    """What is to be followed. Each array has a row for each step; the controller acts on every `hold`th, the knots."""

    model: Model
    time: Floats
    q: Floats
    v: Floats
    a: Floats
    tau: Floats  # By inverse dynamics.
    sites: Sites
    loads: Floats
    hold: int
    guided: list[int]  # Coordinates that keep to q whatever the forces.
    driven: Flags  # (nv,): these get `tau` from ideal motors.

    @property
    def knots(self) -> Floats:
        return self.time[:: self.hold]

    def demands(self) -> Floats:
        """(knots, nv): `tau` without what is too fast for the knots, and less what the motors give."""
        from scipy.ndimage import convolve1d

        window = np.bartlett(2 * self.hold + 1) / self.hold
        return convolve1d(self.tau, window, axis=0, mode="mirror")[:: self.hold] * ~self.driven


class Drive(Protocol):
    """Actuators with a state of their own. One serves one run."""

    def aim(self, knot: int, q: Floats, v: Floats, error: Floats, demand: Floats, motions: Floats) -> Floats:
        """Set out to give `demand` along `motions` at a knot, and return what will lack. `error` is q's."""

    def act(self, step: int, q: Floats, v: Floats) -> Floats:
        """The generalised force so many steps into the way to that knot."""

    def slopes(self) -> tuple[Floats, Floats]:
        """The stiffness and the damping at the last `act`."""


class Run(NamedTuple):
    """NaN before the start, and once the motion is lost."""

    q: Floats  # (steps, nv)
    feedback: Floats  # (knots, nv): the change of the demand that the errors called for
    assistance: Floats  # (knots, nv): the ideal force that acted beside the drive and the motors


def shortfall(course: Course, drive: Drive | None) -> Floats:
    """(knots, nv): the ideal force that would be needed even if the model never left its course."""
    integrator, still = Integrator(course.model, course.sites, course.guided), np.zeros(course.model.nv)
    return np.array([_aim(course, integrator, drive, k, still, still, d) for k, d in enumerate(course.demands())])


def track(course: Course, drive: Drive | None, limits: Floats, *, feedback: bool = True, first: int = 0) -> Run:
    """Start on the course at the knot `first`. What the drive cannot give is added ideally, up to `limits`, (nv,).

    The controller is computed torque. It looks one knot ahead, and its output changes evenly on the way there.
    """
    model, hold, h = course.model, course.hold, float(course.time[1] - course.time[0])
    integrator, demands, still = Integrator(model, course.sites, course.guided), course.demands(), np.zeros(model.nv)
    run = Run(np.full(course.q.shape, np.nan), *np.full((2, *demands.shape), np.nan))
    motors, guidance = course.tau * course.driven, course.a[:, course.guided]
    at = slice(None, None, hold)
    planned = model.structure.tree.inverse_dynamics_loaded(
        course.q[at], course.v[at], course.a[at], course.sites, course.loads[at], True
    )

    def decide(knot: int, error: Floats, rate: Floats) -> None:
        n = knot * hold
        q, v, a = course.q[n] + error, course.v[n] + rate, course.a[n] - FREQUENCY**2 * error - 2 * FREQUENCY * rate
        needed = model.structure.tree.inverse_dynamics_loaded(q, v, a, course.sites, course.loads[n], True)
        run.feedback[knot] = change = needed - planned[knot]
        lacking = _aim(course, integrator, drive, knot, error, change, demands[knot])
        run.assistance[knot] = np.clip(lacking, -limits, limits)

    def applied(knot: int, step: int, q: Floats, v: Floats) -> Applied:
        n, (old, new) = knot * hold + step, run.assistance[knot : knot + 2]
        tau = motors[n] + old + (new - old) * (step / hold)
        return Applied(tau + drive.act(step, q, v) if drive else tau, course.loads[n], guidance[n])

    run.q[first * hold] = q = course.q[first * hold]
    v = course.v[first * hold]
    decide(first, still, still)
    with np.errstate(over="ignore", invalid="ignore"), suppress(np.linalg.LinAlgError):
        for knot in range(first, len(demands) - 1):
            error, rate = q - course.q[knot * hold], v - course.v[knot * hold]
            decide(knot + 1, (error + hold * h * rate) * feedback, rate * feedback)
            for step in range(hold):
                now = applied(knot, step, q, v)
                now = Applied(*now[:3], *drive.slopes()) if drive else now
                q, v = integrator.step(q, v, h, now, partial(applied, knot, step + 1))
                if not np.abs(q - course.q[n := knot * hold + step + 1]).max() < LOST:
                    return run
                run.q[n] = q
    return run


def _aim(
    course: Course,
    integrator: Integrator,
    drive: Drive | None,
    knot: int,
    error: Floats,
    change: Floats,
    demand: Floats,
) -> Floats:
    q, v = course.q[knot * course.hold] + error, course.v[knot * course.hold]
    motions = integrator.motions(q)
    lacking = drive.aim(knot, q, v, error, demand + change, motions) if drive else demand + change
    return motions @ (lacking @ motions)
