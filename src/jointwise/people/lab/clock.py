"""A large error of the forces' clock. It is found before any force is given to a foot, since it would mislead that."""

from collections.abc import Callable, Iterable

import numpy as np

from ...base.arrays import Floats, Indices
from ...base.recording import ForcePlate
from ...base.trial import ExternalForce
from ...kinematics.poses import center_of_mass
from ...model.model import Model
from ...numerics.signals.filters import SHORTEST, lowpass
from ...numerics.signals.resampling import bridge_gaps, interpolate
from .feet import mass_centre_height
from .subject_mass import body_weight

LONGEST_DELAY = 1.0  # s
FINE_DELAY = 0.25  # s; half a step. Within it, the diagnosis fits the clock together with plates and mass.
_SLIGHT = 0.03  # s, in which a running belt takes a foot 15 cm from its centre of pressure.
_STEP, _CUTOFF, _LONGEST = 0.02, 4.0, 30.0  # s, Hz, and s of data
# What a point mass leaves unexplained of a real body's balance: of its weight, and of that times its height.
_FORCE, _MOMENT = 0.15, 0.08
_CLEAR = 0.3  # s of data that a far clock must explain and a near one not;
_ODDS = 3.0  # and that many times what only the near one explains.


def gross_delay(
    model: Model, time: Floats, poses: Callable[[Indices], Floats], loads: Iterable[ExternalForce | ForcePlate]
) -> float:
    """By how many s the forces are late, roughly, if that is clear and matters to which foot they are given; or else 0.

    The sum of the forces must accelerate the mass centre, and pass near it. The delay is the one at which that holds
    for longest, so that steps beside the plates do no harm.
    """
    loads = [load for load in loads if not (isinstance(load, ExternalForce) and (load.force_frame or load.point_frame))]
    if not loads or not model.structure.angles.root or not body_weight(model) or np.ptp(time) < SHORTEST * _STEP:
        return 0.0
    strongest = max(loads, key=lambda load: np.nansum(np.abs(load.force)))
    middle = np.interp(0.5, _shares(strongest.force), strongest.time)
    start = max(min(middle - _LONGEST / 2, time[-1] - _LONGEST), time[0])
    rows = np.arange(*np.searchsorted(time, [start, start + _LONGEST + 1e-9]))
    q, time = poses(rows), time[rows]
    if len(rows) < SHORTEST or not (whole := np.isfinite(q).all(axis=1)).any():
        return 0.0
    reach = round((LONGEST_DELAY + FINE_DELAY / 2) / _STEP)
    grid = time[0] + _STEP * np.arange(-reach, int(np.ptp(time) / _STEP) + 1 + reach)
    inner = grid[reach:-reach]
    centre = lowpass(inner, interpolate(time, center_of_mass(model, bridge_gaps(time, q)), inner), _CUTOFF)
    needed = (np.gradient(np.gradient(centre, inner, axis=0), inner, axis=0) - model.gravity) * model.total_mass
    measured = lowpass(grid, sum((_wrench_at(load, grid) for load in loads), np.zeros((len(grid), 6))), _CUTOFF)
    measured[(grid < strongest.time[0]) | (grid > strongest.time[-1])] = np.nan

    weight, height = body_weight(model), mass_centre_height(model, q[whole])
    explained = np.zeros((2 * reach + 1, len(inner)))
    for shift in range(len(explained)):
        force, moment = np.hsplit(measured[shift : shift + len(inner)], 2)
        if (bears := np.linalg.norm(force, axis=1) > weight / 4).any():
            ratio = np.nanmedian(
                np.append(np.linalg.norm(needed[bears], axis=1) / np.linalg.norm(force[bears], axis=1), 1)
            )
            miss = np.sum(((np.clip(ratio, 0.8, 1.25) * force - needed) / (_FORCE * weight)) ** 2, axis=1)
            miss += np.sum(((moment - np.cross(centre, force)) / (_MOMENT * weight * (height or 1))) ** 2, axis=1)
            explained[shift] = bears * np.nan_to_num(np.exp(-miss / 2))
    delays, scores = _STEP * np.arange(-reach, reach + 1), explained.sum(axis=1)
    chosen = reach
    for longest, least in (FINE_DELAY, 0.0), (np.inf, _CLEAR):  # A longer delay has to beat the best shorter one.
        best = int(np.where(np.abs(delays) <= longest, scores, -1).argmax())
        change = (explained[best] - explained[chosen]) * _STEP
        if change[change > 0].sum() > max(least, -_ODDS * change[change < 0].sum()):
            chosen = best
    return float(delays[chosen].round(6)) if abs(delays[chosen]) > _SLIGHT else 0.0


def _shares(force: Floats) -> Floats:
    impulse = np.cumsum(np.nan_to_num(np.linalg.norm(force, axis=1)))
    return impulse / (impulse[-1] or 1.0)


def _wrench_at(load: ExternalForce | ForcePlate, grid: Floats) -> Floats:
    """About the world's origin; its mean over each step of the grid, so that impacts are not aliased."""
    rows = slice(*np.searchsorted(load.time, [grid[0] - 1, grid[-1] + 1]))
    time, force = load.time[rows], load.force[rows]
    if len(time) < 2:
        return np.zeros((len(grid), 6))
    moment = (
        load.moment[rows] if isinstance(load, ForcePlate) else load.torque[rows] + np.cross(load.point[rows], force)
    )
    impulse = np.cumsum(np.nan_to_num(np.hstack([force, moment])) * np.gradient(time)[:, None], axis=0)
    edges = np.append(grid, grid[-1] + _STEP) - _STEP / 2
    return np.diff(np.column_stack([np.interp(edges, time, part) for part in impulse.T]), axis=0) / _STEP
