"""Arithmetic on q, which is not a plain vector where a joint has a quaternion or a follower."""

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import Floats, as_floats
from ..model.model import Model, require_model


def integrate(model: Model, q: ArrayLike, step: ArrayLike) -> Floats:
    """Where q, (..., nq), arrives after moving at the velocity `step`, (..., nv), for unit time.

    A free joint follows the screw motion of its twist. Limits and locks are not applied.
    """
    require_model(model)
    return model.structure.tree.integrate(q, step)


def difference(model: Model, q0: ArrayLike, q1: ArrayLike) -> Floats:
    """The step, (..., nv), that `integrate` needs to go from q0 to q1.

    A quaternion and its negative are the same. Single angles are subtracted, not wrapped.
    """
    require_model(model)
    return model.structure.tree.difference(q0, q1)


def all_coordinates(model: Model, q: ArrayLike) -> Floats:
    """q with its coupled and mimic coordinates filled in, in the order of `model.all_coordinate_names`."""
    require_model(model)
    q = as_floats(q, "q", (model.nq,))
    column = {name: index for index, name in enumerate(model.all_coordinate_names)}
    full = np.zeros((*q.shape[:-1], len(column)))
    full[..., [column[name] for name in model.coordinate_names]] = q
    if followers := model.structure.layout.followers:
        # Nothing follows a quaternion joint, so any column will do for its speeds.
        inputs = full[..., [column.get(name, 0) for name in model.velocity_names]]
        nodes = [model.structure.compiled.nodes[name] for name in followers]
        full[..., [column[name] for name in followers]] = model.structure.compiled.graph.evaluate(inputs, nodes)
    return full
