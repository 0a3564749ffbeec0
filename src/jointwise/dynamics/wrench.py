"""The wrench on a tool, from the joint torques that the motion does not explain."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import Flags, Floats, as_floats, broadcast_batches, freeze, require_finite
from ..base.errors import UnsupportedError
from ..kinematics.poses import Reference, jacobian
from ..kinematics.singularities import pseudoinverse
from ..model.model import Model, require_model
from .contact.contacts import finite_dynamics
from .loads import Load


@dataclass(frozen=True, eq=False)
class WrenchEstimate:
    """The wrench on a tool, as measured torques tell it.

    Attributes:
        wrench: (..., 6), N and N m, of the surroundings on the frame; NaN where not observable.
        observable: (..., 6): the joints can tell this component.
        noise_gain: (..., 6): its standard deviation under a noise of 1 N m at each joint; infinite if they cannot.
        residual: (..., nv): what no wrench at the frame explains, such as a push on the elbow.
    """

    wrench: Floats
    observable: Flags
    noise_gain: Floats
    residual: Floats

    def __post_init__(self) -> None:
        freeze(self)


def estimate_wrench(
    model: Model,
    q: ArrayLike,
    v: ArrayLike,
    a: ArrayLike,
    tau: ArrayLike,
    frame: str,
    loads: Iterable[Load] = (),
    *,
    reference: Reference = "world_aligned",
    force_only: bool = False,
) -> WrenchEstimate:
    """The wrench on `frame` that best explains measured joint torques, by least squares.

    Args:
        q: (..., nq); v and a are (..., nv).
        tau: (..., nv), as they act on the links: without the drives' own friction and inertia, and 0 at a free base.
            The entries of locked coordinates are not used.
        loads: Other loads, which are known.
        reference: The axes and the origin of the wrench, as in `jacobian`.
        force_only: Take the torque to be zero, as at a fingertip. Three joints can then tell the force.
    """
    require_model(model)
    model.structure.require_constraints("estimating a wrench")
    if model.structure.description.closures:
        raise UnsupportedError("a wrench cannot be estimated for a model with closed loops", path=model.structure.path)
    q, _, _, need = finite_dynamics(model, q, v, a, loads)
    tau = require_finite(as_floats(tau, "tau", (model.nv,)), "tau")
    shape = (*broadcast_batches(motion=need.shape[:-1], tau=tau.shape[:-1]), 6)
    measured, sought = ~np.isin(model.velocity_names, model.locked_names), np.arange(6) < (3 if force_only else 6)
    matrix = jacobian(model, q, frame, reference) * measured * sought[:, None]
    inverse, missing = pseudoinverse(matrix), ((need - tau) * measured)[..., None, :]
    wrench = missing @ inverse
    # A component is told if no wrench that the structure alone bears has any of it.
    told = np.broadcast_to((np.diagonal(matrix @ inverse, axis1=-2, axis2=-1) > 1 - 1e-12) | ~sought, shape)
    gain = np.where(told, np.linalg.norm(inverse, axis=-2), np.inf)
    return WrenchEstimate(np.where(told, wrench[..., 0, :], np.nan), told, gain, (wrench @ matrix - missing)[..., 0, :])
