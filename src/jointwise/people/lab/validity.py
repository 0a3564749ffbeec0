"""In which frames all that acts on each foot is measured."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...base.arrays import Flags, Floats, InArrays
from ...base.findings import Finding, describe_frames, runs, warn
from ...base.trial import ExternalForce
from ...model.model import Model
from ..moments.measured_loads import without_swing_gaps
from .feet import Foot, episodes, widened

Reasons = NDArray[np.object_]
MARGIN = 0.1  # s; a foot bears load for about 0.05 s longer than it is seen to rest, and the filter spreads that.
_SETTLED = 0.3  # s; a balance that lasts this long, about half a stance, is no zero crossing of the residual.
_OVERHANG = 0.1  # s; stance that lasts this much longer than its force is partly off the plates.


class Validity(StrEnum, metaclass=InArrays):
    """Why a frame's moments are not all to be used.

    Attributes:
        NO_FORCE_DATA: A foot is on the ground, and the trial has no forces.
        OFF_PLATES: A foot is on the ground, and no plate measures it.
        OFF_FOOT: The centre of pressure lies under no foot.
        FORCE_FAULT: The forces are reversed, or far off in time or place.
        LARGE_RESIDUAL: The moments are given, but the forces do not explain the motion.
    """

    VALID = "valid"
    NO_FORCE_DATA = "no_force_data"
    OFF_PLATES = "off_plates"
    PARTLY_ON_PLATE = "partly_on_plate"
    TWO_FEET_ON_PLATE = "two_feet_on_plate"
    WRONG_FOOT = "force_on_wrong_body"
    OFF_FOOT = "force_off_foot"
    FORCE_FAULT = "force_fault"
    FORCE_GAP = "force_gap"
    POSE_GAP = "pose_gap"
    LARGE_RESIDUAL = "large_residual"


class Spoilt(NamedTuple):
    """A time in which the force on one foot is known to be wrong."""

    body: str  # Any of the foot's.
    start: float  # s
    end: float
    reason: Validity


def with_spoilt(
    doubts: Mapping[str, Reasons], feet: list[Foot], time: Floats, spoilt: list[Spoilt]
) -> dict[str, Reasons]:
    """The reasons of each foot, with those of `spoilt` before those that it had."""
    merged = {}
    for foot in feet:
        reasons = all_valid(len(time))
        for span in (span for span in spoilt if span.body in foot.bodies):
            reasons[slice(*np.searchsorted(time, [span.start, span.end]))] = span.reason
        merged[foot.body] = np.where(reasons == Validity.VALID, doubts.get(foot.body, reasons), reasons)
    return merged


def all_valid(frames: int) -> Reasons:
    return np.array([Validity.VALID] * frames, dtype=object)


def mark(reasons: Reasons, where: Flags | slice, reason: Validity) -> None:
    """The first reason that a frame is given stays."""
    chosen = reasons[where]
    chosen[chosen == Validity.VALID] = reason
    reasons[where] = chosen


def measured_contact(
    model: Model, foot: Foot, forces: list[ExternalForce], threshold: float
) -> list[tuple[Floats, Floats]]:
    """For each force on the foot, its times, and its size; NaN where it is unknown."""
    on_foot = [
        load for load in forces if model.structure.compiled.frames[model.structure.frame(load.body)].body in foot.bodies
    ]
    return [(load.time, np.linalg.norm(without_swing_gaps(load, threshold)[0].force, axis=1)) for load in on_foot]


def loaded_frames(model: Model, foot: Foot, forces: list[ExternalForce], time: Floats, threshold: float) -> Flags:
    loaded = np.zeros(len(time), dtype=bool)
    for own_time, size in measured_contact(model, foot, forces, threshold):
        loaded |= np.interp(time, own_time, ~(size <= threshold)) > 0
    return loaded


def judge_foot(
    foot: Foot,
    time: Floats,
    loaded: Flags | None,
    unsupported: Flags,
    balanced: Flags,
    must_carry: Flags,
    reasons: Reasons,
) -> None:
    """Add to a foot's `reasons`.

    `loaded` flags the frames with a measured force on it, and is None for a trial without forces. `unsupported`
    flags those in which much of the weight is unaccounted for, as when a foot rests on a stair. In those of
    `must_carry` nothing else can bear it, however the foot moves. In those that are `balanced` the measured
    forces explain the motion, so that none is missing.
    """
    if loaded is None:
        for start, stop in episodes(time, foot.still | must_carry):
            mark(reasons, widened(time, start, stop, MARGIN), Validity.NO_FORCE_DATA)
        return
    for start, stop in episodes(time, foot.grounded | must_carry | (foot.still & unsupported & ~loaded)):
        measured = time[start:stop][loaded[start:stop]]
        if not len(measured):
            mark(reasons, widened(time, start, stop, MARGIN), Validity.OFF_PLATES)
            continue
        # A foot that rests without load is no fault, so here the residual has to agree.
        for first, last in episodes(time[start:stop], ~loaded[start:stop], _OVERHANG):
            if (
                time[start + last - 1] - time[start + first] >= _OVERHANG
                and unsupported[start + first : start + last].any()
            ):
                span = widened(time, start, stop, MARGIN)
                doubtful = np.ones(span.stop - span.start, bool)
                for begin, end in episodes(time[span], balanced[span] & loaded[span], 0):
                    doubtful[begin:end] = time[span][end - 1] - time[span][begin] < _SETTLED
                for begin, end in runs(doubtful):
                    doubtful[begin:end] = unsupported[span][begin:end].any() or not loaded[span][begin:end].all()
                mark(reasons[span], doubtful, Validity.PARTLY_ON_PLATE)
                break


def foot_findings(foot: Foot, time: Floats, reasons: Reasons) -> list[Finding]:
    causes = {
        Validity.NO_FORCE_DATA: "may be on the ground, with no forces given,",
        Validity.OFF_PLATES: "is on the ground without a measured force",
        Validity.PARTLY_ON_PLATE: "is only partly on the plates",
        Validity.TWO_FEET_ON_PLATE: "shares a plate with another foot",
    }
    return [
        warn(
            reason.value,
            f"{foot.body!r} {cause} in {describe_frames(time, flags)}; its leg has no moments there.",
            int(flags.sum()),
            "frames",
        )
        for reason, cause in causes.items()
        if (flags := reasons == reason).any()
    ]
