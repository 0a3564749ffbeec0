"""The setup files of OpenSim's inverse kinematics and inverse dynamics tools, and what other tools' share."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from ...base.errors import UnsupportedError, suggestion
from ...base.findings import Finding, warn
from ...io.models.osim.document import Document, is_unassigned, members, read_document, resolve
from ...io.text.xml import Element

_VALUE_TYPES = ("default_value", "manual_value", "from_file")
# Of the tools that simulate; jointwise has no use for them.
INTEGRATOR_SETTINGS = (
    "solve_for_equilibrium_for_auxiliary_states",
    "maximum_number_of_integrator_steps",
    "maximum_integrator_step_size",
    "minimum_integrator_step_size",
    "integrator_error_tolerance",
    "integrator_fine_tolerance",
)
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
    remedy = "Give a setup for scaling, inverse kinematics or dynamics, RRA, analyses, or OpenSense's placer or IK."
    if tool.tag.endswith("Tool"):
        raise unsupported(tool, f"OpenSim's {tool.tag}", remedy)
    raise tool.error(f"the file describes a <{tool.tag}>, not a tool", remedy)


def report_unknown_settings(document: Document, known: tuple[str, ...]) -> None:
    for child in document.root.children:
        if child.tag not in known:
            message = f"{child.path.name}:{child.line}: <{child.tag}> is no setting of this tool, and is ignored."
            document.findings.append(warn("unknown_setting", f"{message} {suggestion(child.tag, known)}"))


class SharedFields(TypedDict):
    results: Path
    paths: tuple[Path, ...]
    findings: tuple[Finding, ...]


def shared_fields(document: Document) -> SharedFields:
    """Call it once all of the setup's files are looked up, since that adds to the document's paths and findings."""
    return SharedFields(results=_results(document.root), paths=tuple(document.paths), findings=tuple(document.findings))


def _results(tool: Element) -> Path:
    return resolve(tool, tool.text("results_directory", "."))


def read_time_range(owner: Element, default_end: float = math.inf) -> tuple[float, float]:
    start, end = owner.numbers("time_range", 2, (-math.inf, default_end), finite=False)
    if start > end:
        raise owner.require("time_range").error(f"the time range {start:g} to {end:g} s ends before it starts")
    return start, end


def read_initial_and_final_time(tool: Element) -> tuple[float, float]:
    return tool.number("initial_time", 0.0, finite=False), tool.number("final_time", 1.0, finite=False)


def output_path(owner: Element, tag: str) -> Path | None:
    return None if is_unassigned(name := owner.text(tag)) else resolve(owner, name)


def unsupported(element: Element, what: str, remedy: str) -> UnsupportedError:
    return UnsupportedError(f"{what} is not supported", remedy, path=element.path, line=element.line)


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
    (start, end), model = read_time_range(tool, _IK_END), document.require_file(tool, "model_file")
    markers, coordinates = document.require_file(tool, "marker_file"), document.file(tool, "coordinate_file")
    weights, goals = read_tasks(tool, coordinates)
    if not (output := output_path(tool, "output_motion_file")):
        document.findings.append(
            warn("output_unnamed", "The setup names no <output_motion_file>; ik.mot in its results directory is used.")
        )
    return KinematicsSetup(
        name=tool.name,
        model=model,
        start=start,
        end=end,
        **shared_fields(document),
        markers=markers,
        coordinates=coordinates,
        weights=weights,
        goals=tuple(goals),
        constraint_weight=_weight(tool, "constraint_weight", math.inf, finite=False),
        has_time_range=bool(tool.text("time_range")),
        output=output or _results(tool) / "ik.mot",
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
    (start, end), model = read_time_range(tool), document.require_file(tool, "model_file")
    coordinates, loads = (document.require_file(tool, "coordinates_file"), document.file(tool, "external_loads_file"))
    if tool.text("joints_to_report_body_forces"):
        document.findings.append(
            warn(
                "body_forces_not_written",
                "The setup asks for body forces at joints, which are not supported; only the generalised forces "
                "are written.",
            )
        )
    output = tool.text("output_gen_force_file", "inverse_dynamics.sto").replace("\\", "/")
    return DynamicsSetup(
        name=tool.name,
        model=model,
        start=start,
        end=end,
        **shared_fields(document),
        coordinates=coordinates,
        loads=loads,
        cutoff=read_cutoff(tool),
        excluded=tuple(tool.text("forces_to_exclude").split()),
        output=_results(tool) / (output if output.endswith(".sto") else f"{output}.sto"),
    )
