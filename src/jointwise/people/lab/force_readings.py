"""Tells how a force table is meant, from where its load must lie. The table states neither units nor a reference."""

from itertools import product

import numpy as np

from ...base.arrays import Floats
from ...base.trial import MarkerData

_LOADED = 0.3  # Of a plate's peak: under less, its centre of pressure is not to be trusted.
_UNDER_FOOT = 0.15  # m from the nearest marker: half the length of a foot.
_LEVER = 0.01  # m: a free moment has no horizontal part, beyond rounding and filtering.
_SAMPLES = 500


def _loaded(force: Floats, point: Floats, torque: Floats) -> tuple[np.ndarray, Floats]:
    """Some of the rows under load, and the axis that the load mostly acts along."""
    size = np.nan_to_num(np.linalg.norm(force, axis=1)) * np.isfinite(point + torque).all(axis=1)
    rows = np.flatnonzero(size > max(_LOADED * size.max(), 50.0))
    rows = rows[:: len(rows) // _SAMPLES + 1]
    return rows, np.eye(3)[np.abs(force[rows].sum(axis=0)).argmax()]


def about_fixed_point(force: Floats, point: Floats, torque: Floats) -> Floats | None:
    """The point c, if the points move and yet torque = (point - c) x force, but for a free moment about the normal."""
    rows, normal = _loaded(force, point, torque)
    force, point, across = force[rows], point[rows], np.flatnonzero(normal == 0)
    if len(rows) < 10 or np.ptp(point, axis=0).max() < _LEVER:
        return None
    tilting = torque[rows][:, across]
    if np.median(np.linalg.norm(tilting, axis=1) / np.linalg.norm(force, axis=1)) < _LEVER:
        return None
    middle = point.mean(axis=0)
    columns = -np.cross(np.eye(3)[:, None], force)[..., across].reshape(3, -1).T
    rest = (tilting - np.cross(point - middle, force)[:, across]).ravel()
    shift = np.linalg.lstsq(columns, rest, rcond=1e-6)[0]
    # What is left must be small beside what the travel of the point itself explains.
    travel = np.linalg.norm(np.cross(point - middle, force)[:, across])
    return middle + shift if np.linalg.norm(rest - columns @ shift) < 0.3 * travel else None


def units_under_markers(
    time: Floats,
    loads: tuple[Floats, Floats, Floats],
    choices: list[dict[str, float]],
    usual: tuple[str | None, str | None],
    markers: MarkerData | None,
) -> tuple[str, str] | None:
    """The units of points and torques, if the `usual` ones do not put the load under a marker and just one pair does.

    `loads` are forces, points and torques, each (plates, n, 3). `choices` give the file's units in an SI one.
    """
    if markers is None:
        return None
    forces, points, torques = loads
    fitting = []
    for (length, metre), (moment, newton_metre) in product(*(choice.items() for choice in choices)):
        plates = zip(forces, points / metre, torques / newton_metre, strict=True)
        distances = np.concatenate([_distances(time, *plate, markers) for plate in plates])
        if len(distances) and np.median(distances) < _UNDER_FOOT:
            fitting.append((length, moment, any(map(_has_fixed_point, forces, points / metre, torques / newton_metre))))
    # A fixed point fits under one unit of torque only. A free moment does not move the load, so its size decides.
    fitting = [fit for fit in fitting if fit[2]] or [fit for fit in fitting if fit[1] == usual[1]] or fitting
    pairs = [fit[:2] for fit in fitting]
    return pairs[0] if len(pairs) == 1 and pairs[0] != usual else None


def _has_fixed_point(force: Floats, point: Floats, torque: Floats) -> bool:
    return about_fixed_point(force, point, torque) is not None


def _distances(time: Floats, force: Floats, point: Floats, torque: Floats, markers: MarkerData) -> Floats:
    """From the centre of pressure to the nearest marker, in the loaded rows that the markers cover."""
    rows, normal = _loaded(force, point, torque)
    rows = rows[(time[rows] >= markers.time[0]) & (time[rows] <= markers.time[-1]) & (force[rows] @ normal != 0)]
    centre = point[rows]
    if not _has_fixed_point(force, point, torque):
        centre = centre + np.cross(normal, torque[rows]) / (force[rows] @ normal)[:, None]
    seen = markers.positions[np.searchsorted(markers.time, time[rows])]
    nearest = np.fmin.reduce(np.linalg.norm(seen - centre[:, None], axis=2), axis=1)
    return nearest[np.isfinite(nearest)]
