"""How a body's inertia follows when the body is stretched along its axes, at constant mass."""

import numpy as np

from ..base.arrays import Floats


def stretched_inertia(inertia: Floats, factors: Floats) -> Floats:
    """Exact: each particle moves to factors * position, so the second moments are multiplied by pairs of factors."""
    gain = (np.trace(inertia) / 2 * np.eye(3) - inertia) * (np.outer(factors, factors) - 1)
    return inertia + np.trace(gain) * np.eye(3) - gain


def cylinder_inertia(inertia: Floats, factors: Floats) -> Floats:
    """OpenSim's rule: under unequal factors the body becomes a solid cylinder along its axis of least inertia."""
    result = inertia * np.outer(factors, factors)
    if np.ptp(factors) <= 2e-14 * max(factors.max(), 1.0):
        return result
    axis = int(np.argmin(np.diag(inertia)))
    other = int(axis == 0)
    axial = max(inertia[axis, axis], 0.0)  # m r^2 / 2
    lengthwise = max(inertia[other, other] - axial / 2, 0.0)  # m l^2 / 12
    axial *= factors.prod() / factors[axis]
    np.fill_diagonal(result, lengthwise * factors[axis] ** 2 + axial / 2)
    result[axis, axis] = axial
    return result
