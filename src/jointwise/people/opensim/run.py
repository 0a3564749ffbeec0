"""Runs an OpenSim setup file."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ...base.findings import Finding
from ...io.models.osim.document import Document, read_document
from ...io.text.files import PathLike, as_path
from ...io.text.results_folder import Writers, write_files
from ..formats.storage import write_table
from .id_tool import run_dynamics
from .ik_tool import run_kinematics
from .setups import KinematicsSetup, as_setup


@dataclass(frozen=True)
class SetupRun:
    """What running an OpenSim setup wrote and found.

    Attributes:
        outputs: The files written, the main result first.
        findings: Among them, each OpenSim convention that changed the answer.
    """

    outputs: tuple[Path, ...]
    findings: tuple[Finding, ...]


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
        from .scale_tool import run_scaling

        return run_scaling(document)
    if document.root.tag == "RRATool":
        from .rra_tool import run_reduction

        return run_reduction(document)
    if document.root.tag == "AnalyzeTool":
        from .so_tool import run_optimisation

        return run_optimisation(document)
    setup = as_setup(document)
    tables, findings, inputs = run_kinematics(setup) if isinstance(setup, KinematicsSetup) else run_dynamics(setup)
    writers: Writers = {path: partial(write_table, table=table, title=title) for path, (title, table) in tables.items()}
    return writers, [*setup.findings, *findings], [*setup.paths, *inputs]
