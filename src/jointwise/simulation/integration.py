"""Integration of the equations of motion, by a second-order method that stays stable under stiff forces."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import Floats, as_floats, as_time, freeze, require_finite
from ..base.errors import InputError
from ..dynamics.forward import forward_dynamics
from ..dynamics.loads import Load, Sites, pack_loads
from ..kinematics.closures import closure_jacobian
from ..model.arguments import as_finite
from ..model.model import Model, require_model
from ..numerics.lie import so3_log

STEP = 1e-3  # s
_MOST_STEPS = 10_000_000
_GAMMA = 1 + math.sqrt(0.5)
_CLOSING = 0.05  # A loop that has drifted open closes at this rate a step.


class Applied(NamedTuple):
    """What acts at one instant, beside gravity."""

    tau: Floats  # (nv,)
    loads: Floats  # As `pack_loads` gives them.
    guidance: Floats | float = 0.0  # The accelerations of the guided coordinates.
    stiffness: Floats | None = None  # (nv, nv): roughly -d tau / dq. It bears on stability alone, as does the next.
    damping: Floats | None = None  # -d tau / dv


class Integrator:
    """The Rosenbrock method ROS2 (Verwer et al., SIAM J Sci Comput 20, 1999), which any Jacobian leaves second-order.

    Without stiffness and damping it is Heun's method. `guided` coordinates move as they are told, as locked ones do.
    """

    def __init__(self, model: Model, sites: Sites, guided: Sequence[int]) -> None:
        self.model, self.sites, self.guided = model, sites, list(guided)
        self._free = np.delete(np.eye(model.nv), self.guided, axis=1)
        self._still = np.zeros(model.nv)

    def motions(self, q: Floats) -> Floats:
        """(nv, k): an orthonormal basis of the motions that forces can cause."""
        if not self.model.structure.description.closures:
            return self._free
        return self._loops(q)[2]

    def step(
        self, q: Floats, v: Floats, h: float, first: Applied, last: Callable[[Floats, Floats], Applied]
    ) -> tuple[Floats, Floats]:
        """q and v after h seconds. `first` acts now, and `last(q, v)` at the end."""
        tree, g = self.model.structure.tree, _GAMMA * h
        mass, free, a = self._accelerate(q, v, h, first)
        if first.stiffness is None or first.damping is None:

            def implicit(dq: Floats, dv: Floats) -> tuple[Floats, Floats]:
                return dq, dv
        else:
            stiffness, resistance = first.stiffness, g * first.damping + g * g * first.stiffness
            yielding = free @ np.linalg.solve(free.T @ (mass + resistance) @ free, free.T)

            def implicit(dq: Floats, dv: Floats) -> tuple[Floats, Floats]:
                dv = dv - yielding @ (resistance @ dv + g * (stiffness @ dq))
                return dq + g * dv, dv

        dq1, dv1 = implicit(v, a)
        q1, v1 = tree.integrate(q, h * dq1), v + h * dv1
        dq2, dv2 = implicit(v1 - 2 * dq1, self._accelerate(q1, v1, h, last(q1, v1))[2] - 2 * dv1)
        return tree.integrate(q, h * (1.5 * dq1 + 0.5 * dq2)), v + h * (1.5 * dv1 + 0.5 * dv2)

    def _accelerate(self, q: Floats, v: Floats, h: float, applied: Applied) -> tuple[Floats, Floats, Floats]:
        """The mass matrix, the free motions and the acceleration."""
        model, free, a = self.model, self._free, self._still.copy()
        a[self.guided] = applied.guidance
        if model.structure.description.closures:
            rows, inverse, free = self._loops(q)
            rate = _CLOSING / h
            a -= inverse @ (rows @ (a + 2 * rate * v) + closure_jacobian(model, q, v) @ v + rate**2 * _gaps(model, q))
        force = applied.tau - model.structure.tree.inverse_dynamics_loaded(q, v, a, self.sites, applied.loads, True)
        mass = model.structure.tree.mass_matrix(q)
        return mass, free, a + free @ np.linalg.solve(free.T @ mass @ free, force @ free)

    def _loops(self, q: Floats) -> tuple[Floats, Floats, Floats]:
        """The closures' Jacobian, its inverse on the free coordinates, and its null space there."""
        rows = closure_jacobian(self.model, q)
        left, sizes, right = np.linalg.svd(rows @ self._free)
        rank = int(np.sum(sizes > 1e-4 * sizes.max(initial=0)))  # A loop open by a hair has no more directions.
        return rows, self._free @ (right[:rank].T / sizes[:rank]) @ left[:, :rank].T, self._free @ right[rank:].T


def _gaps(model: Model, q: Floats) -> Floats:
    """How far each loop is open, in the rows of `closure_jacobian`."""
    gaps = []
    for n, closure in enumerate(model.structure.description.closures):
        a, b = (model.structure.tree.pose(q, len(model.frame_names) + 2 * n + side) for side in (0, 1))
        gaps += [a[:3, 3] - b[:3, 3], *([so3_log(a[:3, :3] @ b[:3, :3].T)] if closure.is_weld else [])]
    return np.concatenate(gaps)


def count_steps(duration: float, step: float) -> int:
    """The fewest equal steps, none longer than `step`."""
    if as_finite(step, "step") <= 0:
        raise InputError(f"step is {step:g}", "Give a time above 0, in seconds.")
    if duration / step > _MOST_STEPS:
        raise InputError(f"{duration:g} s in steps of {step:g} s is more than {_MOST_STEPS:,} steps", "Lengthen them.")
    return max(math.ceil(duration / step - 1e-6), 1)


@dataclass(frozen=True, eq=False)
class Simulation:
    """A simulated motion. Where it has blown up, as with too long a step, the rows are NaN.

    Attributes:
        time: (n,), s.
        q: (n, nq).
        v: (n, nv).
    """

    time: Floats
    q: Floats
    v: Floats


def simulate(
    model: Model,
    time: ArrayLike,
    q: ArrayLike,
    v: ArrayLike,
    tau: ArrayLike | Callable[[float, Floats, Floats], ArrayLike] | None = None,
    loads: Iterable[Load] = (),
    *,
    step: float = STEP,
) -> Simulation:
    """Integrate `forward_dynamics`: rigid bodies, locks and closed loops, without friction, joint limits or contact.

    Args:
        model: Any with inertias.
        time: (n,), s: when the state is wanted.
        q: (nq,), at `time[0]`.
        v: (nv,), likewise.
        tau: The generalised forces: (nv,); or (n, nv), linear between the times; or a function of (t, q, v).
        loads: Each vector is (3,) or (n, 3), likewise.
        step: s, the longest. The error falls with its square.
    """
    require_model(model)
    time, (sites, values) = as_time(time), pack_loads(model, loads)
    count_steps(time[-1] - time[0], step)
    states = np.full((len(time), model.nq), np.nan), np.full((len(time), model.nv), np.nan)
    states[0][0], states[1][0] = q, v = as_finite(q, "q", model.nq), as_finite(v, "v", model.nv)
    forward_dynamics(model, q, v, np.zeros(model.nv))  # Refuses a model that cannot move.
    locked = [model.velocity_names.index(name) for name in model.locked_names]
    if v[locked].any():
        raise InputError("v moves a locked coordinate", "Give it a speed of 0.")
    loads_at = _in_time(time, values, "the loads")
    given = np.zeros(model.nv) if tau is None or callable(tau) else as_floats(tau, "tau", (model.nv,))
    tau_at, integrator = _in_time(time, given, "tau"), Integrator(model, sites, locked)

    def applied(n: int, t: float, q: Floats, v: Floats) -> Applied:
        applied = as_floats(tau(t, q, v), "tau", (model.nv,)) if callable(tau) else tau_at(n, t)
        return Applied(applied, loads_at(n, t))

    with np.errstate(over="ignore", invalid="ignore"), suppress(np.linalg.LinAlgError):
        for n in range(len(time) - 1):
            times = np.linspace(time[n], time[n + 1], count_steps(time[n + 1] - time[n], step) + 1).tolist()
            for start, end in pairwise(times):
                q, v = integrator.step(q, v, end - start, applied(n, start, q, v), partial(applied, n, end))
            if not np.isfinite(v).all():
                break
            states[0][n + 1], states[1][n + 1] = q, v
    freeze(result := Simulation(time.copy(), *states))
    return result


def _in_time(time: Floats, values: Floats, name: str) -> Callable[[int, float], Floats]:
    """The value at a time between sample n and the next."""
    if require_finite(values, name).ndim == 1:
        return lambda n, t: values
    if values.shape[:-1] != time.shape:
        raise InputError(f"{name} has {values.shape[:-1]} rows for {len(time)} times", "Give one, or one for each.")
    return lambda n, t: values[n] + (values[n + 1] - values[n]) * ((t - time[n]) / (time[n + 1] - time[n]))
