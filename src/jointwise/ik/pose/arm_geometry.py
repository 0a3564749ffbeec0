"""The axes of a chain of hinges, and the patterns among them that allow a closed form."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from ...base.arrays import Floats
from ...kinematics.chains import Chain
from ...numerics.lie import se3_exp
from .paden_kahan import cross

NEARLY_IDEAL = 0.01  # Rad, or shares of the arm's size: up to here an arm is solved as ideal, and then refined.
IDEAL = 1e-9


@dataclass(frozen=True, eq=False)
class Axes:
    """Where the hinges and the frame are at some configurations, in the world."""

    directions: Floats  # (..., hinges, 3)
    points: Floats  # (..., hinges, 3)
    pose: Floats  # (..., 4, 4)

    def tilt(self, first: int, end: int) -> float:
        """How far some hinges in a row are from parallel, rad."""
        return float(self._sines(first, end).max())

    def miss(self, first: int) -> float:
        """How far three hinges in a row are from meeting: the most by which their nearest point misses one, m."""
        three = slice(first, first + 3)
        directions, points = self.directions[..., three, :, None], self.points[..., three, :, None]
        across = np.eye(3) - directions * directions.swapaxes(-1, -2)
        if self._sines(first, first + 3).min(initial=1) < 0.05:
            return np.inf
        point = np.linalg.solve(across.sum(axis=-3), (across @ points).sum(axis=-3))
        return float(np.linalg.norm(across @ (points - point[..., None, :, :]), axis=-2).max(initial=0))

    def _sines(self, first: int, end: int) -> Floats:
        row = self.directions[..., first:end, :]
        return np.linalg.norm(cross(row[..., :-1, :], row[..., 1:, :]), axis=-1)


def axes_at(chain: Chain, q: Floats) -> Axes:
    tree, frame = chain.model.structure.tree, chain.tasks[0].frame
    screws = tree.jacobian(q, frame, 1)[..., chain.moving].swapaxes(-1, -2)
    return Axes(screws[..., 3:], cross(screws[..., 3:], screws[..., :3]), tree.pose(q, frame))


def is_hinged(chain: Chain) -> bool:
    """Whether each coordinate simply turns all that follows it about one line."""
    names = [chain.model.velocity_names[v] for v in chain.moving]
    if (
        chain.closures
        or len(chain.tasks) > 1
        or not names
        or not chain.model.structure.angles.periodic.issuperset(names)
    ):
        return False
    start, angles = chain.probes[0], np.linspace(0.7, 1.9, len(names))
    axes, moved = axes_at(chain, start), start.copy()
    moved[chain.positions] += angles
    screws = np.concatenate([cross(axes.points, axes.directions), axes.directions], axis=-1)
    predicted = reduce(np.matmul, se3_exp(screws * angles[:, None])) @ axes.pose
    is_unit = np.allclose(np.linalg.norm(axes.directions, axis=-1), 1, rtol=0, atol=IDEAL)
    return is_unit and np.allclose(predicted, axes_at(chain, moved).pose, rtol=0, atol=IDEAL * max(chain.length, 1))
