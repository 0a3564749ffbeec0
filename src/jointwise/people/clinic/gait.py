"""Gait events, and curves over the gait cycle."""

import re
from bisect import bisect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...base.arrays import Floats
from ...base.findings import runs
from ...base.recording import Event
from ...base.trial import ExternalForce
from ...kinematics.poses import center_of_mass
from ...model.model import Model
from ..lab.feet import Foot, episodes, floor_height, up_direction, widened
from ..lab.validity import measured_contact
from ..moments.net import JointMoments
from .cycles import CycleCurves, CycleSampler
from .travel import travel_turn, turned_back

_NEAR = 0.15  # s; a measured or marked event this near to one seen in the motion is the same event.
_DEPTH = 0.12  # Of the mass centre's height: over twice its rise and fall in walking.
_Kind = Literal["strike", "off"]
_Source = Literal["force", "file", "motion"]
_LABELS: dict[_Kind, re.Pattern[str]] = {  # Such as "Foot Strike", "RHS" or "LTO".
    "strike": re.compile(r"strike|contact|\b[lr]?(hs|on|ic)\b", re.IGNORECASE),
    "off": re.compile(r"\b[lr]?(to|off)\b|(toe|foot)off", re.IGNORECASE),
}


@dataclass(frozen=True)
class GaitEvent:
    """A foot strikes or leaves the ground.

    Attributes:
        time: s.
        foot: Its body.
        kind: A strike or a lift-off.
        source: The best that there is, in that order.
    """

    time: float
    foot: str
    kind: _Kind
    source: _Source


@dataclass(frozen=True, eq=False)
class Gait:
    """A trial's gait events and cycles.

    Attributes:
        events: In order of time.
        strides: By foot: (n_cycles, 2), s, from strike to strike.
        curves: By quantity and coordinate, over the gait cycle. The root's angles are from the direction of travel.
        foot_of: Whose cycles each coordinate's curves follow: its own leg's, or else the first foot's.
        leg_names: The coordinates of the legs.
        repeats: The trial has no strides, and `strides` holds repetitions, such as squats, rises or jumps.
    """

    events: tuple[GaitEvent, ...]
    strides: dict[str, Floats]
    # By (quantity, coordinate), where the quantity is "angle" (rad or m), "moment_per_kg" or "power_per_kg".
    curves: dict[tuple[str, str], CycleCurves]
    foot_of: dict[str, str]
    leg_names: frozenset[str]
    repeats: bool = False


def describe_gait(
    model: Model,
    feet: list[Foot],
    q: Floats,
    moments: JointMoments,
    forces: list[ExternalForce],
    threshold: float,
    marked: Sequence[Event],
    start: float,
    end: float,
) -> Gait:
    """The events from `start` to `end`, and the curves over the whole cycles among them."""
    time, events = moments.time, []
    for foot in feet:
        contacts = [
            span for flags in measured_contact(model, foot, forces, threshold) for span in _spans(*flags, threshold)
        ]
        events += [event for event in _events(foot, time, contacts, marked) if start <= event.time <= end]
    spans = {foot.body: _strides(events, foot.body) for foot in feet}
    repeats = _land_together(spans)
    if feet and not any(map(len, spans.values())) and len(cycles := _repetitions(model, moments, start, end)):
        spans, repeats = dict.fromkeys(spans, cycles), True
    walking = [foot for foot in feet if len(spans[foot.body])]
    foot_of = {name: foot.body for foot in reversed(feet) for name in foot.leg}
    foot_of = {name: foot_of.get(name, walking[0].body) for name in moments.names} if walking else {}
    root = model.structure.angles.root
    turned = turned_back(model, q, travel_turn(model, feet, time, q, cycle_time(spans)))
    samplers = {foot.body: CycleSampler(time, spans[foot.body]) for foot in walking}
    per_kg = np.array(1 / (moments.mass or np.nan))
    quantities: dict[str, Callable[[int], tuple[Floats, ...]]] = {
        "angle": lambda n: (turned[:, n].copy() if moments.names[n] in root else q[:, n],),
        "moment_per_kg": lambda n: (per_kg, moments.tau[:, n]),
        "power_per_kg": lambda n: (per_kg, moments.tau[:, n], moments.v[:, n]),
    }
    curves = {
        (kind, name): samplers[foot_of[name]].curves(*factors(n))
        for kind, factors in quantities.items()
        for n, name in enumerate(moments.names)
        if foot_of.get(name) in samplers and (kind == "angle" or name not in root)
    }
    return Gait(
        tuple(sorted(events, key=lambda event: event.time)),
        spans,
        curves,
        foot_of,
        frozenset().union(*(foot.leg for foot in feet)),
        repeats,
    )


def cycle_time(spans: dict[str, Floats]) -> float:
    """s; that of a usual stride if there is none."""
    lengths = [end - start for cycles in spans.values() for start, end in cycles]
    return float(np.median(lengths)) if lengths else 1.0


def _events(
    foot: Foot, time: Floats, contacts: Sequence[tuple[float, float]], marked: Sequence[Event]
) -> list[GaitEvent]:
    """Those of the measured `contacts`; and of any other stance that the motion shows, timed by the file's if it can.

    A foot that rests on the ground has none, however its load changes.
    """
    events, grounded = [], foot.grounded
    for span in contacts:
        for kind, moment, outside in zip(_LABELS, span, (-_NEAR, _NEAR), strict=True):
            beside = slice(*np.searchsorted(time, sorted([moment, moment + outside])))
            if not np.isnan(moment) and not (grounded[beside].all() and grounded[beside].size):
                events.append(GaitEvent(moment, foot.body, kind, "force"))
    measured = {kind: sorted(event.time for event in events if event.kind == kind) for kind in _LABELS}
    seen = np.isfinite(foot.ends.sum(axis=(1, 2)))
    labelled = {
        kind: sorted(event.time for event in marked if pattern.search(event.label.replace("_", " ")))
        for kind, pattern in _LABELS.items()
    }
    for start, stop in episodes(time, grounded, 0.1):
        for kind, inside, outside in zip(_LABELS, (start, stop - 1), (start - 1, stop), strict=True):
            moment = float(time[inside])
            is_seen = 0 <= outside < len(time) and seen[widened(time, outside, outside + 1, 0.05)].all()
            if is_seen and _nearest(measured[kind], moment) is None:
                stated = _nearest(labelled[kind], moment)
                events.append(
                    GaitEvent(
                        moment if stated is None else stated, foot.body, kind, "motion" if stated is None else "file"
                    )
                )
    return sorted(events, key=lambda event: event.time)


def _nearest(times: list[float], moment: float) -> float | None:
    at = bisect(times, moment)
    nearest = min(times[max(at - 1, 0) : at + 1], key=lambda other: abs(other - moment), default=np.inf)
    return nearest if abs(nearest - moment) < _NEAR else None


def _spans(time: Floats, size: Floats, threshold: float) -> list[tuple[float, float]]:
    """When each contact starts and ends; NaN where its force does not fade, as when a plate passes to another foot."""
    spans = []
    for start, stop in episodes(time, ~(size <= threshold), 0.03):
        fades = size[[start, stop - 1]] < 0.35 * np.fmax.reduce(size[start:stop])
        first, last = np.where(fades, time[[start, stop - 1]], np.nan).tolist()
        spans.append((first, last))
    return spans


def _strides(events: Iterable[GaitEvent], foot: str) -> Floats:
    """(n, 2): from each strike of a foot to its next, without those a third longer or shorter than is typical."""
    strikes = np.array([event.time for event in events if event.foot == foot and event.kind == "strike"])
    spans, lengths = np.column_stack([strikes[:-1], strikes[1:]]), np.diff(strikes)
    return spans[np.abs(lengths / np.median(lengths) - 1) < 1 / 3] if len(spans) else spans


def _land_together(spans: dict[str, Floats]) -> bool:
    """As in jumps, whose cycles run from landing to landing."""
    starts = [span[:, 0] for span in spans.values()]
    is_alike = len(starts) > 1 and len(starts[0]) > 0 and len({len(times) for times in starts}) == 1
    return bool(is_alike and np.ptp(starts, axis=0).max() < _NEAR / 2)


def _repetitions(model: Model, moments: JointMoments, start: float, end: float) -> Floats:
    """(n, 2), s: each time that the mass centre leaves the height at which the trial begins, and comes back to it."""
    rows = np.isfinite(moments.q).all(axis=1) & (moments.time >= start) & (moments.time <= end)
    if not rows.any() or not model.total_mass:
        return np.empty((0, 2))
    time, q = moments.time[rows], moments.q[rows]
    height = center_of_mass(model, q) @ up_direction(model)
    if np.ptp(height) <= _DEPTH * (height.max() - floor_height(model, q)):
        return np.empty((0, 2))
    away = (height - height.min()) / np.ptp(height)
    away = 1 - away if away[0] > 0.5 else away
    whole = [(a, b) for a, b in runs(away > 0.1) if a > 0 and b < len(time) and away[a:b].max() > 0.5]
    return np.reshape([(time[a - 1], time[b]) for a, b in whole], (-1, 2))


def foot_off(gait: Gait, foot: str) -> list[float]:
    """The median, in % of the cycle; nothing if no cycle shows it."""
    offs = np.array([*(event.time for event in gait.events if (event.foot, event.kind) == (foot, "off")), np.inf])
    start, end = gait.strides[foot].T
    shares = (offs[np.searchsorted(offs, start)] - start) / (end - start)
    return [100 * float(np.median(shares[shares < 1]))] if (shares < 1).any() else []
