"""Sharing what a motion needs between joints and contacts, for one sample.

    minimise    |force_weight * x|^2 + |torque_weight * tau|^2,   where tau = need - effect @ x
    such that   |tau| <= limit,   and |tangential| <= friction * normal for each point's force in x

The cones are met by cutting planes: while a force is outside its cone, the tangent plane on that side joins the
quadratic programme. The planes touch a cone that is narrower by NARROWING, so that the rounds come to an end. A
solution is thus within the true cones, and None proves that there is none within the narrower ones.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Floats

NARROWING = 1e-5  # Of the friction coefficient.
ROUNDING = 1e-9  # Of `scale`: by this much a condition may be missed.
_MOST_ROUNDS = 100
_TOLERANCES = {"primal_tol": 1e-12, "sing_tol": 1e-14}  # The last planes of a cone are all but parallel.
_SOLVED, _INFEASIBLE = 1, -1  # DAQP's exit flags.


class NotConvergedError(ArithmeticError):
    """Neither a solution nor a proof that there is none."""


@dataclass(frozen=True, eq=False)
class Distribution:
    """x holds two tangential forces and a normal one for each point, and then forces that are free of bounds."""

    need: Floats  # (nv,)
    effect: Floats  # (nv, n)
    friction: Floats  # (points,)
    limit: Floats  # (nv,); 0 where nothing drives
    force_weight: Floats  # (n,), positive
    torque_weight: Floats  # (nv,)
    scale: float  # N, the size of the forces at play

    def with_free(self, effect: Floats, weight: Floats | float = 1.0) -> "Distribution":
        weights = np.append(self.force_weight, np.broadcast_to(weight, effect.shape[1]))
        return replace(self, effect=np.hstack([self.effect, effect]), force_weight=weights)

    def balance(self) -> tuple[Floats, Floats, Floats]:
        """The least x that comes nearest tau = 0 where nothing drives; the steps that keep that; and what is left."""
        passive = self.limit == 0
        left, values, right = np.linalg.svd(self.effect[passive])
        rank = np.count_nonzero(values > 1e-9)
        x = right[:rank].T @ (self.need[passive] @ left[:, :rank] / values[:rank])
        rest = np.where(passive, self.need - self.effect @ x, 0.0)
        return x, right[rank:].T, np.where(np.abs(rest) > ROUNDING * self.scale, rest, 0.0)

    def solve(self, reach: float = 1e9) -> Floats | None:
        """The best x, if the bounds add less than (reach * scale)^2 to the cost."""
        x, steps, rest = self.balance()
        if rest.any():
            return None
        # Start from the optimum without bounds, and scale the steps so that the cost of y in x + steps @ y is |y|^2.
        cost = np.vstack([np.diag(self.force_weight), self.torque_weight[:, None] * self.effect])
        target = np.append(np.zeros(len(x)), self.torque_weight * self.need)
        orthogonal, triangle = np.linalg.qr(cost @ steps)
        steps = steps @ np.linalg.inv(triangle)
        best = x = x + steps @ ((target - cost @ x) @ orthogonal)

        points, bounded = len(self.friction), (self.limit > 0) & (self.limit < np.inf)
        parts = np.eye(len(x))[: 3 * points].reshape(points, 3, len(x))
        rows = np.vstack([-parts[:, 2], self.effect[bounded], -self.effect[bounded]])  # rows @ x <= bounds
        bounds = np.concatenate([np.zeros(points), *((self.limit + s * self.need)[bounded] for s in (1, -1))])
        slips = np.flatnonzero(self.friction < np.inf)
        friction, tolerance = self.friction[slips], ROUNDING * self.scale
        for _ in range(_MOST_ROUNDS):
            forces = x[: 3 * points].reshape(points, 3)[slips]
            shear = np.hypot(forces[:, 0], forces[:, 1])
            outside = shear > friction * np.maximum(forces[:, 2], 0.0) + tolerance
            if not outside.any() and (rows @ x <= bounds + tolerance).all():
                return x
            planes = np.column_stack([forces[outside, :2] / shear[outside, None], (NARROWING - 1) * friction[outside]])
            rows = np.vstack([rows, np.einsum("pi,pin->pn", planes, parts[slips[outside]])])
            bounds = np.append(bounds, np.zeros(len(planes)))
            y = _shortest(rows @ steps, (bounds - rows @ best) / self.scale, reach)
            if y is None:
                return None
            x = best + steps @ y * self.scale
        raise NotConvergedError


def _shortest(rows: Floats, bounds: Floats, longest: float) -> Floats | None:
    """The shortest y with rows @ y <= bounds, if there is one within `longest`."""
    import daqp

    lengths = np.linalg.norm(rows, axis=1)
    moves = lengths > 1e-9
    if (bounds[~moves] < -ROUNDING).any():
        return None
    size, lengths = rows.shape[1], lengths[moves]
    y, _, flag, _ = daqp.solve(
        np.eye(size),
        np.zeros(size),
        rows[moves] / lengths[:, None],
        bounds[moves] / lengths,
        fval_bound=longest**2 / 2,
        **_TOLERANCES,
    )
    if flag not in (_SOLVED, _INFEASIBLE):
        raise NotConvergedError
    return y if flag == _SOLVED else None
