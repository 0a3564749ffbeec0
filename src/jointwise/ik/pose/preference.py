"""What makes one solution better than another."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Flags, Floats, as_floats
from ...base.errors import InputError, ModelError
from ...dynamics.inverse import inverse_dynamics
from ...kinematics.chains import Chain
from ...kinematics.singularities import analyse
from ...model.arguments import as_finite

if TYPE_CHECKING:
    from ...collision.scene import CollisionScene

_CRITERIA = ("distance", "limit_margin", "manipulability", "torque_margin", "clearance")
_STEP = 1e-5  # Of central differences.


@dataclass(frozen=True, kw_only=True, eq=False)
class Preference:
    """Weights for costs, whose sum `solve_ik_all` ranks by and `solve_ik` lowers in the null space.

    Attributes:
        distance: The cost is the length of the joint step from `posture`, or without one from the start.
        posture: (nq,).
        limit_margin: The cost is how far the joints are from mid-range, where 1 is at a limit. It is the 8-norm over
            the joints, so that the worst counts most.
        manipulability: The cost is minus the product of the Jacobian's singular values.
        torque_margin: The cost is the largest share of an effort limit that holding still takes.
        clearance: The cost is minus the scene's least distance, m.
        cost: The user's own function of one q, added as it is. Infinity or NaN rules that q out.
        gradient: For the null space, the gradient, (nv,), of the user's cost at one q. Either may be given alone.
    """

    distance: float = 0.0
    posture: ArrayLike | None = None
    limit_margin: float = 0.0
    manipulability: float = 0.0
    torque_margin: float = 0.0
    clearance: float = 0.0
    cost: Callable[[Floats], float] | None = None
    gradient: Callable[[Floats], ArrayLike] | None = None

    def __post_init__(self) -> None:
        for name in _CRITERIA:
            if not isinstance(weight := getattr(self, name), Real) or not 0 <= float(weight) < math.inf:
                raise InputError(f"the weight of {name} is {weight!r}", "Give a number from 0.")
        if not all(function is None or callable(function) for function in (self.cost, self.gradient)):
            raise InputError("cost and gradient must be functions of q")
        if self.posture is not None and not self.distance:
            raise InputError("the posture has no weight", "Give it one, as in Preference(distance=1, posture=q).")


NEAREST = Preference(distance=1.0)


class Costs:
    """A preference, applied to one chain. Configurations are (n, nq), each with its own start."""

    def __init__(self, preference: Preference, chain: Chain, scene: "CollisionScene | None") -> None:
        if not isinstance(preference, Preference):
            raise InputError(f"prefer is a {type(preference).__name__}", "Pass a jointwise.Preference.")
        model = chain.model
        if preference.clearance and scene is None:
            raise InputError("clearance is preferred, but there is no scene", "Pass one as scene=.")
        if preference.torque_margin and not (model.total_mass and np.isfinite(model.effort_limit[chain.moving]).any()):
            remedy = "Add masses and effort limits, as with model.with_limits(effort=...), or leave torque_margin out."
            raise ModelError("the torque margin is not known for this model", remedy, path=model.structure.path)
        self._preference, self._chain, self._scene = preference, chain, scene
        self._posture = None if preference.posture is None else as_finite(preference.posture, "posture", model.nq)
        self._weights = {name: weight for name in _CRITERIA if (weight := getattr(preference, name))}

    def each(self, q: Floats, start: Floats, *, with_user: bool = True) -> dict[str, Floats]:
        """The costs that have a weight, unweighted, and their weighted "total"."""
        costs = {name: getattr(self, f"_{name}")(q, start) for name in self._weights}
        total = sum((weight * costs[name] for name, weight in self._weights.items()), np.zeros(len(q)))
        if with_user and (function := self._preference.cost):
            costs["user"] = _call(function, q, "cost", ())
            total = total + costs["user"]
        return costs | {"total": total}

    def rules_out(self, q: Floats) -> Flags:
        function = self._preference.cost
        return ~np.isfinite(_call(function, q, "cost", ())) if function else np.zeros(len(q), bool)

    def gradient(self, q: Floats, start: Floats) -> Floats:
        """Of the total, (n, moving)."""
        model, moving, user = self._chain.model, self._chain.moving, self._preference.gradient
        steps = np.eye(model.nv)[moving] * np.array([_STEP, -_STEP])[:, None, None]
        around = model.structure.tree.integrate(q[:, None, None], steps).reshape(-1, model.nq)
        totals = self.each(around, np.repeat(start, 2 * len(moving), axis=0), with_user=user is None)["total"]
        with np.errstate(invalid="ignore"):
            slopes = -np.diff(totals.reshape(len(q), 2, -1), axis=1)[:, 0] / (2 * _STEP)
        if user:
            slopes += _call(user, q, "gradient", (model.nv,))[:, moving]
        return np.where(np.isfinite(slopes), slopes, 0.0)

    def unseen_change(self, before: Floats, after: Floats) -> Floats | float:
        """The change of a user's cost that is known only by its gradient, by the trapezium rule."""
        model, user = self._chain.model, self._preference.gradient
        if not user or self._preference.cost:
            return 0.0
        slopes = sum(_call(user, q, "gradient", (model.nv,)) for q in (before, after)) / 2
        return np.sum(slopes * model.structure.tree.difference(before, after), axis=-1)

    def _distance(self, q: Floats, start: Floats) -> Floats:
        model = self._chain.model
        step = model.structure.tree.difference(start if self._posture is None else self._posture, q)
        return np.linalg.norm(step[:, self._chain.moving], axis=-1)

    def _limit_margin(self, q: Floats, _: Floats) -> Floats:
        lower, upper = self._chain.model.lower, self._chain.model.upper
        at = [i for i in self._chain.positions if i is not None and 0 < upper[i] - lower[i] < math.inf]
        return np.sum(((2 * q[:, at] - lower[at] - upper[at]) / (upper[at] - lower[at])) ** 8, axis=-1) ** (1 / 8)

    def _manipulability(self, q: Floats, _: Floats) -> Floats:
        return -analyse(self._chain, q).manipulability

    def _torque_margin(self, q: Floats, _: Floats) -> Floats:
        model, still = self._chain.model, np.zeros(self._chain.model.nv)
        shares = np.abs(inverse_dynamics(model, q, still, still)) / model.effort_limit
        return shares[:, self._chain.moving].max(axis=-1)

    def _clearance(self, q: Floats, _: Floats) -> Floats:
        return -self._scene.clearance(q) if self._scene and self._scene.pairs else np.zeros(len(q))


def _call(function: Callable[[Floats], ArrayLike], q: Floats, name: str, shape: tuple[int, ...]) -> Floats:
    values = np.empty((len(q), *shape))
    for n, row in enumerate(q):
        value = as_floats(function(row.copy()), f"what {name} returned")
        if value.shape != shape:
            raise InputError(f"{name} returned the shape {value.shape}, where {shape or 'one number'} is needed")
        values[n] = value
    return values
