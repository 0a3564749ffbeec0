"""The worst moments of a trajectory for what depends on its path alone."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Floats, as_floats
from ...base.errors import InputError
from ...collision.scene import CollisionScene
from ...kinematics.chains import Chain
from ...numerics.lie import so3_log
from ..setup.robot import Robot
from .demands import CHUNK
from .laws import subdivide
from .paths import JointPath
from .trajectory import Motion, Trajectory

Measure = Callable[[Motion], Floats]

_STEP = 0.01  # rad or m: the furthest that the joints go from one sample to the next.
_SAG = 2e-5  # rad or m: the furthest that the path strays from the straight line between two.
_CANDIDATES = 12
_ZOOMS = 7
_BETWEEN = np.maximum(1 - np.abs(np.linspace(0, 2, 9) - [[0], [1], [2]]), 0)  # Makes nine times of three.


class Search:
    """Samples a path densely, and then looks ever closer at the highest peaks among the samples."""

    def __init__(self, trajectory: Trajectory) -> None:
        self.trajectory, curve = trajectory, trajectory.path._curve
        h = np.diff(curve.breaks)[:, None]
        slope, half_bend, cubic = np.abs(curve.pieces[:, 1:]).transpose(1, 0, 2)
        travel, sag = h * (slope + h * (half_bend + h * cubic)), h**2 * (half_bend + 3 * h * cubic) / 4
        parts = np.maximum(travel / _STEP, np.sqrt(sag / _SAG)).max(axis=1)
        self.time = trajectory._law.passes(subdivide(curve.breaks, np.maximum(np.ceil(parts), 2).astype(np.intp)))

    def highest(self, measure: Measure, also: ArrayLike = ()) -> tuple[float, float]:
        """The time and the value of a measure's highest peak. `also` has more times to sample."""
        time = np.union1d(self.time, also)
        values = np.concatenate([measure(self.trajectory.at(time[i : i + CHUNK])) for i in range(0, len(time), CHUNK)])
        beside = np.pad(values, 1, constant_values=-np.inf)
        peaks = np.flatnonzero((values >= beside[:-2]) & (values >= beside[2:]))
        peaks = peaks[np.argsort(-values[peaks], kind="stable")[:_CANDIDATES]]
        around, rows = time[np.clip(peaks[:, None] + [-1, 0, 1], 0, len(time) - 1)], np.arange(len(peaks))[:, None]
        for _ in range(_ZOOMS):
            grid = around @ _BETWEEN
            values = measure(self.trajectory.at(grid.ravel())).reshape(grid.shape)
            around = grid[rows, np.clip(values.argmax(axis=1)[:, None] + [-1, 0, 1], 0, 8)]
        return float(grid.flat[values.argmax()]), float(values.max())


def extreme_positions(path: JointPath) -> tuple[Floats, Floats]:
    """s and q, each (2, nq), where each joint is lowest and highest: at a break, or where its slope is zero."""
    curve = path._curve
    c0, c1, c2, c3 = curve.pieces.transpose(1, 0, 2)
    h = np.diff(curve.breaks)[:, None]
    with np.errstate(all="ignore"):
        pivot = -(c2 + np.copysign(np.sqrt(c2**2 - 3 * c1 * c3), c2))
        x = np.clip(np.nan_to_num([0 * c0, 0 * c0 + h, pivot / (3 * c3), c1 / pivot]), 0, h)
    q, s = ((c0 + x * (c1 + x * (c2 + x * c3))).reshape(-1, c0.shape[1]), x + curve.breaks[:-1, None])
    rows = np.array([q.argmin(axis=0), q.argmax(axis=0)])
    return np.take_along_axis(s.reshape(q.shape), rows, axis=0), np.take_along_axis(q, rows, axis=0)


def tool_poses(robot: Robot, q: Floats) -> Floats:
    return robot.model.structure.tree.pose(q, robot.model.structure.frame(robot.frame))


def condition(chain: Chain, motion: Motion) -> Floats:
    values = np.linalg.svd(chain.jacobian(motion.q), compute_uv=False)
    return values[:, 0] / np.maximum(values[:, chain.rank - 1], 1e-16)


def path_error(chain: Chain, reference: Callable[[Floats], ArrayLike], turning: bool) -> Measure:
    """The tool's distance or angle from the reference; -1 where that sets none."""
    task = chain.tasks[0]

    def measure(motion: Motion) -> Floats:
        wanted, actual = (
            as_floats(reference(motion.s), "the reference"),
            chain.model.structure.tree.pose(motion.q, task.frame),
        )
        if wanted.shape != actual.shape:
            raise InputError(f"the reference has shape {wanted.shape}", "Return one 4x4 pose for each s.")
        given, error = np.isfinite(wanted).all(axis=(1, 2)), np.full(len(actual), -1.0)
        wanted, actual = wanted[given], actual[given]
        if not turning:
            if task.has_position:
                error[given] = np.linalg.norm(wanted[:, :3, 3] - actual[:, :3, 3], axis=1)
        elif task.match.endswith("axis"):
            apart = np.linalg.norm((wanted - actual)[:, :3, :3] @ task.axis, axis=1)
            error[given] = 2 * np.arcsin(np.minimum(apart / 2, 1.0))
        elif task.match != "position":
            error[given] = np.linalg.norm(so3_log(wanted[:, :3, :3].swapaxes(1, 2) @ actual[:, :3, :3]), axis=1)
        return error

    return measure


def nearest_approach(search: Search, scene: CollisionScene, clearance: float) -> float:
    """The time of the least distance. The lines between samples are swept too, so that no thin obstacle is missed."""
    suspects = []
    for first in range(0, len(search.time) - 1, CHUNK):
        motion = search.trajectory.at(search.time[first : first + CHUNK + 1])
        sweep = scene.check_segment(motion.q[:-1], motion.q[1:], clearance)
        hit = ~sweep.free & (sweep.fraction > 0)
        share = sweep.fraction[hit, None] + (1 - sweep.fraction[hit, None]) * [0.0, 0.001, 0.004, 0.016, 0.06, 0.25]
        suspects.append((motion.s[:-1][hit, None] + share * np.diff(motion.s)[hit, None]).ravel())
    also = search.trajectory._law.passes(np.concatenate(suspects))
    return search.highest(lambda motion: -scene.clearance(motion.q), also)[0]
