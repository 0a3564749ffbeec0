"""Closed forms for planar arms and for seven-axis arms with an elbow. Angles are measured from the start."""

import numpy as np

from ...base.arrays import Floats
from ...numerics.lie import so3_exp
from ...numerics.transforms import apply, rotate
from .arm_geometry import Axes
from .paden_kahan import cross, paden_kahan_1, paden_kahan_2, paden_kahan_3, turn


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


def swivel_of(axes: Axes) -> Floats:
    """The elbow's angle about the line from shoulder to wrist; at 0 it is on the side where the first axis points."""
    shoulder, elbow, wrist = _joints(axes)
    reach = wrist - shoulder
    reference, arm = _frame(reach, axes.directions[..., 0, :]), _arm_frame(axes, reach, elbow - shoulder)
    return paden_kahan_1(reach, reference[..., 1], arm[..., 1], nearest=True)


def swivel_angles(axes: Axes, targets: Floats, swivels: Floats) -> Floats:
    """The eight branches, (n, k * 8, 7), at each of the swivels, (n, k), for a spherical shoulder and wrist."""

    # Axes of what follows: target, swivel, elbow, shoulder, wrist.
    def lift(array: Floats) -> Floats:
        return array[:, None, None, None, None]

    axes = Axes(lift(axes.directions), lift(axes.points), lift(axes.pose))
    motion, hinge = lift(targets) @ np.linalg.inv(axes.pose), axes.directions[..., 3, :]
    shoulder, elbow, wrist = _joints(axes)
    goal = apply(motion, wrist) - shoulder
    bends = paden_kahan_3(hinge, wrist, shoulder, np.linalg.norm(goal, axis=-1), through=elbow, nearest=True)
    bend = bends.reshape(-1, 1, 2, 1, 1)
    reach = elbow + turn(hinge, bend, wrist - elbow) - shoulder
    swung = _frame(goal, axes.directions[..., 0, :]) @ so3_exp(swivels[:, :, None, None, None, None] * np.eye(3)[0])
    upper_arm = swung @ _arm_frame(axes, reach, elbow - shoulder).swapaxes(-1, -2)
    hand = (upper_arm @ so3_exp(hinge * bend[..., None])).swapaxes(-1, -2) @ motion[..., :3, :3]
    shape = (*swivels.shape, 2, 2, 2)
    angles = np.empty((*shape, 7))
    angles[..., :3] = _three_turns(axes.directions[..., :3, :], upper_arm)[:, :, :, 0, 0, :, None]
    angles[..., 3] = bend
    angles[..., 4:] = _three_turns(axes.directions[..., 4:, :], hand)[:, :, :, :, 0]
    return angles.reshape(len(angles), swivels.shape[1] * 8, 7)


def _joints(axes: Axes) -> tuple[Floats, Floats, Floats]:
    shoulder, wrist = axes.meeting(0)[0], axes.meeting(4)[0]
    hinge, point = axes.directions[..., 3, :], axes.points[..., 3, :]
    return shoulder, point + hinge * np.sum(hinge * (shoulder - point), axis=-1, keepdims=True), wrist


def _three_turns(directions: Floats, rotation: Floats) -> Floats:
    """Both sets of angles, (..., 2, 3), about three axes in turn that make a rotation."""
    first, second, third = np.moveaxis(directions, -2, 0)
    outer = paden_kahan_2(first, second, third, rotate(rotation, third), nearest=True)
    probe = _perpendicular(third)
    rest = turn(first[..., None, :], -outer[..., 0], rotate(rotation, probe)[..., None, :])
    rest = turn(second[..., None, :], -outer[..., 1], rest)
    last = paden_kahan_1(third[..., None, :], probe[..., None, :], rest, nearest=True)
    return np.concatenate([outer, last[..., None]], axis=-1)


def _arm_frame(axes: Axes, reach: Floats, upper_arm: Floats) -> Floats:
    """A straight arm has no side, so then it is the one to which the elbow would bend."""
    straight = np.linalg.norm(cross(reach, upper_arm), axis=-1, keepdims=True) < 1e-9
    return _frame(reach, np.where(straight, cross(axes.directions[..., 3, :], reach), upper_arm))


def _frame(along: Floats, side: Floats) -> Floats:
    """The rotation with its x along one vector, and its y towards another, or anywhere if they are parallel."""
    x = along + 1e-150
    x = x / np.linalg.norm(x, axis=-1, keepdims=True)
    z = cross(x, side)
    z = np.where(np.linalg.norm(z, axis=-1, keepdims=True) < 1e-12, _perpendicular(x), z)
    y = cross(z, x)
    y /= np.linalg.norm(y, axis=-1, keepdims=True)
    return np.stack(np.broadcast_arrays(x, y, cross(x, y)), axis=-1)


def _perpendicular(direction: Floats) -> Floats:
    return cross(direction, np.eye(3)[np.abs(direction).argmin(axis=-1)])
