"""Gait events, and curves over the gait cycle."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..base.arrays import Flags, Floats, as_floats, as_time, freeze
from ..base.errors import InputError
from ..base.recording import Event
from ..numerics.resampling import neighbours
from .feet import Foot, episodes

_NEAR = 0.15  # s; a measured or marked event this near to one seen in the motion is the same event.
_WORDS = {"strike": ("strike", "contact", "hs", "on"), "off": ("off", "to")}


@dataclass(frozen=True)
class GaitEvent:
    time: float  # s
    foot: str  # Its body.
    kind: Literal["strike", "off"]
    source: Literal["force", "file", "motion"]  # The best that there is, in that order.


@dataclass(frozen=True, eq=False)
class CycleCurves:
    """A signal from 0 to 100% of the cycle. Samples that are NaN are left out of `mean` and `spread`."""

    cycles: Floats  # (n_cycles, 101, ...)
    mean: Floats  # (101, ...)
    spread: Floats  # The standard deviation; NaN with fewer than two cycles.
    count: NDArray[np.intp]  # Of the cycles that have a value.


def gait_events(
    foot: Foot, time: Floats, contacts: Iterable[tuple[float, float]], marked: Iterable[Event]
) -> list[GaitEvent]:
    """Each stance that the motion shows, timed by the measured `contacts` or else by the file's events."""
    known: dict[str, list[tuple[Literal["force", "file"], float]]] = {"strike": [], "off": []}
    for start, end in contacts:
        known["strike"].append(("force", start))
        known["off"].append(("force", end))
    for event in marked:
        words = event.label.lower().replace("_", " ").split()
        for kind, keys in _WORDS.items():  # Such as "Foot Strike", "RHS" or "LTO".
            if any(word in keys or (word[:1] in "lr" and word[1:] in keys) for word in words):
                known[kind].append(("file", event.time))
    events, seen = [], np.isfinite(foot.ends.sum(axis=(1, 2)))
    for start, stop in episodes(time, foot.grounded, 0.1):
        edges: tuple[tuple[Literal["strike", "off"], int, int], ...] = (
            ("strike", start, start - 1),
            ("off", stop - 1, stop),
        )
        for kind, inside, outside in edges:
            if 0 <= outside < len(time) and seen[outside]:
                near = [
                    (source != "force", abs(at - time[inside]), at, source)
                    for source, at in known[kind]
                    if abs(at - time[inside]) < _NEAR
                ]
                events.append(
                    GaitEvent(min(near)[2], foot.body, kind, min(near)[3])
                    if near
                    else GaitEvent(float(time[inside]), foot.body, kind, "motion")
                )
    return events


def loaded_spans(time: Floats, loaded: Flags) -> list[tuple[float, float]]:
    return [(float(time[start]), float(time[stop - 1])) for start, stop in episodes(time, loaded, 0.03)]


def strides(events: Iterable[GaitEvent], foot: str) -> Floats:
    """(n, 2): from each strike of a foot to its next, without those a third longer or shorter than is typical."""
    strikes = np.array([event.time for event in events if event.foot == foot and event.kind == "strike"])
    spans, lengths = np.column_stack([strikes[:-1], strikes[1:]]), np.diff(strikes)
    return spans[np.abs(lengths / np.median(lengths) - 1) < 1 / 3] if len(spans) else spans


def cycle_curves(time: ArrayLike, values: ArrayLike, cycles: ArrayLike) -> CycleCurves:
    """Resample a signal, (n_frames, ...), at 101 even steps from start to end of each cycle, (n_cycles, 2)."""
    time, values, spans = as_time(time), as_floats(values, "values"), as_floats(cycles, "cycles", (2,))
    if values.shape[:1] != time.shape or spans.ndim != 2 or not (spans[:, 0] < spans[:, 1]).all():
        raise InputError("values needs one row a time, and cycles a start and a later end in each row")
    before, after, share = neighbours(time, np.linspace(spans[:, 0], spans[:, 1], 101, axis=1).ravel())
    share = share.reshape(-1, *[1] * (values.ndim - 1))
    curves = (values[before] + share * (values[after] - values[before])).reshape(len(spans), 101, *values.shape[1:])
    count = np.sum(~np.isnan(curves), axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.nansum(curves, axis=0) / count
        spread = np.sqrt(np.nansum((curves - mean) ** 2, axis=0) / np.where(count > 1, count - 1, np.nan))
    result = CycleCurves(curves, mean, spread, count)
    freeze(result)
    return result
