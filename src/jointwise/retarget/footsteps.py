"""Where a robot's soles go: flat and still while the person's foot is planted, and after that foot in between."""

from dataclasses import dataclass

import numpy as np

from ..base.arrays import Flags, Floats, any_along
from ..base.findings import runs
from ..numerics.lie import so3_exp, so3_log
from ..numerics.signals.filters import lowpass
from ..numerics.transforms import Z
from .figure import STILL, Figure, frame_of

# Lengths are in legs, and times in seconds of the person's motion.
_LOW = 0.07  # Of a sole's point above the floor. Skeletons and their floors are no more exact.
_SHORTEST, _BLEND = 0.08, 0.2
_ROLLED = np.radians(30)  # A foot that is tilted more has handed its load to the other, if that is down.
_PIVOT = np.radians(120)  # A second: a flat sole cannot turn on the spot and stay planted.
_DRIFT, _TURN = 0.12, np.radians(35)  # Beyond these, a foot that creeps has to be set down anew.
_LIFT = 0.02  # Of a foot that moves while the other stands.


@dataclass(frozen=True, eq=False)
class Footsteps:
    places: Floats  # (n, 2, 3), m, of the middle of each sole
    axes: Floats  # (n, 2, 3, 3): forward, left and up
    firmness: Floats  # (n, 2): 1 while it is planted, falling to 0 in the swing


def headings_of(left: Floats) -> Floats:
    """(n, 2), from the feet's left axes, which stay level on tiptoe."""
    return np.unwrap(np.arctan2(-left[..., 0], left[..., 1]), axis=0)


def find_stances(figure: Figure) -> Flags:
    """(n, 2): where each of the person's feet is planted."""
    time, headings = figure.time, headings_of(figure.feet[..., 1])
    step, speeds = time[1] - time[0], np.linalg.norm(np.gradient(figure.soles, time, axis=0), axis=-1)
    turning = np.abs(np.gradient(lowpass(time, headings, min(3.0, 0.4 / step)), time, axis=0))
    is_down = ((speeds < STILL) & (figure.soles[..., 2] < _LOW)).any(axis=2)
    is_flat = is_down & (figure.feet[..., 2, 2] > np.cos(_ROLLED))
    is_down &= (is_flat | ~is_flat[:, ::-1]) & (turning < _PIVOT)
    shortest, planted = round(_SHORTEST / step), np.zeros_like(is_down)
    for foot in range(2):
        for start, stop in runs(~is_down[:, foot]):
            is_down[start:stop, foot] |= stop - start < _BLEND / step and 0 < start < stop < len(time)
        for start, stop in runs(is_down[:, foot]):
            while stop - start >= shortest or (start < stop and (start == 0 or stop == len(time))):
                soles = figure.soles[start:stop, foot, :, :2]
                crept = np.linalg.norm(soles - soles[0], axis=-1).min(axis=1) > _DRIFT
                crept |= np.abs(headings[start:stop, foot] - headings[start, foot]) > _TURN
                end = start + int(crept.argmax()) if crept.any() else stop
                planted[start:end, foot], start = True, end + round(_BLEND / step)
    return planted


def without_flight(planted: Flags) -> Flags:
    """The foot that left last stays down until one lands, since a slowed robot cannot fly."""
    planted = planted.copy()
    for start, stop in runs(~any_along(planted, 1)):
        before, after = (planted[row] if 0 <= row < len(planted) else np.zeros(2, bool) for row in (start - 1, stop))
        kept = before if before.any() else after if after.any() else np.ones(2, bool)
        planted[max(start - 1, 0) : stop + 1] |= kept
    return planted


def plan_footsteps(
    figure: Figure, planted: Flags, free: Floats, corners: Floats, length: float, slower: float
) -> Footsteps:
    """`free`, (n, 2, 3), has each sole's x, y and heading without regard to the floor. `corners`, (2, k, 3), are each
    sole's, from its middle and in its axes."""
    time, headings = figure.time, headings_of(figure.feet[..., 1])
    step, cutoff = time[1] - time[0], min(4.0 / slower, 0.2 / (time[1] - time[0]))
    level = so3_exp(headings[..., None] * Z)
    tilts = so3_log(level.swapaxes(-1, -2) @ frame_of(figure.feet[..., 1], figure.feet[..., 2]))
    clearance = np.maximum(figure.soles[..., 2].min(axis=2), _LIFT * planted[:, ::-1])
    loose = np.dstack([free[..., :2], length * lowpass(time, clearance, cutoff), free[..., 2], tilts])
    path, firmness = loose.copy(), np.zeros(planted.shape)
    for foot in range(2):
        stances = runs(planted[:, foot])
        for n, (start, stop) in enumerate(stances):
            anchor = np.median(loose[start:stop, foot], axis=0) * [1, 1, 0, 1, 0, 0, 0]
            gaps = (
                start - stances[n - 1][1] + 1 if n else np.inf,
                stances[n + 1][0] - stop + 1 if stances[n + 1 :] else np.inf,
            )
            before, after = (min(_BLEND * slower / step, gap / 2) for gap in gaps)
            rows = np.arange(max(start - int(before), 0), min(stop + int(after), len(time)))
            x = 1 - np.clip(np.maximum((start - rows) / before, (rows - stop + 1) / after), 0, 1)
            share = x**3 * (10 + x * (6 * x - 15))
            path[rows, foot] += share[:, None] * (anchor - loose[rows, foot])
            firmness[rows, foot] += share
    # The middle of a tilted sole is higher than its lowest corner. That has a kink where the sole passes level.
    path[..., 2] -= np.einsum("nfi,fki->nfk", so3_exp(path[..., 4:])[..., 2, :], corners).min(axis=2)
    path[..., 2] += (1 - firmness) * (lowpass(time, path[..., 2], 2 * cutoff) - path[..., 2])
    return Footsteps(path[..., :3], so3_exp(path[..., 3:4] * Z) @ so3_exp(path[..., 4:]), firmness)
