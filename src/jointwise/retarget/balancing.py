"""Adjusts a motion over a whole trial: a path for the mass centre that keeps the zero-moment point under the soles, and
relief for the joints that are too weak.

With x the mass centre's place, the zero-moment point is x - (m z / F) x'' + e, where F is the floor's vertical force
and e comes from the change of angular momentum. With z, F and e as they are in the motion at hand, that is linear in x,
and the least shift that keeps it inside is a sparse quadratic programme.
"""

import numpy as np

from ..base.arrays import Floats
from ..kinematics.poses import center_of_mass
from ..numerics.signals.filters import lowpass
from ..robots.motions.support import Support
from .goals import Body

_SHARE = 0.5  # Of each sole is used. The rest is left for a controller.
_SMOOTH = 0.12  # s: a shift is worth as much as its second derivative times the square of this.
_EFFORT, _MOST_RELIEF = 0.9, 0.5  # The share of an effort limit that is used; and of a lean that is given up for it.
_OUTSIDE = 30.0  # What a zero-moment point beyond that share costs, against a shift as long.


def balanced_centre(support: Support, wanted: Floats) -> Floats:
    """(n, 2), as near to `wanted` as balance allows."""
    import piqp
    from scipy import sparse

    model, time = support.robot.loaded, support.samples.time
    count, step, weight = len(time), time[1] - time[0], model.total_mass * np.linalg.norm(model.gravity)
    centre = center_of_mass(model, support.samples.q)
    bend = (
        sparse.diags([1.0, -2.0, 1.0], [0, 1, 2], (count - 2, count), "csr")[
            np.clip(np.arange(count) - 1, 0, count - 3)
        ]
        / step**2
    )
    cutoff = min(8.0, 0.4 / step)
    lift = np.clip(lowpass(time, support.wrench[:, 2], cutoff), 0.3 * weight, None)
    to_point = sparse.eye(count) - sparse.diags(model.total_mass * centre[:, 2] / lift) @ bend
    # e is the change of angular momentum about the mass centre, over the vertical force.
    turning = support.wrench[:, 3:] - np.cross(centre, support.wrench[:, :3])
    offset = lowpass(time, np.column_stack([-turning[:, 1], turning[:, 0]]), cutoff) / lift[:, None]

    polygons = [support.edges(row, _SHARE) for row in range(count)]
    polygons = [edges[np.sort(np.unique(edges[:, :2].round(2), axis=0, return_index=True)[1])] for edges in polygons]
    rows, edges = np.repeat(np.arange(count), [len(each) for each in polygons]), np.vstack(polygons)
    if not len(rows):
        return wanted
    # The unknowns are the shifts along x and y, and each frame's excess.
    each = sparse.csr_matrix(to_point)[rows]
    limits = sparse.hstack(
        [*(sparse.diags(edges[:, axis]) @ each for axis in (0, 1)), -sparse.eye(count, format="csr")[rows]]
    )
    room = -edges[:, 2] - np.sum(edges[:, :2] * (to_point @ wanted + offset)[rows], axis=1)
    curved = _SMOOTH**4 * bend.T @ bend
    cost = sparse.block_diag([sparse.eye(count) + curved] * 2 + [_OUTSIDE**2 * sparse.eye(count)], "csc")
    slope = np.concatenate([*(curved @ wanted).T, np.zeros(count)])
    solver = piqp.SparseSolver()
    solver.setup(cost, slope, G=sparse.csc_matrix(limits), h_u=room)
    solver.solve()
    shift = solver.result.x[: 2 * count].reshape(2, count).T
    return wanted + shift if np.isfinite(shift).all() else wanted


def more_relief(body: Body, support: Support, relief: Floats, slower: float) -> Floats:
    """For `Body.pose_goals`. The load on a joint goes with the lean of what it carries, so that lean is cut as much."""
    from scipy.ndimage import gaussian_filter1d, maximum_filter1d

    time, robot, model = support.samples.time, body.robot, support.robot.model
    width = max(0.1 * slower / (time[1] - time[0]), 1)
    rows = np.arange(0, len(time), int(width / 2) + 1)
    usage = np.nan_to_num(np.abs(support.loads(rows, effort=np.inf).tau) / np.maximum(model.effort_limit, 1e-9))
    limbs = [
        (robot.pelvis, limb.links[1]) if n < 2 else (robot.chest, limb.links[1]) for n, limb in enumerate(robot.limbs)
    ]
    parts = [
        usage[:, body.joints_between(*links)].max(axis=1, initial=_EFFORT)
        for links in (*limbs, (robot.pelvis, robot.chest))
    ]
    excess = np.column_stack([np.interp(time, time[rows], 1 - _EFFORT / part) for part in parts])
    excess = gaussian_filter1d(maximum_filter1d(excess, int(3 * width), axis=0), width, axis=0)
    return np.minimum(relief + excess, _MOST_RELIEF)
