"""States a chain's task for the core, and brings targets into the form that it takes."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Flags, Floats, as_floats, broadcast_batches
from ...base.engine import core
from ...base.errors import InputError
from ...kinematics.chains import Chain

_ORIENTATIONS = {
    "position": core.Orientation.FREE,
    "pose": core.Orientation.WHOLE,
    "orientation": core.Orientation.WHOLE,
}


def pose_problem(chain: Chain, *, loops_only: bool = False) -> core.PoseProblem:
    model, upright = chain.model, np.eye(3).ravel().tolist()
    model.structure.require_constraints("pose IK")
    tasks = []
    for task in () if loops_only else chain.tasks:
        orientation = _ORIENTATIONS.get(task.match, core.Orientation.AXIS)
        tasks.append((task.frame, task.has_position, orientation, task.basis.ravel().tolist(), -1))
    for n in chain.closures:
        first, is_weld = len(model.frame_names) + 2 * n, model.structure.description.closures[n].is_weld
        tasks.append((first, True, core.Orientation.WHOLE if is_weld else core.Orientation.FREE, upright, first + 1))

    unknowns = []
    for v, at, spread in zip(chain.moving, chain.positions, chain.spreads, strict=True):
        lower, upper = (-math.inf, math.inf) if at is None else (float(model.lower[at]), float(model.upper[at]))
        unknowns.append((v, lower, upper, at in chain.turning, spread))
    held = [name in chain.held for name in model.coordinate_names]
    lower_limits, upper_limits = np.where(held, -np.inf, model.lower), np.where(held, np.inf, model.upper)
    return core.PoseProblem(
        model.structure.tree, tasks, unknowns, lower_limits.tolist(), upper_limits.tolist(), chain.length
    )


def as_poses(chain: Chain, target: ArrayLike) -> Floats:
    """Fill a point or a rotation out to a pose, where the rest does not count. The core checks the result."""
    array = as_floats(target, "target")
    if array.shape[-1:] == (3,) and all(task.match == "position" for task in chain.tasks):
        poses = np.tile(np.eye(4), (*array.shape[:-1], 1, 1))
        poses[..., :3, 3] = array
    elif array.shape[-2:] == (3, 3) and not any(task.has_position for task in chain.tasks):
        poses = np.tile(np.eye(4), (*array.shape[:-2], 1, 1))
        poses[..., :3, :3] = array
    else:
        return array
    return poses


def flatten(
    chain: Chain, target: ArrayLike, start: ArrayLike, stacked: bool = False
) -> tuple[tuple[int, ...], Floats, Floats]:
    """The common batch shape, and the targets and starts with that as one axis."""
    trailing = (len(chain.tasks), 4, 4)[not stacked :]
    poses, starts = as_floats(target, "target", trailing), as_floats(start, "start", (chain.model.nq,))
    batch = broadcast_batches(target=poses.shape[: -len(trailing)], start=starts.shape[:-1])
    count = math.prod(batch)
    return (
        batch,
        np.broadcast_to(poses, batch + trailing).reshape(count, *trailing),
        np.broadcast_to(starts, (*batch, chain.model.nq)).reshape(count, chain.model.nq),
    )


def with_gaps_filled(
    chain: Chain, target: ArrayLike, start: ArrayLike, stacked: bool = False
) -> tuple[Floats, Flags] | None:
    """A batch of targets, in which the start's own pose replaces each that is not finite; and which those are."""
    try:
        batch, targets, starts = flatten(chain, target, start, stacked)
    except InputError:
        return None
    gaps = np.asarray(~np.isfinite(targets).all(axis=tuple(range(1, targets.ndim))))
    if not (batch and gaps.any() and np.isfinite(starts).all()):
        return None
    model, filled = chain.model, targets.reshape(len(starts), -1, 4, 4).copy()
    for n, task in enumerate(chain.tasks):
        filled[gaps, n] = model.structure.tree.pose(np.clip(starts[gaps], model.lower, model.upper), task.frame)
    return filled.reshape(batch + targets.shape[1:]), gaps.reshape(batch)
