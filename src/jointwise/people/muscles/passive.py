"""Limit forces, springs and ligaments, as generalised forces."""

from collections.abc import Sequence

import numpy as np

from ...base.arrays import Floats
from ...kinematics.path_lengths import complete_paths, lengths_and_arms, path_speeds
from ...model.description import CoordinateLaw, Force, Role
from ...model.expressions import GraphBuilder
from ...model.forces.laws import LENGTH, SpringLaw
from ...model.forces.path_compiler import coupled_builder
from ...model.model import Model
from .actuators import coordinate_gradient


class PassiveForces:
    """Those given, or else all that are enabled. `lacking` holds the ones that cannot be computed, and are left out."""

    def __init__(self, model: Model, forces: Sequence[Force] | None = None) -> None:
        if forces is None:
            forces = [
                force for force in model.structure.description.forces if force.role is Role.PASSIVE and force.enabled
            ]
        laws = [(force.name, force.law() if callable(force.law) else force.law) for force in forces if force.law]
        self.model, self.names = model, tuple(name for name, _ in laws)
        self.lacking = tuple(force for force in forces if not force.law)

        self._on_coordinates = [law for _, law in laws if isinstance(law, CoordinateLaw)]
        builder = coupled_builder(model)
        self._coordinate_nodes = [builder.node(e) for law in self._on_coordinates for e in (law.elastic, law.viscous)]
        self._coordinate_graph = builder.build()

        springs = [(name, law) for name, law in laws if isinstance(law, SpringLaw)]
        self._paths = complete_paths(model, [name for name, _ in springs], [law.path for _, law in springs])
        self._slowest = np.array([-np.inf if law.damps_shortening else 0.0 for _, law in springs])
        builder, self._spring_nodes = GraphBuilder(map(str, range(len(springs)))), []
        for n, (_, spring) in enumerate(springs):
            builder.named[LENGTH.name] = n
            self._spring_nodes += [builder.node(spring.elastic), builder.node(spring.viscous)]
        self._spring_graph = builder.build()

    def generalised(self, q: Floats, v: Floats) -> Floats:
        """(..., nv), from q and v of the same shape."""
        forces = np.zeros_like(v)
        if self._spring_nodes:
            tensions, arms = self._tensions(q, v)
            forces += (tensions[..., None, :] @ arms)[..., 0, :]
        if self._on_coordinates:
            values = self._coordinate_graph.evaluate(q, self._coordinate_nodes)
            for n, law in enumerate(self._on_coordinates):
                gradient = coordinate_gradient(self.model, q, law.coordinate)
                speed = -path_speeds(gradient[..., None, :], v)
                force = values[..., 2 * n, None] + values[..., 2 * n + 1, None] * speed
                forces += np.where(gradient != 0, gradient * force, 0.0)
        return forces

    def wrenches(self, q: Floats, v: Floats) -> Floats:
        """What springs and ligaments exert on each body, (..., bodies, 6), about the world's origin."""
        return self._paths.wrenches(q, self._tensions(q, v)[0])[..., : len(self.model.body_names), :]

    def _tensions(self, q: Floats, v: Floats) -> tuple[Floats, Floats]:
        lengths, arms = lengths_and_arms(self.model, self._paths, q)
        values = self._spring_graph.evaluate(lengths, self._spring_nodes)
        return values[..., ::2] + values[..., 1::2] * np.maximum(path_speeds(arms, v), self._slowest), arms
