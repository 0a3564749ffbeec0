"""Where the root is, which sensors of orientation do not measure: from the lowest foot, taken to rest on the floor."""

from dataclasses import replace

import numpy as np

from ...base.references import OrientationData
from ...base.trial import MarkerData
from ...ik.markers.fit import solve_markers
from ...kinematics.poses import forward_kinematics
from ...model.description import Marker
from ...model.model import Model
from ...numerics.transforms import ORIGIN
from ..lab.feet import find_feet, up_direction

ANCHOR = "root position (inferred)"


def with_anchor(model: Model, sensors: OrientationData) -> tuple[Model, MarkerData]:
    """The model with one more marker, at its root's origin; and a path for that."""
    root = next(
        (joint.child for joint in model.structure.joints if joint.child in model.structure.root_bodies),
        model.structure.joints[0].child,
    )
    fit = solve_markers(model, None, None, (), free_heading=True, orientations=sensors, blank_gaps=False)
    path, up = forward_kinematics(model, fit.q, root)[:, :3, 3], up_direction(model)
    if feet := find_feet(model, sensors.time, fit.q):
        ends, frames = np.concatenate([foot.ends for foot in feet], axis=1), np.arange(len(path))
        lowest = (ends @ up).argmin(axis=1)
        slip = np.cumsum(np.diff(ends, axis=0, prepend=ends[:1])[frames, lowest], axis=0)
        path = path - slip + np.outer(slip @ up - ends[frames, lowest] @ up, up)
    markers = (*model.structure.description.markers, Marker(ANCHOR, root, ORIGIN))
    return Model(replace(model.structure.description, markers=markers)), MarkerData(
        sensors.time, [ANCHOR], path[:, None]
    )
