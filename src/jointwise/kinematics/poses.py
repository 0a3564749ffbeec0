"""Where things are, and how they move with the coordinates.

In all of these, q is (..., nq) and v is (..., nv); batch axes broadcast. NaN in q gives NaN in what depends on it.
"""

from typing import Literal

from numpy.typing import ArrayLike

from ..base.arrays import Floats
from ..base.errors import ModelError, require_choice
from ..model.model import Model, require_model

Reference = Literal["world_aligned", "spatial", "body"]
_REFERENCES = ("world_aligned", "spatial", "body")  # In the core's order.


def forward_kinematics(model: Model, q: ArrayLike, frame: str) -> Floats:
    """The pose of one of `model.frame_names` in the world, (..., 4, 4)."""
    require_model(model)
    return model.structure.tree.pose(q, model.structure.frame(frame))


def jacobian(model: Model, q: ArrayLike, frame: str, reference: Reference = "world_aligned") -> Floats:
    """The map from v to a frame's twist, (..., 6, nv), with the linear rows first.

    Args:
        reference: "world_aligned" gives the velocity of the frame's origin, in world axes; "body" gives it in
            the frame's own axes; "spatial" gives that of the body point at the world's origin, in world axes.
    """
    require_model(model)
    return model.structure.tree.jacobian(q, model.structure.frame(frame), _reference_index(reference))


def jacobian_derivative(
    model: Model, q: ArrayLike, v: ArrayLike, frame: str, reference: Reference = "world_aligned"
) -> Floats:
    """The time derivative of `jacobian` while the model moves at v, (..., 6, nv)."""
    require_model(model)
    return model.structure.tree.jacobian_derivative(q, v, model.structure.frame(frame), _reference_index(reference))


def marker_positions(model: Model, q: ArrayLike) -> Floats:
    """The markers in the world, (..., markers, 3), m, in the order of `model.marker_names`."""
    require_model(model)
    if model.structure.blocked or model.structure.description.unsupported.markers:
        model.structure.require_markers(range(len(model.marker_names)))
    return model.structure.tree.marker_positions(q)


def center_of_mass(model: Model, q: ArrayLike) -> Floats:
    """The mass centre of all bodies, also those fixed to the world, (..., 3), m, in the world."""
    require_model(model)
    model.structure.require_bodies("the centre of mass")
    if not model.total_mass:
        raise ModelError(
            "the model has no mass, and so no centre of mass", "Give its bodies masses.", path=model.structure.path
        )
    return (model.structure.tree.mass_moment(q) + model.structure.compiled.fixed_moment) / model.total_mass


def _reference_index(reference: str) -> int:
    return require_choice(reference, _REFERENCES, "reference")
