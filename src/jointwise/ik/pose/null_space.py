"""Improves solutions without leaving their targets: steps along (I - J^+ J) w, each followed by a correction."""

from collections.abc import Callable

import numpy as np

from ...base.arrays import Flags, Floats
from ...base.engine import core
from ...kinematics.chains import Chain
from ...kinematics.singularities import null_space_projector
from .preference import Costs

_LONGEST, _SHORTEST = 0.2, 1e-5  # Of a step, rad or m.
_MOST_STEPS = 300


def improve(
    chain: Chain,
    corrector: core.PoseSolver,
    costs: Costs,
    targets: Floats,
    starts: Floats,
    q: Floats,
    *,
    limits: bool,
    forbidden: Callable[[Floats], Flags] | None = None,
    needed: Callable[[Floats], Flags] | None = None,
) -> Floats:
    """Descend from solutions q, (n, nq), to a local minimum of the costs. Targets are (n, frames, 4, 4).

    No step ends where `forbidden` holds, and steps are taken only while `needed` does.
    """
    q, tree = q.copy(), chain.model.structure.tree
    if len(chain.moving) == chain.rank:
        return q
    total, length = costs.each(q, starts)["total"], np.full(len(q), _LONGEST)
    for _ in range(_MOST_STEPS):
        live = np.flatnonzero(length > _SHORTEST)
        live = live[needed(q[live])] if needed else live
        if not live.size:
            break
        direction = _project(chain, q[live], -costs.gradient(q[live], starts[live]), limits)
        step = np.zeros((len(live), chain.model.nv))
        step[:, chain.moving] = direction * length[live, None]
        trial, stop = corrector.solve(targets[live], tree.integrate(q[live], step), True, False)[:2]
        trial_total = costs.each(trial, starts[live])["total"]
        is_lower = np.isfinite(trial_total) & (trial_total + costs.unseen_change(q[live], trial) < total[live])
        keeps_branch = np.linalg.norm(tree.difference(q[live], trial), axis=-1) < 2 * length[live]
        better = (stop == 0) & is_lower & keeps_branch
        if forbidden:
            better &= ~forbidden(trial)
        q[live[better]], total[live[better]] = trial[better], trial_total[better]
        adapted = np.where(better, np.minimum(1.5 * length[live], _LONGEST), 0.3 * length[live])
        length[live] = np.where(direction.any(axis=-1), adapted, 0.0)
    return q


def _project(chain: Chain, q: Floats, wish: Floats, limits: bool) -> Floats:
    """The unit direction nearest `wish` that moves neither the frames nor a joint past its limit; or zero."""
    at = np.array([-1 if index is None else index for index in chain.positions])
    low, high = (limits & (at >= 0) & (room[:, at] < 1e-9) for room in (q - chain.model.lower, chain.model.upper - q))
    jacobian, free = chain.jacobian(q), np.ones(wish.shape, bool)
    while True:
        direction = (null_space_projector(jacobian * free[:, None]) @ (wish * free)[..., None])[..., 0] * free
        blocked = (low & (direction < 0)) | (high & (direction > 0))
        if not blocked.any():
            break
        free &= ~blocked
    size = np.linalg.norm(direction, axis=-1, keepdims=True)
    rounding = 1e-9 * np.abs(wish).max(axis=-1, keepdims=True)
    return np.divide(direction, size, out=np.zeros_like(direction), where=size > rounding)
