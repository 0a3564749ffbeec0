"""All the configurations in which the arm can be at a target."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Floats, Indices
from ...ik.pose.branches import solve_ik_all
from ...ik.pose.selection import turn_counts, with_all_turns
from ...ik.pose.solve import solve_ik
from ...ik.pose.solver import IKStatus
from .task import Break, Flaw, Task

MOST_CANDIDATES = 512  # Of a target.
_TARGETS_AT_ONCE = 64
_MOST_TURNED = 1_000_000  # An arm with more ways than this has enough without whole turns.
_EXTRA_STARTS = 400


@dataclass(frozen=True, eq=False)
class Candidates:
    usable: Floats  # (k, nq), with each branch at every legal turn
    rejected: Floats  # (r, nq)
    flaws: Indices  # (r,)


def list_candidates(task: Task, poses: Floats, rest: Floats, random: np.random.Generator) -> Iterator[Candidates]:
    """For each pose in turn. Joints that do not move the tool keep their values in `rest`."""
    for first in range(0, len(poses), _TARGETS_AT_ONCE):
        some = poses[first : first + _TARGETS_AT_ONCE]
        found = solve_ik_all(task.model, task.robot.frame, some, rest, match=task.match, axis=task.axis)
        for pose, q in zip(some, np.concatenate([found.q, found.rejected.q], axis=1), strict=True):
            listed = sort_out(task, pose, q[~np.isnan(q[:, 0])], rest)
            if not len(listed.usable):
                # A sample of a continuum may have missed its free part, and a rounded pose may be just off the arm's.
                nearest = solve_ik(task.model, task.robot.frame, pose, rest, match=task.match, axis=task.axis).q
                q, reached = task.solve(
                    pose, np.vstack([nearest, task.chain.scatter(rest[None], random, _EXTRA_STARTS)[0]])
                )
                q = task.chain.nearest_turns(q[reached], rest)
                q = q[np.unique(np.round(q, 2), axis=0, return_index=True)[1]]
                more = sort_out(task, pose, q, rest)
                listed = more if len(more.usable) or not len(listed.rejected) else listed
            yield listed


def sort_out(task: Task, pose: Floats, q: Floats, rest: Floats) -> Candidates:
    polished, reached = task.solve(pose, q)
    inside = np.clip(polished, task.model.lower, task.model.upper)
    q = np.where(
        (reached & (np.abs(inside - q).max(axis=1) < 1e-3) & (task.misses(inside, pose) < 0.25))[:, None], inside, q
    )
    flaws = task.flaws(q)
    turned = q[flaws == Flaw.NONE]
    if 0 < math.prod(turn_counts(task.chain)) * len(turned) <= _MOST_TURNED:
        turned = with_all_turns(task.chain, turned)
    turned = turned[~np.isnan(turned[:, 0])]
    nearest = np.argsort(np.linalg.norm(turned - rest, axis=1), kind="stable")[:MOST_CANDIDATES]
    return Candidates(turned[nearest], q[flaws != Flaw.NONE], flaws[flaws != Flaw.NONE])


def no_candidate(task: Task, found: Candidates, pose: Floats, place: int, rest: Floats) -> Break:
    """Why none is usable, by the one that comes nearest."""
    if len(q := found.rejected[found.flaws == Flaw.LOAD]):
        best = q[task.load(q).max(axis=1).argmin()]
        cause = f"The load is too heavy. Even on the best branch, {task.describe(Flaw.LOAD, best)}."
        return Break("cannot_hold", place, cause, best)
    if len(q := found.rejected[found.flaws == Flaw.COLLISION]) and task.scene:
        best = q[task.scene.clearance(q).argmax()]
        cause = f"It is blocked: every branch collides. On the best, {task.describe(Flaw.COLLISION, best)}."
        return Break("target_blocked", place, cause, best)
    if len(q := found.rejected):
        best = q[task.excess(q).max(axis=1).argmin()]
        cause = f"It is unreachable within the joint limits. On the best branch, {task.describe(Flaw.LIMITS, best)}."
        return Break("target_unreachable", place, cause, best)
    nearest = solve_ik(task.model, task.robot.frame, pose, rest, match=task.match, axis=task.axis)
    how = " within the joint limits" if nearest.status is IKStatus.JOINT_LIMITS else ", out of the arm's reach"
    cause = (
        f"It is unreachable{how}: the nearest pose found is {nearest.position_error:.3g} m and "
        f"{nearest.orientation_error:.3g} rad from it."
    )
    if task.lacks_freedoms:
        cause += f" {task.advice()}"
    return Break("target_unreachable", place, cause, nearest.q)
