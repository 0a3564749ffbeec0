"""The changes to a model's masses and mass centres that residual reduction may make, and their prior.

A body has four: the logarithm of its mass ratio, so that no mass can reach zero, and the shift of its centre. Its
inertia about that centre follows its mass.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from ...base.arrays import Floats
from ...model.model import Model

_OWN_MASS = 0.03  # The standard deviation of one body's share,
_ALL_MASSES = 0.1  # and of a factor common to all, as when the subject was not weighed.
_CENTRE = 0.01  # m


class MassChanges:
    """`centres` are the bodies whose centres may move; None is all. Only bodies that a free root carries change."""

    def __init__(self, model: Model, masses: bool = True, centres: Collection[str] | None = None) -> None:
        carried: set[str] = set()
        for joint in model.structure.joints:
            if joint.parent in carried or joint.child in model.structure.root_bodies:
                carried.add(joint.child)
        self._model, bodies = model, model.structure.description.bodies
        self._open = np.zeros((len(bodies), 4), dtype=bool)
        for flags, body in zip(self._open, bodies, strict=True):
            if body.mass and body.name in carried:
                flags[0], flags[1:] = masses, centres is None or body.name in centres
        is_mass = np.nonzero(self._open)[1] == 0
        covariance = np.diag(np.where(is_mass, _OWN_MASS, _CENTRE) ** 2) + _ALL_MASSES**2 * np.outer(is_mass, is_mass)
        self.precision = np.linalg.inv(covariance)

    def apply(self, changes: Floats) -> Model:
        table = np.zeros(self._open.shape)
        table[self._open] = changes
        description = self._model.structure.description
        bodies = (
            replace(
                body, mass=body.mass * ratio, center=tuple((shift + body.center).tolist()), inertia=body.inertia * ratio
            )
            for body, ratio, shift in zip(description.bodies, np.exp(table[:, 0]).tolist(), table[:, 1:], strict=True)
        )
        return Model(replace(description, bodies=tuple(bodies)))

    def slopes(self, changed: Model) -> Floats:
        """The derivative of `changed.inertial_parameters.ravel()` by the changes."""
        count, unit = len(self._open), np.eye(3)
        slopes = np.zeros((count, 10, count, 4))
        for n, body in enumerate(changed.structure.description.bodies):
            slopes[n, :, n, 0] = changed.inertial_parameters[n]
            for k in range(3):
                across = np.outer(unit[k], body.center)
                inertia = 2 * body.center[k] * unit - across - across.T
                slopes[n, 1:, n, 1 + k] = body.mass * np.concatenate([unit[k], inertia[np.tril_indices(3)]])
        return slopes.reshape(10 * count, -1)[:, self._open.ravel()]
