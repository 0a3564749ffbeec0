"""Runs an OpenSim setup file."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ...base.errors import InputError
from ...base.findings import Finding
from ...io.models.osim.document import Document, read_document
from ...io.text.files import PathLike, as_path, is_file
from ...io.text.results_folder import Writers, write_files
from ...io.text.xml import Element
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


def run_setup(path: PathLike, *, model: PathLike | None = None, overwrite: bool = False) -> SetupRun:
    """Do what `opensim-cmd run-tool` does for scaling, inverse kinematics or dynamics, RRA, analyses or OpenSense.

    OpenSim's conventions are followed, quirks included. `analyze` gives the physically consistent result.
    An RRA setup is the exception: it goes through the solver of `reduce_residuals`, and its numbers differ.

    Args:
        path: The setup file.
        model: In place of the one that the setup names, if it names any.
        overwrite: Also replace outputs that jointwise did not write, such as OpenSim's, or that were edited since.
    """
    document = read_document(as_path(path))
    if model is not None:
        _supply_model(document, as_path(model))
    writers, findings, inputs = _solve(document)
    write_files(writers, inputs, overwrite)
    return SetupRun(tuple(writers), tuple(findings))


def _supply_model(document: Document, model: Path) -> None:
    if not is_file(model):
        raise InputError("there is no such file", "Check the path given with --model.", path=model)
    owner = document.root.find("GenericModelMaker") or document.root
    stated = Element("model_file", {}, owner.path, owner.line)
    stated.content = str(model.absolute())
    owner.children = [stated, *(child for child in owner.children if child.tag != "model_file")]


def _solve(document: Document) -> tuple[Writers, list[Finding], list[Path]]:
    """How to write each output, the main one first; the findings; and the files that were read."""
    if document.root.tag == "ScaleTool":
        from .scale_tool import run_scaling

        return run_scaling(document)
    if document.root.tag == "RRATool":
        from .rra_tool import run_reduction

        return run_reduction(document)
    if document.root.tag == "AnalyzeTool":
        from .analyses.tool import run_analyses

        return run_analyses(document)
    if document.root.tag in ("IMUPlacer", "IMUInverseKinematicsTool"):
        from .imu_tools import run_placer, run_sensor_kinematics

        return run_placer(document) if document.root.tag == "IMUPlacer" else run_sensor_kinematics(document)
    setup = as_setup(document)
    tables, findings, inputs = run_kinematics(setup) if isinstance(setup, KinematicsSetup) else run_dynamics(setup)
    writers: Writers = {path: partial(write_table, table=table, title=title) for path, (title, table) in tables.items()}
    return writers, [*setup.findings, *findings], [*setup.paths, *inputs]
