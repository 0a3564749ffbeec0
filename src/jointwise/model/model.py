"""The Model that every algorithm takes."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import Floats, freeze, read_only
from ..base.errors import InputError
from ..base.findings import Finding
from . import edits
from .compiler import point_inertia
from .description import Description, Drive, Role
from .structure import Structure


class Model:
    """A tree of bodies and joints, with its couplings, loop closures and markers. Get one from `load_model`.

    It is immutable, can be shared between threads, and pickles. Each `with_` method returns an edited copy.

    Attributes:
        name: As in its file.
        nq: The length of q.
        nv: The length of v, a and tau.
        total_mass: kg, of all bodies, also those fixed to the world.
        gravity: (3,), m/s^2.
        coordinate_names: One for each entry of q.
        velocity_names: One for each entry of v, a and tau.
        all_coordinate_names: With the coupled and mimic ones; see `all_coordinates`.
        locked_names: Coordinates that are locked.
        lower: (nq,); infinite where unbounded or not clamped.
        upper: (nq,), likewise.
        default_q: (nq,), rad or m.
        velocity_limit: (nv,), rad/s or m/s, either way; infinite where not given, as are the next two.
        acceleration_limit: (nv,), rad/s^2 or m/s^2.
        effort_limit: N m or N.
        armature: (nv,), kg m^2 or kg: the rotor's inertia at the joint. No part of `mass_matrix`.
        damping: (nv,), N m s/rad or N s/m: viscous friction. No part of `inverse_dynamics`, nor is the next.
        friction: (nv,), N m or N: dry friction.
        body_names: In the file's order.
        frame_names: The bodies, then the other named frames.
        marker_names: In the order of `marker_positions`.
        muscle_names: In the file's order.
        findings: What was guessed, repaired or found unsupported at load.
        structure: For jointwise's own layers; it may change with any version.
    """

    name: str
    nq: int
    nv: int
    total_mass: float
    gravity: Floats
    coordinate_names: tuple[str, ...]
    velocity_names: tuple[str, ...]
    all_coordinate_names: tuple[str, ...]
    locked_names: tuple[str, ...]
    lower: Floats
    upper: Floats
    default_q: Floats
    velocity_limit: Floats
    acceleration_limit: Floats
    effort_limit: Floats
    armature: Floats
    damping: Floats
    friction: Floats
    body_names: tuple[str, ...]
    frame_names: tuple[str, ...]
    marker_names: tuple[str, ...]
    muscle_names: tuple[str, ...]
    findings: tuple[Finding, ...]
    structure: Structure

    def __init__(self, description: Description) -> None:
        structure = Structure(description)
        layout = structure.layout
        vars(self).update(
            structure=structure,
            name=description.name,
            nq=len(layout.positions),
            nv=len(layout.velocities),
            total_mass=float(sum(body.mass for body in description.bodies)),
            gravity=np.array(description.gravity),
            coordinate_names=structure.coordinate_names,
            velocity_names=layout.velocities,
            all_coordinate_names=tuple(c.name for c in layout.everything),
            locked_names=tuple(c.name for c in layout.positions if c.locked),
            lower=np.array([c.lower for c in layout.positions]),
            upper=np.array([c.upper for c in layout.positions]),
            default_q=np.array([c.default for c in layout.positions]),
            body_names=tuple(body.name for body in description.bodies),
            frame_names=structure.frame_names,
            marker_names=tuple(marker.name for marker in description.markers),
            muscle_names=tuple(force.name for force in description.forces if force.role is Role.MUSCLE),
            findings=structure.findings,
            **{f.name: np.array([getattr(drive, f.name) for drive in layout.drives]) for f in fields(Drive)},
        )
        freeze(self)

    @cached_property
    def inertial_parameters(self) -> Floats:
        """(bodies, 10): m, m cx, m cy, m cz, Ixx, Ixy, Iyy, Ixz, Iyz, Izz, about each body's origin, in its axes."""
        parameters = np.empty((len(self.body_names), 10))
        for row, body in zip(parameters, self.structure.description.bodies, strict=True):
            center = np.array(body.center)
            inertia = body.inertia + point_inertia(body.mass, center)
            row[:] = body.mass, *body.mass * center, *inertia[np.tril_indices(3)]
        read_only(parameters)
        return parameters

    @cached_property
    def unreduced(self) -> "Model":
        """The same tree without its couplings: its q is this model's `all_coordinate_names`."""
        if not self.structure.layout.followers:
            return self
        return Model(replace(self.structure.description, couplings={}))

    def with_frame(self, name: str, parent: str, pose: ArrayLike | None = None) -> "Model":
        """Add a frame, such as a tool's, at `pose`, (4, 4), in the frame `parent`."""
        return Model(edits.add_frame(self.structure, name, parent, pose))

    def with_base(self, pose: ArrayLike) -> "Model":
        """Mount the model so that what was its world frame has `pose`, (4, 4). Gravity stays as it is in the world."""
        return Model(edits.move_base(self.structure, pose))

    def with_locked(self, coordinates: Mapping[str, float] | Iterable[str]) -> "Model":
        """Lock coordinates at the given values or, given only names, at their defaults. They keep their place in q."""
        return Model(edits.lock(self.structure, coordinates))

    def with_limits(
        self,
        *,
        lower: edits.Limits = None,
        upper: edits.Limits = None,
        velocity: edits.Limits = None,
        acceleration: edits.Limits = None,
        effort: edits.Limits = None,
    ) -> "Model":
        """Replace limits. Each is {name: value}, one number for all, or an array; infinity removes a limit.

        `lower` and `upper` are (nq,), and the others (nv,) and positive. A new limit stands whatever the limits of the
        coordinate's followers were.
        """
        rates = {"velocity": velocity, "acceleration": acceleration, "effort": effort}
        return Model(edits.set_limits(self.structure, lower, upper, rates))

    def with_payload(
        self, frame: str, mass: float, center: ArrayLike = (0.0, 0.0, 0.0), inertia: ArrayLike = (0.0, 0.0, 0.0)
    ) -> "Model":
        """Add a rigid load to the body that carries `frame`.

        Args:
            frame: Where it is held.
            mass: kg.
            center: (3,), m, its mass centre in the frame.
            inertia: (3, 3) or its diagonal, kg m^2, about that centre and in the frame's axes.
        """
        return Model(edits.add_payload(self.structure, frame, mass, center, inertia))

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a Model is immutable: {name!r} cannot be set")

    def __reduce__(self) -> tuple[type["Model"], tuple[Description]]:
        return Model, (self.structure.description,)

    def __repr__(self) -> str:
        return f"<Model {self.name!r}: {self.nq} coordinates, {len(self.body_names)} bodies>"


def require_model(model: object) -> None:
    if not isinstance(model, Model):
        is_holder = isinstance(getattr(model, "model", None), Model)
        remedy = "Pass its `model`." if is_holder else "Pass what jointwise.load_model returns, as the first argument."
        raise InputError(f"the model is a {type(model).__name__}", remedy)
