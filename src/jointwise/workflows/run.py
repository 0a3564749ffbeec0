"""Runs an OpenSim setup file."""

from dataclasses import dataclass
from pathlib import Path

from ..base.findings import Finding
from ..io.files import PathLike, as_path, protect_inputs
from ..io.opensim_document import read_document
from ..io.opensim_setup import KinematicsSetup, as_setup
from ..io.storage import write_table
from .opensim_id import run_dynamics
from .opensim_ik import run_kinematics


@dataclass(frozen=True)
class SetupRun:
    """What running an OpenSim setup wrote and found."""

    outputs: tuple[Path, ...]  # The files written, the main result first.
    findings: tuple[Finding, ...]  # Among them, each OpenSim convention that changed the answer.


def run_setup(path: PathLike) -> SetupRun:
    """Do what `opensim-cmd run-tool` does for scaling, inverse kinematics or dynamics, RRA or static optimisation.

    OpenSim's conventions are followed, quirks included. `analyze` gives the physically consistent result.
    An RRA setup is the exception: it goes through the solver of `reduce_residuals`, and its numbers differ.
    """
    document = read_document(as_path(path))
    if document.root.tag == "ScaleTool":
        from .opensim_scale import run_scaling

        return SetupRun(*run_scaling(document))
    if document.root.tag == "RRATool":
        from .opensim_rra import run_reduction

        return SetupRun(*run_reduction(document))
    if document.root.tag == "AnalyzeTool":
        from .opensim_so import run_optimisation

        return SetupRun(*run_optimisation(document))
    setup = as_setup(document)
    tables, findings, inputs = run_kinematics(setup) if isinstance(setup, KinematicsSetup) else run_dynamics(setup)
    protect_inputs(tables, [*setup.paths, *inputs])
    for output, (title, table) in tables.items():
        write_table(output, table, title)
    return SetupRun(tuple(tables), (*setup.findings, *findings))
