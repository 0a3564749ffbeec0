"""The Model that every algorithm takes."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import Floats, freeze, read_only
from ..base.errors import InputError, JointwiseError, ModelError, UnsupportedError, listing, suggestion
from ..base.findings import Finding, JointwiseWarning
from . import edits
from .angles import Angles, find_angles
from .checks import blocked_bodies, inertia_findings, massless_bodies, unsupported_findings, unweighed_bodies
from .compiler import compile_model, point_inertia
from .coordinates import lay_out
from .description import Description, Drive, Role
from .topology import check_names, joints_from_world

if TYPE_CHECKING:
    from .forces.paths import ForcePath

_Kept = TypeVar("_Kept")
_MOST_REMEMBERED = 1000


class Model:
    """A tree of bodies and joints, with its couplings, loop closures and markers. Get one from `load_model`.

    It is immutable, can be shared between threads, and pickles. Each `with_` method returns an edited copy.
    """

    name: str
    nq: int
    nv: int
    total_mass: float  # kg, of all bodies, also those fixed to the world
    gravity: Floats  # (3,), m/s^2
    coordinate_names: tuple[str, ...]  # One for each entry of q.
    velocity_names: tuple[str, ...]  # One for each entry of v, a and tau.
    all_coordinate_names: tuple[str, ...]  # With the coupled and mimic ones; see `all_coordinates`.
    locked_names: tuple[str, ...]
    lower: Floats  # (nq,); infinite where unbounded or not clamped
    upper: Floats
    default_q: Floats
    velocity_limit: Floats  # (nv,), rad/s or m/s, either way; infinite where not given, as are the next two
    acceleration_limit: Floats
    effort_limit: Floats  # N m or N
    armature: Floats  # (nv,), kg m^2 or kg: the rotor's inertia at the joint. No part of `mass_matrix`.
    damping: Floats  # (nv,), N m s/rad or N s/m: viscous friction. No part of `inverse_dynamics`, nor is the next.
    friction: Floats  # (nv,), N m or N: dry friction
    body_names: tuple[str, ...]
    frame_names: tuple[str, ...]  # The bodies, then the other named frames.
    marker_names: tuple[str, ...]
    muscle_names: tuple[str, ...]
    findings: tuple[Finding, ...]  # What was guessed, repaired or found unsupported at load.

    def __init__(self, description: Description) -> None:
        self._description = description
        try:
            check_names(description)
            self._joints = joints_from_world(description)
            self._layout = layout = lay_out(description)
            self._massless = massless_bodies(description, self._joints, set(layout.followers))
            findings = inertia_findings(description, self._massless) + unsupported_findings(description)
            with np.errstate(over="ignore", invalid="ignore"):
                self._compiled = compile_model(description, self._joints, layout)
        except JointwiseError as error:
            error.path = error.path or self._path
            raise
        self._tree = self._compiled.tree
        self._remembered: dict[Hashable, Any] = {}
        self._blocked = blocked_bodies(description, self._joints)
        self._unweighed = unweighed_bodies(description, self._joints)
        self._dynamics_is_plain = not (self._blocked or self._massless or self._unweighed)
        frames = self._compiled.frames[: len(description.bodies) + len(description.frames)]
        self._frames = {f.name: index for index, f in enumerate(frames) if f.body not in self._blocked}
        vars(self).update(
            name=description.name,
            nq=len(layout.positions),
            nv=len(layout.velocities),
            total_mass=float(sum(body.mass for body in description.bodies)),
            gravity=np.array(description.gravity),
            coordinate_names=tuple(c.name for c in layout.positions),
            velocity_names=layout.velocities,
            all_coordinate_names=tuple(c.name for c in layout.everything),
            locked_names=tuple(c.name for c in layout.positions if c.locked),
            lower=np.array([c.lower for c in layout.positions]),
            upper=np.array([c.upper for c in layout.positions]),
            default_q=np.array([c.default for c in layout.positions]),
            body_names=tuple(body.name for body in description.bodies),
            frame_names=tuple(frame.name for frame in frames),
            marker_names=tuple(marker.name for marker in description.markers),
            muscle_names=tuple(force.name for force in description.forces if force.role is Role.MUSCLE),
            findings=(*description.findings, *layout.findings, *findings),
            **{f.name: np.array([getattr(drive, f.name) for drive in layout.drives]) for f in fields(Drive)},
        )
        freeze(self)

    @cached_property
    def inertial_parameters(self) -> Floats:
        """(bodies, 10): m, m cx, m cy, m cz, Ixx, Ixy, Iyy, Ixz, Iyz, Izz, about each body's origin, in its axes."""
        parameters = np.empty((len(self.body_names), 10))
        for row, body in zip(parameters, self._description.bodies, strict=True):
            center = np.array(body.center)
            inertia = body.inertia + point_inertia(body.mass, center)
            row[:] = body.mass, *body.mass * center, *inertia[np.tril_indices(3)]
        read_only(parameters)
        return parameters

    @cached_property
    def unreduced(self) -> "Model":
        """The same tree without its couplings: its q is this model's `all_coordinate_names`."""
        if not self._layout.followers:
            return self
        return Model(replace(self._description, couplings={}))

    def with_frame(self, name: str, parent: str, pose: ArrayLike | None = None) -> "Model":
        """Add a frame, such as a tool's, at `pose`, (4, 4), in the frame `parent`."""
        return Model(edits.add_frame(self, name, parent, pose))

    def with_base(self, pose: ArrayLike) -> "Model":
        """Mount the model so that what was its world frame has `pose`, (4, 4). Gravity stays as it is in the world."""
        return Model(edits.move_base(self, pose))

    def with_locked(self, coordinates: Mapping[str, float] | Iterable[str]) -> "Model":
        """Lock coordinates at the given values or, given only names, at their defaults. They keep their place in q."""
        return Model(edits.lock(self, coordinates))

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
        return Model(edits.set_limits(self, lower, upper, rates))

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
        return Model(edits.add_payload(self, frame, mass, center, inertia))

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            raise AttributeError(f"a Model is immutable: {name!r} cannot be set")
        super().__setattr__(name, value)

    def __reduce__(self) -> tuple[type["Model"], tuple[Description]]:
        return Model, (self._description,)

    def __repr__(self) -> str:
        return f"<Model {self.name!r}: {self.nq} coordinates, {len(self.body_names)} bodies>"

    # What follows is for jointwise's own layers.

    @property
    def _path(self) -> Path | None:
        return next(iter(self._description.paths), None)

    @cached_property
    def _angles(self) -> Angles:
        return find_angles(self._description, self._joints, self._layout)

    @cached_property
    def _muscle_paths(self) -> "tuple[ForcePath, ...]":
        return self._description.read_muscle_paths()

    def _remember(self, key: Hashable, build: Callable[[], _Kept]) -> _Kept:
        """What a solver has worked out about this model, built at first use. Threads that race get the same one."""
        if (kept := self._remembered.get(key)) is None:
            if len(self._remembered) > _MOST_REMEMBERED:
                self._remembered.clear()
            kept = self._remembered.setdefault(key, build())
        return kept

    def _frame(self, name: str) -> int:
        try:
            return self._frames[name]
        except (KeyError, TypeError):
            pass
        if isinstance(name, str) and name in self.frame_names:
            body = self._compiled.frames[self.frame_names.index(name)].body
            raise self._refusal(f"placing {name!r}", self._blocked[body])
        raise InputError(f"the model has no frame {name!r}", suggestion(name, self.frame_names))

    def _refusal(self, job: str, element: str) -> UnsupportedError:
        return UnsupportedError(
            f"{job} needs {element}, which is not supported", "Replace or remove it in the model.", path=self._path
        )

    def _require_bodies(self, job: str) -> None:
        for element in self._blocked.values():
            raise self._refusal(job, element)
        if self._unweighed:
            example = self._description.unweighed[self._unweighed[0]]
            raise ModelError(
                f"{job} needs the inertia of {listing(self._unweighed)}, which comes from missing meshes",
                f"Supply them, such as {example}, or give each of these bodies an <inertial>.",
                path=self._path,
            )

    def _require_markers(self, indices: range | list[int]) -> None:
        for marker in map(self._description.markers.__getitem__, indices):
            if element := self._blocked.get(marker.body) or self._description.unsupported.markers.get(marker.name):
                raise self._refusal(f"placing marker {marker.name!r}", element)

    def _require_constraints(self, job: str) -> None:
        bodies = [frame.body for closure in self._description.closures for frame in (closure.a, closure.b)]
        for element in (*self._description.unsupported.constraints, *filter(None, map(self._blocked.get, bodies))):
            raise self._refusal(job, element)

    def _check_dynamics(self) -> None:
        """Call from a public function of dynamics, unless `_dynamics_is_plain`."""
        self._require_bodies("dynamics")
        message = f"These moving bodies have no mass, so their joints show no load: {listing(self._massless)}."
        warnings.warn(message, JointwiseWarning, stacklevel=3)


def require_model(model: object) -> None:
    if not isinstance(model, Model):
        is_holder = isinstance(getattr(model, "model", None), Model)
        remedy = "Pass its `model`." if is_holder else "Pass what jointwise.load_model returns, as the first argument."
        raise InputError(f"the model is a {type(model).__name__}", remedy)
