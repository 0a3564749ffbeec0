"""A robot's springs and weight compensation."""

from dataclasses import replace

import numpy as np

from ...base.arrays import Floats
from ...kinematics.configuration import all_coordinates
from ...model.description import Body, Passive
from ...model.model import Model


def passive_torque(model: Model, q: Floats) -> Floats | float:
    """What the drives must add for them, (..., nv); 0 for a model that has none."""
    passive, torque = model.structure.description.passive, 0.0
    if passive.springs:
        weights, reduced, (stiffness, low, high) = model.structure.remember(
            "springs", lambda: _spring_table(model, passive)
        )
        lengths = all_coordinates(model, q) @ weights.T
        torque = stiffness * (lengths - np.clip(lengths, low, high)) @ reduced
    if passive.lifted:
        still, lifted = np.zeros(model.nv), model.structure.remember("lifted", lambda: _lifted(model, passive))
        is_helped = [name not in passive.self_lifting for name in model.velocity_names]
        weight = lifted.structure.tree.inverse_dynamics_loaded(q, still, still, (), np.empty(0), True)
        return torque - weight * is_helped
    return torque


def _spring_table(model: Model, passive: Passive) -> tuple[Floats, Floats, Floats]:
    """The lengths' slopes by all coordinates and by the velocities; and each spring's constants."""
    names = model.all_coordinate_names
    weights = np.array([[spring.weights.get(name, 0.0) for name in names] for spring in passive.springs])
    slopes = np.zeros((len(names), model.nv))
    for row, name in zip(slopes, names, strict=True):
        if line := model.structure.layout.followers.get(name):
            row[model.velocity_names.index(line.name)] = line.slope
        elif name in model.velocity_names:
            row[model.velocity_names.index(name)] = 1.0
    constants = [(spring.stiffness, spring.low, spring.high) for spring in passive.springs]
    return weights, weights @ slopes, np.transpose(constants)


def _lifted(model: Model, passive: Passive) -> Model:
    """With only the weight that is carried."""
    bodies = (
        Body(b.name, b.mass * passive.lifted.get(b.name, 0.0), b.center) for b in model.structure.description.bodies
    )
    return Model(replace(model.structure.description, bodies=tuple(bodies)))
