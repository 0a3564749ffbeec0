"""Runs an OpenSim setup file."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..base.findings import Finding
from ..io.files import PathLike, as_path
from ..io.opensim_document import Document, read_document
from ..io.opensim_setup import KinematicsSetup, as_setup
from ..io.results_folder import Writers, write_files
from ..io.storage import write_table
from .opensim_id import run_dynamics
from .opensim_ik import run_kinematics


@dataclass(frozen=True)
class SetupRun:
    """What running an OpenSim setup wrote and found."""

    outputs: tuple[Path, ...]  # The files written, the main result first.
    findings: tuple[Finding, ...]  # Among them, each OpenSim convention that changed the answer.


def run_setup(path: PathLike, *, overwrite: bool = False) -> SetupRun:
    """Do what `opensim-cmd run-tool` does for scaling, inverse kinematics or dynamics, RRA or static optimisation.

    OpenSim's conventions are followed, quirks included. `analyze` gives the physically consistent result.
    An RRA setup is the exception: it goes through the solver of `reduce_residuals`, and its numbers differ.

    Args:
        path: The setup file.
        overwrite: Also replace outputs that jointwise did not write, such as OpenSim's, or that were edited since.
    """
    writers, findings, inputs = _solve(read_document(as_path(path)))
    write_files(writers, inputs, overwrite)
    return SetupRun(tuple(writers), tuple(findings))


def _solve(document: Document) -> tuple[Writers, list[Finding], list[Path]]:
    """How to write each output, the main one first; the findings; and the files that were read."""
    if document.root.tag == "ScaleTool":
        from .opensim_scale import run_scaling

        return run_scaling(document)
    if document.root.tag == "RRATool":
        from .opensim_rra import run_reduction

        return run_reduction(document)
    if document.root.tag == "AnalyzeTool":
        from .opensim_so import run_optimisation

        return run_optimisation(document)
    setup = as_setup(document)
    tables, findings, inputs = run_kinematics(setup) if isinstance(setup, KinematicsSetup) else run_dynamics(setup)
    writers: Writers = {path: partial(write_table, table=table, title=title) for path, (title, table) in tables.items()}
    return writers, [*setup.findings, *findings], [*setup.paths, *inputs]
