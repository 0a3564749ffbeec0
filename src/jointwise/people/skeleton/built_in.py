"""The built-in skeleton as an OpenSim model.

It always has the same bodies and coordinates. One that the markers cannot show is locked at its standing value, and the
default pose is the subject's standing one.
"""

from pathlib import Path

import numpy as np

from ...base.findings import info, warn
from ...io.models.osim.document import as_document
from ...io.models.osim.reader import read_osim
from ...io.models.osim.writer import Freedom, OsimWriter
from ...io.text.xml import parse_xml
from ...model.model import Model
from ...numerics.transforms import ORIGIN, X, Y, Z, zxy_angles
from ..landmarks.sites import Site
from ..scaling.model import ScaledModel
from .anatomy import SIGNS, UP, Anatomy
from .inertia import inertias
from .standing import Standing

_BODIES = {"thigh": "femur", "shank": "tibia", "trunk": "torso", "upper_arm": "humerus"}
# By segment: its joint, its parent, and the joint's turns about z, x and y, each with its range in degrees.
_JOINTS = {
    "thigh": ("hip", "pelvis", {"flexion": (-60, 160), "adduction": (-80, 60), "rotation": (-80, 80)}),
    "shank": ("knee", "thigh", {"flexion": (-35, 170), "adduction": (-50, 50), "rotation": (-70, 70)}),
    "foot": ("ankle", "shank", {"dorsiflexion": (-85, 65), "inversion": (-60, 60), "rotation": (-80, 80)}),
    "trunk": ("lumbar", "pelvis", {"extension": (-110, 80), "bending": (-70, 70), "rotation": (-80, 80)}),
    "head": ("neck", "trunk", {"extension": (-90, 90), "bending": (-70, 70), "rotation": (-110, 110)}),
    "upper_arm": ("arm", "trunk", {"flexion": (-180, 270), "adduction": (-200, 80), "rotation": (-200, 200)}),
    "forearm": ("elbow", "upper_arm", {"flexion": (-25, 170), "adduction": (-60, 60), "pronation": (-190, 190)}),
}
_CENTRES = ("hip", "knee", "ankle", "shoulder", "elbow", "wrist")


def body_of(segment: str) -> str:
    kind, side = _split(segment)
    return _BODIES.get(kind, kind) + f"_{side}" * bool(side)


def _split(segment: str) -> tuple[str, str]:
    return (segment[:-2], segment[-1]) if segment[-2:] in ("_r", "_l") else (segment, "")


def _is_shown(standing: Standing, segment: str) -> tuple[bool, bool, bool]:
    """Whether the markers of the motion show each of the three turns of the joint above a segment."""
    kind, side = _split(segment)

    def count(name: str) -> int:
        """Of the markers that are off the segment's long axis."""
        return sum(site.name not in _CENTRES for site in standing.following(f"{name}_{side}"))

    here = standing.following(segment)
    has_trunk = len(standing.following("trunk")) >= 2
    if kind == "thigh":  # A straight leg of joint centres alone can spin freely.
        return True, True, count("thigh") + count("shank") + count("foot") > 0
    if kind == "shank":
        return True, (is_ball := count("thigh") >= 2 and count("shank") >= 2), is_ball
    if kind == "foot":
        return bool(here), len(here) >= 3, len(here) >= 2 and count("shank") >= 2
    if kind == "trunk":  # With only the hips, nothing shows the pelvis's tilt, and it follows the trunk.
        return (
            has_trunk and len({site.name for site in standing.following("pelvis")} - {"hip", "pelvis"}) > 0,
            has_trunk,
            has_trunk,
        )
    if kind == "head":
        return (has_trunk and len(here) >= 2,) * 3
    has_arm = has_trunk and bool(standing.following(f"upper_arm_{side}"))
    has_forearm = has_arm and bool(standing.following(f"forearm_{side}"))
    if kind == "upper_arm":
        return has_arm, has_arm, has_forearm or (has_arm and count("upper_arm") >= 2)
    return has_forearm, False, has_forearm and len(here) >= 2


def is_worn(standing: Standing, site: Site) -> bool:
    """The shoulders move on the trunk, so they track it only if too little else does."""
    rigid = [other for other in standing.following("trunk") if other.name not in ("acromion", "shoulder")]
    if site.name in ("acromion", "shoulder"):
        return len(rigid) < 3
    return _split(site.segment)[0] not in ("head", "upper_arm", "forearm") or any(_is_shown(standing, site.segment))


def built_in_model(anatomy: Anatomy, mass: float, path: Path) -> ScaledModel:
    """`path` is that of the trial that it is calibrated on."""
    standing, segments = anatomy.standing, anatomy.segments
    writer = OsimWriter("jointwise_skeleton", "jointwise's built-in skeleton, calibrated on one subject.")
    for name, part in inertias(anatomy, mass).items():
        writer.body(body_of(name), *part)
    pelvis, floor = segments["pelvis"], min(point @ UP for point in standing.points.values())
    level = np.cross(UP, pelvis.axes[:, 2])
    tilt = zxy_angles(
        np.array([level, UP, np.cross(level, UP)])
        @ pelvis.axes
        / [[np.linalg.norm(level)], [1], [np.linalg.norm(level)]]
    )
    root = [
        Freedom("pelvis_tilt", Z, (-120, 120), tilt[0]),
        Freedom("pelvis_list", X, (-85, 85), tilt[1]),
        Freedom("pelvis_rotation", Y),
        *(
            Freedom(f"pelvis_t{name}", axis, None, (pelvis.origin @ UP - floor) * axis[1])
            for name, axis in zip("xyz", (X, Y, Z), strict=True)
        ),
    ]
    writer.joint("ground_pelvis", None, "pelvis", ORIGIN, root)
    for name in sorted(
        segments.keys() - {"pelvis"},
        key=lambda name: (
            name.startswith(("trunk", "head", "upper", "fore")),
            _split(name)[1] == "l",
            [*_JOINTS].index(_split(name)[0]),
        ),
    ):
        (kind, side), segment = _split(name), segments[name]
        joint, above, turns = _JOINTS[kind]
        above, suffix, sign = (
            above if above in segments else f"{above}_{side}",
            f"_{side}" * bool(side),
            SIGNS.get(side, 1.0),
        )
        signs = np.array([-1.0 if kind == "shank" else 1.0, sign, sign])
        angles = zxy_angles(segments[above].axes.T @ segment.axes) * signs
        freedoms = []
        for (turn, span), axis, angle, is_shown in zip(
            turns.items(), signs[:, None] * [Z, X, Y], angles.tolist(), _is_shown(standing, name), strict=True
        ):
            start = 0.0 if is_shown and kind == "upper_arm" else angle  # Raised arms would start in gimbal lock.
            reach = min(span[0], np.degrees(start) - 10), max(span[1], np.degrees(start) + 10)
            freedoms.append(Freedom(f"{joint}_{turn}{suffix}", (axis + 0.0).tolist(), reach, start, not is_shown))
        writer.joint(joint + suffix, body_of(above), body_of(name), segments[above].local(segment.origin), freedoms)
    for label, site in standing.known.sites.items():
        if is_worn(standing, site):
            writer.marker(label, body_of(site.segment), segments[site.segment].local(standing.points[label]))
    text, findings = writer.text(), list(anatomy.findings)
    if not _is_shown(standing, "trunk")[1]:
        findings.append(
            info("trunk_unmarked", "The trunk has under two markers, so it is fixed upright on the pelvis.")
        )
    elif not _is_shown(standing, "trunk")[0]:
        message = (
            "Key points do not show the pelvis's tilt, so it follows the trunk, and hip flexion is from the trunk."
        )
        findings.append(warn("pelvis_follows_trunk", message))
    return ScaledModel(Model(read_osim(as_document(parse_xml(text, path)))), text, {}, {}, {}, tuple(findings), ())
