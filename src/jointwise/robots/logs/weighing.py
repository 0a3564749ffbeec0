"""A payload's mass, with a standard error that allows for wrong links and for errors that last.

Torques cannot tell a payload from mass in the last links, so every link's inertia is an unknown too, with a prior. A
log without the load measures the links.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...base.arrays import Floats
from ...dynamics.inverse import inertial_regressor
from ...numerics.averages import rms
from ..setup.robot import Robot
from .estimation import moving_links, payload_columns
from .samples import Samples, drive_columns, gear_losses, predicted

_ROWS = 4000
_STRETCHES = (5, 15, 40)  # Errors may last for as long as the log over any of these.
_TAKEN_UP = 2.0  # The fit itself takes up much of the errors that last, so they are larger than they seem.
_WRONG = 0.2  # SD, of a link's mass, and of its centre over its size
_UNLISTED = 0.015  # SD, as a share of the whole arm's mass, of what any link has and its description lacks


class Weight(NamedTuple):
    mass: float  # kg
    standard_error: float
    is_told: bool  # It is clearly there, or else known to be slight.


def weigh(robot: Robot, loaded: Samples, unloaded: Samples | None, by_current: bool) -> Weight:
    """`robot` has the stated links, and drives and a payload that roughly fit."""
    model, links, carried = robot.model, moving_links(robot.model), np.nan_to_num(loaded.carried)
    blocks = [_rows(robot, loaded, carried.max(), by_current)]
    if unloaded is not None:
        blocks.append(
            _rows(
                robot._with(payload=robot.payload and replace(robot.payload, mass=0.0, inertia=np.zeros(3))),
                unloaded,
                None,
                by_current,
            )
        )
    stated, total = model.inertial_parameters[links], model.inertial_parameters[links, 0].sum()
    reach = np.sqrt(np.abs(stated[:, [4, 6, 9]].sum(axis=1)) / np.maximum(stated[:, 0], 1e-9)).clip(0.02)
    masses = np.hypot(_WRONG * stated[:, 0], _UNLISTED * total)
    spreads = (masses[:, None] * reach[:, None] ** np.repeat([0, 1, 2], [1, 3, 6])).ravel()
    width = blocks[0].shape[2] - 1
    prior = np.r_[np.full(width - len(spreads), 1e-8), np.maximum(spreads, 1e-9) ** -2.0]
    at = width - len(spreads) - 10
    prior[at : at + 10] = (max(total, 1.0) * 0.15 ** np.repeat([0, 1, 2], [1, 3, 6])) ** -2.0

    noises = [np.nan_to_num(rms(block[..., -1]), nan=1.0) + 1e-9 for block in blocks]
    for _ in range(3):
        rows = np.vstack(
            [
                np.nan_to_num(b / noise[:, None])[np.isfinite(b[..., -1])]
                for b, noise in zip(blocks, noises, strict=True)
            ]
        )
        gram = rows.T @ rows
        information = gram[:-1, :-1] + np.diag(prior)
        sizes = np.outer(*[np.sqrt(np.diag(information))] * 2)
        covariance = np.linalg.pinv(information / sizes, 1e-13, hermitian=True) / sizes
        x = covariance @ gram[:-1, -1]
        noises = [_lasting(block[..., -1] - block[..., :-1] @ x, block[..., -1]) for block in blocks]
    mass, error = float(x[at]), float(np.sqrt(covariance[at, at]))
    return Weight(max(mass, 0.0), error, bool(error < max(mass / 3, 0.002 * total)))


def _rows(robot: Robot, samples: Samples, heaviest: float | None, by_current: bool) -> Floats:
    """(n, nv, unknowns + 1): the drives' terms, the payload, the links, and the torque that is left to explain."""
    part = samples.thinned(_ROWS)
    empty = replace(part, carried=np.full(len(part.time), np.nan))
    left = part.measured - predicted(robot._with(payload=None), empty, False)
    if by_current:
        left = left - gear_losses(robot, part, predicted(robot, part, False))
    share = 0.0 if heaviest is None else part.carried[:, None, None] / heaviest if heaviest else 1.0
    entries = (10 * np.array(moving_links(robot.model))[:, None] + np.arange(10)).ravel()
    links = inertial_regressor(robot.model, part.q, part.v, part.a)[..., entries]
    columns = drive_columns(robot.drives, part.v, part.a), payload_columns(robot, part) * share, links, left[..., None]
    return np.concatenate(columns, axis=2)


def _lasting(residual: Floats, whole: Floats) -> Floats:
    """(nv,): the noise that would scatter the sums over stretches as much as they scatter, at the worst length."""
    sizes = [1e-3 * rms(whole), rms(residual)]
    for count in _STRETCHES:
        sums = [np.nansum(part, axis=0) / np.sqrt(max(len(part), 1)) for part in np.array_split(residual, count)]
        sizes.append(_TAKEN_UP * rms(np.array(sums)))
    return np.asarray(np.nan_to_num(np.fmax.reduce(sizes), nan=1.0) + 1e-9)
