"""Runs each analysis of a setup, and names its files as OpenSim does."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from ....base.errors import listing
from ....base.findings import Finding, info, warn
from ....base.trial import Table
from ....io.models.osim.document import Document
from ....io.text.results_folder import Writers
from ....io.text.xml import Element
from ...formats.storage import write_table
from ..setups import unsupported
from ..so_setup import active_analyses, as_analysis_setup, as_optimisation_setup
from ..so_tool import run_optimisation
from .kinematics import body_kinematics, coordinate_kinematics, point_kinematics
from .muscles import muscle_analysis
from .reactions import joint_reaction
from .states import States

_ANALYSES: dict[str, Callable[[States, Element], dict[str, Table]]] = {
    "Kinematics": coordinate_kinematics,
    "BodyKinematics": body_kinematics,
    "PointKinematics": point_kinematics,
    "MuscleAnalysis": muscle_analysis,
    "JointReaction": joint_reaction,
}
_OPTIMISATION = "StaticOptimization"


def run_analyses(document: Document) -> tuple[Writers, list[Finding], list[Path]]:
    """How to write each output, the findings, and the files that were read."""
    active = active_analyses(document)
    known, kinds = (
        [analysis for analysis in active if analysis.tag in (_OPTIMISATION, *_ANALYSES)],
        listing([_OPTIMISATION, *_ANALYSES]),
    )
    others = listing(str(analysis) for analysis in active if analysis not in known)
    if not known:
        raise unsupported(document.root, f"an AnalyzeTool with {others or 'no analysis'}", f"Switch on one of {kinds}.")
    setup = as_analysis_setup(document)
    findings, inputs, writers = list(setup.findings), [*setup.paths, setup.coordinates], Writers()
    if others:
        findings.append(warn("analysis_not_run", f"Only {kinds} are supported, and not {others}."))
    if any(analysis.number("step_interval", 1.0) != 1 for analysis in known):
        findings.append(info("step_interval_unused", "Every frame is written, whatever <step_interval> says."))
    states = None
    for analysis in sorted(known, key=lambda analysis: analysis.tag != _OPTIMISATION):
        if analysis.tag == _OPTIMISATION:
            writers |= run_optimisation(as_optimisation_setup(setup, analysis), findings, inputs)
            continue
        states = states or States(document, setup, findings, inputs)
        for ending, table in _ANALYSES[analysis.tag](states, analysis).items():
            path = setup.results / f"{setup.name}_{analysis.name or analysis.tag}_{ending}.sto"
            writers[path] = partial(write_table, table=table, title=ending)
    return writers, list(dict.fromkeys(findings)), inputs
