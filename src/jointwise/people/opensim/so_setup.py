"""The setup file of OpenSim's analyze tool, with its static optimisation."""

import re
from dataclasses import dataclass
from pathlib import Path

from ...base.errors import listing
from ...base.findings import warn
from ...io.models.osim.document import Document, is_unassigned, members, read_document
from ...io.text.xml import Element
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
    "states_file",
    "lowpass_cutoff_frequency_for_coordinates",
    "output_precision",
    *INTEGRATOR_SETTINGS,
)
_UNUSED = ("ControllerSet", "controls_file", "speeds_file", "external_loads_model_kinematics_file")


@dataclass(frozen=True)
class AnalysisSetup(MotionSetup):
    force_sets: tuple[Path, ...]
    replaces_forces: bool
    has_states: bool  # `coordinates` is a states file.
    equilibrates: bool  # The muscles' fibres, in each frame.


@dataclass(frozen=True)
class OptimisationSetup(AnalysisSetup):
    analysis: str  # Its name, which is part of the results' names.
    exponent: float
    physiology: bool


def as_analysis_setup(document: Document) -> AnalysisSetup:
    tool = document.root
    report_unknown_settings(document, (*_SETTINGS, *_UNUSED))
    start, end = read_initial_and_final_time(tool)
    if start > end:
        raise tool.error(f"<final_time>, {end:g} s, is before <initial_time>, {start:g} s")
    model, states = document.require_file(tool, "model_file"), document.file(tool, "states_file")
    coordinates = states or document.require_file(tool, "coordinates_file")
    loads, force_sets = document.file(tool, "external_loads_file"), _force_sets(document)
    if unused := [tag for tag in _UNUSED if not is_unassigned(tool.text(tag)) or members(tool.find(tag))]:
        document.findings.append(warn("settings_unused", f"These settings are not used: {listing(unused)}."))
    return AnalysisSetup(
        name=tool.name,
        model=model,
        start=start,
        end=end,
        **shared_fields(document),
        coordinates=coordinates,
        loads=loads,
        cutoff=-1.0 if states else read_cutoff(tool),
        force_sets=force_sets,
        replaces_forces=tool.flag("replace_force_set", True) and bool(force_sets),
        has_states=bool(states),
        equilibrates=tool.flag("solve_for_equilibrium_for_auxiliary_states", False),
    )


def as_optimisation_setup(setup: AnalysisSetup, analysis: Element) -> OptimisationSetup:
    if (exponent := analysis.number("activation_exponent", 2.0)) < 1:
        raise analysis.error(f"<activation_exponent> is {exponent:g}", "Give a number from 1; 2 is usual.")
    if not analysis.flag("use_model_force_set", True):
        raise unsupported(analysis, "a run without the model's forces", "Run inverse dynamics, which gives the same.")
    physiology = analysis.flag("use_muscle_physiology", True)
    return OptimisationSetup(
        **vars(setup), analysis=analysis.name or analysis.tag, exponent=exponent, physiology=physiology
    )


def active_analyses(document: Document) -> list[Element]:
    return [analysis for analysis in members(document.root.find("AnalysisSet")) if analysis.flag("on", True)]


def read_actuated_document(setup: AnalysisSetup) -> Document:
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
    return document


def _force_sets(document: Document) -> tuple[Path, ...]:
    """The names are set apart by spaces. One that ends in .xml may itself hold spaces."""
    element = document.root.find("force_set_files")
    if element is None or is_unassigned(element.content):
        return ()
    names = [a or b for a, b in re.findall(r'"([^"]+)"|(\S.*?\.xml(?!\S)|\S+)', element.content, re.IGNORECASE)]
    return tuple(document.locate(element, name) for name in names)
