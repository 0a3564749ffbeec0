"""Straight lines of the tool through its targets, with blends at the corners."""

from itertools import accumulate

import numpy as np

from ...base.arrays import Flags, Floats
from ...numerics.lie import so3_exp, so3_log

_REVERSAL = 1.9  # Of the change in a unit direction. A blend there would be a cusp.
_SLIGHT_BEND = 0.5


def tool_steps(poses: Floats, lever: float) -> tuple[Floats, Floats]:
    """From each pose to the next: the shift and the turn in body axes, (n - 1, 6), and their joint length, m."""
    turns = so3_log(poses[:-1, :3, :3].swapaxes(1, 2) @ poses[1:, :3, :3])
    steps = np.hstack([np.diff(poses[:, :3, 3], axis=0), turns])
    return steps, np.linalg.norm(steps * np.repeat([1, lever], 3), axis=1)


def without_twist(rotations: Floats, axis: Floats) -> Floats:
    """Rotations, (n, 3, 3), that point an axis as these do, each by the least turn from the one before."""
    pointed = rotations @ axis
    normals = np.cross(pointed[:-1], pointed[1:])
    angles = np.arctan2(np.linalg.norm(normals, axis=1), np.sum(pointed[:-1] * pointed[1:], axis=1))
    # For a half turn any normal will do.
    normals += 1e-12 * rotations[:-1] @ np.cross(axis, np.eye(3)[np.abs(axis).argmin()])
    turns = so3_exp(normals * (angles / np.linalg.norm(normals, axis=1))[:, None])
    return np.array([*accumulate(turns, lambda rotation, turn: turn @ rotation, initial=rotations[0])])


class ToolLines:
    """The tool's pose as a function of u, the distance along the lines, in which a radian counts as `lever` metres.

    The position is linear and the rotation is about a fixed axis. Within a blend's reach of a corner the direction
    passes from one line's to the next's with continuous curvature, so that the corner itself is cut.
    """

    u: Floats  # (n,), of each target
    stops: Flags  # (n,): the corners that cannot be passed in motion, and both ends

    def __init__(self, poses: Floats, lever: float, blend: float | Floats, tolerance: float, stops: Flags) -> None:
        steps, lengths = tool_steps(poses, lever)
        self.poses, self.u = poses, np.concatenate([[0], np.cumsum(lengths)])
        rates = steps / lengths[:, None]
        self._before, self._after = np.vstack([rates[:1], rates]), np.vstack([rates, rates[-1:]])
        if not len(rates):
            self._before = self._after = np.zeros((1, 6))
        bend = np.linalg.norm((self._after - self._before) * np.repeat([1, lever], 3), axis=1)
        shorter = np.minimum(np.append(lengths, 0), np.append(0, lengths))
        # A curve through points that are L apart, and bend by b at each, sags from their chords by L b / 8.
        is_slight = (bend < _SLIGHT_BEND) & (shorter * bend / 8 < tolerance / 2)
        self.stops = stops | (shorter == 0) | (~is_slight & ((blend == 0) | (bend > _REVERSAL)))
        self._reach = np.where(self.stops, 0, np.minimum(blend, shorter / 2))

    def __call__(self, u: Floats) -> Floats:
        corner = np.searchsorted((self.u[1:] + self.u[:-1]) / 2, u)
        past, reach = u - self.u[corner], self._reach[corner]
        x = past / np.maximum(reach, 1e-300)
        inside = np.clip(x, -1, 1)
        # The distance gone along the second line: max(past, 0), with its kink smoothed to the second derivative.
        second = np.where(np.abs(x) < 1, reach * (inside + 1) ** 3 * (3 - inside) / 16, np.maximum(past, 0))
        step = self._before[corner] * (past - second)[..., None] + self._after[corner] * second[..., None]
        poses = self.poses[corner]
        poses[..., :3, 3] += step[..., :3]
        poses[..., :3, :3] = poses[..., :3, :3] @ so3_exp(step[..., 3:])
        return poses

    def place(self, u: float) -> float:
        """As a fractional index of the targets."""
        return float(np.interp(u, self.u, np.arange(len(self.u))))
