"""Arms with one hinge to spare: their solutions form curves, which are cut at values of a redundancy parameter."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Floats, as_floats, require_finite
from ...base.errors import InputError
from .arm_families import Arm, ArmFamily, Listing, arm_of
from .arm_geometry import IDEAL, axes_at, is_hinged
from .arm_seeds import swivel_angles, swivel_of
from .solver import IKSolver

SWIVEL = "swivel"
SAMPLES = 24
_ELBOW_DEFECT = 2e-3  # Refining an arm that is further from the ideal would move its swivel by much.
_MOST_SEEDS = 20_000_000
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

    def value_at(self, q: Floats) -> Floats:
        if self.rest:
            return q[..., self.whole.chain.model.coordinate_names.index(self.parameter)]
        return swivel_of(axes_at(self.whole.chain, q))

    def list(self, target: ArrayLike, start: ArrayLike, given: ArrayLike | None) -> Listing:
        batch, targets, starts = self.whole.prepare(target, start)
        if given is None:
            # A curve can be too short for the grid to cut it, so the solution of `solve_ik` is added.
            nearest = _EXACT._build(self.whole.problem).solve(targets, starts, False, False)[0]
            grid = np.tile(self._grid(), (len(starts), 1))
            values = np.column_stack([grid, self.value_at(np.stack([starts, nearest], axis=1))])
        else:
            values = require_finite(as_floats(given, "redundancy"), "redundancy")
            if values.ndim > 1 or not values.size:
                raise InputError(f"redundancy has shape {values.shape}", "Give one value, or a list of them.")
            values = np.tile(values, (len(starts), 1))
        if 8 * values.size > _MOST_SEEDS:
            cause = f"{values.size} pairs of a target and a redundancy are too many for one call"
            raise InputError(cause, "Split the batch.")
        seeds = self._seeds(targets, starts, values)
        if given is None:
            seeds = np.hstack([nearest[:, None], seeds])
        return self.whole.refine(batch, targets, starts, seeds)

    def _grid(self) -> Floats:
        model, lower, upper = self.whole.chain.model, -np.pi, np.pi
        at = model.coordinate_names.index(self.parameter) if self.rest else None
        if at is not None and model.upper[at] - model.lower[at] < 2 * np.pi:
            lower, upper = model.lower[at], model.upper[at]
        return lower + (upper - lower) * (np.arange(SAMPLES) + 0.5) / SAMPLES

    def _seeds(self, targets: Floats, starts: Floats, values: Floats) -> Floats:
        if not self.rest:
            return self.whole.turned(starts, swivel_angles(axes_at(self.whole.chain, starts), targets, values))
        held = np.repeat(starts[:, None], values.shape[1], axis=1)
        self.value_at(held)[:] = values
        inside, _, _, outside, _ = self.rest.list(targets[:, None], held)
        seeds = np.concatenate([inside, outside], axis=2)
        return seeds.reshape(len(starts), seeds.shape[1] * seeds.shape[2], starts.shape[1])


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
        if max(axes.meeting(0)[1], axes.meeting(4)[1]) < _ELBOW_DEFECT * chain.length:
            found[SWIVEL] = RedundantArm(arm, SWIVEL, None)
    # The joint that moves most along the curves tells their points apart best.
    motion = np.abs(np.linalg.svd(chain.jacobian(chain.probes))[2][:, -1]).mean(axis=0)
    names = [chain.model.velocity_names[chain.moving[k]] for k in np.argsort(-motion) if motion[k] > 0.1]
    rests = {name: rest for name in names if (rest := arm_of(chain.holding(name))).family is not ArmFamily.NUMERICAL}
    effort = {name: (rest.family is ArmFamily.GENERAL_6R, rest.defect > IDEAL) for name, rest in rests.items()}
    for name in sorted(rests, key=effort.__getitem__):
        found[name] = RedundantArm(arm, name, rests[name])
    return found
