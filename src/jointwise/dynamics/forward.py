"""The motion that given forces produce."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import Floats, as_floats
from ..base.errors import InputError, ModelError, listing
from ..kinematics.closures import closure_jacobian
from ..model.model import Model, require_model
from .loads import Load, pack_loads


def forward_dynamics(model: Model, q: ArrayLike, v: ArrayLike, tau: ArrayLike, loads: Iterable[Load] = ()) -> Floats:
    """The accelerations, (..., nv), under the generalised forces tau, gravity and the given loads.

    Locked coordinates do not accelerate, and closed loops stay closed; q and v should already agree with both.

    Raises:
        ModelError: Some motion has no inertia, or a coordinate is prescribed, which needs a time.
    """
    require_model(model)
    model.structure.require_bodies("dynamics")
    model.structure.require_constraints("forward dynamics")
    if prescribed := [c.name for c in model.structure.layout.positions if c.prescribed and not c.locked]:
        raise ModelError(
            f"{listing(prescribed)} is prescribed as a function of time, which forward_dynamics does not have",
            "Switch the prescription off, or lock the coordinate.",
            path=model.structure.path,
        )
    locked = [model.velocity_names.index(name) for name in model.locked_names]
    packed = pack_loads(model, loads)
    a = model.structure.tree.forward_dynamics(q, v, tau, *packed, locked)  # Also checks the shapes.
    if not model.structure.description.closures and not np.isnan(a).any():
        return a
    bias = model.structure.tree.inverse_dynamics_loaded(q, v, np.zeros(model.nv), *packed, True)
    force = as_floats(tau, "tau") - bias
    known = np.isfinite(force).all(axis=-1)
    q, v = (np.broadcast_to(x, (*known.shape, np.shape(x)[-1]))[known] for x in (q, v))
    if model.structure.description.closures:
        a[~known], a[known] = np.nan, _within_loops(model, q, v, force[known], locked)
    elif (singular := np.isnan(a[known]).any(axis=-1)).any():
        free = np.delete(np.eye(model.nv), locked, axis=1)
        raise _no_inertia(model, model.structure.tree.mass_matrix(q[singular][0]), free)
    return a


def _within_loops(model: Model, q: Floats, v: Floats, force: Floats, locked: list[int]) -> Floats:
    """Gauss's principle, in the null space of the constraints; so redundant ones and massless links do no harm."""
    locks = np.broadcast_to(np.eye(model.nv)[locked], (len(q), len(locked), model.nv))
    rows = np.concatenate([closure_jacobian(model, q), locks], axis=1)
    drift = np.concatenate([closure_jacobian(model, q, v), 0 * locks], axis=1) @ v[..., None]
    inverse = np.linalg.pinv(rows, 1e-9)
    forced, free = (-inverse @ drift, np.eye(model.nv) - inverse @ rows)  # `free` projects on the allowed motion.
    mass = model.structure.tree.mass_matrix(q)
    scale = np.trace(mass, axis1=1, axis2=2)[:, None, None]
    system = free @ mass @ free + scale * (np.eye(model.nv) - free)
    for n in np.flatnonzero(np.linalg.eigvalsh(system)[:, 0] <= 1e-14 * scale[:, 0, 0]):
        vectors, values, _ = np.linalg.svd(free[n])
        raise _no_inertia(model, mass[n], vectors[:, values > 0.5])
    return (forced + np.linalg.solve(system, free @ (force[..., None] - mass @ forced)))[..., 0]


def _no_inertia(model: Model, mass: Floats, free: Floats) -> InputError:
    """`free` holds the allowed motions in its columns."""
    if model.structure.massless:
        cause, remedy = (
            f"these moving bodies have no mass: {listing(model.structure.massless)}",
            "Give them mass and inertia.",
        )
    else:
        motion = np.abs(free @ np.linalg.eigh(free.T @ mass @ free)[1][:, 0])
        names = [name for name, share in zip(model.velocity_names, motion, strict=True) if share > 0.1 * motion.max()]
        bodies = [joint.child for joint in model.structure.joints if set(names) & set(joint.velocity_names)]
        cause = f"a motion of {listing(names)}, which moves {listing(bodies)}, has no inertia in this pose"
        remedy = "Check those bodies' inertias, and whether the joint is at gimbal lock."
    return ModelError(f"the mass matrix is singular: {cause}", remedy, path=model.structure.path)
