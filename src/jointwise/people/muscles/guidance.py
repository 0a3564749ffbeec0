"""EMG as evidence for static optimisation: its side, its clock, and each channel's gain."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...base.arrays import Floats
from ...base.errors import InputError, listing
from ...base.findings import Finding, info, warn
from ...base.trial import Table
from .channels import Channels
from .emg import Envelopes, muscle_envelopes
from .problem import LoadProblem

_DELAY = 0.05  # s, from a burst to its force
_FRAMES, _ROUNDS = 300, 30  # On which, and in which, the gains are found.
_SIDES = {"right": "r", "left": "l"}
_CLEAR = 0.2  # By so much, in mean correlation, must another side or clock fit better.
_LAGS, _NEAR = np.arange(-25, 26) / 50, 0.13  # s: those that are tried, and those that physiology allows.
_FEWEST = 3  # Channels. Fewer may be out of step by nature.


class Guidance(NamedTuple):
    shapes: Floats | None  # (n_frames, muscles): the envelopes that are used, each with a peak of 1; or NaN
    channels: dict[str, str]  # By muscle.
    findings: tuple[Finding, ...]


def read_guidance(
    problem: LoadProblem, time: Floats, emg: Table | None, channels: Channels | None, side: str | None
) -> Guidance:
    """Side and clock are judged against the activations that the moments alone give."""
    if side not in (None, *_SIDES):
        raise InputError(f"emg_side is {side!r}", "Give left or right.")
    if emg is None:
        return Guidance(None, {}, ())
    model, rows = problem.muscles.model, problem.spread_rows(_FRAMES)
    options = {name: muscle_envelopes(model, emg, time, channels, False, _SIDES[name]) for name in _SIDES}
    found, findings = options[side or "right"], []
    if not len(rows) or not any(option.channels for option in options.values()):
        return Guidance(None, {}, found.findings)
    plain = problem.at(rows).solve(2.0).controls[:, : len(model.muscle_names)]

    def agreement(envelopes: Envelopes, lag: float = 0.0) -> float:
        """The mean over the channels of the correlation with their muscles' activation."""
        scores = []
        for channel in set(envelopes.channels.values()):
            members = [envelopes.channels.get(name) == channel for name in model.muscle_names]
            signal = np.interp(
                time[rows] - _DELAY + lag, time, envelopes.values[:, members.index(True)], np.nan, np.nan
            )
            known = np.isfinite(signal + (active := plain[:, members].mean(axis=1)))
            if known.sum() > len(rows) / 3 and active[known].std() > 1e-4 and signal[known].std():
                scores.append(np.corrcoef(signal[known], active[known])[0, 1])
        return float(np.mean(scores or 0))

    if side is None and options["right"].channels != options["left"].channels:
        scores = {name: agreement(option) for name, option in options.items()}
        best, other = sorted(scores, key=scores.__getitem__, reverse=True)
        figures = f"(mean correlations of {scores[best]:.2f} on the {best} and {scores[other]:.2f} on the {other})"
        if scores[best] > max(scores[other], 0) + _CLEAR:
            found = options[best]
            message = f"EMG channels that name no side are taken for the {best}, whose muscles they follow {figures}."
            findings.append(info("emg_side_found", message))
        else:
            found = muscle_envelopes(model, emg, time, channels, False)
            message = f"EMG channels that name no side are not used, since they follow neither clearly {figures}."
            findings.append(warn("emg_side_unknown", f"{message} They may also be on another clock."))
    if len(set(found.channels.values())) >= _FEWEST:
        by_lag = np.array([agreement(found, lag) for lag in _LAGS])
        if by_lag.max() > by_lag[np.abs(_LAGS) < _NEAR].max() + _CLEAR / 2 and by_lag.max() > agreement(found) + _CLEAR:
            message = (
                f"The EMG is not used, since it seems to be on another clock: it follows the muscles best if "
                f"{_LAGS[by_lag.argmax()]:.2f} s is taken off its times, give or take a whole cycle."
            )
            return Guidance(None, {}, (*found.findings, *findings, warn("emg_other_clock", message)))
    if not found.channels:
        return Guidance(None, {}, (*found.findings, *findings))
    shapes = np.full(found.values.shape, np.nan)
    for n in map(model.muscle_names.index, found.channels):
        signal = np.interp(time - _DELAY, time, found.values[:, n])
        signal -= np.nanmin(signal)  # The noise at rest.
        shapes[:, n] = signal / (np.nanmax(signal) or np.nan)
    used = dict.fromkeys(found.channels.values())
    message = f"The EMG of {len(used)} channels guides {len(found.channels)} muscles: {listing(used, 1000)}."
    return Guidance(shapes, found.channels, (*found.findings, *findings, info("emg_used", message, len(used))))


def _gains_of(shapes: Floats, activations: Floats) -> Floats:
    """(muscles,): those with which the shapes are nearest to the activations."""
    shapes = np.where(np.isfinite(activations), shapes, np.nan)
    return np.asarray(np.nansum(shapes * activations, axis=0) / np.nansum(shapes**2, axis=0).clip(1e-12))


def guided(problem: LoadProblem, shapes: Floats | None) -> LoadProblem:
    """With the gains that lessen the whole cost most: activations and gains are solved for in turn."""
    if shapes is None:
        return problem
    rows = problem.spread_rows(_FRAMES)
    few, count = problem.at(rows), shapes.shape[1]
    gains = np.zeros(count)
    for _ in range(_ROUNDS):
        last, gains = gains, _gains_of(shapes[rows], few.solve(2.0).controls[:, :count])
        few = replace(few, measured=gains * shapes[rows])
        if np.abs(gains - last).max() < 1e-3:
            break
    return replace(problem, measured=gains * shapes)
