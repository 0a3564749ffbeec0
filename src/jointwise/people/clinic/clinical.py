"""A trial as a gait laboratory reports it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ...base.arrays import Floats, Indices, in_pieces, read_only
from ...base.errors import InputError
from ...kinematics.poses import forward_kinematics
from ...model.model import Model
from ...numerics.signals.splines import sample_times
from ...numerics.transforms import apply
from ..lab.feet import up_direction
from ..moments.net import JointMoments
from ..skeleton.limbs import Part
from ..trial.trial import Trial
from ..uncertainty.bands import ErrorBands
from .curves import clinical_angles, clinical_kinetics, nearest_coordinates
from .cycles import CycleCurves, CycleSampler, mean_cycle
from .differences import CurveDifference, Measured, difference_of
from .gait import Gait, GaitEvent, cycle_time, foot_off
from .norms import Norms, gait_profile
from .spatiotemporal import spatiotemporal
from .travel import ground_velocity, travel_turn, travel_velocity
from .variables import SIDES, VARIABLES


@dataclass(frozen=True, eq=False)
class ClinicalGait:
    """A trial's clinical variables. Keys are a variable and a side, as in "knee_flexion_r". NaN is unknown.

    Attributes:
        time: (n_frames,), s.
        curves: (n_frames,): angles in degrees, internal moments in N m/kg, and powers in W/kg.
        cycles: Over each side's own gait cycles, or over repetitions; empty if there are none.
        cycle_bands: (101, 2): the band of one cycle, from what a session shares and from what differs between strides.
        feet: By side, its body.
        foot_off: By side, in % of the cycle.
        spatiotemporal: As in the metrics.
        norms: If they were given.
        profile: Then the Gait Profile Score and its parts, as in the metrics.
    """

    time: Floats
    curves: dict[str, Floats]
    cycles: dict[str, CycleCurves]
    cycle_bands: dict[str, Floats]
    feet: dict[str, str]
    foot_off: dict[str, float]
    spatiotemporal: dict[str, Any]
    norms: Norms | None
    profile: dict[str, Any] | None
    _bands: ErrorBands | None = field(repr=False)
    _widths: dict[str, Floats] = field(repr=False)  # (kept, 2), in the frames that have bands.

    @cached_property
    def bands(self) -> dict[str, Floats]:
        """(n_frames,): half the width of the 95% band, for those that have one."""
        bands, widths = self._bands, self._widths.items()
        return {key: bands.in_all_frames(np.linalg.norm(parts, axis=1)) for key, parts in widths if bands}

    def compare(self, other: "ClinicalGait", *, same_session: bool) -> dict[str, CurveDifference]:
        """By variable and side: this trial's mean cycle less another's. It needs the bands of both.

        With `same_session`, the two share their markers and their model, so that those errors cancel.
        """
        if not isinstance(other, ClinicalGait):
            raise InputError(f"the other is a {type(other).__name__}", "Pass another analysis's `clinical`.")
        keys = (key for key in self.cycle_bands if key in other.cycle_bands)
        found = {key: difference_of(self._measured(key), other._measured(key), same_session) for key in keys}
        return {key: difference for key, difference in found.items() if difference}

    def compare_sides(self) -> dict[str, CurveDifference]:
        """By variable: the left side's mean cycle less the right's."""
        names = (name for name in VARIABLES if {f"{name}_l", f"{name}_r"} <= self.cycle_bands.keys())
        found = {name: difference_of(self._measured(f"{name}_l"), self._measured(f"{name}_r"), False) for name in names}
        return {name: difference for name, difference in found.items() if difference}

    def _measured(self, key: str) -> Measured:
        return Measured(self.cycles[key], *self.cycle_bands[key].T)


def describe_clinically(
    trial: Trial,
    parts: dict[str, Part],
    moments: JointMoments,
    gait: Gait,
    bands: ErrorBands | None,
    norms: Norms | None,
) -> ClinicalGait:
    """`moments` and `bands` have the trial's `rows` only."""
    model, rows, time, stride = trial.model, trial.rows, moments.time, cycle_time(gait.strides)
    turn, q = travel_turn(model, trial.feet, trial.fit.time, trial.q, stride)[rows], trial.shown[rows]
    names = [*clinical_angles(model, parts, q[:1], turn[:1])]

    def angles(poses: Floats, frames: Indices | slice) -> Floats:
        return np.transpose([*clinical_angles(model, parts, poses, turn[frames]).values()])

    curves = dict(zip(names, in_pieces(lambda piece: angles(q[piece], piece), len(q)).T, strict=True))
    curves |= clinical_kinetics(model, parts, moments)
    widths = {}  # In the frames that have bands.
    if bands:
        widths = dict(zip(names, bands.kept_parts_of(angles, q).transpose(2, 0, 1), strict=True))
        per_kg = bands.kept_moment_parts / (model.total_mass or np.nan)
        widths |= {key: per_kg[..., n] for key, n in nearest_coordinates(model, parts, moments.q).items()}
    for name in _unmeasured(trial, parts):
        curves[name] = np.full(len(time), np.nan)
    curves = {key: curves[key] for name in VARIABLES for side in SIDES if (key := f"{name}_{side}")}
    for curve in curves.values():
        read_only(curve)

    feet = {side: parts[f"foot_{side}"].body for side in SIDES}
    spans = {key: span for key in curves if len(span := gait.strides.get(feet[key[-1]], np.empty((0, 2))))}
    samplers = {side: CycleSampler(time, gait.strides[body]) for side, body in feet.items() if body in gait.strides}
    cycles = {key: samplers[key[-1]].curves(curves[key]) for key in spans}
    is_walk = bool(cycles) and not gait.repeats
    return ClinicalGait(
        time,
        curves,
        cycles,
        {
            key: mean_cycle(time, bands.in_all_frames(widths[key]), spans[key])
            for key in widths
            if bands and key in spans
        },
        feet,
        {
            side: off
            for side, body in feet.items()
            if is_walk and len(gait.strides[body])
            for off in foot_off(gait, body)
        },
        _steps(trial, feet, [] if gait.repeats else list(gait.events), stride),
        norms if is_walk else None,
        gait_profile({key: curve.mean for key, curve in cycles.items()}, norms) if norms and is_walk else None,
        bands,
        widths,
    )


def _unmeasured(trial: Trial, parts: dict[str, Part]) -> list[str]:
    """The angles that the model cannot have, or that only rest on an assumption."""
    model, names = trial.model, []

    def turns(part: Part) -> int:
        """How many the joints down to it have, from the one above it."""
        joints = [part.joint, *(joint for joint in model.structure.joints if joint.child == part.body)]
        moving = {name for joint in joints for name in joint.velocity_names} & model.structure.angles.turning
        return len(moving & {*model.velocity_names} - {*model.locked_names})

    for side in SIDES:
        hip, knee, ankle = (turns(parts[f"{name}_{side}"]) for name in ("thigh", "shank", "foot"))
        is_known = {
            "pelvic_tilt": trial.marker_set.kind != "video",
            "pelvic_obliquity": turns(parts["pelvis"]) == 3,
            "pelvic_rotation": turns(parts["pelvis"]) == 3,
            "hip_adduction": hip >= 2,
            "hip_rotation": hip == 3,
            "knee_varus": knee == 3,
            "knee_rotation": knee == 3,
            "ankle_dorsiflexion": ankle >= 1,
            "ankle_inversion": ankle >= 2 and f"ankle_inversion_{side}" not in model.locked_names,
            "foot_progression": ankle >= 1 and hip == 3,
        }
        names += [f"{name}_{side}" for name, flag in is_known.items() if not flag]
    return names


def _steps(trial: Trial, feet: dict[str, str], events: list[GaitEvent], stride: float) -> dict[str, Any]:
    model, clock = trial.model, sample_times(trial.fit.time)
    if len(clock) < 2:
        return spatiotemporal([], feet, clock, {}, np.zeros((1, 3)), up_direction(model))
    belt = np.outer(clock - clock[0], ground_velocity(trial.feet, clock))
    heels = {
        side: _heel(model, trial, side, body) - (belt if trial.has_positions else np.nan) for side, body in feet.items()
    }
    travel = travel_velocity(model, trial.feet, clock, trial.q, stride)
    return spatiotemporal(events, feet, clock, heels, travel, up_direction(model))


def _heel(model: Model, trial: Trial, side: str, body: str) -> Floats:
    """(frames, 3): its marker as fitted; or else the foot's origin."""
    markers = {marker.name: marker for marker in model.structure.description.markers if marker.body == body}
    marker = markers.get(trial.marker_set.label("heel", side) or "")
    return apply(forward_kinematics(model, trial.q, body), marker.location if marker else np.zeros(3))
