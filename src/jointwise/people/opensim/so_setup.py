"""The setup file of OpenSim's analyze tool, for its static optimisation."""

import re
from dataclasses import dataclass
from pathlib import Path

from ...base.errors import listing
from ...base.findings import info, warn
from ...io.models.osim.document import Document, is_unassigned, members, read_document
from ...io.models.osim.reader import read_osim
from ...io.text.xml import Element
from ...model.model import Model
from .setups import (
    INTEGRATOR_SETTINGS,
    MotionSetup,
    read_cutoff,
    read_initial_and_final_time,
    report_unknown_settings,
    shared_fields,
    unsupported,
)

_SETTINGS = (
    "model_file",
    "replace_force_set",
    "force_set_files",
    "results_directory",
    "initial_time",
    "final_time",
    "AnalysisSet",
    "external_loads_file",
    "coordinates_file",
    "lowpass_cutoff_frequency_for_coordinates",
    "output_precision",
    *INTEGRATOR_SETTINGS,
)
_UNUSED = ("ControllerSet", "controls_file", "speeds_file", "states_file", "external_loads_model_kinematics_file")


@dataclass(frozen=True)
class OptimisationSetup(MotionSetup):
    analysis: str  # Its name, which is part of the results' names.
    force_sets: tuple[Path, ...]
    replaces_forces: bool
    exponent: float
    physiology: bool


def as_optimisation_setup(document: Document) -> OptimisationSetup:
    tool = document.root
    report_unknown_settings(document, (*_SETTINGS, *_UNUSED))
    analysis = _analysis(document)
    start, end = read_initial_and_final_time(tool)
    if start > end:
        raise tool.error(f"<final_time>, {end:g} s, is before <initial_time>, {start:g} s")
    if (exponent := analysis.number("activation_exponent", 2.0)) < 1:
        raise analysis.error(f"<activation_exponent> is {exponent:g}", "Give a number from 1; 2 is usual.")
    if not analysis.flag("use_model_force_set", True):
        raise unsupported(analysis, "a run without the model's forces", "Run inverse dynamics, which gives the same.")
    if is_unassigned(tool.text("coordinates_file")) and not is_unassigned(tool.text("states_file")):
        raise unsupported(tool, "a <states_file>", "Give the motion as a <coordinates_file>.")
    model, coordinates = (document.require_file(tool, tag) for tag in ("model_file", "coordinates_file"))
    loads, force_sets = document.file(tool, "external_loads_file"), _force_sets(document)
    if unused := [tag for tag in _UNUSED if not is_unassigned(tool.text(tag)) or members(tool.find(tag))]:
        document.findings.append(warn("settings_unused", f"These settings are not used: {listing(unused)}."))
    if analysis.number("step_interval", 1.0) != 1:
        document.findings.append(info("step_interval_unused", "Every frame is solved, whatever <step_interval> says."))
    return OptimisationSetup(
        name=tool.name,
        model=model,
        start=start,
        end=end,
        **shared_fields(document),
        coordinates=coordinates,
        loads=loads,
        cutoff=read_cutoff(tool),
        analysis=analysis.name or analysis.tag,
        force_sets=force_sets,
        replaces_forces=tool.flag("replace_force_set", True) and bool(force_sets),
        exponent=exponent,
        physiology=analysis.flag("use_muscle_physiology", True),
    )


def read_actuated_model(setup: OptimisationSetup) -> Model:
    """The setup's model, with the forces of its <force_set_files>."""
    document = read_document(setup.model)
    objects = document.root
    for tag in ("ForceSet", "objects"):
        if objects.find(tag) is None:
            objects.children.append(Element(tag, {}, objects.path, objects.line))
        objects = objects.require(tag)
    if setup.replaces_forces:
        objects.children = []
    for extra in map(read_document, setup.force_sets):
        if extra.root.tag not in ("ForceSet", "ActuatorSet"):
            raise extra.root.error(f"the file describes a <{extra.root.tag}>, not forces", "Give a <ForceSet>.")
        for force in members(extra.root):
            if force.name in (other.name for other in objects.children):
                raise force.error(f"the model already has a force named {force.name!r}", "Rename or remove one.")
            objects.children.append(force)
        document.paths.extend(extra.paths)
        document.findings.extend(extra.findings)
    return Model(read_osim(document))


def _analysis(document: Document) -> Element:
    active = [analysis for analysis in members(document.root.find("AnalysisSet")) if analysis.flag("on", True)]
    chosen = next((analysis for analysis in active if analysis.tag == "StaticOptimization"), None)
    others = listing(str(analysis) for analysis in active if analysis is not chosen)
    if chosen is None:
        remedy = f"Switch one on{f'; {others} cannot be run' if active else ''}."
        raise unsupported(document.root, "an AnalyzeTool without a StaticOptimization", remedy)
    if len(active) > 1:
        document.findings.append(warn("analysis_not_run", f"Only static optimisation is run, and not {others}."))
    return chosen


def _force_sets(document: Document) -> tuple[Path, ...]:
    """The names are set apart by spaces. One that ends in .xml may itself hold spaces."""
    element = document.root.find("force_set_files")
    if element is None or is_unassigned(element.content):
        return ()
    names = [a or b for a, b in re.findall(r'"([^"]+)"|(\S.*?\.xml(?!\S)|\S+)', element.content, re.IGNORECASE)]
    return tuple(document.locate(element, name) for name in names)
