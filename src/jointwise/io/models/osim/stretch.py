"""Multiplies the lengths in a model's document by the factors of the bodies that they belong to."""

import posixpath
import re
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from ....base.arrays import Floats
from ....model.description import Kind
from ....numerics.transforms import ORIGIN, X, Y, Z
from ...text.xml import Element
from ...text.xml_draft import append, as_node, set_numbers
from .components import NotImplementedHere, connection, xyz_pose
from .force_paths import CONDITIONAL_POINTS, FIXED_POINTS, MOVING_POINTS, SURFACES, TWO_POINTS, glide_function
from .functions import find_function
from .joints import read_joint
from .parts import FRAME_TAGS, Parts, surface_pose

_ONES = (1.0, 1.0, 1.0)
_PAIR = (("body_1", "location_body_1"), ("body_2", "location_body_2"))
_STATIONS = ("Marker", "Station", *FIXED_POINTS, *CONDITIONAL_POINTS, *MOVING_POINTS)
# Points that OpenSim's own tool leaves as they are: the socket of the body that each is on, and its property.
_FURTHER_POINTS = {
    **TWO_POINTS,
    "PointConstraint": _PAIR,
    "PointOnLineConstraint": (("line_body", "point_on_line"), ("follower_body", "point_on_follower")),
    "PointToPointActuator": (("bodyA", "pointA"), ("bodyB", "pointB")),
    "PointActuator": (("body", "point"),),
}
_RADII = {"EllipsoidJoint": "radii_x_y_z", "ScapulothoracicJoint": "thoracic_ellipsoid_radii_x_y_z"}
_CONTACT_SIZES = {
    "ContactHalfSpace": (),
    "ContactSphere": ("radius",),
    "ContactCylinder": ("radius",),
    "ContactEllipsoid": ("radii",),
    "ContactTorus": ("torus_radius", "tube_radius"),
}
_LENGTH = re.compile(r"(^|_)(location|translation|position|point|radius|radii|length|distance|dimensions|origin)")
_NO_LENGTH = re.compile(r"norm|strain|stiffness|damping|_units|_at_|curve")


class Stretch:
    """Construction edits the document. Rest lengths that follow a path, and masses, are left to the caller."""

    def __init__(self, parts: Parts, factors: Mapping[str, Floats], as_opensim: bool = False) -> None:
        self._parts, self._factors, self._as_opensim = parts, factors, as_opensim
        self.misscaled: list[str] = []  # Joints whose translations OpenSim's rule gets wrong, if that is followed.
        self.handled: set[Element] = set()  # The properties that a rule has dealt with.
        self.beyond_opensim: list[str] = []
        self._unknown: list[str] = []
        for element in parts.path:
            try:
                self._scale(element)
            except NotImplementedHere:
                self._unknown.append(str(element))

    def unscaled(self) -> list[str]:
        """The elements that seem to hold a length which no rule has dealt with."""
        names = list(self._unknown)
        for element in self._parts.path:
            tags = [c.tag for c in element.children if c not in self.handled and _seems_a_length(c)]
            if tags and str(element) not in names:
                names.append(f"{element} ({', '.join(tags)})")
        return names

    def multiply(self, owner: Element, tag: str, by: ArrayLike, default: tuple[float, ...] = ()) -> None:
        """Scale a property; an absent one has the value `default`."""
        values = np.array(owner.numbers(tag, np.size(by), default, finite=False))
        if values.size and (values * by != values).any():
            set_numbers(owner, tag, values * by)
        self.handled.update(owner.find_all(tag))

    def _of(self, element: Element, socket: str, old_name: str) -> Floats:
        return self._factors[self._parts.attachment(element, socket, old_name).body]

    def _of_carrier(self, element: Element) -> Floats:
        frame = element if element.tag in FRAME_TAGS else self._parts.carrier(element)
        if frame is None:
            raise NotImplementedHere(element.tag)
        return self._factors[self._parts.frame(frame).body]

    def _scale(self, element: Element) -> None:
        tag = element.tag
        if tag in FRAME_TAGS:
            self._frame(element, self._of_carrier(element))
        elif tag.endswith("Joint"):
            self._joint(element)
        elif tag in _STATIONS:
            factors = self._of(element, "parent_frame", "body")
            self.multiply(element, "location", factors)
            for axis, factor in zip("xyz", factors, strict=True):
                _multiply_function(glide_function(element, axis), factor)
        elif tag in SURFACES:
            self._surface(element, self._of_carrier(element))
        elif tag == "CoordinateCouplerConstraint":
            self._coupler(element)
        elif tag in _FURTHER_POINTS:
            self.beyond_opensim.append(str(element))
            is_global = element.flag("point_is_global", False) or element.flag("points_are_global", False)
            for socket, location in _FURTHER_POINTS[tag]:
                self.multiply(element, location, _ONES if is_global else self._of(element, socket, socket))
        elif tag.startswith("Contact") and connection(element, "frame", "body_name"):
            self._contact(element, self._of(element, "frame", "body_name"))
        elif element.find("body_1") and ("Bushing" in tag or tag == "WeldConstraint"):  # Later, these have frames.
            for socket, location in _PAIR:
                self.multiply(element, location, self._of(element, socket, socket))

    def _frame(self, frame: Element, factors: Floats) -> None:
        self.multiply(frame, "translation", factors)
        self.multiply(frame, "mass_center", factors)
        for holder in frame.find_all("attached_geometry"):
            for geometry in holder.children:
                self.multiply(geometry, "scale_factors", factors, _ONES)
                self.handled.update(geometry.children)
        for display in frame.find_all("VisibleObject"):
            self.multiply(display, "scale_factors", factors, _ONES)
            for part in display.walk():
                if len(part.text("transform").split()) == 6:  # Three angles, then a translation.
                    self.multiply(part, "transform", [*_ONES, *factors])

    def _joint(self, joint: Element) -> None:
        factors = self._of(joint, "parent_frame", "parent_body")
        if joint.find("parent_body"):
            self.multiply(joint, "location_in_parent", factors)
            self.multiply(joint, "location", self._of_carrier(joint))
        elif joint.find("connectors"):
            self.multiply(joint, "location_in_parent", factors)
            self.multiply(joint, "location_in_child", self._of(joint, "child_frame", "child_body"))
        if joint.tag == "ConstantCurvatureJoint":
            self.multiply(joint, "length", self._of(joint, "child_frame", "child_body")[1], (1.0,))
        if joint.tag in _RADII:
            self.multiply(joint, _RADII[joint.tag], factors)
        if joint.tag == "ScapulothoracicJoint":
            child = self._of(joint, "child_frame", "") if not joint.find("parent_body") else self._of_carrier(joint)
            self.multiply(joint, "scapula_winging_axis_origin", child[:2])
        for axis in (axis for transform in joint.find_all("SpatialTransform") for axis in transform.children):
            function = find_function(axis, "function")
            if function and axis.name in ("translation1", "translation2", "translation3"):
                direction = np.array(axis.numbers("axis", 3, (X, Y, Z)[int(axis.name[-1]) - 1]))
                if function.tag != "LinearFunction" or function.numbers("coefficients", None, (1, 0)) != (1, 0):
                    _multiply_function(function, self._along(joint, function, direction, factors))
                elif not self._as_opensim:
                    self._slide(joint, axis.text("coordinates"), self._along(joint, function, direction, factors))
        if joint.tag == "SliderJoint" and not self._as_opensim:
            self._slide(joint, None, self._along(joint, joint, np.array(X), factors))

    def _slide(self, joint: Element, name: str | None, by: float) -> None:
        """A coordinate that is a length, such as a locked one that holds a bone's. OpenSim leaves these."""
        for coordinate in joint.walk():
            if coordinate.tag == "Coordinate" and name in (None, coordinate.name) and by != 1:
                self.multiply(coordinate, "default_value", by)
                self.multiply(coordinate, "range", (by, by))

    def _along(self, joint: Element, function: Element, direction: Floats, factors: Floats) -> float:
        """The stretch along a direction of the joint's parent frame. OpenSim ignores that frame's turn in its body."""
        turn = self._parts.attachment(joint, "parent_frame", "parent_body").pose[:3, :3]
        turn = turn @ xyz_pose(ORIGIN + joint.numbers("orientation_in_parent", 3, ORIGIN))[:3, :3]
        true = float((turn @ direction) ** 2 @ factors / (direction @ direction or 1.0))
        if not self._as_opensim:
            return true if (factors != 1).any() else 1.0
        copied, is_zero = (
            float(np.abs(direction) @ factors),
            function.tag == "Constant" and not function.number("value", 0),
        )
        if abs(copied - true) > 0.02 * true and not is_zero and joint.name not in self.misscaled:
            self.misscaled.append(joint.name)
        return copied

    def _surface(self, surface: Element, factors: Floats) -> None:
        x, y, z = np.linalg.norm(surface_pose(surface)[:3, :3].T * factors, axis=1)
        by = {"length": z, "dimensions": (x, y, z)}
        radial = factors.mean() if surface.tag == "WrapSphere" else (x + y) / 2
        self.multiply(surface, "translation", factors)
        for tag, default in SURFACES[surface.tag][1].items():
            self.multiply(surface, tag, by.get(tag, radial), default)

    def _contact(self, geometry: Element, factors: Floats) -> None:
        self.multiply(geometry, "location", factors)
        if geometry.tag not in _CONTACT_SIZES:  # Such as a mesh, whose size is in another file.
            if (factors != 1).any():
                raise NotImplementedHere(geometry.tag)
            return
        self.beyond_opensim.append(str(geometry))
        axes = xyz_pose(ORIGIN + geometry.numbers("orientation", 3, ORIGIN))[:3, :3].T
        for tag in _CONTACT_SIZES[geometry.tag]:
            self.multiply(geometry, tag, np.linalg.norm(axes * factors, axis=1) if tag == "radii" else factors.mean())

    def _coupler(self, coupler: Element) -> None:
        """A coupled translation follows the parent body of its joint, along its own direction."""
        name = posixpath.basename(coupler.text("dependent_coordinate_name"))
        for element in self._parts.path:
            if element.tag == "Coordinate" and element.name == name:
                joint = self._parts.owner[element]
                motion = read_joint(joint, self._parts)[0]
                if any(c.name == name and c.kind is Kind.TRANSLATIONAL for c in motion.coordinates):
                    factors = self._of(joint, "parent_frame", "parent_body")
                    # Any function but the coordinate itself has been scaled in the joint already.
                    slides = [a.direction for a in motion.axes if getattr(a.value, "name", None) == name]
                    if slides:
                        self.multiply(coupler, "scale_factor", np.linalg.norm(slides[0] * factors), (1.0,))


def _multiply_function(function: Element | None, factor: float) -> None:
    if function is None or factor == 1:
        return
    if function.tag == "Constant":
        set_numbers(function, "value", [function.number("value", 0.0) * factor])
    elif function.tag == "MultiplierFunction":
        set_numbers(function, "scale", [function.number("scale", 1.0) * factor])
    else:  # The element becomes a multiplier, with what it was inside.
        node = as_node(function)
        tag, children, inner = node.tag, node.children, node.inner
        node.tag, node.children, node.inner = "MultiplierFunction", [], ""
        wrapped = append(append(node, "function"), tag)
        wrapped.children, wrapped.inner = children, inner
        set_numbers(node, "scale", [factor])


def _seems_a_length(value: Element) -> bool:
    tag = value.tag.lower()
    is_number = re.fullmatch(r"[-+.\deE\s()]+", value.content) and re.search(r"[1-9]", value.content)
    return bool(is_number and _LENGTH.search(tag) and not _NO_LENGTH.search(tag))
