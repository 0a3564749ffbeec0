"""The model's state in each frame of an analysis, and the accelerations that OpenSim derives from it."""

from functools import cached_property
from pathlib import Path

import numpy as np

from ....base.arrays import Floats
from ....base.context import blaming
from ....base.findings import Finding, warn
from ....dynamics.inverse import inverse_dynamics, mass_matrix
from ....dynamics.loads import Load
from ....io.models.osim.components import is_muscle
from ....io.models.osim.document import Document
from ....io.models.osim.reader import read_osim
from ....kinematics.closures import closure_jacobian
from ....model.model import Model
from ....numerics.signals.resampling import interpolate
from ...formats.storage import read_table
from ...muscles.actuators import Actuators
from ...muscles.hill import Geometry, muscles_of
from ...muscles.passive import PassiveForces
from ...muscles.problem import free_columns
from ..inputs import applied_loads, splined_motion
from ..so_setup import AnalysisSetup, read_actuated_document
from .fibres import Fibres, fibre_states

_DEFAULTS = {"activation": ("default_activation", 0.05), "fiber_length": ("default_fiber_length", 0.1)}
_DIFFERENT = 0.1  # Of the motion's own largest acceleration.


class States:
    """Adds to `findings` and `inputs`."""

    def __init__(self, document: Document, setup: AnalysisSetup, findings: list[Finding], inputs: list[Path]) -> None:
        self.document, self.setup, self.findings, self.inputs = document, setup, findings, inputs
        self._source = read_actuated_document(setup)
        self.model = model = Model(read_osim(self._source))
        findings += model.findings
        inputs += model.structure.description.paths
        with blaming(setup.coordinates):
            self.time, self.q, self.v, self._own, self._span = splined_motion(setup, model, findings, as_analysis=True)
        self._stated = read_table(setup.coordinates) if setup.has_states else None
        for n, name in enumerate(model.coordinate_names):
            if (speeds := self._state(f"{name}_u", f"/{name}/speed")) is not None:
                is_degrees = self._stated and self._stated.in_degrees and name in model.structure.angles.turning
                self.v[:, n] = np.radians(speeds) if is_degrees else speeds
        locked = [name in model.locked_names for name in model.coordinate_names]
        self.q[:, locked], self.v[:, locked] = model.default_q[locked], 0.0

    def _state(self, name: str, path: str) -> Floats | None:
        """A column of the states file, by its old name or by the end of its path."""
        table = self._stated
        label = next((label for label in table.names if label == name or label.endswith(path)), None) if table else None
        return interpolate(table.time, table[label], self.time) if table and label else None

    @cached_property
    def loads(self) -> list[Load]:
        return applied_loads(self.setup, self.model, self.time, self.q, self._span, self.findings, self.inputs)

    @cached_property
    def geometry(self) -> Geometry:
        self.findings += muscles_of(self.model).findings
        return muscles_of(self.model).geometry(self.q, self.v)

    @cached_property
    def fibres(self) -> Fibres:
        elements = {element.name: element for element in self._source.root.walk() if is_muscle(element)}
        states, is_stated = [], True
        for state, (tag, default) in _DEFAULTS.items():
            columns = [self._state(f"{name}.{state}", f"/{name}/{state}") for name in self.model.muscle_names]
            is_stated &= all(column is not None for column in columns)
            defaults = (
                np.full(len(self.time), elements[name].number(tag, default)) for name in self.model.muscle_names
            )
            states.append(np.column_stack([b if a is None else a for a, b in zip(columns, defaults, strict=True)]))
        muscles = muscles_of(self.model)
        if not is_stated and not self.setup.equilibrates and not muscles.rigid_tendon.all():
            message = "As in OpenSim, the fibres keep their default lengths, so the muscles' forces mean nothing."
            self.findings.append(warn("fibres_not_balanced", message))
        return fibre_states(muscles, self.geometry, states[0], None if self.setup.equilibrates else states[1])

    @cached_property
    def tensions(self) -> Floats:
        return self.fibres.tendon_force if self.model.muscle_names else np.zeros((len(self.time), 0))

    @cached_property
    def a(self) -> Floats:
        return self.accelerations(self.tensions, None)

    def accelerations(self, tensions: Floats, actuations: Floats | None) -> Floats:
        """By forward dynamics, from the muscles' and the other actuators' forces, the springs and the loads."""
        model, q, v, free = self.model, self.q, self.v, free_columns(self.model)
        model.structure.require_constraints("an analysis of accelerations")
        tau = PassiveForces(model).generalised(q, v) - inverse_dynamics(model, q, v, 0 * v, self.loads)
        if model.muscle_names:
            tau += (tensions[:, None] @ self.geometry.arms)[:, 0]
        if actuations is not None:
            tau += (actuations[:, None] @ Actuators(model).arms(q))[:, 0]
        a, inertia = np.zeros(v.shape), mass_matrix(model, q)[:, free][..., free]
        a[:, free] = (np.linalg.pinv(inertia, 1e-13) @ tau[:, free, None])[..., 0]
        if model.structure.description.closures:
            rows, later = (closure_jacobian(model, q + step * v) for step in (0, 1e-7))
            drift = rows @ a[..., None] + (later - rows) @ v[..., None] / 1e-7
            yielding = np.linalg.pinv(inertia, 1e-13) @ rows[..., free].swapaxes(1, 2)
            a[:, free] -= (yielding @ np.linalg.pinv(rows[..., free] @ yielding, 1e-9) @ drift)[..., 0]
        if actuations is None and np.abs(a - self._own)[:, free].max() > _DIFFERENT * np.abs(self._own).max():
            message = "As in OpenSim, accelerations are those that the model's forces would cause, not the motion's."
            self.findings.append(warn("accelerations_simulated", message))
        return a
