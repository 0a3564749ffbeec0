"""The state of each muscle's fibres and tendon, as OpenSim's equilibrium muscles have it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ....base.arrays import Floats
from ....io.models.osim.force_types import THELEN
from ....model.forces.laws import Curve
from ...muscles.hill import Geometry, Muscles


class Fibres(NamedTuple):
    """Each is (frames, muscles), in m, m/s and N."""

    length: Floats
    speed: Floats
    cos: Floats  # Of the pennation.
    active_force: Floats
    passive_force: Floats
    tendon_force: Floats


def _curve(curves: list[Curve], x: Floats, order: int = 0) -> Floats:
    """Each muscle's own, or its slope."""
    values = np.empty(x.shape)
    for curve in dict.fromkeys(curves):
        columns = [n for n, other in enumerate(curves) if other is curve]
        piece = np.searchsorted(curve.breaks, x[:, columns], "right")
        u, (a, b, c, d) = (
            x[:, columns] - curve.breaks[np.maximum(piece - 1, 0)],
            np.moveaxis(curve.pieces[piece], -1, 0),
        )
        values[:, columns] = (3 * a * u + 2 * b) * u + c if order else ((a * u + b) * u + c) * u + d
    return values


def _root(rising: Callable[[Floats], Floats], low: Floats, high: Floats, halvings: int = 50) -> Floats:
    for _ in range(halvings):
        is_above = rising(middle := (low + high) / 2) > 0
        low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
    return (low + high) / 2


def fibre_states(muscles: Muscles, geometry: Geometry, activation: Floats, lengths: Floats | None) -> Fibres:
    """Without `lengths`, those at which fibres and tendons balance. The fibres' speed is the one that then balances."""
    active, velocity, passive, tendon = ([curves[n] for curves in muscles.curves] for n in range(4))
    activation, is_thelen = np.clip(activation, muscles.lower, muscles.upper), np.array(muscles.families) == THELEN
    fastest = muscles.max_speed * np.where(is_thelen, 0.25 + 0.75 * activation, 1)
    path, optimal, slack, height = geometry.lengths, muscles.optimal_length, muscles.slack_length, muscles.height

    def span_of(length: Floats) -> Floats:
        return np.sqrt(np.maximum(length**2 - height**2, 1e-18))

    def pulls(length: Floats, speed: Floats) -> tuple[Floats, Floats]:
        """Active and passive, over the maximum force."""
        damping = muscles.damping * speed / muscles.max_speed
        return activation * _curve(active, length / optimal) * _curve(velocity, speed / fastest), _curve(
            passive, length / optimal
        ) + damping

    def stretch(length: Floats) -> Floats:
        return _curve(tendon, (path - span_of(length)) / slack)

    def balancing(speed: Floats) -> Floats:
        def excess(length: Floats) -> Floats:
            return np.add(*pulls(length, speed)) * span_of(length) / length - stretch(length)

        return _root(excess, shortest, np.maximum(rigid, shortest))

    shortest, rigid = (
        np.maximum(muscles.shortest, height * 1.0001) + 0 * path,
        np.hypot(np.maximum(path - slack, 0), height),
    )
    if lengths is None:
        lengths = balancing(speed := 0 * path)
        for _ in range(12 * bool(is_thelen.any())):  # Thelen's muscle shares the path's speed by the two stiffnesses.
            cos, step = span_of(lengths) / lengths, 1e-7
            spring = _curve(tendon, (path - span_of(lengths)) / slack, 1) / slack
            longer = np.add(*pulls(lengths + step, speed)) * span_of(lengths + step) / (lengths + step)
            fibre = (longer - np.add(*pulls(lengths, speed)) * cos) / step * cos
            share = np.where((spring > 0) & (np.abs(spring + fibre) > 1e-9), spring / (spring + fibre + 1e-300), 0)
            lengths = balancing(speed := is_thelen * geometry.speeds * share * cos)
    lengths = np.maximum(np.where(muscles.rigid_tendon, rigid, lengths), shortest)
    cos, force = span_of(lengths) / lengths, stretch(lengths)
    bound = np.full(path.shape, 40.0)  # Its hyperbolic sine is the speed, which far from balance has no limit.
    speed = np.sinh(_root(lambda x: np.add(*pulls(lengths, np.sinh(x))) * cos - force, -bound, bound, 60))
    speed = np.where(muscles.rigid_tendon, geometry.speeds * cos, speed)
    is_stopped = (lengths <= shortest) & (speed <= 0)
    speed = np.where(is_stopped, 0, speed)
    own, spring = (part * ~is_stopped for part in pulls(lengths, speed))
    force = np.where(muscles.rigid_tendon, (own + spring) * cos, force)
    return Fibres(lengths, speed, cos, *(part * muscles.max_force for part in (own, spring, force)))
