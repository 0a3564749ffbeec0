"""The subject's model from landmarks: the built-in skeleton, or a model that lacks the trial's markers."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...base.errors import InputError, listing
from ...base.findings import Finding, info, warn
from ...base.recording import Recording
from ...base.trial import MarkerData
from ...model.model import Model
from ..clinic.variables import SIDES
from ..lab.axes import to_y_up, turn_markers
from ..landmarks.sites import LOWER, SITES
from ..scaling.model import ScaledModel
from ..skeleton.anatomy import SIGNS, Anatomy, find_anatomy
from ..skeleton.built_in import built_in_model
from ..skeleton.in_motion import MOST_TURN, knee_turns, with_head_checked, with_shoulders_as_moving
from ..skeleton.inertia import usual_mass
from ..skeleton.limbs import find_parts
from ..skeleton.standing import find_standing, seen_labels
from .settings import Settings

_SIDED_SIZES = ("leg_length", "knee_width", "ankle_width")


@dataclass(frozen=True, eq=False)
class Calibration:
    anatomy: Anatomy
    source: Path  # The trial that it is from.
    own: Path | None  # The user's model.

    def model(self, mass: float | None) -> ScaledModel:
        mass = mass or usual_mass(self.anatomy)
        if self.own is None:
            return built_in_model(self.anatomy, mass, self.source)
        from ..skeleton.own_model import own_model  # Here, so that a run with no model starts sooner.

        return own_model(self.own, self.anatomy, mass)


def lacks_markers(model: Model, static: MarkerData) -> bool:
    """It is a person's, and under half of its pelvis and legs' segments have two of the trial's markers."""
    seen, parts = {label.casefold() for label in seen_labels(static)}, find_parts(model)
    bodies = [marker.body for marker in model.structure.description.markers if marker.name.casefold() in seen]
    lower = [part.body for name, part in parts.items() if name.split("_")[0] in LOWER]
    return bool(parts) and 2 * sum(bodies.count(body) >= 2 for body in lower) < len(lower)


def calibrate(
    own: Path | None,
    source: Path,
    static: MarkerData | None,
    motion: MarkerData,
    recordings: list[Recording],
    settings: Settings,
    findings: list[Finding],
) -> Calibration:
    """The sizes of later `recordings` come before those of earlier ones, and the settings' before both."""
    labels = {label: SITES.get(site) for label, site in (settings.labels or {}).items()}
    present = {name.casefold() for name in (static or motion).names}
    if absent := [label for label in labels if label.casefold() not in present]:
        raise InputError(f"the setting `labels` names {listing(absent)}, which the trial lacks", "Check the spelling.")
    standing = find_standing(static, motion, labels, findings)
    sizes = {name: size for recording in recordings for name, size in recording.sizes.items()}
    sizes |= {name: size for name in ("height", "marker_diameter") if (size := getattr(settings, name))}
    sizes |= {f"{name}_{side}": size for name in _SIDED_SIZES for side in "rl" if (size := getattr(settings, name))}
    standing, motion = standing.turned(turn := to_y_up(settings.up or standing.up)), turn_markers(motion, turn)
    standing = with_head_checked(with_shoulders_as_moving(standing, motion), motion, findings)
    anatomy, turns = find_anatomy(standing, sizes, settings.feet_flat, {}), dict[str, float]()
    for _ in range(2 * settings.fit_knee_axes):  # The knee's centre moves with its axis.
        more = knee_turns(built_in_model(anatomy, usual_mass(anatomy), source).model, standing, motion)
        turns = {side: float(np.clip(turns.get(side, 0) + by, -MOST_TURN, MOST_TURN)) for side, by in more.items()}
        anatomy = find_anatomy(standing, sizes, settings.feet_flat, turns)
    if turns:
        by_side = listing(f"{SIDES[side].lower()} {np.degrees(by * SIGNS[side]):+.0f}" for side, by in turns.items())
        message = f"With no medial marker, the knees' axes are turned inwards to suit the motion: {by_side} degrees."
        findings.append(info("knee_axes_fitted", message))
    known = standing.known
    landmarks = listing((f"{label} as {site}" for label, site in known.sites.items() if not site.only_tracks), 80)
    message = (
        f"The marker set is {known.name or 'as set'}. Its landmarks are {landmarks}; "
        f"{sum(site.only_tracks for site in known.sites.values())} more markers track the segments."
    )
    findings.append(info("marker_set_found", message, len(known.sites), "markers"))
    if not static and known.kind != "poses":
        message = "Without a static trial, the skeleton is calibrated on the frame in which the legs are straightest."
        findings.append(warn("calibrated_in_motion", message))
    return Calibration(anatomy, source, own)
