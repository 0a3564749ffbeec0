"""How redundant actuators share a load, and how far the load alone decides that. Arrays only: no model."""

import math
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...base.arrays import Flags, Floats, InArrays, Indices, as_floats, freeze
from ...base.engine import core
from ...base.errors import InputError

_RANK_TOLERANCE = 1e-10  # Of the largest singular value.


class SharingStatus(StrEnum, metaclass=InArrays):
    """How the sharing of a frame's moments ended.

    Attributes:
        INFEASIBLE: No forces within the bounds give the moments.
        SKIPPED: The moments are unknown, or not to be used.
        PARTIAL: Solved for the limbs whose moments are known.
    """

    SOLVED = "solved"
    NOT_CONVERGED = "not_converged"
    INFEASIBLE = "infeasible"
    SKIPPED = "skipped"
    PARTIAL = "partial"


STATUSES = np.array(list(SharingStatus), dtype=object)  # The first four, by the core's codes.
SOLVED, NOT_CONVERGED, INFEASIBLE, SKIPPED, PARTIAL = range(len(STATUSES))


@dataclass(frozen=True, eq=False)
class LoadSharing:
    """What `share_load` found. Unless the status is `solved`, activations, forces and ranges are NaN.

    Attributes:
        activations: (..., muscles).
        forces: (..., muscles), N.
        status: (...).
    """

    activations: Floats
    forces: Floats
    status: SharingStatus | NDArray[np.object_]
    _arms: Floats
    _strengths: Floats
    _moments: Floats
    _bounds: tuple[Floats, Floats]

    def __post_init__(self) -> None:
        freeze(self)

    @cached_property
    def rank(self) -> Indices:
        """(...), of the moment arms: how many combinations of the forces the moments fix."""
        return rank_of(self._arms)

    @property
    def nullity(self) -> Indices:
        """(...): how many combinations they leave open."""
        return self._arms.shape[-2] - self.rank

    def null_space(self, *index: int) -> Floats:
        """(muscles, nullity), for the problem at this batch index: orthonormal changes of force that give no moment."""
        return null_space_of(self._arms[index])

    @cached_property
    def force_range(self) -> tuple[Floats, Floats]:
        """The least and the greatest force of each muscle, (..., muscles), N, among all that give the moments."""
        least, greatest = feasible_ranges(self._arms * self._strengths[..., None], self.activations, *self._bounds)
        with np.errstate(invalid="ignore"):
            low, high = (np.where(self._strengths > 0, x * self._strengths, self.forces) for x in (least, greatest))
        return low, high

    def admits(self, forces: ArrayLike, tolerance: float = 1e-6) -> Flags:
        """Whether forces, (..., muscles), keep the bounds and give the moments, within `tolerance` in N and N m."""
        forces = as_floats(forces, "forces", self.forces.shape[-1:])
        lower, upper = (np.where(self._strengths > 0, bound, 0.0) * self._strengths for bound in self._bounds)
        error = np.abs((forces[..., None, :] @ self._arms)[..., 0, :] - self._moments)
        inside = (forces >= lower - tolerance) & (forces <= upper + tolerance)
        return np.asarray(inside.all(axis=-1) & (error <= tolerance).all(axis=-1))

    @property
    def success(self) -> Any:
        """(...): the status is solved."""
        return self.status == SharingStatus.SOLVED


def share_load(
    arms: ArrayLike,
    strengths: ArrayLike,
    moments: ArrayLike,
    *,
    lower: ArrayLike = 0.0,
    upper: ArrayLike = 1.0,
    exponent: float = 2.0,
) -> LoadSharing:
    """Minimise the sum of |a|^exponent such that (a * strengths) @ arms = moments and lower <= a <= upper.

    Args:
        arms: (..., muscles, coordinates), m, as from `moment_arms`.
        strengths: (..., muscles), N: the force at an activation of 1.
        moments: (..., coordinates), N m. A problem with NaN is skipped.
        lower: (..., muscles) or one number each. They may be infinite.
        upper: See `lower`.
        exponent: From 1. At 1 the optimum need not be unique.
    """
    arms, exponent = as_floats(arms, "arms"), as_exponent(exponent)
    if arms.ndim < 2:
        raise InputError(f"arms has shape {arms.shape}, where (..., muscles, coordinates) is needed")
    moments = as_floats(moments, "moments", arms.shape[-1:])
    each = [as_floats(x, name) for name, x in (("strengths", strengths), ("lower", lower), ("upper", upper))]
    try:
        shape = np.broadcast_shapes(arms.shape[:-1], (*moments.shape[:-1], 1), *(x.shape for x in each))
        strengths, lower, upper = (np.broadcast_to(x, shape).copy() for x in each)
        arms = np.broadcast_to(arms, (*shape, arms.shape[-1])).copy()
    except ValueError:
        shapes = ", ".join(str(x.shape) for x in (arms, each[0], moments, *each[1:]))
        raise InputError(f"the shapes of arms, strengths, moments, lower and upper do not match: {shapes}") from None
    if (strengths < 0).any():
        raise InputError("a strength is negative", "Put the sign in the moment arm.")
    if not ((lower <= upper) & (lower < np.inf) & (upper > -np.inf)).all():
        raise InputError("lower and upper leave no activation", "Give numbers, with lower at most upper.")
    x, codes = least_effort(arms * strengths[..., None], moments, lower, upper, exponent)
    return LoadSharing(x, x * strengths, STATUSES[codes], arms, strengths, moments.copy(), (lower, upper))


def as_exponent(exponent: object) -> float:
    if not isinstance(exponent, Real) or not 1 <= float(exponent) < math.inf:
        raise InputError(f"the exponent is {exponent!r}", "Give a number from 1; 2 is usual.")
    return float(exponent)


def least_effort(effects: Floats, target: Floats, lower: Floats, upper: Floats, p: float) -> tuple[Floats, Indices]:
    """x, and its status as an index. `effects` is (..., actuators, coordinates): the moments at x = 1."""
    result = core.share_load(_rows(effects), target, lower, upper, effects.shape[-1], effects.shape[-2], p)
    return result[..., :-1], result[..., -1].astype(np.intp)


def feasible_ranges(effects: Floats, x: Floats, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """The least and the greatest of each entry, among all within the bounds that have the same effect as x."""
    both = core.feasible_ranges(_rows(effects), x, lower, upper, effects.shape[-1], effects.shape[-2])
    return both[..., 0, :], both[..., 1, :]


def _rows(effects: Floats) -> Floats:
    return effects.swapaxes(-1, -2).reshape(*effects.shape[:-2], effects.shape[-2] * effects.shape[-1])


def rank_of(arms: Floats) -> Indices:
    """An unknown arm counts as zero."""
    values = np.linalg.svd(np.nan_to_num(arms, posinf=0.0, neginf=0.0), compute_uv=False)
    return np.sum(values > _RANK_TOLERANCE * values[..., :1], axis=-1)


def null_space_of(arms: Floats) -> Floats:
    if arms.ndim != 2 or not np.isfinite(arms).all():
        raise InputError("a null space needs one frame whose moment arms are known", "Give the index of such a frame.")
    return np.linalg.svd(arms)[0][:, int(rank_of(arms)) :]
