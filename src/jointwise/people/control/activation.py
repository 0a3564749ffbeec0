"""Activation dynamics (Thelen 2003), solved exactly for an excitation that is held.

With b = a + 1/3, da/dt is (e - a) / (1.5 b activation_time) while it rises, and 1.5 b (e - a) / deactivation_time
while it falls. Arrays are (..., muscles), and `span` is in seconds.
"""

import numpy as np

from ...base.arrays import Floats
from ..muscles.emg import Envelopes
from ..muscles.hill import Muscles

_QUICKEST = 1e-6  # s; stands in for a time constant of zero


def advance(muscles: Muscles, activation: Floats, excitation: Floats, span: Floats) -> tuple[Floats, Floats]:
    """The activation after `span`, and its derivative by the one before."""
    start, goal = activation + 1 / 3, excitation + 1 / 3
    decay = np.exp(-1.5 * goal * span / np.maximum(muscles.deactivation_time, _QUICKEST))
    fallen = goal / (1 + (goal / start - 1) * decay)

    # Rising, the gap shrinks by exp(-y), where goal y - gap (1 - exp(-y)) = pace: convex, so Newton's method is safe.
    gap, pace = np.maximum(goal - start, 0.0), span / (1.5 * np.maximum(muscles.activation_time, _QUICKEST))
    y = pace / start
    for _ in range(6):
        left = gap * np.exp(-y)
        y = y - (goal * y - gap + left - pace) / (goal - left)
    risen = goal - gap * np.exp(-y)
    rises = goal > start
    slope = np.where(rises, np.exp(-y) * start / risen, decay * (fallen / start) ** 2)
    return np.where(rises, risen, fallen) - 1 / 3, slope


def excitation_between(muscles: Muscles, before: Floats, after: Floats, span: Floats) -> Floats:
    """The excitation within its bounds that comes nearest to `after`."""
    low, high = (np.broadcast_to(bound, before.shape) for bound in (muscles.lower, muscles.upper))
    for _ in range(40):
        middle = (low + high) / 2
        short = advance(muscles, before, middle, span)[0] < after
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return (low + high) / 2


def respond(muscles: Muscles, time: Floats, first: Floats, excitations: Floats) -> Floats:
    """The activations at `time`, (n, muscles), when each row of excitations holds until the next time."""
    activations = [first]
    for excitation, span in zip(excitations, np.diff(time), strict=False):
        activations.append(advance(muscles, activations[-1], excitation, span)[0])
    return np.array(activations)


def emg_activations(muscles: Muscles, time: Floats, envelopes: Envelopes, like: Floats | None) -> Floats:
    """(n_frames, muscles). Given `like`, each envelope is first scaled to the mean of those activations."""
    values = envelopes.values
    if like is not None:
        both = np.isfinite(values) & np.isfinite(like)
        totals = values.sum(axis=0, where=both)
        values = values * like.sum(axis=0, where=both) / np.where(totals > 0, totals, np.nan)
    values = np.clip(values, muscles.lower, muscles.upper)
    activations = values.copy()
    for k, span in enumerate(np.diff(time)):
        reached = advance(muscles, activations[k], (values[k] + values[k + 1]) / 2, span)[0]
        activations[k + 1] = np.where(np.isnan(reached), values[k + 1], reached)
    return activations
