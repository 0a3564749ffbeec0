"""OpenSim's static optimisation, by its own conventions."""

from functools import partial
from pathlib import Path

import numpy as np

from ...base.arrays import Floats
from ...base.context import blaming
from ...base.errors import InputError, listing
from ...base.findings import Finding, info, warn
from ...base.trial import Table
from ...dynamics.inverse import inverse_dynamics
from ...io.models.osim.force_types import MILLARD
from ...io.models.osim.reader import read_osim
from ...io.text.results_folder import Writers
from ...model.model import Model
from ..formats.storage import write_table
from ..muscles.actuators import Actuators
from ..muscles.hill import Geometry, muscles_of
from ..muscles.passive import PassiveForces
from ..muscles.problem import LoadProblem, free_columns
from ..muscles.review import passive_findings, review_solution
from .inputs import applied_loads, splined_motion
from .so_setup import OptimisationSetup, read_actuated_document


class _OpenSimProblem(LoadProblem):
    def tension(self, geometry: Geometry, activation: Floats) -> tuple[Floats, Floats]:
        """For a Millard muscle, OpenSim takes the last cosine of the pennation from the normalised fibre length."""
        force, slope = super().tension(geometry, activation)
        if not self.physiology:
            return force, slope
        muscles = self.muscles
        span = np.maximum(geometry.lengths - muscles.slack_length, 1e-9)
        length = np.hypot(span, muscles.height)
        mistaken = np.sqrt(np.maximum(1 - (muscles.height * muscles.optimal_length / length) ** 2, 0))
        factor = np.where(np.array(muscles.families) == MILLARD, mistaken * length / span, 1.0)
        return force * factor, slope * factor


def run_optimisation(setup: OptimisationSetup, findings: list[Finding], inputs: list[Path]) -> Writers:
    """How to write each output. Adds to `findings` and `inputs`."""
    time, problem = pose_problem(setup, findings, inputs)
    solution = problem.solve(setup.exponent)
    findings += review_solution(problem, solution, time, setup.exponent)
    solved = [*problem.muscles.names, *problem.actuators.names]
    names = [force.name for force in problem.muscles.model.structure.description.forces if force.name in solved]
    order = [solved.index(name) for name in names]
    stem = f"{setup.name}_{setup.analysis}"
    tables = {
        setup.results / f"{stem}_activation.sto": ("Static Optimization", solution.controls),
        setup.results / f"{stem}_force.sto": ("ModelForces", solution.forces),
    }
    writers: Writers = {
        path: partial(write_table, table=Table(time, names, values[:, order]), title=title)
        for path, (title, values) in tables.items()
    }
    return writers


def pose_problem(setup: OptimisationSetup, findings: list[Finding], inputs: list[Path]) -> tuple[Floats, LoadProblem]:
    """The rows' times, and what is to be solved there. Adds to `findings` and `inputs`."""
    model = Model(read_osim(read_actuated_document(setup)))
    if setup.replaces_forces and not model.muscle_names:
        cause = "the <force_set_files> replace the model's forces, and leave it no muscles"
        raise InputError(cause, "Set <replace_force_set> to false.", path=setup.paths[0])
    muscles, actuators, springs = muscles_of(model), Actuators(model), PassiveForces(model)
    model.structure.require_constraints("static optimisation")
    findings += [*model.findings, *muscles.findings, *passive_findings(springs)]
    inputs += model.structure.description.paths
    with blaming(setup.coordinates):
        time, q, v, a, span = splined_motion(setup, model, findings, as_analysis=True)
    locked = [name in model.locked_names for name in model.coordinate_names]
    q[:, locked], v[:, locked], a[:, locked] = model.default_q[locked], 0.0, 0.0
    loads = applied_loads(setup, model, time, q, span, findings, inputs)
    demand = inverse_dynamics(model, q, v, a, loads) - springs.generalised(q, v)
    problem = _OpenSimProblem(muscles, actuators, free_columns(model), q, v, demand, setup.physiology)

    is_driven = (problem.capacity > 0) | (actuators.arms(q[0]) != 0).any(axis=0)
    if idle := [model.velocity_names[n] for n in problem.columns if not is_driven[n]]:
        message = f"Nothing drives {listing(idle, 12)}. Their forces are left unmet, where OpenSim would fail."
        findings.append(warn("coordinates_undriven", message))
    if setup.physiology:
        message = "As in OpenSim, tendons are rigid and fibres have no passive force."
        if MILLARD in muscles.families:
            message += " Millard muscles are too strong by about 1 / cos(pennation)."
        findings.append(info("muscle_assumptions", message))
    return time, problem
