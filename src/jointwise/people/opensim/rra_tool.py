"""A setup of OpenSim's residual reduction tool, run through jointwise's own solver."""

from functools import partial
from pathlib import Path

import numpy as np

from ...base.arrays import Floats
from ...base.context import blaming
from ...base.errors import InputError, listing, suggestion
from ...base.findings import Finding, info, warn
from ...base.trial import Table
from ...io.models.loading import read_model
from ...io.models.osim.document import Document
from ...io.text.files import write_text
from ...io.text.results_folder import Writers
from ...kinematics.configuration import all_coordinates
from ...model.model import Model
from ...numerics.signals.splines import differentiate
from ..formats.external_loads import read_external_loads
from ..formats.motion import coordinates_table, degrees_factors
from ..formats.storage import write_table
from ..lab.load_checks import check_load
from ..moments.net import DEFAULT_THRESHOLD, solve_moments
from ..moments.residual_wrench import residual_wrench
from ..reduction.adjusted_model import write_adjusted_model
from ..reduction.guides import coordinate_guide
from ..reduction.mass_changes import MassChanges
from ..reduction.result import Reduction
from ..reduction.solve import lasting_findings, require_reducible, solve_reduction
from .inputs import range_missed, read_coordinates
from .rra_setup import ReductionSetup, as_reduction_setup

_RESIDUALS = ("FX", "FY", "FZ", "MX", "MY", "MZ")
_HIGHEST_CUTOFF = 15.0  # Hz, for a setup that asks for no filter
_MARGIN = 0.3  # s of motion beyond the time range, which steady its ends


def run_reduction(document: Document) -> tuple[Writers, list[Finding], list[Path]]:
    """How to write each output, the findings, and the files that were read."""
    setup = as_reduction_setup(document)
    model, measured = read_model(setup.model), read_external_loads(setup.loads, as_opensim=True)
    require_reducible(model)
    if setup.body and setup.body not in model.body_names:
        raise document.root.require("adjusted_com_body").error(
            f"the model has no body {setup.body!r}", suggestion(setup.body, model.body_names)
        )
    message = (
        "This is not OpenSim's RRA, and the numbers differ: one least-squares fit of the whole range follows the "
        "desired coordinates. It writes no controls, states or actuator powers."
    )
    findings = [info("own_solver", message), *setup.findings, *model.findings, *measured.findings]
    with blaming(setup.coordinates):
        time, q, rows = _desired_motion(setup, model, findings)
    cutoff = min(setup.cutoff if setup.cutoff > 0 else _HIGHEST_CUTOFF, 0.4 / float(np.median(np.diff(time))))
    if cutoff != setup.cutoff:
        findings.append(info("cutoff_chosen", f"The motion is smoothed at {cutoff:.3g} Hz.", cutoff, "Hz"))
    forces = list(measured.forces)
    with blaming(setup.loads):
        for force in forces:
            check_load(model, force, max(setup.start, time[0]), min(setup.end, time[-1]))
        plain = solve_moments(model, time, q, forces, cutoff, DEFAULT_THRESHOLD, False)
    guide = coordinate_guide(model, time, q, _weights(setup, model, findings))
    masses = MassChanges(model, bool(setup.body), [setup.body] if setup.body else [])
    with blaming(setup.paths[0]):
        result = solve_reduction(model, guide, plain, forces, cutoff, DEFAULT_THRESHOLD, rows, masses)
    findings += [*lasting_findings(plain), *result.findings]
    if setup.body:
        shift = ", ".join(f"{100 * part:.1f}" for part in result.center_shifts[setup.body])
        message = f"The mass centre of {setup.body!r} moves by ({shift}) cm. Unlike in OpenSim, the new masses are"
        findings.append(info("masses_applied", f"{message} in the model that is written; do not apply them again."))
    inputs = [*setup.paths, *model.structure.description.paths, *measured.paths, setup.coordinates]
    return _writers(setup, model, result, plain.q[rows]), findings, inputs


def _desired_motion(setup: ReductionSetup, model: Model, findings: list[Finding]) -> tuple[Floats, Floats, slice]:
    """Times and poses, with a margin; and the rows among them that enclose the time range."""
    time, columns = read_coordinates(setup.coordinates, model, findings)
    if missing := [name for name in model.coordinate_names if name not in columns]:
        message = f"The motion lacks {listing(missing, 40)}; each is taken to be at its default."
        findings.append(warn("coordinates_missing", message))
    first = max(int(np.searchsorted(time, setup.start + 1e-9)) - 1, 0)
    last = min(int(np.searchsorted(time, setup.end - 1e-9)), len(time) - 1)
    if first >= last:
        raise range_missed(setup, "the motion, which runs", time, "<initial_time> and <final_time>")
    if setup.start < time[0] - 1e-3 or setup.end > time[-1] + 1e-3:
        message = f"The time range reaches past the motion, and is cut to {time[first]:g} to {time[last]:g} s."
        findings.append(info("time_range_cut", message))
    kept = slice(*np.searchsorted(time, [time[first] - _MARGIN, time[last] + _MARGIN]).tolist())
    q = np.column_stack(
        [columns.get(c.name, np.full(len(time), c.default))[kept] for c in model.structure.layout.positions]
    )
    if gappy := [
        name for name, column in zip(model.coordinate_names, q.T, strict=True) if not np.isfinite(column).all()
    ]:
        raise InputError(
            f"{listing(gappy)} holds NaN within {_MARGIN:g} s of the time range", "Fill the gaps, or narrow the range."
        )
    return time[kept], q, slice(first - kept.start, last + 1 - kept.start)


def _weights(setup: ReductionSetup, model: Model, findings: list[Finding]) -> Floats:
    if unknown := [name for name in setup.weights if name not in model.all_coordinate_names]:
        findings.append(warn("task_unused", f"The model lacks the coordinates of these tasks: {listing(unknown)}."))
    weights = np.array([setup.weights.get(name, 0.0) for name in model.coordinate_names])
    if untracked := [n for n in model.coordinate_names if not setup.weights.get(n) and n not in model.locked_names]:
        message = f"These coordinates have no task, and are followed with the least weight: {listing(untracked, 40)}."
        findings.append(info("untracked", message))
    return np.where(weights > 0, weights, min(weights[weights > 0], default=1.0))


def _writers(setup: ReductionSetup, original: Model, result: Reduction, desired: Floats) -> Writers:
    model, time, names = result.model, result.time, result.model.all_coordinate_names
    speeds, accelerations = differentiate(time, all_coordinates(model, result.q))  # For the coupled coordinates.
    independent = [names.index(name) for name in model.coordinate_names]
    speeds[:, independent], accelerations[:, independent] = result.v, result.a
    wrench, root = residual_wrench(original, result.q, result.tau)
    joints = [n for n in range(model.nv) if n not in root]
    actuators = [*_RESIDUALS, *(model.velocity_names[n] for n in joints)]
    tables = {
        "Kinematics_q": ("Coordinates", coordinates_table(model, time, result.q)),
        "Kinematics_u": ("Speeds", Table(time, names, speeds * degrees_factors(model), True)),
        "Kinematics_dudt": ("Accelerations", Table(time, names, accelerations * degrees_factors(model), True)),
        "Actuation_force": ("ActuatorForces", Table(time, actuators, np.hstack([wrench, result.tau[:, joints]]))),
        "pErr": ("PositionErrors", Table(time, model.coordinate_names, desired - result.q)),
    }
    writers: Writers = {
        setup.results / f"{setup.name}_{suffix}.sto": partial(write_table, table=table, title=title)
        for suffix, (title, table) in tables.items()
    }
    means = zip(_RESIDUALS, wrench[result.reduced].mean(axis=0), strict=True)
    averages = "Average Residuals:\n\n" + "".join(f"{name} average = {mean:g}\n" for name, mean in means)
    writers[setup.results / f"{setup.name}_avgResiduals.txt"] = partial(write_text, text=averages)
    if setup.body:
        writers[setup.output_model] = partial(write_adjusted_model, adjusted=model, model_file=setup.model)
    return writers
