"""What a Jacobian says: how near a singularity a frame is, which joint steps move it, and which torques hold it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import Floats, as_floats, broadcast_batches, freeze, require_finite
from ..base.errors import InputError
from ..model.arguments import as_finite
from ..model.model import Model
from .chains import Chain, Match, chain_of
from .poses import Reference, jacobian

SINGULAR_BELOW = 1e-6  # Of a singular value, against the largest.


@dataclass(frozen=True, eq=False)
class Singularity:
    """How well a frame can move at q. `r` is the number of directions that it has away from singularities.

    With a whole pose the figures mix m and rad, so compare them only within one robot.

    Attributes:
        singular_values: (..., r), largest first.
        directions: (..., r, rows): the unit motion of the frame for each, in world axes, linear first.
        lost: (..., r): the value is below the tolerance.
        singular: (...): some direction is lost.
        condition_number: (...); infinite where the least value is 0.
        manipulability: (...): the product of the values.
    """

    singular_values: Floats
    directions: Floats
    lost: Any
    singular: Any
    condition_number: Any
    manipulability: Any

    def __post_init__(self) -> None:
        freeze(self)

    @property
    def lost_directions(self) -> Floats:
        """(lost, rows) for one q. In a batch it is (..., r, rows), with NaN for the directions that are kept."""
        if self.lost.ndim == 1:
            return self.directions[self.lost]
        return np.where(self.lost[..., None], self.directions, np.nan)


def singularity(
    model: Model,
    q: ArrayLike,
    frame: str,
    *,
    match: Match = "pose",
    axis: str | ArrayLike = "z",
    tolerance: float = SINGULAR_BELOW,
) -> Singularity:
    """The singular values of a frame's Jacobian, over the joints that are free to move it.

    Args:
        match: Which part of the frame's motion counts, as in `solve_ik`.
        axis: See `match`.
        tolerance: A direction is lost where its value is at most this share of the largest.
    """
    chain = chain_of(model, frame, match, axis)
    return analyse(chain, require_finite(as_floats(q, "q"), "q"), float(as_finite(tolerance, "tolerance")))


def analyse(chain: Chain, q: Floats, tolerance: float = SINGULAR_BELOW) -> Singularity:
    if not chain.rank:
        raise InputError("no joint that is free to move changes this part of the frame's pose")
    left, values, _ = np.linalg.svd(chain.jacobian(q), full_matrices=False)
    values = values[..., : chain.rank]
    lost = values <= tolerance * values[..., :1]
    largest, least = values[..., 0], values[..., -1]
    condition = np.divide(largest, least, out=np.full(least.shape, np.inf), where=least > 1e-300)
    directions = left.swapaxes(-1, -2)[..., : chain.rank, :]
    return Singularity(values, directions, lost, lost.any(axis=-1), condition[()], values.prod(axis=-1))


def pseudoinverse(matrix: ArrayLike, damping: float = 0.0) -> Floats:
    """J^+, (..., n, m), of J, (..., m, n); with damping, J^T (J J^T + damping^2 I)^-1.

    A singular value s becomes the gain s / (s^2 + damping^2). Without damping, those lost in rounding count as 0.
    `pseudoinverse(J) @ twist` is the least joint velocity that comes nearest the twist.
    """
    array = require_finite(as_floats(matrix, "the matrix"), "the matrix")
    if as_finite(damping, "damping") < 0 or array.ndim < 2:
        raise InputError(
            f"the matrix has shape {array.shape} and the damping is {damping}",
            "Give (..., m, n), and a damping from 0.",
        )
    left, values, right = np.linalg.svd(array, full_matrices=False)
    gains = np.divide(values, values**2 + damping**2, out=np.zeros_like(values), where=values > 1e-12 * values[..., :1])
    return ((left * gains[..., None, :]) @ right).swapaxes(-1, -2)


def null_space_projector(matrix: ArrayLike) -> Floats:
    """I - J^+ J, (..., n, n): it keeps the part of a joint velocity that does not move the frame."""
    inverse = pseudoinverse(matrix)
    return np.eye(inverse.shape[-2]) - inverse @ np.asarray(matrix)


def wrench_to_torques(
    model: Model, q: ArrayLike, frame: str, wrench: ArrayLike, reference: Reference = "world_aligned"
) -> Floats:
    """J^T wrench, (..., nv): the joint torques with which a frame at rest exerts a wrench, beyond those for gravity.

    Args:
        wrench: (..., 6), force and then torque, in N and N m, as `reference` places it; see `jacobian`.
    """
    matrix, wrench = jacobian(model, q, frame, reference), as_floats(wrench, "wrench", (6,))
    broadcast_batches(q=matrix.shape[:-2], wrench=wrench.shape[:-1])
    return (wrench[..., None, :] @ matrix)[..., 0, :]


def torques_to_wrench(
    model: Model, q: ArrayLike, frame: str, tau: ArrayLike, reference: Reference = "world_aligned"
) -> Floats:
    """The wrench, (..., 6), whose `wrench_to_torques` is nearest tau, (..., nv).

    A component is NaN where the joints cannot tell it: at a singularity, or with fewer than six of them.
    """
    matrix, tau = jacobian(model, q, frame, reference), as_floats(tau, "tau", (model.nv,))
    broadcast_batches(q=matrix.shape[:-2], tau=tau.shape[:-1])
    inverse = pseudoinverse(matrix)
    told = np.diagonal(matrix @ inverse, axis1=-2, axis2=-1) > 1 - 1e-9
    return np.where(told, (tau[..., None, :] @ inverse)[..., 0, :], np.nan)
