"""Theia3D's segment poses as points, so that they are fitted like markers. Its x is to the right, y forward, z up."""

from pathlib import Path

import numpy as np

from ...base.errors import FileFormatError, listing
from ...base.findings import info
from ...base.recording import SegmentPoses
from ...base.trial import MarkerData
from ...numerics.transforms import apply, rotate

_NEEDED = ("pelvis", *(f"{side}_{name}" for side in "rl" for name in ("thigh", "shank", "foot", "toes")))
_ARM = 0.06  # m; a point lies this far from its joint's centre.
_HEEL = -0.26  # Of the way from the ankle to the toes' joint.
# By site: the segment that carries it, the one at whose origin it lies, and its offset in `_ARM`s; x is outwards.
_SIDED = {
    "hip": ("pelvis", "thigh", (0, 0, 0)),
    "asis": ("pelvis", "thigh", (0.5, 1, 1.3)),
    "psis": ("pelvis", "thigh", (-0.7, -2, 1.3)),
    "knee_lateral": ("thigh", "shank", (1, 0, 0)),
    "knee_medial": ("thigh", "shank", (-1, 0, 0)),
    "thigh": ("thigh", "thigh", (0, 2, -2)),
    "ankle_lateral": ("shank", "foot", (1, 0, 0)),
    "ankle_medial": ("shank", "foot", (-1, 0, 0)),
    "shank": ("shank", "shank", (0, 2, -2)),
    "toe": ("foot", "toes", (0, 0, 0)),
    "foot": ("foot", "toes", (1, 0, 0)),
    "shoulder": ("torso", "uarm", (0, 0, 0)),
    "elbow_lateral": ("uarm", "larm", (1, 0, 0)),
    "elbow_medial": ("uarm", "larm", (-1, 0, 0)),
    "wrist": ("larm", "hand", (0, 0, 0)),
}
_MIDLINE = {
    "c7": ("torso", (0, -1, 0)),
    "notch": ("torso", (0, 1, 0)),
    "trunk": ("torso", (0, 0, -4)),
    "head1": ("head", (1, 1, 1)),
    "head2": ("head", (-1, 1, 1)),
    "head3": ("head", (0, -1, 1)),
}


def segment_points(segments: SegmentPoses, path: Path) -> MarkerData:
    poses, points = segments.poses, {}
    if missing := [name for name in _NEEDED if name not in poses or np.isnan(poses[name]).all()]:
        cause = f"the file has the poses of {listing(poses, 30)}, and lacks {listing(missing)}"
        raise FileFormatError(cause, "Export Theia3D's whole skeleton, or give a trial with markers.", path=path)
    for side, sign in ("r", 1), ("l", -1):
        for site, (carrier, joint, offset) in _SIDED.items():
            pose, origin = poses.get(carrier, poses.get(f"{side}_{carrier}")), poses.get(f"{side}_{joint}")
            if pose is not None and origin is not None and np.isfinite(pose + origin).any():
                at = np.nanmedian(rotate(pose.swapaxes(1, 2), (origin - pose)[:, :3, 3]), axis=0)
                points[f"{side}_{site}"] = apply(pose, at + _ARM * np.multiply(offset, (sign, 1, 1)))
                if site == "toe":
                    points[f"{side}_heel"] = apply(pose, at * (1, _HEEL, 1))
    points |= {site: apply(poses[name], _ARM * np.array(at)) for site, (name, at) in _MIDLINE.items() if name in poses}
    finding = info(
        "segment_poses", f"The poses of {len(poses)} segments in {path.name} are taken as {len(points)} points."
    )
    return MarkerData(
        segments.time, [f"pose_{name}" for name in points], np.stack([*points.values()], axis=1), [finding]
    )
