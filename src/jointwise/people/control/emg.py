"""From EMG channels to an envelope for each measured muscle, and to the activations that it would cause."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Floats
from ...base.errors import InputError, listing, suggestion
from ...base.findings import Finding, info, warn
from ...base.trial import Table
from ...model.model import Model
from ...numerics.signals.filters import SHORTEST, lowpass
from ...numerics.signals.resampling import neighbours
from ..muscles.hill import Muscles
from .activation import advance

_DRIFT, _ENVELOPE = 20.0, 6.0  # Hz: what a raw signal loses, and what its envelope keeps
_RAW_RATE = 200.0  # Hz, at the least
_RAW_SHARE = 0.2  # A raw signal has more of its variance above _DRIFT.
_ALL = 1000  # Names in a message.


@dataclass(frozen=True, eq=False)
class Envelopes:
    values: Floats  # (n_frames, muscles); NaN where not measured
    channels: dict[str, str]  # By muscle.
    is_normalised: bool
    findings: tuple[Finding, ...]


def muscle_envelopes(
    model: Model, emg: Table, time: Floats, channels: Mapping[str, str | Sequence[str]] | None, is_normalised: bool
) -> Envelopes:
    if not isinstance(emg, Table):
        raise InputError(f"the EMG is a {type(emg).__name__}", "Pass what jointwise.read_emg returns.")
    matched, findings = _match(model.muscle_names, emg.names, channels or {}), list(emg.findings)
    if left := [name for name in emg.names if name not in matched.values()]:
        message = f"These EMG channels match no muscle, and are not used: {listing(left, _ALL)}."
        findings.append(warn("emg_unmatched", message, len(left)))
    values, raw = np.full((len(time), len(model.muscle_names)), np.nan), []
    before, after, share = neighbours(emg.time, time)
    for channel in dict.fromkeys(matched.values()):
        signal = emg.values[:, emg.names.index(channel)]
        signal, was_raw = _envelope(emg.time, np.where(np.isfinite(signal), signal, np.nan))
        resampled = signal[before] * (1 - share) + signal[after] * share
        if fault := _fault(resampled):
            findings.append(warn("emg_unusable", f"The EMG channel {channel!r} is not used: it {fault}."))
            matched = {muscle: name for muscle, name in matched.items() if name != channel}
            continue
        if is_normalised and (peak := np.nanmax(resampled)) > 2:
            raise InputError(
                f"the EMG channel {channel!r} reaches {peak:.3g}, so it is no share of full excitation",
                "Divide it by its value in a maximal contraction, or switch emg_normalized off.",
            )
        if gaps := int(np.isnan(resampled).sum()):
            findings.append(info("emg_gaps", f"The EMG channel {channel!r} is unknown in {gaps} of the frames.", gaps))
        raw += [channel] * was_raw
        values[:, [matched.get(name) == channel for name in model.muscle_names]] = np.maximum(resampled, 0.0)[:, None]
    if raw:
        steps = f"filtered above {_DRIFT:g} Hz, rectified, and smoothed at {_ENVELOPE:g} Hz"
        findings.append(info("emg_processed", f"These EMG channels are raw, and are {steps}: {listing(raw, _ALL)}."))
    if matched and not is_normalised:
        message = "Each EMG envelope is scaled to its muscle's mean activation without EMG, so only its shape counts."
        findings.append(info("emg_scaled", message))
    return Envelopes(values, matched, is_normalised, tuple(findings))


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


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _match(muscles: Sequence[str], names: Sequence[str], given: Mapping[str, str | Sequence[str]]) -> dict[str, str]:
    """The channel of each measured muscle."""
    if not isinstance(given, Mapping) or not all(isinstance(muscles, str | list | tuple) for muscles in given.values()):
        raise InputError("emg_channels is not a mapping from channels to muscles", 'Write {"EMG1": ["soleus_r"]}.')
    pairs = []
    for channel, listed in given.items():
        if channel not in names:
            raise InputError(f"the EMG has no channel {channel!r}", suggestion(channel, names))
        for muscle in dict.fromkeys([listed] if isinstance(listed, str) else listed):
            if muscle not in muscles:
                raise InputError(f"the model has no muscle {muscle!r}", suggestion(muscle, muscles))
            pairs += [(muscle, channel)] * names.count(channel)
    rest = [muscle for muscle in muscles if muscle not in dict(pairs)]
    for name in (name for name in names if name not in given):
        alike = [name] if name in rest else [muscle for muscle in rest if _key(muscle) == _key(name)]
        pairs += [(alike[0], name)] if len(alike) == 1 else []
    matched: dict[str, str] = {}
    for muscle, channel in pairs:
        if muscle in matched:
            raise InputError(
                f"the muscle {muscle!r} has two EMG channels, {matched[muscle]!r} and {channel!r}",
                "Rename or remove one.",
            )
        matched[muscle] = channel
    return matched


def _envelope(time: Floats, signal: Floats) -> tuple[Floats, bool]:
    """And whether the signal was raw."""
    known = np.isfinite(signal)
    if known.sum() < SHORTEST or np.median(np.diff(time)) * _RAW_RATE > 1.001 or not np.ptp(signal[known]):
        return signal, False
    whole = np.interp(time, time[known], signal[known])
    fast = whole - lowpass(time, whole, _DRIFT)
    if fast.var() < _RAW_SHARE * whole.var() and whole.min() >= -0.2 * whole.max():
        return signal, False
    rectified = np.abs(fast)
    # Mirrored, since the filter would keep the first and the last sample as they are.
    mirrored = np.concatenate([rectified[:0:-1], rectified, rectified[-2::-1]])
    clock = np.concatenate([2 * time[0] - time[:0:-1], time, 2 * time[-1] - time[-2::-1]])
    smooth = lowpass(clock, mirrored, _ENVELOPE)[len(time) - 1 : 2 * len(time) - 1]
    return np.where(known, np.maximum(smooth, 0.0), np.nan), True


def _fault(envelope: Floats) -> str:
    known = envelope[np.isfinite(envelope)]
    if len(known) < 2:
        return "has no values at the trial's times"
    if not np.ptp(known):
        return "is constant"
    if known.min() < -0.2 * known.max():
        return f"is negative like a raw signal, which needs a rate of {_RAW_RATE:g} Hz"
    return ""
