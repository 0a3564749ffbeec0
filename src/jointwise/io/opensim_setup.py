"""The setup files of OpenSim's inverse kinematics and inverse dynamics tools, and what other tools' share."""

import math
from dataclasses import dataclass
from pathlib import Path

from ..base.errors import UnsupportedError, suggestion
from ..base.findings import Finding, warn
from .opensim_document import Document, is_unassigned, members, read_document, resolve
from .xml import Element

_VALUE_TYPES = ("default_value", "manual_value", "from_file")
_SHARED = ("model_file", "time_range", "results_directory", "input_directory")
_PROPERTIES = {
    "InverseKinematicsTool": (
        "IKTaskSet",
        "marker_file",
        "coordinate_file",
        "constraint_weight",
        "accuracy",
        "output_motion_file",
        "report_errors",
        "report_marker_locations",
    ),
    "InverseDynamicsTool": (
        "coordinates_file",
        "external_loads_file",
        "forces_to_exclude",
        "lowpass_cutoff_frequency_for_coordinates",
        "output_gen_force_file",
        "joints_to_report_body_forces",
        "output_body_forces_file",
    ),
}
_IK_END = 2.0  # s; where OpenSim 4.6 stops when a setup gives no time range.


@dataclass(frozen=True)
class CoordinateGoal:
    name: str
    weight: float
    value_type: str
    value: float


@dataclass(frozen=True)
class Setup:
    name: str
    model: Path
    start: float
    end: float
    results: Path
    paths: tuple[Path, ...]  # The setup file and what it includes.
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class KinematicsSetup(Setup):
    markers: Path
    coordinates: Path | None
    weights: dict[str, float]  # Of the applied marker tasks.
    goals: tuple[CoordinateGoal, ...]
    constraint_weight: float
    has_time_range: bool
    output: Path
    report_errors: bool
    report_locations: bool


@dataclass(frozen=True)
class MotionSetup(Setup):
    coordinates: Path
    loads: Path | None
    cutoff: float  # Negative for none.


@dataclass(frozen=True)
class DynamicsSetup(MotionSetup):
    excluded: tuple[str, ...]
    output: Path


def read_setup(path: Path) -> KinematicsSetup | DynamicsSetup:
    return as_setup(read_document(path))


def as_setup(document: Document) -> KinematicsSetup | DynamicsSetup:
    tool = document.root
    if tool.tag in _PROPERTIES:
        report_unknown_settings(document, (*_SHARED, *_PROPERTIES[tool.tag]))
    if tool.tag == "InverseKinematicsTool":
        return _kinematics(document)
    if tool.tag == "InverseDynamicsTool":
        return _dynamics(document)
    remedy = "Give a setup of the ScaleTool, InverseKinematicsTool, InverseDynamicsTool, RRATool or AnalyzeTool."
    if tool.tag.endswith("Tool"):
        raise UnsupportedError(f"OpenSim's {tool.tag} is not supported", remedy, path=tool.path, line=tool.line)
    raise tool.error(f"the file describes a <{tool.tag}>, not a tool", remedy)


def report_unknown_settings(document: Document, known: tuple[str, ...]) -> None:
    for child in document.root.children:
        if child.tag not in known:
            message = f"{child.path.name}:{child.line}: <{child.tag}> is no setting of this tool, and is ignored."
            document.findings.append(warn("unknown_setting", f"{message} {suggestion(child.tag, known)}"))


def _common(document: Document, default_end: float) -> tuple[str, Path, float, float, Path]:
    tool = document.root
    start, end = tool.numbers("time_range", 2, (-math.inf, default_end), finite=False)
    if start > end:
        raise tool.require("time_range").error(f"the time range {start:g} to {end:g} s ends before it starts")
    return (
        tool.name,
        document.require_file(tool, "model_file"),
        start,
        end,
        resolve(tool, tool.text("results_directory", ".")),
    )


def _weight(element: Element, tag: str, default: float, *, finite: bool = True) -> float:
    weight = element.number(tag, default, finite=finite)
    if weight < 0:
        raise element.require(tag).error(f"the {tag} of {element} is negative", "Give a number from 0.")
    return weight


def read_tasks(tool: Element, coordinates: Path | None) -> tuple[dict[str, float], list[CoordinateGoal]]:
    """The applied tasks of an <IKTaskSet>: marker weights, and coordinate goals."""
    weights, goals = {}, []
    for task in members(tool.find("IKTaskSet")):
        if not task.flag("apply", True):
            continue
        if task.tag == "IKMarkerTask":
            weights[task.name] = _weight(task, "weight", 0.0)
        elif task.tag == "IKCoordinateTask":
            source = task.text("value_type", "default_value").lower()
            if source not in _VALUE_TYPES:
                raise task.error(f"{task} has the value_type {source!r}", suggestion(source, _VALUE_TYPES))
            if source == "from_file" and coordinates is None:
                raise task.error(f"{task} takes its value from a file, but there is no <coordinate_file>", "Name one.")
            goals.append(CoordinateGoal(task.name, _weight(task, "weight", 0.0), source, task.number("value", 0.0)))
        else:
            raise task.error(f"{task} is no kind of task", suggestion(task.tag, ("IKMarkerTask", "IKCoordinateTask")))
    return weights, goals


def _kinematics(document: Document) -> KinematicsSetup:
    tool = document.root
    name, model, start, end, results = _common(document, _IK_END)
    markers, coordinates = document.require_file(tool, "marker_file"), document.file(tool, "coordinate_file")
    weights, goals = read_tasks(tool, coordinates)
    findings, output = list(document.findings), tool.text("output_motion_file")
    if is_unassigned(output):
        findings.append(
            warn("output_unnamed", "The setup names no <output_motion_file>; ik.mot in its results directory is used.")
        )
    return KinematicsSetup(
        name=name,
        model=model,
        start=start,
        end=end,
        results=results,
        paths=tuple(document.paths),
        findings=tuple(findings),
        markers=markers,
        coordinates=coordinates,
        weights=weights,
        goals=tuple(goals),
        constraint_weight=_weight(tool, "constraint_weight", math.inf, finite=False),
        has_time_range=bool(tool.text("time_range")),
        output=results / "ik.mot" if is_unassigned(output) else resolve(tool, output),
        report_errors=tool.flag("report_errors", True),
        report_locations=tool.flag("report_marker_locations", False),
    )


def read_cutoff(tool: Element) -> float:
    if (cutoff := tool.number("lowpass_cutoff_frequency_for_coordinates", -1.0)) == 0:
        raise tool.require("lowpass_cutoff_frequency_for_coordinates").error(
            "the cut-off is 0", "Write -1 for no filter."
        )
    return cutoff


def _dynamics(document: Document) -> DynamicsSetup:
    tool = document.root
    name, model, start, end, results = _common(document, math.inf)
    coordinates, loads = (document.require_file(tool, "coordinates_file"), document.file(tool, "external_loads_file"))
    findings = list(document.findings)
    if tool.text("joints_to_report_body_forces"):
        findings.append(
            warn(
                "body_forces_not_written",
                "The setup asks for body forces at joints, which are not supported; only the generalised forces "
                "are written.",
            )
        )
    output = tool.text("output_gen_force_file", "inverse_dynamics.sto").replace("\\", "/")
    return DynamicsSetup(
        name=name,
        model=model,
        start=start,
        end=end,
        results=results,
        paths=tuple(document.paths),
        findings=tuple(findings),
        coordinates=coordinates,
        loads=loads,
        cutoff=read_cutoff(tool),
        excluded=tuple(tool.text("forces_to_exclude").split()),
        output=results / (output if output.endswith(".sto") else f"{output}.sto"),
    )
