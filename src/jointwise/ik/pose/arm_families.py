"""Finds from its geometry how an arm's branches can be listed."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Floats
from ...base.engine import core
from ...kinematics.chains import Chain
from .arm_geometry import IDEAL, NEARLY_IDEAL, axes_at, is_hinged
from .arm_seeds import planar_angles
from .problem import flatten, pose_problem

# Solutions within the limits, their count, whether that is all, those outside, and the start within the limits.
Listing = tuple[Floats, Any, Any, Floats, Floats]

_ORDERS = 12  # In which elimination can take six joints.
_KEPT_ORDERS = 3
_MOST_STARTS = 1000
_REDUNDANT_STARTS = 48  # Each gives another solution.


class ArmFamily(StrEnum):
    """The kind of geometry, which decides how branches are listed.

    Attributes:
        SPHERICAL: Six hinges, of which three in a row meet, as in a spherical wrist.
        THREE_PARALLEL: Six hinges, of which three in a row are parallel.
        SWIVEL: Seven hinges, with a spherical shoulder and wrist.
        HELD_JOINT: One hinge too many: with that held, the rest is of an earlier family.
        NUMERICAL: Anything else: descents from many starts.
    """

    PLANAR = "planar"
    SPHERICAL = "spherical"
    THREE_PARALLEL = "three_parallel"
    GENERAL_6R = "general_6r"
    SWIVEL = "swivel"
    HELD_JOINT = "held_joint"
    NUMERICAL = "numerical"


@dataclass(frozen=True, eq=False)
class Arm:
    chain: Chain
    problem: core.PoseProblem
    family: ArmFamily
    method: core.BranchMethod
    defect: float = 0.0  # How far it is from its family's ideal: rad, or shares of its size.

    @property
    def has_six_axes(self) -> bool:
        return self.family in (ArmFamily.SPHERICAL, ArmFamily.THREE_PARALLEL, ArmFamily.GENERAL_6R)

    def list(self, target: ArrayLike, start: ArrayLike) -> Listing:
        if self.family is not ArmFamily.PLANAR:
            return self.method.solve(target, start, None, True)
        batch, targets, starts = self.prepare(target, start)
        angles, radius = planar_angles(axes_at(self.chain, starts), targets)
        q, count, _, outside, start = self.refine(batch, targets, starts, self.turned(starts, angles))
        found = count + np.isfinite(outside[..., 0]).sum(axis=-1)
        complete = np.where(radius.reshape(batch) < 1e-7, found == 0, (found == 2) | (self.defect < IDEAL))
        return q, count, complete if batch else bool(complete), outside, start

    def prepare(self, target: ArrayLike, start: ArrayLike) -> tuple[tuple[int, ...], Floats, Floats]:
        """The batch's shape, and its checked targets and legal starts along one axis."""
        legal = core.PoseSolver(self.problem, 0, -1, 1, 0, 1, 1, True, 0, 0, None).solve(target, start, False, False)[6]
        return flatten(self.chain, target, legal)

    def turned(self, starts: Floats, angles: Floats) -> Floats:
        """(n, k, nq), from angles, (n, k, hinges), that are measured from the starts."""
        seeds = np.repeat(starts[:, None], angles.shape[1], axis=1)
        seeds[..., self.chain.turning] += angles
        return seeds

    def refine(self, batch: tuple[int, ...], targets: Floats, starts: Floats, seeds: Floats) -> Listing:
        return self.method.solve(targets.reshape(*batch, 4, 4), starts.reshape(*batch, starts.shape[-1]), seeds, True)


def arm_of(chain: Chain) -> Arm:
    """Chains that have a hinge to spare are NUMERICAL here; see `redundant_arms`."""
    return chain.model.structure.remember((Arm, chain.tasks, chain.held), lambda: _classify(chain))


def _classify(chain: Chain) -> Arm:
    problem, hinges, match = pose_problem(chain), len(chain.moving), chain.tasks[0].match
    starts = _MOST_STARTS if chain.rank == hinges else _REDUNDANT_STARTS
    numerical = Arm(chain, problem, ArmFamily.NUMERICAL, _without_closed_form(problem, [], starts))
    if chain.rank != hinges or not is_hinged(chain):
        return numerical
    axes = axes_at(chain, chain.probes)
    if (hinges, match) in ((2, "position"), (2, "pose"), (3, "pose")) and (tilt := axes.tilt(0, hinges)) < NEARLY_IDEAL:
        return replace(numerical, family=ArmFamily.PLANAR, defect=tilt)
    if (hinges, match) != (6, "pose"):
        return numerical

    triples = [(axes.miss(first) / chain.length, first, core.AxisTriple.MEET) for first in (3, 0, 1, 2)]
    triples += [(axes.tilt(first, first + 3), first, core.AxisTriple.PARALLEL) for first in range(4)]
    defect, first, triple = min(triples, key=lambda candidate: max(candidate[0], IDEAL))
    orders = [] if defect < IDEAL else _sound_orders(chain, problem)
    if defect < NEARLY_IDEAL:
        family = ArmFamily.SPHERICAL if triple is core.AxisTriple.MEET else ArmFamily.THREE_PARALLEL
        method = core.BranchMethod(problem, triple, (first + 3) % 6, defect, orders, starts)
        return Arm(chain, problem, family, method, defect)
    if orders:
        return Arm(chain, problem, ArmFamily.GENERAL_6R, _without_closed_form(problem, orders, starts))
    return numerical


def _without_closed_form(problem: core.PoseProblem, orders: list[int], starts: int) -> core.BranchMethod:
    return core.BranchMethod(problem, core.AxisTriple.NONE, 0, 0, orders, starts)


def _sound_orders(chain: Chain, problem: core.PoseProblem) -> list[int]:
    """The orders of elimination that best find known solutions. Parallel and meeting axes defeat most."""
    made, start = chain.probes, chain.probes.copy()
    start[:, chain.turning] = np.roll(made, 1, axis=0)[:, chain.turning]
    targets, scores = axes_at(chain, made).pose, {}
    for order in range(_ORDERS):
        q, _, complete, _, _ = _without_closed_form(problem, [order], 1).solve(targets, start, None, False)
        recovered = (np.abs(np.sin((q - made[:, None]) / 2)) < 1e-6).all(axis=-1).any(axis=-1)
        if np.all(recovered | ~complete) and complete.mean() > 0.5:
            scores[order] = complete.mean()
    return sorted(scores, key=lambda order: -scores[order])[:_KEPT_ORDERS]
