"""Paden and Kahan's subproblems: the angles that carry a point somewhere about given axes.

Axes are directions, (..., 3), through the point `through`. Batch axes broadcast. Angles are in -pi to pi. Where there
is no solution they are NaN, or with `nearest=True` those that come closest; where any will do they are 0.
"""

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Floats, as_floats, broadcast_batches
from ...base.engine import core
from ...base.errors import InputError
from ...numerics.transforms import ORIGIN

_TOLERANCE = 1e-9  # Of the miss, against the size of the figure.
_NEXT, _PREVIOUS = np.array([1, 2, 0]), np.array([2, 0, 1])


def paden_kahan_1(
    axis: ArrayLike, p: ArrayLike, q: ArrayLike, *, through: ArrayLike = ORIGIN, nearest: bool = False
) -> Floats:
    """The angle, (...), that turns p into q."""
    (k,), (u, v) = _figure([axis], through, p, q)
    a, b = _across(k, u), _across(k, v)
    sin, cos = _dot(k, cross(a, b)), _dot(a, b)
    angle = np.where(np.hypot(sin, cos) <= 1e-14 * _dot(u, u), 0.0, np.arctan2(sin, cos))
    return angle if nearest else _if_met(angle, _norm(turn(k, angle, u) - v), _norm(u))


def paden_kahan_2(
    first: ArrayLike,
    second: ArrayLike,
    p: ArrayLike,
    q: ArrayLike,
    *,
    through: ArrayLike = ORIGIN,
    nearest: bool = False,
) -> Floats:
    """Two pairs of angles, (..., 2, 2), for which turning p about `second` and then about `first` gives q.

    The axes meet at `through`. Each row is the angle about `first`, and that about `second`.
    """
    (k1, k2), (u, v) = _figure([first, second], through, p, q)
    inner = _projection_angles(k2, u, k1, _dot(k1, v))
    k1, k2, u, v = (vector[..., None, :] for vector in (k1, k2, u, v))
    halfway = turn(k2, inner, u)
    outer = paden_kahan_1(k1, halfway, v, nearest=True)
    angles = np.stack([outer, inner], axis=-1)
    return angles if nearest else _if_met(angles, _norm(turn(k1, outer, halfway) - v)[..., None], _norm(u)[..., None])


def paden_kahan_3(
    axis: ArrayLike,
    p: ArrayLike,
    q: ArrayLike,
    distance: ArrayLike,
    *,
    through: ArrayLike = ORIGIN,
    nearest: bool = False,
) -> Floats:
    """The two angles, (..., 2), that turn p to a distance, (...), from q."""
    (k,), (u, v) = _figure([axis], through, p, q)
    wanted = as_floats(distance, "distance")
    broadcast_batches(points=u.shape[:-1], distance=wanted.shape)
    angles = _projection_angles(k, u, v, (_dot(u, u) + _dot(v, v) - wanted**2) / 2)
    if nearest:
        return angles
    reached = _norm(turn(k[..., None, :], angles, u[..., None, :]) - v[..., None, :])
    return _if_met(angles, np.abs(reached - wanted[..., None]), (_norm(u) + _norm(v))[..., None])


def turn(axis: Floats, angle: Floats, vector: Floats) -> Floats:
    """Rodrigues' formula, about a unit axis through the origin."""
    across = _across(axis, vector)
    return vector + across * (np.cos(angle) - 1)[..., None] + cross(axis, vector) * np.sin(angle)[..., None]


def cross(a: Floats, b: Floats) -> Floats:
    """As np.cross, whose checks take most of the time on a few vectors."""
    return a.take(_NEXT, -1) * b.take(_PREVIOUS, -1) - a.take(_PREVIOUS, -1) * b.take(_NEXT, -1)


def _projection_angles(axis: Floats, vector: Floats, onto: Floats, value: Floats) -> Floats:
    """Where onto . (vector, turned) is nearest the value."""
    wave = (
        _dot(axis, vector) * _dot(axis, onto) - value,
        _dot(_across(axis, vector), onto),
        _dot(cross(axis, vector), onto),
    )
    size = (_norm(vector) * _norm(onto))[..., None] + 1e-150
    return core.crossings(np.stack(np.broadcast_arrays(*wave), axis=-1) / size)


def _figure(axes: list[ArrayLike], through: ArrayLike, p: ArrayLike, q: ArrayLike) -> tuple[list[Floats], list[Floats]]:
    """Unit axes, and p and q as seen from `through`, all of one shape."""
    named = {f"axis {n}": axis for n, axis in enumerate(axes, 1)} | {"through": through, "p": p, "q": q}
    arrays = {name: as_floats(value, name, (3,)) for name, value in named.items()}
    broadcast_batches(**{name: array.shape[:-1] for name, array in arrays.items()})
    *directions, origin, u, v = np.broadcast_arrays(*arrays.values())
    if any((_norm(direction) == 0).any() for direction in directions):
        raise InputError("an axis is zero")
    return [direction / _norm(direction)[..., None] for direction in directions], [u - origin, v - origin]


def _if_met(angles: Floats, miss: Floats, size: Floats) -> Floats:
    return np.where(miss <= _TOLERANCE * size, angles, np.nan)[()]


def _dot(a: Floats, b: Floats) -> Floats:
    return np.einsum("...i,...i->...", a, b)


def _norm(vector: Floats) -> Floats:
    return np.sqrt(_dot(vector, vector))


def _across(axis: Floats, vector: Floats) -> Floats:
    return vector - axis * _dot(axis, vector)[..., None]
