"""From EMG channels to an envelope for each measured muscle."""

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Floats
from ...base.errors import InputError, listing
from ...base.findings import Finding, info, warn
from ...base.trial import Table
from ...model.model import Model
from ...numerics.signals.filters import SHORTEST, lowpass
from ...numerics.signals.resampling import neighbours
from .channels import Channels, match_channels

_DRIFT, _ENVELOPE = 20.0, 6.0  # Hz: what a raw signal loses, and what its envelope keeps
_RAW_RATE = 200.0  # Hz, at the least
_RAW_SHARE = 0.2  # A raw signal has more of its variance above _DRIFT.
_BURST = 2.0  # An envelope's highest over its lowest, less the outer 5%. That of steady noise is about 1.3.
_CLIPPED = {True: 0.01, False: 0.1}  # The share of a raw signal, or of an envelope, at its highest or lowest value.
_ALL = 1000  # Names in a message.


@dataclass(frozen=True, eq=False)
class Envelopes:
    values: Floats  # (n_frames, muscles); NaN where not measured
    channels: dict[str, str]  # By muscle.
    is_normalised: bool
    findings: tuple[Finding, ...]


def muscle_envelopes(
    model: Model, emg: Table, time: Floats, channels: Channels | None, is_normalised: bool, side: str = ""
) -> Envelopes:
    """`side`, r or l, is that of the channels whose names have none."""
    if not isinstance(emg, Table):
        raise InputError(f"the EMG is a {type(emg).__name__}", "Pass what jointwise.read_emg returns.")
    matched, findings = match_channels(model.muscle_names, emg.names, channels or {}, side), list(emg.findings)
    if left := [name for name in emg.names if name not in matched.values()]:
        message = f"These EMG channels match no muscle, and are not used: {listing(left, _ALL)}."
        findings.append(warn("emg_unmatched", message, len(left)))
    values, raw = np.full((len(time), len(model.muscle_names)), np.nan), []
    before, after, share = neighbours(emg.time, time)
    for channel in dict.fromkeys(matched.values()):
        recorded = emg.values[:, emg.names.index(channel)]
        signal, was_raw = _envelope(emg.time, np.where(np.isfinite(recorded), recorded, np.nan))
        resampled = signal[before] * (1 - share) + signal[after] * share
        if fault := _fault(resampled) or _fault_of_signal(recorded[np.isfinite(recorded)], signal, was_raw):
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
        message = "Each EMG envelope is scaled to its muscle's activation, so its shape counts and its unit does not."
        findings.append(info("emg_scaled", message))
    return Envelopes(values, matched, is_normalised, tuple(findings))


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


def _fault_of_signal(recorded: Floats, envelope: Floats, is_raw: bool) -> str:
    low, high = np.nanquantile(envelope, (0.05, 0.95))
    if is_raw and high < _BURST * low:
        return "is flat: steady noise with no burst, as from a loose electrode"
    near = 1e-4 * np.ptp(recorded)
    clipped = np.sum((recorded > recorded.max() - near) | is_raw & (recorded < recorded.min() + near))
    if clipped > max(_CLIPPED[is_raw] * len(recorded), 4):
        return f"is saturated: {clipped / len(recorded):.0%} of its samples are at the end of its range"
    return ""
