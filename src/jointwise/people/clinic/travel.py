"""The direction of travel, frame by frame, and a pelvis's angles relative to it."""

import numpy as np

from ...base.arrays import Floats, in_pieces
from ...kinematics.poses import forward_kinematics, jacobian
from ...model.model import Model
from ...numerics.averages import moving_mean
from ...numerics.signals.splines import sample_times
from ..lab.feet import Foot, joint_centre, up_direction

_TRAVELS = 0.15  # m/s; any slower, the subject stays in place.


def root_body(model: Model) -> str:
    return next(joint.child for joint in model.structure.joints if joint.child in model.structure.root_bodies)


def _over_a_stride(time: Floats, values: Floats, stride: float) -> Floats:
    """The mean over one stride around each frame, without NaN. Near the ends it is that of the nearest whole stride."""
    known = np.isfinite(values).all(axis=1)
    if known.sum() < 2:
        return np.zeros(values.shape)
    values = np.column_stack([np.interp(time, time[known], column[known]) for column in values.T])
    return moving_mean(values, round(stride / float(np.median(np.diff(time)))))


def ground_velocity(feet: list[Foot], time: Floats) -> Floats:
    """(3,), m/s: that of a treadmill's belt, or else zero."""
    parts = [np.gradient(foot.ends, time, axis=0)[foot.down] for foot in feet if len(time) > 1]
    resting = np.concatenate([np.empty((0, 3)), *parts])
    belt = np.median(resting, axis=0) if len(resting := resting[np.isfinite(resting).all(axis=1)]) else np.zeros(3)
    return belt * (np.linalg.norm(belt) > _TRAVELS)


def travel_velocity(model: Model, feet: list[Foot], time: Floats, q: Floats, stride: float) -> Floats:
    """(frames, 3), m/s: the root's over the ground, level, and averaged over a stride."""
    time, up = sample_times(time), up_direction(model)
    velocity = np.gradient(joint_centre(model, q, root_body(model)), time, axis=0) - ground_velocity(feet, time)
    velocity = _over_a_stride(time, velocity, stride)
    return velocity - np.outer(velocity @ up, up)


def travel_turn(model: Model, feet: list[Foot], time: Floats, q: Floats, stride: float) -> Floats:
    """(frames,), rad about the vertical: from the way that the default pose faces to the direction of travel.

    Of that direction and its quarter turns, it is the one that the subject faces, so that walking backwards or sideways
    is no turn. One who stays in place has the mean heading of the root.
    """
    if not feet or len(time) < 2:
        return np.zeros(len(time))
    up, body = up_direction(model), root_body(model)
    ahead = np.eye(3)[np.abs(up).argmin()]
    floor = np.column_stack([ahead := ahead - up * (ahead @ up), np.cross(up, ahead)])
    turned = forward_kinematics(model, q, body)[:, :3, :3] @ forward_kinematics(model, model.default_q, body)[:3, :3].T
    level = floor.T @ turned @ floor
    heading = np.column_stack([level[:, 0, 0] + level[:, 1, 1], level[:, 1, 0] - level[:, 0, 1]])
    facing = np.angle(_over_a_stride(sample_times(time), heading, stride) @ [1, 1j])
    velocity = travel_velocity(model, feet, time, q, stride) @ floor @ [1, 1j]
    drift = (np.angle(velocity) - facing + np.pi / 4) % (np.pi / 2) - np.pi / 4
    return facing + drift * np.clip(np.abs(velocity) / _TRAVELS - 1, 0, 1)


def turned_about(axis: Floats, angles: Floats, poses: Floats) -> Floats:
    """(frames, 3, 3): the axes of the poses, each turned by its angle about a unit axis."""
    axes, (cos, sin) = poses[:, :3, :3], (part(angles)[:, None, None] for part in (np.cos, np.sin))
    return cos * axes + sin * np.cross(axis[:, None], axes, axis=-2) + (1 - cos) * (np.outer(axis, axis) @ axes)


def turned_back(model: Model, q: Floats, turn: Floats) -> Floats:
    """q, with the root's angles as they are once it is turned back about the vertical."""
    angles = model.structure.angles
    columns = np.flatnonzero([name in angles.root & angles.turning for name in model.coordinate_names])
    if len(columns) != 3 or model.nq != model.nv or not turn.any():
        return q
    body, rows = root_body(model), np.flatnonzero(np.isfinite(q[:, columns]).all(axis=1))

    def solve(piece: slice) -> Floats:
        pose = np.tile(model.default_q, (len(rows[piece]), 1))
        start, pose[:, columns] = pose.copy(), q[np.ix_(rows[piece], columns)]
        target = turned_about(up_direction(model), -turn[rows[piece]], forward_kinematics(model, pose, body))
        pose = start
        for _ in range(12 * bool(len(rows))):  # Newton's method
            miss = np.cross(forward_kinematics(model, pose, body)[:, :3, :3], target, axis=1).sum(axis=2) / 2
            slopes = jacobian(model, pose, body)[:, 3:, columns]
            normal, pull = slopes.swapaxes(1, 2) @ slopes + 1e-9 * np.eye(3), slopes.swapaxes(1, 2) @ miss[..., None]
            pose[:, columns] += np.clip(np.linalg.solve(normal, pull)[..., 0], -0.7, 0.7)
            if np.abs(miss).max() < 1e-4:
                break
        return pose[:, columns]

    result = q.copy()
    result[:, columns] = np.nan
    result[np.ix_(rows, columns)] = in_pieces(solve, len(rows))
    return result
