"""The forces that a motion needs: tau = M(q) a + c(q, v) + g(q) - J^T loads.

These see the tree and its couplings, and ignore locks and loop closures. q is (..., nq); v, a and tau are
(..., nv); batch axes broadcast. They warn when a joint moves no mass at all.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import Floats, freeze
from ..model.model import Model, require_model
from .loads import Load, pack_loads

_NO_LOADS: tuple[Load, ...] = ()


@dataclass(frozen=True, eq=False)
class DynamicsTerms:
    """The parts of `inverse_dynamics`, each (..., nv). They add up to `total`.

    Attributes:
        inertia: M(q) a.
        velocity: Coriolis and centrifugal.
        gravity: What holds the weight up.
        external: What balances the loads.
    """

    inertia: Floats
    velocity: Floats
    gravity: Floats
    external: Floats

    @property
    def total(self) -> Floats:
        return self.inertia + self.velocity + self.gravity + self.external


@dataclass(frozen=True, eq=False)
class DynamicsDerivatives:
    """Exact derivatives of `inverse_dynamics`, each (..., nv, nv), with one row for each entry of tau.

    Attributes:
        dq: By a step of q, as `integrate` takes it.
        dv: (..., nv, nv), by v.
        da: The mass matrix.
    """

    dq: Floats
    dv: Floats
    da: Floats


def inverse_dynamics(model: Model, q: ArrayLike, v: ArrayLike, a: ArrayLike, loads: Iterable[Load] = ()) -> Floats:
    """The generalised forces, (..., nv), N or N m, from rigid bodies, gravity and the given loads only."""
    require_model(model)
    if not model.structure.dynamics_is_plain:
        model.structure.check_dynamics()
    if loads is _NO_LOADS:
        return model.structure.tree.inverse_dynamics(q, v, a)
    return model.structure.tree.inverse_dynamics_loaded(q, v, a, *pack_loads(model, loads), True)


def inverse_dynamics_terms(
    model: Model, q: ArrayLike, v: ArrayLike, a: ArrayLike, loads: Iterable[Load] = ()
) -> DynamicsTerms:
    """`inverse_dynamics`, split by cause."""
    require_model(model)
    if not model.structure.dynamics_is_plain:
        model.structure.check_dynamics()
    solve, unloaded, still = model.structure.tree.inverse_dynamics_loaded, pack_loads(model, ()), np.zeros(model.nv)
    loaded = pack_loads(model, loads)
    shape = solve(q, v, a, *loaded, True).shape  # Also refuses batch axes that do not match.
    parts = (
        solve(q, still, a, *unloaded, False),
        solve(q, v, still, *unloaded, False),
        solve(q, still, still, *unloaded, True),
        solve(q, still, still, *loaded, False),
    )
    return DynamicsTerms(*(np.broadcast_to(part, shape) for part in parts))


def inverse_dynamics_derivatives(
    model: Model, q: ArrayLike, v: ArrayLike, a: ArrayLike, loads: Iterable[Load] = ()
) -> DynamicsDerivatives:
    """How `inverse_dynamics` changes with q, v and a. Each load stays constant in the axes that it is given in."""
    require_model(model)
    if not model.structure.dynamics_is_plain:
        model.structure.check_dynamics()
    both = model.structure.tree.inverse_dynamics_derivatives(q, v, a, *pack_loads(model, loads))
    dq, dv = both[..., 0, :, :], both[..., 1, :, :]
    result = DynamicsDerivatives(dq, dv, np.broadcast_to(model.structure.tree.mass_matrix(q), dq.shape))
    freeze(result)
    return result


def inertial_regressor(model: Model, q: ArrayLike, v: ArrayLike, a: ArrayLike) -> Floats:
    """Y, (..., nv, 10 * bodies), such that unloaded inverse dynamics is Y @ model.inertial_parameters.ravel()."""
    require_model(model)
    model.structure.require_bodies("dynamics")
    return model.structure.tree.inertial_regressor(q, v, a, len(model.body_names))


def mass_matrix(model: Model, q: ArrayLike) -> Floats:
    """M(q), (..., nv, nv), symmetric."""
    require_model(model)
    if not model.structure.dynamics_is_plain:
        model.structure.check_dynamics()
    return model.structure.tree.mass_matrix(q)
