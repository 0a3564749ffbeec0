"""Reads the laws of actuators, springs and ligaments. What a file leaves out has OpenSim's default."""

import math
from functools import cached_property

import numpy as np

from ....base.errors import UnsupportedError
from ....model.description import WORLD
from ....model.expressions import Expression, Polynomial, Product, polynomial, scaled
from ....model.forces.laws import LENGTH, ActuatorLaw, Couple, Law, Push, SpringLaw
from ....model.forces.paths import ForcePath
from ....model.frames import Frame
from ....numerics.piecewise import cubic_pieces, smooth_step
from ....numerics.transforms import ORIGIN, Vector, X, Z, unit
from ...text.xml import Element
from .components import NotImplementedHere
from .force_paths import PathReader
from .force_types import ACTUATORS, MUSCLES
from .functions import find_function, read_function
from .muscles import positive, read_muscle
from .parts import Parts

_LIGAMENT = np.array(  # Force over pcsa_force, against length over resting length.
    [
        [-5, 0.998, 0.999, 1, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.601, 1.602, 5],
        [0, 0, 0, 0, 0.035, 0.12, 0.26, 0.55, 1.17, 2, 2, 2, 2],
    ]
)


class LawReader:
    def __init__(self, model: Element) -> None:
        self._model = model

    @cached_property
    def _parts(self) -> Parts:
        return Parts(self._model)

    @cached_property
    def _paths(self) -> PathReader:
        return PathReader(self._parts)

    def read(self, force: Element) -> Law:
        if force.tag in MUSCLES:
            return read_muscle(force)
        try:
            if force.tag in ACTUATORS:
                return self._actuator(force, self._paths)
            return _spring(force, self._paths.read(force))
        except NotImplementedHere as missing:
            raise UnsupportedError(
                f"{force} needs {missing}, which is not supported", "Replace it.", path=force.path, line=force.line
            ) from None

    def _actuator(self, force: Element, paths: PathReader) -> ActuatorLaw:
        lower = force.number("min_control", -math.inf, finite=False)
        upper = force.number("max_control", math.inf, finite=False)
        if lower > upper or lower == math.inf or upper == -math.inf:
            raise force.error(f"the control of {force} has the empty range {lower:g} to {upper:g}", "Correct it.")
        action: str | ForcePath | Push | Couple
        if force.tag == "PointActuator":
            point = force.numbers("point", 3, ORIGIN), force.flag("point_is_global", False)
            direction = _direction(force, "direction", X), force.flag("force_is_global", False)
            action = Push(self._parts.attachment(force, "body", "body"), *point, *direction)
        elif force.tag == "TorqueActuator":
            other = self._parts.attachment(force, "bodyB", "bodyB") if force.text("bodyB") else Frame("", WORLD)
            axis = _direction(force, "axis", Z), force.flag("torque_is_global", True)
            action = Couple(self._parts.attachment(force, "bodyA", "bodyA"), other, *axis)
        elif force.tag == "PointToPointActuator":
            if force.flag("points_are_global", False):
                raise NotImplementedHere("points in the ground's frame")
            action = paths.straight(force, (("bodyA", "pointA"), ("bodyB", "pointB")))
        else:
            action = paths.read(force) if force.tag == "PathActuator" else paths.coordinate(force, "coordinate").name
        sign = -1.0 if force.tag == "PointToPointActuator" else 1.0
        return ActuatorLaw(action, force.number("optimal_force", 1.0), lower, upper, sign)


def _direction(force: Element, tag: str, default: Vector) -> Vector:
    if (direction := unit(force.numbers(tag, 3, default))) is None:
        raise force.error(f"<{tag}> of {force} is zero", "Give a direction.")
    return direction


def _beyond(rest: float, *coefficients: float) -> Expression:
    """Zero up to a length, and then a polynomial in the stretch."""
    return Polynomial(LENGTH, np.array([np.zeros(len(coefficients)), coefficients]), (rest,), (rest, rest))


def _spring(force: Element, path: ForcePath) -> SpringLaw:
    undamped = polynomial(LENGTH, [0.0])
    if force.tag == "PointToPointSpring":
        stiffness = force.number("stiffness", 1.0)
        return SpringLaw(path, polynomial(LENGTH, (stiffness, -stiffness * force.number("rest_length", 0.0))), undamped)
    if force.tag == "PathSpring":
        elastic = _beyond(force.number("resting_length"), force.number("stiffness"), 0.0)
        return SpringLaw(path, elastic, scaled(elastic, force.number("dissipation", 0.0)))
    if force.tag == "Ligament":
        rest = positive(force, "resting_length", 0.0)
        stretch, function = scaled(LENGTH, 1 / rest), find_function(force, "force_length_curve")
        curve = read_function(function, [stretch]) if function else Polynomial(stretch, *cubic_pieces(*_LIGAMENT))
        curve = polynomial(LENGTH, [curve]) if isinstance(curve, float) else curve
        return SpringLaw(path, Product(curve, _beyond(rest, force.number("pcsa_force", 0.0))), undamped)

    # Blankevoort and Huiskes (1991): quadratic in the strain up to a transition, and then linear.
    slack, toe = positive(force, "slack_length", 0.0), positive(force, "transition_strain", 0.06)
    strain, stiffness = scaled(LENGTH, 1 / slack, -1.0), force.number("linear_stiffness", 1.0)
    pieces = stiffness * np.array([[0, 0, 0], [0.5 / toe, 0, 0], [0, 1, -toe / 2]])
    viscous = scaled(Polynomial(strain, *smooth_step(0.0, 0.01)), force.number("damping_coefficient", 0.003) / slack)
    return SpringLaw(path, Polynomial(strain, pieces, (0.0, toe), (0.0,) * 3), viscous, damps_shortening=False)
