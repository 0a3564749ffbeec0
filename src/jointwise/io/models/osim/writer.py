"""Writes a new OpenSim model of bodies, custom joints and markers. Y is up."""

from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from ....base.arrays import Floats
from ....numerics.transforms import X, Y, Z

_Numbers = Sequence[float] | Floats


class Freedom(NamedTuple):
    """One coordinate of a joint."""

    name: str
    axis: Sequence[float]
    span: tuple[float, float] | None = None  # degrees; None for no limits
    default: float = 0.0  # rad or m
    is_locked: bool = False


def _add(parent: Element, tag: str, name: str | None = None, **properties: str | float | _Numbers) -> Element:
    element = SubElement(parent, tag, {"name": name} if name else {})
    for key, value in properties.items():
        text = value if isinstance(value, str) else " ".join(f"{x:.10g}" for x in np.ravel(value))
        SubElement(element, key).text = text
    return element


class OsimWriter:
    def __init__(self, name: str, credits: str) -> None:
        self._document = Element("OpenSimDocument", Version="40000")
        model = _add(self._document, "Model", name, gravity=(0, -9.80665, 0), credits=credits)
        self._bodies, self._joints, self._markers = (
            SubElement(_add(model, tag, tag.lower()), "objects") for tag in ("BodySet", "JointSet", "MarkerSet")
        )

    def body(self, name: str, mass: float, center: _Numbers, radii: _Numbers) -> None:
        """`radii` are those of gyration, about the body's axes."""
        _add(
            self._bodies, "Body", name, mass=mass, mass_center=center, inertia=[*(mass * r**2 for r in radii), 0, 0, 0]
        )

    def joint(self, name: str, parent: str | None, child: str, at: _Numbers, freedoms: Sequence[Freedom]) -> None:
        """At the child's origin, and `at` in the parent, which is None for the ground. Turns come before slides."""
        joint = _add(
            self._joints,
            "CustomJoint",
            name,
            socket_parent_frame=f"{name}_offset",
            socket_child_frame=f"/bodyset/{child}",
        )
        coordinates, socket = SubElement(joint, "coordinates"), f"/bodyset/{parent}" if parent else "/ground"
        _add(SubElement(joint, "frames"), "PhysicalOffsetFrame", f"{name}_offset", socket_parent=socket, translation=at)
        transform = SubElement(joint, "SpatialTransform")
        slots = [f"{motion}{n}" for motion in ("rotation", "translation") for n in (1, 2, 3)]
        spares = [Freedom("", axis) for axis in (Z, X, Y, X, Y, Z)]
        for slot, freedom in zip(slots, [*freedoms, *spares[len(freedoms) :]], strict=True):
            axis = _add(transform, "TransformAxis", slot, coordinates=freedom.name, axis=freedom.axis)
            if not freedom.name:
                _add(axis, "Constant", "function", value=0)
                continue
            _add(axis, "LinearFunction", "function", coefficients=(1, 0))
            span, clamped = np.radians(freedom.span) if freedom.span else (-10, 10), str(bool(freedom.span)).lower()
            coordinate = _add(coordinates, "Coordinate", freedom.name, range=span, clamped=clamped)
            if freedom.default:
                SubElement(coordinate, "default_value").text = f"{freedom.default:.10g}"
            if freedom.is_locked:
                SubElement(coordinate, "locked").text = "true"

    def marker(self, name: str, body: str, location: _Numbers) -> None:
        _add(self._markers, "Marker", name, socket_parent_frame=f"/bodyset/{body}", location=location)

    def text(self) -> str:
        indent(self._document)
        return f'<?xml version="1.0" encoding="UTF-8" ?>\n{tostring(self._document, encoding="unicode")}\n'
