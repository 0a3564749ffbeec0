"""The curves of three families of muscle, as tables. Muscles with the same parameters share one.

Thelen (2003), J Biomech Eng 125:70. Millard et al. (2013), J Biomech Eng 135:021005. De Groote et al. (2016), Ann
Biomed Eng 44:2922. Each as OpenSim has it.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from ...base.arrays import Floats
from .laws import Curve

_STEPS = np.linspace(0.0, 1.0, 257)  # To a smooth section, which puts the table within about 1e-6 of its formula.
_Section = tuple[Floats, Floats, Floats]  # x, y and the slope.
_remembered = lru_cache(maxsize=256)


def _table(*sections: _Section) -> Curve:
    """Raises ValueError if the parameters behind the sections give no function."""
    inner = []
    for x, y, slope in sections:
        h = np.diff(x)
        if not (h > 0).all():
            raise ValueError("the curve turns back")
        mean, start, end = np.diff(y) / h, slope[:-1], slope[1:]
        inner.append(
            np.column_stack([(start + end - 2 * mean) / h**2, (3 * mean - 2 * start - end) / h, start, y[:-1]])
        )
    (_, first, rise), (x, last, fall) = sections[0], sections[-1]
    pieces = np.vstack([[0, 0, rise[0], first[0]], *inner, [0, 0, fall[-1], last[-1]]])
    if not np.isfinite(pieces).all():
        raise ValueError("the curve is not finite")
    return Curve(np.concatenate([*(section[0][:-1] for section in sections), x[-1:]]), pieces)


def _sampled(formula: Callable[[Any], Any], start: float, end: float) -> _Section:
    x = start + (end - start) * _STEPS
    y = formula(x + 1e-30j)  # A complex step gives the exact slope.
    return x, y.real, y.imag * 1e30


def _straight(start: float, end: float, value: float = 0.0, slope: float = 0.0) -> _Section:
    return np.array([start, end]), np.array([value, value + slope * (end - start)]), np.full(2, slope)


@_remembered
def thelen_active(width: float) -> Curve:
    return _table(_sampled(lambda x: np.exp(-((x - 1) ** 2) / width), 0.0, 1 + 6 * math.sqrt(width)))


@_remembered
def thelen_velocity(shape: float, most: float, straight_from: float) -> Curve:
    """At full activation."""
    rate, force = (2 + 2 / shape) / (most - 1), straight_from * most
    return _table(
        _straight(-2.0, -1.0),
        _sampled(lambda v: (1 + v) / (1 - v / shape), -1.0, 0.0),
        _sampled(lambda v: (1 + rate * v * most) / (1 + rate * v), 0.0, (force - 1) / (most - force) / rate),
    )


@_remembered
def thelen_passive(strain: float, shape: float) -> Curve:
    rise = _sampled(lambda x: (np.exp(shape * (x - 1) / strain) - 1) / math.expm1(shape), 1.0, 1 + 2 * strain)
    return _table(_straight(0.0, 1.0), rise)


@_remembered
def thelen_tendon(strain: float) -> Curve:
    toe = strain * 99 * math.exp(3) / (166 * math.exp(3) - 67)  # Where the force is 0.33, and the line is tangent.
    rise = _sampled(lambda x: 0.33 * (np.exp(3 * (x - 1) / toe) - 1) / math.expm1(3), 1.0, 1 + toe)
    return _table(_straight(0.0, 1.0), rise)


def _corners(curviness: float, *knots: tuple[float, float, float]) -> list[_Section]:
    """Quintic Bezier curves between knots (x, y, slope), each drawn toward the point where its tangents cross."""
    u, pull, sections = _STEPS[:, None], 0.1 + 0.8 * curviness, []
    for (x0, y0, slope0), (x1, y1, slope1) in pairwise(knots):
        x = (y1 - y0 - x1 * slope1 + x0 * slope0) / (slope0 - slope1) if abs(slope0 - slope1) > 1e-8 else (x0 + x1) / 2
        start, corner, end = np.array([[x0, y0], [x, y1 + (x - x1) * slope1], [x1, y1]])
        near, far = start + pull * (corner - start), end + pull * (corner - end)
        controls = np.array([start, near, near, far, far, end])
        points = sum(math.comb(5, n) * u**n * (1 - u) ** (5 - n) * p for n, p in enumerate(controls))
        rates = sum(math.comb(4, n) * u**n * (1 - u) ** (4 - n) * p for n, p in enumerate(np.diff(controls, axis=0)))
        (xs, ys), (dx, dy) = np.transpose(points), np.transpose(rates)
        sections.append((xs, ys, dy / dx))
    return sections


@_remembered
def millard_active(shortest: float, transition: float, longest: float, shallow: float, least: float) -> Curve:
    shoulder = 0.05  # Half the width of the plateau.
    knee = 1 - shallow * (1 - shoulder - transition)
    knots = (
        (shortest, least, 0.0),
        ((shortest + transition) / 2, knee / 2, 1.25 * knee / (transition - shortest)),
        ((transition + 1 - shoulder) / 2, (knee + 1) / 2, shallow),
        (1.0, 1.0, 0.0),
        ((1 + shoulder + longest) / 2, 0.5, -1 / (longest - 1 - 2 * shoulder)),
        (longest, least, 0.0),
    )
    return _table(*_corners(1.0, *knots))


@_remembered
def millard_velocity(
    most: float, slopes: tuple[float, float, float, float, float], concentric: float, eccentric: float
) -> Curve:
    """`slopes` are at and near the fastest shortening, at rest, and near and at the fastest lengthening."""
    a, b, c, d, e = slopes
    return _table(
        *_corners(concentric, (-1.0, 0.0, a), (-0.9, 0.05 * (a + b), b), (0.0, 1.0, c)),
        *_corners(eccentric, (0.0, 1.0, c), (0.9, most - 0.05 * (d + e), d), (1.0, most, e)),
    )


@_remembered
def millard_passive(slack: float, strain: float, low: float, stiffness: float, curviness: float) -> Curve:
    foot = 0.1 * min(1 / stiffness, strain - slack)
    knots = (1 + slack, 0.0, 0.0), (1 + slack + foot, low * foot / 2, low), (1 + strain, 1.0, stiffness)
    return _table(*_corners(curviness, *knots))


@_remembered
def millard_tendon(strain: float, stiffness: float, toe_force: float, curviness: float) -> Curve:
    toe, middle = (1 + strain + (force - 1) / stiffness for force in (toe_force, toe_force / 2))
    foot = 1 + (toe - 1) / 10
    halfway = (foot + middle) / 2, toe_force / 4, toe_force / 2 / (middle - foot)
    return _table(*_corners(curviness, (1.0, 0.0, 0.0), halfway, (toe, toe_force, stiffness)))


@_remembered
def de_groote_active(width: float) -> Curve:
    bells = (  # Height, centre, and the width as a line.
        (0.8150671134243542, 1.055033428970575, 0.162384573599574, 0.063303448465465),
        (0.433004984392647, 0.716775413397760, -0.029947116970696, 0.200356847296188),
        (0.1, 1.0, 0.353553390593274, 0.0),
    )

    def formula(length: Any) -> Any:
        x = (length - 1) / width + 1
        return sum(height * np.exp(-0.5 * ((x - centre) / (a + b * x)) ** 2) for height, centre, a, b in bells)

    return _table(*(_sampled(formula, 1 + a * width, 1 + b * width) for a, b in pairwise((-0.8, 0.0, 1.0, 4.0))))


@_remembered
def de_groote_velocity() -> Curve:
    def formula(v: Any) -> Any:
        return -0.3211346127989808 * np.arcsinh(-8.149 * v - 0.374) + 0.8825327733249912

    return _table(_straight(-2.0, -1.0), _sampled(formula, -1.0, 0.0), _sampled(formula, 0.0, 2.0))


@_remembered
def de_groote_passive(strain: float) -> Curve:
    offset = math.exp(4 * (0.2 - 1) / strain)
    rise = _sampled(lambda x: (np.exp(4 * (x - 1) / strain) - offset) / (math.exp(4) - offset), 0.2, 1 + 2 * strain)
    return _table(_straight(0.0, 0.2), rise)


@_remembered
def de_groote_tendon(strain: float) -> Curve:
    rise = _sampled(lambda x: 0.2 * np.exp(math.log(6) / strain * (x - 1)) - 0.2, 1.0, 1 + 2 * strain)
    return _table(_straight(0.0, 1.0), rise)


@_remembered
def no_force() -> Curve:
    return _table(_straight(0.0, 1.0))
