"""OpenSim's joint types, as chains of axes."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ....base.errors import suggestion
from ....model.description import WORLD, Axis, Coordinate, Joint, Kind
from ....model.expressions import TIME, Expression, Polynomial, Product, Sine, Variable, as_expression, cosine, scaled
from ....model.frames import Frame
from ....numerics.piecewise import fitted_pieces
from ....numerics.transforms import ORIGIN, Vector, X, Y, Z, unit
from ...text.xml import Element
from .components import Components, NotImplementedHere, is_ground
from .document import members
from .functions import find_function, read_function

_TURNS = [(True, X, 0), (True, Y, 1), (True, Z, 2)]
# Each axis in the order in which it acts: whether it turns, its direction, and the index of its coordinate.
_PLAIN = {
    "WeldJoint": [],
    "PinJoint": [(True, Z, 0)],
    "SliderJoint": [(False, X, 0)],
    "UniversalJoint": _TURNS[:2],
    "PlanarJoint": [(False, X, 1), (False, Y, 2), (True, Z, 0)],
    "GimbalJoint": _TURNS,
    "BallJoint": _TURNS,
    "FreeJoint": [(False, X, 3), (False, Y, 4), (False, Z, 5), *_TURNS],
}
_COORDINATES = {"EllipsoidJoint": 3, "ScapulothoracicJoint": 4, "ConstantCurvatureJoint": 3}
_ANGULAR_SPEEDS = ("BallJoint", "FreeJoint", "EllipsoidJoint", "ScapulothoracicJoint")


def read_joint(element: Element, components: Components) -> tuple[Joint, str | None]:
    """The joint, and a phrase for what is not supported about it, if anything."""
    parent, child = _ends(element, components)
    listed = element.find("coordinates")
    stated = listed.children if listed else members(element.find("CoordinateSet"))
    try:
        axes, kinds = _motion(element, [coordinate.name for coordinate in stated])
        unsupported = None
    except NotImplementedHere as missing:
        axes, kinds = [], dict.fromkeys((coordinate.name for coordinate in stated), Kind.COUPLED)
        unsupported = str(element) if missing.args[0] == element.tag else f"{missing} in {element}"
    by_name = {coordinate.name: coordinate for coordinate in stated}
    joint = Joint(
        element.name,
        element.tag,
        parent.body,
        child.body,
        parent.pose,
        child.pose,
        tuple(axes),
        tuple(_coordinate(by_name[n], kind) if n in by_name else Coordinate(n, kind) for n, kind in kinds.items()),
        has_angular_speeds=element.tag in _ANGULAR_SPEEDS,
    )
    if element.flag("reverse", False):
        joint = replace(joint, parent=joint.child, child=joint.parent, in_parent=child.pose, in_child=parent.pose)
    return joint, unsupported


def _ends(joint: Element, components: Components) -> tuple[Frame, Frame]:
    try:
        parent, owner = components.attachment(joint, "parent_frame", "parent_body"), components.owner[joint]
        if not joint.find("parent_body"):
            child = components.attachment(joint, "child_frame", "child_body")
            if not joint.find("connectors"):
                return parent, child
            return (  # From version 30500 to 30504, connectors name the bodies and the joint holds the offsets.
                replace(parent, pose=parent.pose @ components.old_offset(joint, *_offset_tags("parent"))),
                replace(child, pose=child.pose @ components.old_offset(joint, *_offset_tags("child"))),
            )
    except NotImplementedHere as missing:
        raise joint.error(f"{joint} is attached to {missing}, which is not supported", "Use an offset frame.") from None
    if owner.tag != "Body":
        raise joint.error(f"{joint} names a <parent_body>, but is not inside its child body")
    return (
        Frame("", parent.body, components.old_offset(joint, *_offset_tags("parent"))),
        Frame("", WORLD if is_ground(owner) else owner.name, components.old_offset(joint, "location", "orientation")),
    )


def _offset_tags(end: str) -> tuple[str, str]:
    return f"location_in_{end}", f"orientation_in_{end}"


def _coordinate(element: Element, kind: Kind) -> Coordinate:
    lower, upper = element.numbers("range", 2, (-10.0, 10.0), finite=False)
    if not element.flag("clamped", False):
        lower, upper = -math.inf, math.inf
    return Coordinate(
        element.name,
        kind,
        element.number("default_value", 0.0),
        lower,
        upper,
        element.flag("locked", False),
        yields_to_constraints=element.flag("is_free_to_satisfy_constraints", False),
    )


def read_prescription(coordinate: Element) -> Expression | None:
    function = find_function(coordinate, "prescribed_function")
    if function is None or not coordinate.flag("prescribed", False):
        return None
    return as_expression(read_function(function, [TIME]), TIME)


def _motion(joint: Element, names: list[str]) -> tuple[list[Axis], dict[str, Kind]]:
    """The joint's axes, and the kind of each of its coordinates, in their order."""
    if joint.tag == "CustomJoint":
        return _custom(joint, names)
    count = len(_PLAIN[joint.tag]) if joint.tag in _PLAIN else _COORDINATES.get(joint.tag)
    if count is None:
        raise NotImplementedHere(joint.tag)
    names = names or [f"{joint.name}_coord_{n}" for n in range(count)]
    if len(set(names)) != count or len(names) != count:
        raise joint.error(f"{joint} has {len(set(names))} distinct coordinates, where its type has {count}")
    q = [Variable(name) for name in names]
    kinds = dict.fromkeys(names, Kind.ROTATIONAL)
    if joint.tag == "EllipsoidJoint":
        return _ellipsoid(joint.numbers("radii_x_y_z", 3), q), kinds
    if joint.tag == "ScapulothoracicJoint":
        return _scapulothoracic(joint, q), kinds
    if joint.tag == "ConstantCurvatureJoint":
        return _constant_curvature(joint, q), kinds
    kinds.update({names[n]: Kind.TRANSLATIONAL for turns, _, n in _PLAIN[joint.tag] if not turns})
    return [Axis(turns, direction, q[n]) for turns, direction, n in _PLAIN[joint.tag]], kinds


def _ellipsoid(radii: Vector, q: Sequence[Expression]) -> list[Axis]:
    """A ball joint whose origin lies at the radii times the components of the turned z axis."""
    tilt = cosine(q[1])
    z: tuple[Expression, ...] = (Sine(q[1]), Product(scaled(Sine(q[0]), -1.0), tilt), Product(cosine(q[0]), tilt))
    slides = [Axis(False, along, scaled(part, r)) for along, part, r in zip((X, Y, Z), z, radii, strict=True)]
    return slides + [Axis(turns, direction, q[n]) for turns, direction, n in _TURNS]


def _scapulothoracic(joint: Element, q: Sequence[Expression]) -> list[Axis]:
    """An ellipsoid joint in a frame turned by a quarter about z, then winging about a line in the tangent plane."""
    a, b, c = joint.numbers("thoracic_ellipsoid_radii_x_y_z", 3)
    x, y = joint.numbers("scapula_winging_axis_origin", 2, (0.0, 0.0))
    angle = joint.number("scapula_winging_axis_direction", 0.0)
    return [
        Axis(True, Z, math.pi / 2),
        *_ellipsoid((b, a, c), q),
        Axis(True, Z, -math.pi / 2),
        Axis(False, X, x),
        Axis(False, Y, y),
        Axis(True, (-math.sin(angle), math.cos(angle), 0.0), q[3]),
        Axis(False, X, -x),
        Axis(False, Y, -y),
    ]


def _constant_curvature(joint: Element, q: Sequence[Expression]) -> list[Axis]:
    """The end of a rod along y that is bent into an arc, with its tangent turned by X-Z-Y angles.

    With u the tangent at the end and t its angle from y, the end lies at length * (g u_x, sin t / t, g u_z), where
    g = tan(t / 2) / t. Both factors are smooth in cos t = u_y, so polynomials give them to rounding.
    """
    neutral, length = joint.numbers("neutral_angle_x_z_y", 3, ORIGIN), joint.number("length", 1.0)
    x, z, y = (scaled(angle, 1.0, offset) for angle, offset in zip(q, neutral, strict=True))
    u_x, u_y, u_z = scaled(Sine(z), -1.0), Product(cosine(x), cosine(z)), Product(Sine(x), cosine(z))
    edges = np.linspace(-0.5, 1.0, 7)  # Up to a bend of 120 degrees.
    along = Polynomial(u_y, *fitted_pieces(lambda c: length * np.sinc(np.arccos(c) / np.pi), edges))
    aside = Polynomial(u_y, *fitted_pieces(lambda c: length * np.tan(np.arccos(c) / 2) / np.arccos(c), edges))
    slides = [Axis(False, X, Product(aside, u_x)), Axis(False, Y, along), Axis(False, Z, Product(aside, u_z))]
    return [*slides, Axis(True, X, x), Axis(True, Z, z), Axis(True, Y, y)]


def _custom(joint: Element, stated: list[str]) -> tuple[list[Axis], dict[str, Kind]]:
    elements = joint.require("SpatialTransform").find_all("TransformAxis")
    slots = [f"{motion}{n}" for motion in ("rotation", "translation") for n in (1, 2, 3)]
    by_slot = {element.name: element for element in elements}
    if len(by_slot) < len(elements) or not by_slot.keys() <= set(slots):
        raise joint.error(f"the axes of {joint} are not named rotation1-3 and translation1-3, once each")
    axes: list[Axis] = []
    kinds: dict[str, Kind] = {}
    for slot in slots:
        element, turns = (
            by_slot.get(slot) or Element("TransformAxis", {}, joint.path, joint.line),
            slot.startswith("rotation"),
        )
        names, function = element.text("coordinates").split(), find_function(element, "function")
        if len(names) == 1 and not function and element.find("function"):  # OpenSim takes it for the coordinate.
            function = Element("LinearFunction", {}, element.path, element.line)
        if names and not function:
            raise element.error(f"{element} of {joint} names a coordinate but no function", "Give it one.")
        value = read_function(function, [Variable(name) for name in names]) if function else 0.0
        direction = unit(element.numbers("axis", 3, (X, Y, Z)[int(slot[-1]) - 1]))
        if direction is None:
            raise element.error(f"{element} of {joint} has a zero axis", "Give its direction.")
        axes.append(Axis(turns, direction, value))
        is_pure = (
            function
            and function.tag == "LinearFunction"
            and abs(function.numbers("coefficients", None, (1.0,))[0]) == 1
        )
        for name in names:
            axis_kind = Kind.ROTATIONAL if turns else Kind.TRANSLATIONAL
            kinds[name] = axis_kind if is_pure else kinds.get(name, Kind.COUPLED)
    idle = [name for name in stated if name not in kinds]
    if idle and (unknown := [name for name in kinds if name not in stated]):
        cause = f"an axis of {joint} follows {unknown[0]!r}, which is not among its coordinates"
        raise joint.error(cause, suggestion(unknown[0], idle))
    kinds.update(dict.fromkeys(idle, Kind.COUPLED))
    # The translations are along the parent's axes, so they act first.
    return sorted(axes, key=lambda axis: axis.turns), kinds
