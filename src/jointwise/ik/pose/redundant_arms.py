"""Arms with one hinge to spare: their solutions form curves, which are cut at values of a redundancy parameter."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Floats, as_floats, require_finite
from ...base.engine import core
from ...base.errors import InputError
from .arm_families import Arm, ArmFamily, Listing, arm_of
from .arm_geometry import IDEAL, axes_at, is_hinged
from .solver import IKSolver

SWIVEL = "swivel"
SAMPLES = 24
_ELBOW_DEFECT = 2e-3  # Refining an arm that is further from the ideal would move its swivel by much.
# Leaves nothing for the refinement to do, which could push a joint that is at its limit beyond it.
_EXACT = IKSolver(position_tolerance=1e-12, orientation_tolerance=1e-12)


@dataclass(frozen=True, eq=False)
class RedundantArm:
    whole: Arm
    parameter: str  # SWIVEL, or a coordinate.
    rest: Arm | None  # With that coordinate held.

    @property
    def family(self) -> ArmFamily:
        return ArmFamily.HELD_JOINT if self.rest else ArmFamily.SWIVEL

    @cached_property
    def _core(self) -> core.Redundancy:
        model, lower, upper = self.whole.chain.model, -np.pi, np.pi
        at = model.coordinate_names.index(self.parameter) if self.rest else 0
        if self.rest and model.upper[at] - model.lower[at] < 2 * np.pi:
            lower, upper = model.lower[at], model.upper[at]
        grid = lower + (upper - lower) * (np.arange(SAMPLES) + 0.5) / SAMPLES
        rest = self.rest.method if self.rest else None
        return core.Redundancy(self.whole.method, _EXACT._build(self.whole.problem), rest, at, grid.tolist())

    def value_at(self, q: Floats) -> Floats:
        return self._core.value_at(q)

    def list(self, target: ArrayLike, start: ArrayLike, values: Sequence[float], wants_outside: bool = True) -> Listing:
        return self._core.solve(target, start, values, wants_outside)


def as_redundancy(given: ArrayLike | None) -> Sequence[float]:
    """Empty for the default ones."""
    if given is None:
        return ()
    values = require_finite(as_floats(given, "redundancy"), "redundancy")
    if values.ndim > 1 or not values.size:
        raise InputError(f"redundancy has shape {values.shape}", "Give one value, or a list of them.")
    return values.ravel().tolist()


def redundant_arm(arm: Arm, parameter: str | None) -> RedundantArm | None:
    """None if the arm is not of this kind. Without a parameter, the one with the simplest method is chosen."""
    chain = arm.chain
    if len(chain.moving) != chain.rank + 1:
        return None
    choices = chain.model.structure.remember((RedundantArm, chain.tasks, chain.held), lambda: _parameters(arm))
    if parameter is None or not choices:
        return next(iter(choices.values()), None)
    if not isinstance(parameter, str) or parameter not in choices:
        raise InputError(f"{parameter!r} is no redundancy parameter of this arm", f"Give one of {', '.join(choices)}.")
    return choices[parameter]


def _parameters(arm: Arm) -> dict[str, RedundantArm]:
    chain, found = arm.chain, {}
    if not is_hinged(chain):
        return {}
    if len(chain.moving) == 7:
        axes = axes_at(chain, chain.probes)
        if max(axes.miss(0), axes.miss(4)) < _ELBOW_DEFECT * chain.length:
            found[SWIVEL] = RedundantArm(arm, SWIVEL, None)
    # The joint that moves most along the curves tells their points apart best.
    motion = np.abs(np.linalg.svd(chain.jacobian(chain.probes))[2][:, -1]).mean(axis=0)
    names = [chain.model.velocity_names[chain.moving[k]] for k in np.argsort(-motion) if motion[k] > 0.1]
    rests = {name: rest for name in names if (rest := arm_of(chain.holding(name))).family is not ArmFamily.NUMERICAL}
    effort = {name: (rest.family is ArmFamily.GENERAL_6R, rest.defect > IDEAL) for name, rest in rests.items()}
    for name in sorted(rests, key=effort.__getitem__):
        found[name] = RedundantArm(arm, name, rests[name])
    return found
