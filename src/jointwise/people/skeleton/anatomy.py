"""Joint centres and segment axes from the landmarks of a subject who stands. Y is up.

A segment's frame has its origin at its upper joint, x forward, y up along it, and z to the right.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ...base.arrays import Floats
from ...base.errors import InputError, listing
from ...base.findings import Finding, info, warn
from ...numerics.transforms import rotation
from ..landmarks.pelvis import axes_from, hip_centres
from .standing import Standing

UP = np.array([0.0, 1.0, 0.0])
SIGNS = {"r": 1.0, "l": -1.0}
# Shares of the height (Drillis and Contini), for what no marker shows.
_LEG, _TRUNK, _SHOULDER, _UPPER_ARM, _FOREARM, _FOOT = 0.491, 0.345, 0.105, 0.165, 0.15, 0.152
_ARM_DROP, _ELBOW, _PELVIS = 0.023, 0.043, 0.055  # From the acromion to the joint; its width; up to the lumbar joint.
_TO_SHOULDERS = 0.78  # From the ankles; key points put the hips lower than they are, so their legs alone mislead.
_WIDTHS = {"knee": 0.11, "ankle": 0.075}  # Of the leg's length, from the anterior spine to the ankle.
_MARKER = 0.014  # m, the usual diameter
_HEEL_UP = np.radians(12)  # A heel marker is put no higher above the toe's than this, on a foot that lies flat.
_POSSIBLE = (0.6, 1.6)  # The thigh's length over the shank's.


@dataclass(frozen=True, eq=False)
class Segment:
    origin: Floats
    axes: Floats
    length: float  # m, to its next joint; of a foot, from heel to toe tip

    def local(self, point: Floats) -> Floats:
        return (point - self.origin) @ self.axes


@dataclass(eq=False)
class Anatomy:
    standing: Standing
    sizes: Mapping[str, float]  # m, as measured on the subject
    knee_turns: Mapping[str, float]  # rad, by side, about the thigh: from the wand's plane to the knee's axis
    height: float = 0.0
    segments: dict[str, Segment] = field(default_factory=dict)  # Named as by `Site.segment`.
    findings: list[Finding] = field(default_factory=list)


def find_anatomy(
    standing: Standing, sizes: Mapping[str, float], feet_flat: bool | None, knee_turns: Mapping[str, float]
) -> Anatomy:
    anatomy = Anatomy(standing, sizes, knee_turns)
    with np.errstate(all="ignore"):
        hips = _pelvis(anatomy)
        guesses = [guess for side, hip in hips.items() for guess in _leg(anatomy, side, hip)]
        lengths = np.array(
            [[anatomy.segments[f"{name}_{side}"].length for name in ("thigh", "shank")] for side in "rl"]
        )
        anatomy.height = _height(anatomy, float(lengths.sum(axis=1).mean()))
        lifted = [side for side in "rl" if not _foot(anatomy, side, feet_flat)]
        _upper_body(anatomy)
    _check(anatomy, lengths)
    if guesses:
        anatomy.findings.append(info("anatomy_assumed", f"No landmark shows {listing(dict.fromkeys(guesses))}."))
    if lifted and feet_flat is None:
        feet = " and ".join({"r": "right", "l": "left"}[side] for side in lifted)
        message = (
            f"The {feet} heel is raised in the standing pose, so the sole is taken to run from heel to toe marker."
        )
        anatomy.findings.append(info("heel_raised", f"{message} The setting `feet_flat` overrides that."))
    return anatomy


def _along(top: Floats, bottom: Floats, lateral: Floats) -> Segment:
    length = float(np.linalg.norm(top - bottom))
    up = (top - bottom) / length
    forward = np.cross(up, lateral)
    forward /= np.linalg.norm(forward)
    return Segment(top, np.column_stack([forward, up, np.cross(forward, up)]), length)


def _radius(anatomy: Anatomy) -> float:
    return anatomy.sizes.get("marker_diameter", _MARKER) / 2 * (anatomy.standing.known.kind == "markers")


def _pelvis(anatomy: Anatomy) -> dict[str, Floats]:
    """Returns the hips."""
    at, mean = anatomy.standing.at, anatomy.standing.mean
    right, left, back = at("asis", "r"), at("asis", "l"), mean(("psis", "r"), ("psis", "l"))
    back, given = at("sacrum") if back is None else back, [hip for side in "rl" if (hip := at("hip", side)) is not None]
    if right is None or left is None or back is None:
        axes, hips = axes_from(given[0] - given[1], np.cross(UP, given[0] - given[1])), np.array(given)
    else:
        legs = [anatomy.sizes[key] for side in "rl" if (key := f"leg_length_{side}") in anatomy.sizes]
        axes = axes_from(right - left, (right + left) / 2 - back)
        leg = float(np.mean(legs)) if legs else _leg_length(anatomy, "r")
        hips = np.array(given) if len(given) == 2 else hip_centres(right, left, back, leg, _radius(anatomy))
    anatomy.segments["pelvis"] = Segment(hips.mean(axis=0), axes, float(np.linalg.norm(hips[0] - hips[1])))
    return dict(zip("rl", hips, strict=True))


def _leg_length(anatomy: Anatomy, side: str) -> float:
    """From the anterior spine over the knee to the ankle."""
    names = ("asis", "hip"), ("knee_lateral", "knee"), ("ankle_lateral", "ankle")
    points = [next(p for name in pair if (p := anatomy.standing.at(name, side)) is not None) for pair in names]
    return anatomy.sizes.get(f"leg_length_{side}", float(np.linalg.norm(np.diff(points, axis=0), axis=1).sum()))


def _hinge(
    anatomy: Anatomy, joint: str, side: str, top: Floats, wand: str, outward: Floats, half: float
) -> tuple[Floats, Floats, str]:
    """A joint's centre, its axis outwards, and what had to be assumed.

    With only the lateral landmark, the centre lies `half` its width inside that, square to the bone, in the plane of
    the wand; or, with no wand, of `outward`.
    """
    at = anatomy.standing.at
    centre, lateral, medial = (at(f"{joint}{part}", side) for part in ("", "_lateral", "_medial"))
    if lateral is not None and medial is not None:
        return (lateral + medial) / 2, lateral - medial, ""
    if centre is not None or lateral is None:
        return np.asarray(centre), outward, ""
    marker, span = at(wand, side) if wand else None, float(np.linalg.norm(top - lateral))
    along, across = (top - lateral) / span, outward if marker is None else marker - lateral
    across = across - along * (across @ along)
    if np.linalg.norm(across) < 1e-3 * span or across @ outward < 0:  # A wand on the bone's line, or before it.
        marker, across = None, outward - along * (outward @ along)
    if joint == "knee":
        across = rotation(along.tolist(), anatomy.knee_turns.get(side, 0.0))[:3, :3] @ across
    centre = lateral + along * half**2 / span - across / np.linalg.norm(across) * half * np.sqrt(1 - (half / span) ** 2)
    return (
        centre,
        lateral - centre,
        f"the {joint}'s axis, so it is taken to be parallel to the one above" * (marker is None),
    )


def _leg(anatomy: Anatomy, side: str, hip: Floats) -> list[str]:
    """Returns what had to be assumed."""
    top, outward, guesses = hip, SIGNS[side] * anatomy.segments["pelvis"].axes[:, 2], []
    for segment, joint in ("thigh", "knee"), ("shank", "ankle"):
        width = anatomy.sizes.get(f"{joint}_width_{side}")
        half = (width or _WIDTHS[joint] * _leg_length(anatomy, side)) / 2 + _radius(anatomy)
        centre, axis, guess = _hinge(anatomy, joint, side, top, f"{segment}_wand", outward, half)
        if not width and all(anatomy.standing.at(name, side) is None for name in (joint, f"{joint}_medial")):
            guesses.append(f"the {joint}'s width, so it is taken from the leg's length")
        outward = axis if segment == "thigh" else outward  # The knee's rotation is zero in standing.
        anatomy.segments[f"{segment}_{side}"] = _along(top, centre, SIGNS[side] * outward)
        top, guesses = centre, guesses + [guess] * bool(guess)
    return guesses


def _height(anatomy: Anatomy, leg: float) -> float:
    stated, by_legs = anatomy.sizes.get("height"), leg / _LEG
    if (shoulders := anatomy.standing.mean(("shoulder", "r"), ("shoulder", "l"))) is not None:
        by_legs = (leg + float(np.linalg.norm(shoulders - anatomy.segments["pelvis"].origin))) / _TO_SHOULDERS
    if stated and not 0.8 < stated / by_legs < 1.25:
        message = f"The height is given as {stated:g} m, but the legs are those of {by_legs:.2f} m, which is used."
        anatomy.findings.append(warn("height_doubtful", message, stated, "m"))
        return by_legs
    return stated or by_legs


def _foot(anatomy: Anatomy, side: str, is_flat: bool | None) -> bool:
    """Returns whether it is taken to lie flat."""
    shank, at, mean = anatomy.segments[f"shank_{side}"], anatomy.standing.at, anatomy.standing.mean
    choices = [["toe"], ["met1", "met5"], ["big_toe", "small_toe"], ["big_toe"], ["met1"], ["met5"]]
    toe = next((p for names in choices if (p := mean(*((name, side) for name in names))) is not None), None)
    heel, ankle = at("heel", side), shank.origin - shank.length * shank.axes[:, 1]
    forward = shank.axes[:, 0] if heel is None or toe is None else toe - heel
    if anatomy.standing.known.kind == "poses":  # Its points are exact, and it need not stand.
        beside = np.asarray(at("foot", side)) - np.asarray(toe)
        anatomy.segments[f"foot_{side}"] = Segment(
            ankle, axes_from(SIGNS[side] * beside, forward), _FOOT * anatomy.height
        )
        return True
    if is_flat is None:
        is_flat = bool(abs(forward @ UP) < np.sin(_HEEL_UP) * np.linalg.norm(forward)) or heel is None
    axes = axes_from(np.cross(forward, UP), forward - UP * (forward @ UP) * is_flat)
    anatomy.segments[f"foot_{side}"] = Segment(ankle, axes, _FOOT * anatomy.height)
    return is_flat


def _upper_body(anatomy: Anatomy) -> None:
    """What has no landmarks is upright, or hangs."""
    at, mean, height, pelvis = anatomy.standing.at, anatomy.standing.mean, anatomy.height, anatomy.segments["pelvis"]
    shoulders = {}
    for side in "rl":
        joint, acromion = at("shoulder", side), at("acromion", side)
        if joint is not None or acromion is not None:
            shoulders[side] = np.asarray(joint if acromion is None else acromion - _ARM_DROP * height * UP)
    lateral = shoulders["r"] - shoulders["l"] if len(shoulders) == 2 else pelvis.axes[:, 2]
    top = mean(("c7", ""), ("notch", ""))
    top = np.mean([*shoulders.values()], axis=0) if top is None and len(shoulders) == 2 else top
    rise = UP if top is None else (top - pelvis.origin) / np.linalg.norm(top - pelvis.origin)
    neck, lumbar = (pelvis.origin + share * height * rise for share in (_TRUNK, _PELVIS))
    upright = _along(neck, lumbar, lateral)
    trunk = anatomy.segments["trunk"] = Segment(lumbar, upright.axes, upright.length)
    anatomy.segments["head"] = Segment(neck, trunk.axes, 0.14 * height)
    for side, sign in SIGNS.items():
        outward = sign * trunk.axes[:, 2]
        top = shoulders.get(side, neck + height * (_SHOULDER * outward - 2 * _ARM_DROP * rise))
        elbow = top - _UPPER_ARM * height * UP
        is_seen = any(at(name, side) is not None for name in ("elbow", "elbow_lateral"))
        if is_seen := is_seen and bool(anatomy.standing.following(f"upper_arm_{side}")):
            hang = next(p for name in ("elbow", "elbow_lateral") if (p := at(name, side)) is not None) - top
            outward = sign * np.cross(trunk.axes[:, 0], -hang) / np.linalg.norm(hang) + 0.1 * outward
            elbow, outward, _ = _hinge(anatomy, "elbow", side, top, "", outward, _ELBOW * height / 2 + _radius(anatomy))
        wrist = mean(("wrist_radial", side), ("wrist_ulnar", side))
        wrist = at("wrist", side) if wrist is None else wrist
        if wrist is None or not is_seen:
            wrist = elbow + (elbow - top) * _FOREARM * height / np.linalg.norm(elbow - top)
        bend = np.cross(elbow - top, wrist - elbow) / np.linalg.norm(elbow - top) / np.linalg.norm(wrist - elbow)
        axis = bend if np.linalg.norm(bend) > 0.25 and at("elbow_medial", side) is None else sign * outward
        anatomy.segments[f"upper_arm_{side}"] = _along(top, elbow, axis)
        anatomy.segments[f"forearm_{side}"] = _along(elbow, wrist, axis)


def _check(anatomy: Anatomy, lengths: Floats) -> None:
    """Labels that only look like a known set's give no human body."""
    pelvis, faults = anatomy.segments["pelvis"], []
    if not all(np.isfinite(segment.axes).all() for segment in anatomy.segments.values()):
        faults.append("some landmarks coincide")
    elif not (_POSSIBLE[0] < (ratios := lengths[:, 0] / lengths[:, 1])).all() or not (ratios < _POSSIBLE[1]).all():
        thighs, shanks = (f"{right:.2f} and {left:.2f} m" for right, left in lengths.T)
        faults.append(f"the thighs are {thighs} long, and the shanks {shanks}")
    elif not 0.5 < anatomy.height < 2.5:
        faults.append(f"the subject is {anatomy.height:.2g} m tall")
    elif pelvis.axes[:, 1] @ UP < 0 or any(
        anatomy.segments[f"foot_{side}"].axes[:, 0] @ pelvis.axes[:, 0] < -0.3 for side in "rl"
    ):
        faults.append("right and left, or front and back, seem to be exchanged")
    elif (anatomy.segments["shank_r"].origin - anatomy.segments["shank_l"].origin) @ pelvis.axes[:, 2] < 0:
        faults.append("the right knee is to the left of the left one")
    if faults:
        cause = f"the labels are taken for {anatomy.standing.known.name or 'the given sites'}, but then {faults[0]}"
        raise InputError(cause, "Check the labels and the unit, or give each label its site in the setting `labels`.")
