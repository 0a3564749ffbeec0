"""The inside of a `Model`, for jointwise's own layers. It is no part of the public interface."""

import warnings
from collections.abc import Callable, Hashable
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..base.errors import InputError, JointwiseError, ModelError, UnsupportedError, listing, suggestion
from ..base.findings import JointwiseWarning
from .angles import Angles, find_angles
from .checks import blocked_bodies, inertia_findings, massless_bodies, unsupported_findings, unweighed_bodies
from .compiler import compile_model
from .coordinates import lay_out
from .description import Description
from .forces.paths import ForcePath
from .topology import check_names, joints_from_world

_Kept = TypeVar("_Kept")
_MOST_REMEMBERED = 1000


class Structure:
    """A description, checked and compiled. Every model has one, as `model.structure`; treat it as read-only.

    Attributes:
        description: The plain parts. To edit a model, `replace` some and make a new `Model`.
        path: The file that errors name, if there is one.
        joints: Parents before children, each with its parent nearer the world.
        layout: Which coordinates make up q and v, and which follow others.
        compiled: The frames, in the core's order, and the mass that is fixed to the world.
        tree: The core's tree of axes, which every kernel takes.
        frame_names: The bodies, then the other named frames.
        coordinate_names: One for each entry of q.
        findings: What was guessed, repaired or found unsupported.
        massless: Moving bodies without mass.
        blocked: Bodies that cannot be placed, each with the unsupported element that it needs.
        unweighed: Bodies whose inertia would come from a missing mesh.
        dynamics_is_plain: Those three are empty, so `check_dynamics` can be skipped.
        remembered: What `remember` keeps. A call that must be fast looks here first.
    """

    def __init__(self, description: Description) -> None:
        self.description = description
        self.path: Path | None = next(iter(description.paths), None)
        try:
            check_names(description)
            self.joints = joints_from_world(description)
            self.layout = lay_out(description)
            self.massless = massless_bodies(description, self.joints, set(self.layout.followers))
            findings = inertia_findings(description, self.massless) + unsupported_findings(description)
            with np.errstate(over="ignore", invalid="ignore"):
                self.compiled = compile_model(description, self.joints, self.layout)
        except JointwiseError as error:
            error.path = error.path or self.path
            raise
        self.tree = self.compiled.tree
        self.findings = (*description.findings, *self.layout.findings, *findings)
        self.remembered: dict[Hashable, Any] = {}
        self.blocked = blocked_bodies(description, self.joints)
        self.unweighed = unweighed_bodies(description, self.joints)
        self.dynamics_is_plain = not (self.blocked or self.massless or self.unweighed)
        frames = self.compiled.frames[: len(description.bodies) + len(description.frames)]
        self.frame_names = tuple(frame.name for frame in frames)
        self.coordinate_names = tuple(coordinate.name for coordinate in self.layout.positions)
        self._frames = {frame.name: index for index, frame in enumerate(frames) if frame.body not in self.blocked}

    @cached_property
    def angles(self) -> Angles:
        """Which coordinates turn, and which belong to the root."""
        return find_angles(self.description, self.joints, self.layout)

    @cached_property
    def root_bodies(self) -> frozenset[str]:
        """Those that the root's coordinates move directly, such as a pelvis."""
        return frozenset(joint.child for joint in self.joints if self.angles.root.intersection(joint.velocity_names))

    @cached_property
    def muscle_paths(self) -> tuple[ForcePath, ...]:
        return self.description.read_muscle_paths()

    def remember(self, key: Hashable, build: Callable[[], _Kept]) -> _Kept:
        """What a solver has worked out about this model, built at first use. Threads that race get the same one."""
        if (kept := self.remembered.get(key)) is None:
            if len(self.remembered) > _MOST_REMEMBERED:
                self.remembered.clear()
            kept = self.remembered.setdefault(key, build())
        return kept

    def frame(self, name: str) -> int:
        """Its index in `compiled.frames` and in the tree."""
        try:
            return self._frames[name]
        except (KeyError, TypeError):
            pass
        if isinstance(name, str) and name in self.frame_names:
            body = self.compiled.frames[self.frame_names.index(name)].body
            raise self.refusal(f"placing {name!r}", self.blocked[body])
        raise InputError(f"the model has no frame {name!r}", suggestion(name, self.frame_names))

    def refusal(self, job: str, element: str) -> UnsupportedError:
        return UnsupportedError(
            f"{job} needs {element}, which is not supported", "Replace or remove it in the model.", path=self.path
        )

    def require_bodies(self, job: str) -> None:
        """Refuse `job` unless every body can be placed and has its inertia."""
        for element in self.blocked.values():
            raise self.refusal(job, element)
        if self.unweighed:
            example = self.description.unweighed[self.unweighed[0]]
            raise ModelError(
                f"{job} needs the inertia of {listing(self.unweighed)}, which comes from missing meshes",
                f"Supply them, such as {example}, or give each of these bodies an <inertial>.",
                path=self.path,
            )

    def require_markers(self, indices: range | list[int]) -> None:
        for marker in map(self.description.markers.__getitem__, indices):
            if element := self.blocked.get(marker.body) or self.description.unsupported.markers.get(marker.name):
                raise self.refusal(f"placing marker {marker.name!r}", element)

    def require_constraints(self, job: str) -> None:
        bodies = [frame.body for closure in self.description.closures for frame in (closure.a, closure.b)]
        for element in (*self.description.unsupported.constraints, *filter(None, map(self.blocked.get, bodies))):
            raise self.refusal(job, element)

    def check_dynamics(self) -> None:
        """Call from a public function of dynamics, unless `dynamics_is_plain`."""
        self.require_bodies("dynamics")
        message = f"These moving bodies have no mass, so their joints show no load: {listing(self.massless)}."
        warnings.warn(message, JointwiseWarning, stacklevel=3)
