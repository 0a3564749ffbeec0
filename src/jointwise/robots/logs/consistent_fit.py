"""Least squares over parameters that a real mechanism could have.

A body is real exactly when its 4x4 pseudo-inertia P, the second moments of (x, y, z, 1) over its mass, is positive
definite (Wensing, Kim and Slotine 2018). The distance tr(P0^-1 P) - log det P from a prior P0 is convex and grows
without bound at the edge of that set (Lee, Wensing and Park 2020), so it is the prior and the barrier in one.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Flags, Floats
from ...model.description import Body


def pseudo_inertia(parameters: Floats) -> Floats:
    """(4, 4), from one row of `Model.inertial_parameters`."""
    inertia = np.zeros((3, 3))
    inertia[np.tril_indices(3)] = inertia.T[np.tril_indices(3)] = parameters[4:]
    moments = np.trace(inertia) / 2 * np.eye(3) - inertia
    return np.block([[moments, parameters[1:4, None]], [parameters[None, 1:4], parameters[0]]])


_BASIS = np.array([pseudo_inertia(unit) for unit in np.eye(10)])


def parameters_of(moments: Floats) -> Floats:
    inertia = np.trace(moments[:3, :3]) * np.eye(3) - moments[:3, :3]
    return np.array([moments[3, 3], *moments[:3, 3], *inertia[np.tril_indices(3)]])


def body_of(name: str, parameters: Floats) -> Body:
    moments, mass = pseudo_inertia(parameters), float(parameters[0])
    center = parameters[1:4] / mass
    central = moments[:3, :3] - mass * np.outer(center, center)
    return Body(name, mass, tuple(center.tolist()), np.trace(central) * np.eye(3) - central)


def made_real(parameters: Floats, least_mass: float, least_radius: float) -> Floats:
    """The nearest parameters of a body with at least this mass, and this spread along each principal axis."""
    mass = max(parameters[0], least_mass)
    center = parameters[1:4] / parameters[0] if parameters[0] else np.zeros(3)
    spreads, axes = np.linalg.eigh(pseudo_inertia(parameters)[:3, :3] - parameters[0] * np.outer(center, center))
    moments = mass * np.outer([*center, 1], [*center, 1])
    moments[:3, :3] += axes * np.maximum(spreads, mass * least_radius**2) @ axes.T
    return parameters_of(moments)


@dataclass(frozen=True, eq=False)
class BodyPrior:
    first: int  # Where its ten parameters start.
    parameters: Floats  # Of a real body.
    weight: float

    @property
    def entries(self) -> slice:
        return slice(self.first, self.first + 10)

    def derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        """The gradient and Hessian of the weighted distance."""
        inverse = np.linalg.inv(np.tensordot(x[self.entries], _BASIS, 1))
        products, pull = inverse @ _BASIS, np.linalg.inv(pseudo_inertia(self.parameters)) - inverse
        return self.weight * np.tensordot(_BASIS, pull), self.weight * np.einsum("aij,bji->ab", products, products)

    def room(self, x: Floats, step: Floats) -> Floats:
        """Rates r such that P(x + t step) is real while all 1 + t r > 0, and its determinant grows by their product."""
        whitening = np.linalg.inv(np.linalg.cholesky(np.tensordot(x[self.entries], _BASIS, 1)))
        return np.linalg.eigvalsh(whitening @ np.tensordot(step[self.entries], _BASIS, 1) @ whitening.T)


def solve_consistent(
    hessian: Floats, gradient: Floats, start: Floats, positive: Flags, bodies: Sequence[BodyPrior]
) -> tuple[Floats, Floats]:
    """Minimise x' hessian x / 2 - gradient' x plus the bodies' distances, with x[positive] > 0.

    Newton's method on a barrier that is lowered step by step. `start` must be strictly inside.

    Returns:
        The minimum, and its covariance without regard to the bounds.
    """
    x = start.copy()
    for level in np.geomspace(max(abs(float(x @ hessian @ x - 2 * gradient @ x)), 1.0), 1e-6, 16):
        for _ in range(50):
            # Heavier priors at first keep the path away from the edges, along which Newton's steps are short.
            slope, curvature, boost = hessian @ x - gradient, hessian.copy(), max(level, 1.0)
            for body in bodies:
                own_slope, own_curvature = body.derivatives(x)
                slope[body.entries] += boost * own_slope
                curvature[body.entries, body.entries] += boost * own_curvature
            slope[positive] -= level / x[positive]
            step = -_inverse(curvature + np.diag(level * positive / np.where(positive, x, 1) ** 2)) @ slope
            rates = np.concatenate([step[positive] / x[positive], *(body.room(x, step) for body in bodies)])
            weights = np.concatenate([[level] * positive.sum(), *([boost * body.weight] * 4 for body in bodies)])
            length, descent, bend = (
                min(1.0, 0.9 / max(-rates.min(initial=0), 1e-300)),
                slope @ step,
                step @ hessian @ step,
            )
            while (
                length * (0.9 * descent + length * bend / 2) + weights @ (length * rates - np.log1p(length * rates)) > 0
            ):
                length /= 2
                if length < 1e-9:
                    break
            x += length * step
            if -descent < 1e-3 * level or length < 1e-9:
                break
    return x, _inverse(curvature)


def _inverse(matrix: Floats) -> Floats:
    scale = np.outer(*[np.diag(matrix) ** -0.5] * 2)
    return np.linalg.inv(matrix * scale + 1e-14 * np.eye(len(matrix))) * scale
