"""The closed form for planar arms. Angles are measured from the start."""

import numpy as np

from ...base.arrays import Floats
from ...numerics.transforms import apply, rotate
from .arm_geometry import Axes
from .paden_kahan import cross, paden_kahan_1, paden_kahan_3, turn


def planar_angles(axes: Axes, targets: Floats) -> tuple[Floats, Floats]:
    """Both elbows of two or three parallel hinges, (n, 2, hinges), and how far the wrist is from the first, (n,)."""
    directions, points = axes.directions.swapaxes(0, 1)[:, :, None], axes.points.swapaxes(0, 1)[:, :, None]
    motion = (targets @ np.linalg.inv(axes.pose))[:, None]
    wrist = points[2] if len(points) == 3 else axes.pose[:, None, :3, 3]
    goal = apply(motion, wrist)
    level = points[0] + directions[0] * np.sum(directions[0] * (wrist - points[0]), axis=-1, keepdims=True)
    radius = np.linalg.norm(cross(directions[0], goal - level), axis=-1)
    elbow = paden_kahan_3(directions[1], wrist, level, radius, through=points[1], nearest=True)[:, 0]
    bent = points[1] + turn(directions[1], elbow, wrist - points[1])
    shoulder = paden_kahan_1(directions[0], bent, goal, through=points[0], nearest=True)
    angles = [np.where(radius > 1e-9, shoulder, 0.0), elbow]
    if len(points) == 3:
        probe = _perpendicular(directions[2])
        rest = turn(directions[1], -elbow, turn(directions[0], -angles[0], rotate(motion, probe)))
        angles.append(paden_kahan_1(directions[2], probe, rest, nearest=True))
    return np.stack(angles, axis=-1), radius[:, 0]


def _perpendicular(direction: Floats) -> Floats:
    return cross(direction, np.eye(3)[np.abs(direction).argmin(axis=-1)])
