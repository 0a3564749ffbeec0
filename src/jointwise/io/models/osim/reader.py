"""Reads a whole model."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ....base.errors import listing
from ....base.findings import Finding, info, warn
from ....base.limits import limit_model
from ....model.description import WORLD, Body, Closure, Description, Joint, Marker, Unsupported
from ....model.expressions import Expression, Variable, as_expression, scaled
from ....model.frames import Frame
from ....numerics.transforms import ORIGIN, apply, translation
from ...text.xml import Element
from .components import Components, NotImplementedHere, is_ground
from .document import Document, coordinate_name, is_enabled
from .forces import force_elements, read_forces
from .functions import find_function, read_function
from .joints import read_joint, read_prescription

if TYPE_CHECKING:
    from ....model.forces.paths import ForcePath

OLDEST_VERSION = 10901
GRAVITY = (0.0, -9.80665, 0.0)


def read_osim(document: Document) -> Description:
    model = document.root
    if model.tag != "Model":
        raise model.error(f"the file describes a <{model.tag}>, not a model", "Give an .osim or .urdf file.")
    if document.version is None or document.version < OLDEST_VERSION:
        raise model.error(
            f"the document version is {document.version or 'not stated'}, and the oldest supported is {OLDEST_VERSION}",
            "Open the model in OpenSim 3.3 and save it again.",
        )
    components = Components(model)
    tags = Counter(element.tag for element in components.path if not is_ground(element))
    limit_model(model.path, bodies=tags["Body"], frames=tags["PhysicalOffsetFrame"], markers=tags["Marker"])
    findings = [*document.findings, *rename_repeats(components)]
    joints, lacking_joints = [], {}
    lacking_constraints: list[str] = []
    for element in components.with_suffix("Joint"):
        joint, lacking = read_joint(element, components)
        joints.append(_with_prescriptions(joint, element, lacking_constraints))
        if lacking:
            lacking_joints[joint.name] = lacking

    couplings: dict[str, Expression] = {}
    closures = []
    for element in filter(
        is_enabled, dict.fromkeys([*components.in_set("ConstraintSet"), *components.with_suffix("Constraint")])
    ):
        try:
            if element.tag == "CoordinateCouplerConstraint":
                _add_coupling(element, couplings)
            else:
                closures.append(_closure(element, components))
        except NotImplementedHere as missing:
            lacking_constraints.append(str(element) if missing.args[0] == element.tag else f"{missing} in {element}")

    markers, lacking_markers = [], {}
    for element in (element for element in components.path if element.tag == "Marker"):
        try:
            frame = components.attachment(element, "parent_frame", "body")
        except NotImplementedHere as missing:
            frame, lacking_markers[element.name] = Frame("", WORLD), f"{missing} under {element}"
        location = apply(frame.pose, element.numbers("location", 3, ORIGIN))
        markers.append(Marker(element.name, frame.body, tuple(location.tolist())))

    bodies = tuple(_body(e, components) for e in components.path if e.tag == "Body" and not is_ground(e))
    if components.rounding:
        message = "As in OpenSim 4, the joint offsets and inertias of this older file are rounded to six digits."
        findings.append(info("offsets_rounded", message, components.rounding))
    controllers = [str(e) for e in components.with_suffix("Controller") if is_enabled(e) and e.flag("enabled", True)]
    return Description(
        name=model.name or model.path.stem,
        gravity=model.numbers("gravity", 3, GRAVITY),
        bodies=bodies,
        joints=tuple(joints),
        frames=tuple(components.named_frames()),
        markers=tuple(markers),
        couplings=couplings,
        closures=tuple(closures),
        forces=read_forces(model, components, {c.name: c.kind for joint in joints for c in joint.coordinates}),
        read_muscle_paths=partial(_muscle_paths, model),
        unsupported=Unsupported(lacking_joints, lacking_markers, tuple(lacking_constraints), tuple(controllers)),
        findings=tuple(findings),
        paths=tuple(document.paths),
    )


def rename_repeats(components: Components) -> list[Finding]:
    """As in OpenSim, a marker or force whose name is taken gets the first free one of NAME_0, NAME_1 and so on."""
    changes = []
    for elements in ([e for e in components.path if e.tag == "Marker"], force_elements(components)):
        taken, repeats = set[str](), Counter[str]()
        for element in elements:
            stated = element.name
            while stated and element.name in taken:
                element.attributes["name"] = f"{stated}_{repeats[stated]}"
                repeats[stated] += 1
            taken.add(element.name)
            changes += [f"{element.tag} {stated!r} to {element.name!r}"] * (element.name != stated)
    message = f"Names are repeated in the model. As in OpenSim, these are renamed: {listing(changes)}."
    return [warn("names_repeated", message, len(changes))] * bool(changes)


def _muscle_paths(model: Element) -> "tuple[ForcePath, ...]":
    from .force_paths import read_muscle_paths

    return read_muscle_paths(model)


def _body(element: Element, components: Components) -> Body:
    if element.find("inertia"):
        xx, yy, zz, xy, xz, yz = element.numbers("inertia", 6, (0.0,) * 6)
    else:
        xx, yy, zz, xy, xz, yz = components.rounded(
            [element.number(f"inertia_{part}", 0.0) for part in ("xx", "yy", "zz", "xy", "xz", "yz")]
        )
    mass = element.number("mass")
    # OpenSim drops the inertia of a body without mass.
    inertia = np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]) * (mass != 0)
    return Body(element.name, mass, element.numbers("mass_center", 3, ORIGIN), inertia)


def _with_prescriptions(joint: Joint, element: Element, lacking: list[str]) -> Joint:
    laws = {}
    for coordinate in (child for child in element.walk() if child.tag == "Coordinate"):
        try:
            laws[coordinate.name] = read_prescription(coordinate)
        except NotImplementedHere as missing:
            lacking.append(f"{missing} that prescribes {coordinate}")
    return replace(joint, coordinates=tuple(replace(c, prescribed=laws.get(c.name)) for c in joint.coordinates))


def _add_coupling(element: Element, couplings: dict[str, Expression]) -> None:
    dependent = coordinate_name(element.text("dependent_coordinate_name"))
    leaders = [Variable(coordinate_name(name)) for name in element.text("independent_coordinate_names").split()]
    function = find_function(element, "coupled_coordinates_function")
    if function is None or not leaders or not dependent:
        raise element.error(f"{element} lacks its function, or the names of its coordinates", "Complete or remove it.")
    if dependent in couplings:
        raise NotImplementedHere(f"a second coupling of {dependent!r}")
    law = as_expression(read_function(function, leaders), leaders[0])
    couplings[dependent] = scaled(law, element.number("scale_factor", 1.0))


def _closure(element: Element, components: Components) -> Closure:
    if element.tag not in ("PointConstraint", "WeldConstraint"):
        raise NotImplementedHere(element.tag)
    is_weld, ends = element.tag == "WeldConstraint", []
    for n in (1, 2):
        base = components.attachment(element, f"frame{n}" if is_weld else f"body_{n}", f"body_{n}")
        location = f"location_body_{n}"
        pose = (
            components.old_offset(element, location, f"orientation_body_{n}")
            if is_weld
            else translation(element.numbers(location, 3, ORIGIN))
        )
        ends.append(Frame("", base.body, base.pose @ pose))
    return Closure(element.name, ends[0], ends[1], is_weld)
