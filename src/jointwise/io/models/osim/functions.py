"""OpenSim's function types, as expressions."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from ....base.arrays import Floats
from ....model.expressions import Expression, Polynomial, Product, Sine, polynomial, scaled, total
from ....numerics.piecewise import cubic_pieces, linear_pieces, natural_pieces, smooth_step
from ...text.xml import Element
from .components import NotImplementedHere

MAX_KNOTS = 100_000
MAX_TERMS = 2000
_CUBIC = ("SimmSpline", "NaturalCubicSpline", "natCubicSpline")


def find_function(owner: Element, name: str) -> Element | None:
    """A function-valued property: ``<name><Type/></name>``, or ``<Type name="name"/>``."""
    if wrapper := owner.find(name):
        return next(iter(wrapper.children), None)
    return next((child for child in owner.children if child.name == name), None)


def read_function(function: Element, arguments: Sequence[Expression]) -> Expression | float:
    if function.tag == "Constant":
        return function.number("value", 0.0)
    if function.tag == "MultiplierFunction":
        inner = find_function(function, "function")
        if inner is None:
            raise function.error(f"{function} holds no function", "Give it one.")
        value, scale = read_function(inner, arguments), function.number("scale", 1.0)
        return value * scale if isinstance(value, float) else scaled(value, scale)
    if not arguments:
        raise function.error(f"{function} is a function of no coordinate", "Name one, or make it a Constant.")
    if function.tag == "LinearFunction":
        *slopes, intercept = function.numbers(
            "coefficients", len(arguments) + 1, (1.0, 0.0) if len(arguments) == 1 else None
        )
        offsets = [intercept] + [0.0] * (len(slopes) - 1)
        return total([scaled(x, slope, shift) for x, slope, shift in zip(arguments, slopes, offsets, strict=True)])
    if function.tag == "MultivariatePolynomialFunction":
        return _multivariate(function, arguments)
    with np.errstate(all="ignore"):  # Compiling refuses coefficients that overflow.
        expression = _univariate(function, arguments[0])
    if len(arguments) > 1:
        raise function.error(f"{function} takes one coordinate, and is given {len(arguments)}")
    return expression


def _univariate(function: Element, x: Expression) -> Expression:
    if function.tag == "PolynomialFunction":
        return polynomial(x, function.numbers("coefficients", None, (1.0,)) or (0.0,))
    if function.tag == "Sine":
        angle = scaled(x, function.number("omega", 1.0), function.number("phase", 0.0))
        return scaled(Sine(angle), function.number("amplitude", 1.0), function.number("offset", 0.0))
    if function.tag == "StepFunction":
        start, end = (function.number("transition_start_time", 0.99), function.number("transition_end_time", 1.01))
        if not start < end:
            raise function.error(f"{function} ends before it starts")
        before, after = function.number("start_value", 0.0), function.number("end_value", 1.0)
        return scaled(Polynomial(x, *smooth_step(start, end)), after - before, before)
    if function.tag in _CUBIC:
        return Polynomial(x, *cubic_pieces(*_knots(function, 2)))
    if function.tag == "PiecewiseLinearFunction":
        return Polynomial(x, *linear_pieces(*_knots(function, 2)))
    if function.tag == "PiecewiseConstantFunction":
        knots, values = _knots(function, 1)
        return Polynomial(x, values[:, None], tuple(knots[1:].tolist()), tuple(knots.tolist()))
    if function.tag == "GCVSpline" and not function.number("error_variance", 0.0):
        half_order = function.number("half_order")
        if half_order not in (1, 2, 3, 4):
            raise function.error(f"{function} has the half_order {half_order:g}", "Use 1, 2, 3 or 4.")
        knots, values = _knots(function, 2 * int(half_order))
        try:
            return Polynomial(x, *natural_pieces(knots, values, int(half_order)))
        except ValueError:  # SciPy found the system singular, or overflowed.
            raise function.error(f"the knots of {function} are too close together", "Remove near repeats.") from None
    raise NotImplementedHere(f"a smoothing {function.tag}" if function.tag == "GCVSpline" else function.tag)


def _knots(function: Element, fewest: int) -> tuple[Floats, Floats]:
    x = np.array(function.numbers("x"))
    if not fewest <= len(x) <= MAX_KNOTS:
        raise function.error(f"{function} has {len(x)} knots, where {fewest} to {MAX_KNOTS} are needed")
    if (np.diff(x) <= 0).any():
        raise function.require("x").error(f"the knots of {function} do not increase", "Sort them, and remove repeats.")
    return x, np.array(function.numbers("y", len(x)))


def _multivariate(function: Element, arguments: Sequence[Expression]) -> Expression:
    """The coefficients run over all powers up to the total order, with the last argument's changing fastest."""
    order = function.number("order")
    if function.number("dimension") != len(arguments) or not order.is_integer() or not 0 <= order <= 30:
        raise function.error(f"the dimension or order of {function} does not suit its {len(arguments)} coordinates")
    count = math.comb(int(order) + len(arguments), len(arguments))
    if count > MAX_TERMS or len(arguments) > 6:
        raise function.error(f"{function} has more than {MAX_TERMS} terms or 6 coordinates")
    coefficients = iter(function.numbers("coefficients", count))

    def nested(remaining: Sequence[Expression], degree: int) -> Expression:
        x, *rest = remaining
        if not rest:
            return polynomial(x, list(itertools.islice(coefficients, degree + 1))[::-1])
        return total([Product(polynomial(x, [1.0] + [0.0] * n), nested(rest, degree - n)) for n in range(degree + 1)])

    return nested(arguments, int(order))
