"""The setup file of OpenSim's scale tool, and the file of factors that it writes."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ...base.arrays import Floats
from ...base.errors import suggestion
from ...base.findings import Finding, warn
from ...io.models.osim.document import Document, members
from ...io.text.xml import Element
from ...io.text.xml_draft import append, draft_text, new_document, set_numbers, set_text
from .setups import CoordinateGoal, output_path, read_tasks, read_time_range

MEASURED, MANUAL = "measurements", "manualScale"


@dataclass(frozen=True)
class Measurement:
    name: str
    pairs: tuple[tuple[str, str], ...]  # Of markers.
    axes: tuple[tuple[str, int], ...]  # The bodies and axes that take its factor.


@dataclass(frozen=True)
class Scaler:
    order: tuple[str, ...]
    measurements: tuple[Measurement, ...]
    manual: dict[str, tuple[float, ...]]
    markers: Path | None
    time_range: tuple[float, float]
    preserve_mass_distribution: bool
    output_model: Path | None
    output_factors: Path | None


@dataclass(frozen=True)
class Placer:
    markers: Path
    coordinates: Path | None
    time_range: tuple[float, float]
    weights: dict[str, float]
    goals: tuple[CoordinateGoal, ...]
    max_movement: float  # m; negative for no limit.
    output_model: Path | None
    output_motion: Path | None
    output_markers: Path | None


@dataclass(frozen=True)
class ScaleSetup:
    name: str
    mass: float | None
    model: Path
    marker_set: Path | None
    scaler: Scaler | None
    placer: Placer | None
    paths: tuple[Path, ...]
    findings: tuple[Finding, ...]


def read_scale_setup(document: Document) -> ScaleSetup:
    tool = document.root
    maker, mass = tool.require("GenericModelMaker"), tool.number("mass", -1.0)
    model, marker_set = document.require_file(maker, "model_file"), document.file(maker, "marker_set_file")
    scaling, placing = (
        e if (e := tool.find(tag)) and e.flag("apply", True) else None for tag in ("ModelScaler", "MarkerPlacer")
    )
    scaler = _scaler(document, scaling) if scaling else None
    placer = _placer(document, placing) if placing else None
    findings = list(document.findings)
    if any(
        step and (output_path(step, "output_joint_file") or output_path(step, "output_muscle_file"))
        for step in (scaling, placing)
    ):
        findings.append(warn("simm_files_not_written", "As in OpenSim 4, SIMM joint and muscle files are not written."))
    stated_mass = None if mass in (-1, 0) else mass  # OpenSim's ways of saying "unknown".
    return ScaleSetup(tool.name, stated_mass, model, marker_set, scaler, placer, tuple(document.paths), tuple(findings))


def _scaler(document: Document, step: Element) -> Scaler:
    order = tuple(step.text("scaling_order").split())
    for word in order:
        if word not in (MEASURED, MANUAL):
            raise step.require("scaling_order").error(
                f"{word!r} is no way to scale", suggestion(word, (MEASURED, MANUAL))
            )
    measurements = tuple(_measurement(e) for e in members(step.find("MeasurementSet")) if e.flag("apply", True))
    manual = {
        scale.text("segment"): scale.numbers("scales", 3, (1.0, 1.0, 1.0))
        for scale in members(step.find("ScaleSet"))
        if scale.flag("apply", True)
    }
    return Scaler(
        order,
        measurements,
        manual,
        document.require_file(step, "marker_file") if measurements and MEASURED in order else None,
        read_time_range(step),
        step.flag("preserve_mass_distribution", True),
        output_path(step, "output_model_file"),
        output_path(step, "output_scale_file"),
    )


def _measurement(element: Element) -> Measurement:
    pairs, axes = [], []
    for pair in members(element.find("MarkerPairSet")):
        names = pair.text("markers").split()
        if len(set(names)) != 2 or len(names) != 2:
            raise pair.error(f"a pair of {element} does not name two different markers", "Correct its <markers>.")
        pairs.append((names[0], names[1]))
    for body in members(element.find("BodyScaleSet")):
        for axis in body.text("axes").upper().split():
            if axis not in ("X", "Y", "Z"):
                raise body.error(f"{body} of {element} has the axis {axis!r}", "Write X, Y or Z, with spaces between.")
            axes.append((body.name, "XYZ".index(axis)))
    return Measurement(element.name, tuple(pairs), tuple(axes))


def _placer(document: Document, step: Element) -> Placer:
    coordinates = document.file(step, "coordinate_file")
    weights, goals = read_tasks(step, coordinates)
    return Placer(
        document.require_file(step, "marker_file"),
        coordinates,
        read_time_range(step),
        weights,
        tuple(goals),
        step.number("max_marker_movement", -1.0, finite=False),
        output_path(step, "output_model_file"),
        output_path(step, "output_motion_file"),
        output_path(step, "output_marker_file"),
    )


def scale_set_text(factors: Mapping[str, Floats]) -> str:
    top, scale_set = new_document("ScaleSet", "ScaleSet", 40000)
    objects = append(scale_set, "objects")
    for body, factor in factors.items():
        scale = append(objects, "Scale")
        set_numbers(scale, "scales", factor)
        set_text(scale, "segment", body)
        set_text(scale, "apply", "true")
    return draft_text(top)
