"""One joint solution for a target."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import Floats
from ..base.errors import InputError
from ..kinematics.chains import Chain, Match, chain_of, recall
from ..model.model import Model
from .arm_families import arm_of
from .null_space import improve
from .obstacles import Obstacles, obstacles_of
from .pose_problem import as_poses, flatten, pose_problem
from .pose_solver import IKHistory, IKResult, IKSolver, IKStatus
from .preference import Costs, Preference

if TYPE_CHECKING:
    from ..collision.scene import CollisionScene

_DEFAULT = IKSolver()
_STOPS = np.array([IKStatus.SOLVED, IKStatus.STALLED, IKStatus.ITERATION_LIMIT], object)  # In the core's order.
_STARTS_A_ROUND = 20  # Of the search for a solution that does not collide.


def solve_ik(
    model: Model,
    frame: str | Sequence[str],
    target: ArrayLike,
    start: ArrayLike | None = None,
    *,
    match: Match | Sequence[Match] = "pose",
    axis: str | ArrayLike = "z",
    solver: IKSolver = _DEFAULT,
    prefer: Preference | None = None,
    scene: "CollisionScene | None" = None,
    margin: float = 0.0,
    history: bool = False,
) -> IKResult:
    """Find joint values, within their limits and near the start, that bring a frame to a target. Check `success`.

    Joints that do not move the frame, and locked ones, keep the start's values. Loops are kept closed.

    Args:
        frame: One of `model.frame_names`, or a list of them.
        target: (..., 4, 4) in the world, or (..., frames, 4, 4) for a list. Where only positions count, points,
            (..., 3), will do; where only rotations do, (..., 3, 3).
        start: (..., nq); `model.default_q` by default.
        match: What must agree: "pose", "position", "orientation", "position_axis" or "axis"; or a list of these.
        axis: The direction in the frame that the last two align with the target's: "x", "y", "z" or a vector.
        solver: The kind of step, the restarts and the tolerances.
        prefer: What to use spare joints for, once the target is met.
        scene: Accept only solutions in which its shapes are more than `margin`, m, apart.
        history: Keep each iteration; for one target only.

    Raises:
        InputError: The frame is unknown, a target is no pose, or there is NaN.
    """
    job = recall(model, _Job, frame, match, axis)
    if match != "pose":
        target = as_poses(job.chain, target)
    if start is None:
        start = model.default_q
    core_solver = job.default if solver is _DEFAULT else job.build(solver)
    q, stop, position, orientation, iterations, restarts, used, moved, trace = core_solver.solve(
        target, start, job.stacked, bool(history)
    )
    result = IKResult(q, stop == 0, _STOPS[stop], position, orientation, iterations, restarts, used, moved)
    if result.success is True and prefer is None and scene is None and not margin and not history:
        return result
    if trace:
        rows = np.reshape(trace, (-1, 3 + model.nq))
        result = replace(result, history=IKHistory(rows[:, 0].astype(int), rows[:, 1], rows[:, 2], rows[:, 3:]))
    obstacles = obstacles_of(model, scene, margin)
    if np.all(result.success) and prefer is None and obstacles is None:
        return result
    return _Sequel(job, solver, target, start, result).run(
        None if prefer is None else Costs(prefer, job.chain, scene), obstacles
    )


class _Job:
    """All that does not depend on the target."""

    def __init__(self, model: Model, frame: Any, match: Any, axis: Any) -> None:
        self.chain: Chain = chain_of(model, frame, match, axis)
        self.stacked = not isinstance(frame, str)
        self.arm = arm_of(self.chain) if len(self.chain.tasks) == 1 else None
        self.problem = self.arm.problem if self.arm else pose_problem(self.chain)
        self.default = self.build(_DEFAULT)

    def build(self, solver: IKSolver) -> Any:
        if not isinstance(solver, IKSolver):
            raise InputError(f"solver is a {type(solver).__name__}", "Pass a jointwise.IKSolver.")
        return solver._build(self.problem, self.arm.method if self.arm and self.arm.has_six_axes else None)


class _Sequel:
    """What follows the core's search: reasons for failures, collisions, and preferences. Arrays have one batch axis."""

    def __init__(self, job: _Job, solver: IKSolver, target: ArrayLike, start: ArrayLike, result: IKResult) -> None:
        self.job, self.chain, self.solver, self.result = job, job.chain, solver, result
        self.batch, targets, starts = flatten(job.chain, target, start, job.stacked)
        self.targets = targets.reshape(len(starts), len(job.chain.tasks), 4, 4)
        self.measure = replace(solver, restarts=0, max_iterations=0)._build(job.problem)
        self.local = replace(solver, restarts=0, max_iterations=50)._build(job.problem)
        self.starts = self.measure.solve(self.targets, starts, True, False)[6]
        self.q, self.used = (array.reshape(starts.shape).copy() for array in (result.q, result.start))
        self.status = np.array(result.status, object).reshape(-1)
        self.restarts = np.array(result.restarts).reshape(-1)
        self.remarks = np.full(len(starts), "", object)

    def run(self, costs: Costs | None, obstacles: Obstacles | None) -> IKResult:
        self._explain_failures(np.flatnonzero(self.status != IKStatus.SOLVED))
        if obstacles:
            self._avoid(obstacles)
        if costs:
            rows = np.flatnonzero(self.status == IKStatus.SOLVED)
            self._improve(rows, costs, forbidden=obstacles and obstacles.hit)
        _, _, position, orientation, *_ = self.measure.solve(self.targets, self.q, True, False)
        return replace(
            self.result,
            q=self.q.reshape(self.result.q.shape),
            success=self._shaped(self.status == IKStatus.SOLVED),
            status=self._shaped(self.status),
            position_error=self._shaped(position if self.job.stacked else position[:, 0]),
            orientation_error=self._shaped(orientation if self.job.stacked else orientation[:, 0]),
            restarts=self._shaped(self.restarts),
            start=self.used.reshape(self.result.q.shape),
            _remarks=self._shaped(self.remarks),
        )

    def _shaped(self, array: Any) -> Any:
        shape = self.batch + array.shape[1:]
        return array.reshape(shape) if shape else array.item()

    def _explain_failures(self, rows: Any) -> None:
        chain = self.chain
        if chain.closures:  # The nearest pose must still be one that the mechanism can take.
            closer = _DEFAULT._build(pose_problem(chain, loops_only=True))
            self.q[rows], stop = closer.solve(np.empty((0, 4, 4)), self.q[rows], True, False)[:2]
            self.remarks[rows[stop != 0]] = "No configuration was found that closes the model's loops."
        if not self.solver.restarts:
            return
        rows = rows[self.status[rows] == IKStatus.STALLED]
        self.status[rows] = IKStatus.UNREACHABLE
        if self.solver.limits:
            unlimited = replace(self.solver, limits=False, restarts=min(self.solver.restarts, 50))._build(
                self.job.problem
            )
            self.status[rows[unlimited.solve(self.targets[rows], self.q[rows], True, False)[1] == 0]] = (
                IKStatus.JOINT_LIMITS
            )
        if chain.rank < 6 and not chain.closures and [task.match for task in chain.tasks] == ["pose"]:
            self.remarks[rows] = (
                f"The joints set only {chain.rank} of a pose's 6 freedoms; "
                'match="position_axis" or "position" asks for less.'
            )

    def _improve(self, rows: Any, costs: Costs, **conditions: Any) -> None:
        self.q[rows] = improve(
            self.chain,
            self.local,
            costs,
            self.targets[rows],
            self.starts[rows],
            self.q[rows],
            limits=self.solver.limits,
            **conditions,
        )

    def _avoid(self, obstacles: Obstacles) -> None:
        """First slide out along the null space, then try other branches, and then other starts."""
        rows = np.flatnonzero(self.status == IKStatus.SOLVED)
        rows = rows[obstacles.hit(self.q[rows])]
        self._improve(rows, Costs(Preference(clearance=1), self.chain, obstacles.scene), needed=obstacles.hit)
        rows = rows[obstacles.hit(self.q[rows])]
        hopeless = rows[:0]
        if (arm := self.job.arm) and arm.has_six_axes and self.solver.restarts and self.solver.limits:
            branches, _, complete, _, _ = arm.list(self.targets[rows, 0], self.starts[rows])
            found = self._take_nearest_free(rows, np.where(np.isnan(branches), self.q[rows, None], branches), obstacles)
            hopeless, rows = rows[complete & ~found], rows[~complete & ~found]
        random = np.random.default_rng(self.solver.seed)
        for _ in range(0, self.solver.restarts, _STARTS_A_ROUND):
            if rows.size:
                rows = rows[
                    ~self._take_nearest_free(
                        rows, self.chain.scatter(self.starts[rows], random, _STARTS_A_ROUND), obstacles
                    )
                ]
        rows = np.concatenate([hopeless, rows])
        self.status[rows] = IKStatus.COLLISION
        self.remarks[rows] = [f"In the one given, {pair}." for pair in obstacles.describe(self.q[rows])]

    def _take_nearest_free(self, rows: Any, seeds: Floats, obstacles: Obstacles) -> Any:
        """Descend from seeds, (rows, k, nq). Returns which rows now have a free solution."""
        if not seeds.size:
            return np.zeros(len(rows), bool)
        q, stop = self.local.solve(self.targets[rows, None], seeds, True, False)[:2]
        q = self.chain.nearest_turns(q, self.starts[rows, None])
        distance = np.linalg.norm(self.chain.model._tree.difference(self.starts[rows, None], q), axis=-1)
        distance[(stop != 0) | obstacles.hit(q)] = np.inf
        best, found = distance.argmin(axis=1), np.isfinite(distance).any(axis=1)
        self.q[rows[found]], self.used[rows[found]] = q[found, best[found]], seeds[found, best[found]]
        self.restarts[rows] += seeds.shape[1]
        return found
