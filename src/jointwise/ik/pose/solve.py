"""One joint solution for a target."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Flags, Floats
from ...base.engine import core
from ...base.errors import InputError
from ...kinematics.chains import Chain, Match, chain_of, recall
from ...model.model import Model
from ..obstacles import Obstacles, obstacles_of
from ..task import Task, TaskRows
from .arm_families import arm_of
from .extra_tasks import TaskDescent
from .null_space import improve
from .preference import Costs, Preference
from .problem import as_poses, flatten, pose_problem, with_gaps_filled
from .solver import IKHistory, IKResult, IKSolver, IKStatus

if TYPE_CHECKING:
    from ...collision.scene import CollisionScene

_DEFAULT = IKSolver()
_STOPS = np.array([IKStatus.SOLVED, IKStatus.STALLED, IKStatus.ITERATION_LIMIT], object)  # In the core's order.
_STARTS_A_ROUND = 20  # Of the search for a solution that does not collide.
_STARTS_TO_EXPLAIN = 50  # Of a search that only tells why another failed.
_ATTAINABLE = 1e-9  # m and rad: a finer tolerance may be lost in rounding.


def solve_ik(
    model: Model,
    frame: str | Sequence[str],
    target: ArrayLike,
    start: ArrayLike | None = None,
    *,
    match: Match | Sequence[Match] = "pose",
    axis: str | ArrayLike = "z",
    solver: IKSolver = _DEFAULT,
    tasks: Task | Sequence[Task] = (),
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
        tasks: Further goals, met with the joints that the target leaves free. Any joint may move for them.
        prefer: What to use spare joints for, once the target is met. What its `cost` rules out is no solution.
        scene: Accept only solutions in which its shapes are more than `margin`, m, apart.
        history: Keep each iteration; for one target only.

    Raises:
        InputError: The frame is unknown, a target is no pose, or there is NaN. In a batch, a target with NaN only
            fails its own row.
    """
    job = recall(model, _Job, frame, match, axis)
    if match != "pose":
        target = as_poses(job.chain, target)
    if start is None:
        start = model.default_q
    core_solver = job.default if solver is _DEFAULT else job.build(solver)
    try:
        found = core_solver.solve(target, start, job.stacked, bool(history))
    except InputError:
        if not (gaps := with_gaps_filled(job.chain, target, start, job.stacked)):
            raise
        rest = {
            "solver": solver,
            "tasks": tasks,
            "prefer": prefer,
            "scene": scene,
            "margin": margin,
            "history": history,
        }
        return _failing(solve_ik(model, frame, gaps[0], start, match=match, axis=axis, **rest), gaps[1])  # type: ignore[arg-type]
    q, stop, position, orientation, iterations, restarts, used, moved, trace = found
    # A frozen class's own initialiser would add a fifth to the time of a single call.
    result = object.__new__(IKResult)
    result.__dict__.update(
        q=q,
        success=stop == 0,
        status=_STOPS[stop],
        position_error=position,
        orientation_error=orientation,
        iterations=iterations,
        restarts=restarts,
        start=used,
        start_moved=moved,
    )
    if result.success is True and prefer is None and not tasks and scene is None and not margin and not history:
        return result
    if trace:
        rows = np.reshape(trace, (-1, 3 + model.nq))
        result = replace(result, history=IKHistory(rows[:, 0].astype(int), rows[:, 1], rows[:, 2], rows[:, 3:]))
    obstacles = obstacles_of(model, scene, margin)
    if np.all(result.success) and prefer is None and not tasks and obstacles is None:
        return result
    if tasks and prefer is not None:
        raise InputError(
            "both tasks and prefer would use the spare joints",
            "State the preference as a Task with an infinite tolerance.",
        )
    descent = TaskDescent(job.chain, TaskRows(model, tasks), solver.limits) if tasks else None
    costs = None if prefer is None else Costs(prefer, job.chain, scene)
    return _Sequel(job, solver, target, start, result).run(costs, obstacles, descent)


def _failing(result: IKResult, rows: Flags) -> IKResult:
    result.status[rows], result.success[rows] = IKStatus.INVALID_TARGET, False
    result.position_error[rows] = result.orientation_error[rows] = np.nan
    return replace(result, _remarks=np.where(rows, "", result._remarks))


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

    def run(self, costs: Costs | None, obstacles: Obstacles | None, descent: TaskDescent | None) -> IKResult:
        if self.chain.closures:
            self._close_loops()
        if self.solver.restarts:
            self._explain_failures()
        if obstacles or costs:
            self._avoid(obstacles, costs)
        if costs:
            self._improve(self._rows(IKStatus.SOLVED), costs, forbidden=obstacles and obstacles.hit)
        if descent:
            for row in self._rows(IKStatus.SOLVED):
                self._serve_tasks(row, descent, obstacles)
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

    def _rows(self, status: IKStatus) -> Any:
        return np.flatnonzero(self.status == status)

    def _close_loops(self) -> None:
        """The nearest pose to a target that was missed must still be one that the mechanism can take."""
        rows = np.flatnonzero(self.status != IKStatus.SOLVED)
        closer = _DEFAULT._build(pose_problem(self.chain, loops_only=True))
        self.q[rows], stop = closer.solve(np.empty((0, 4, 4)), self.q[rows], True, False)[:2]
        self.remarks[rows[stop != 0]] = "No configuration was found that closes the model's loops."

    def _explain_failures(self) -> None:
        """Ask again for less: with the default steps, without the limits, and for the position alone."""
        solver, problem, rows = self.solver, self.job.problem, self._rows(IKStatus.STALLED)
        if not rows.size:
            return
        plain = IKSolver(
            restarts=solver.restarts,
            seed=solver.seed,
            limits=solver.limits,
            position_tolerance=max(solver.position_tolerance, _ATTAINABLE),
            orientation_tolerance=max(solver.orientation_tolerance, _ATTAINABLE),
        )
        if plain != solver:
            _, reached = self._retry(plain, problem, rows)
            self.remarks[rows[reached]] = "The target is within reach, but not with this IKSolver's settings."
            rows = rows[~reached]
        self.status[rows] = IKStatus.UNREACHABLE
        brief = replace(plain, restarts=min(solver.restarts, _STARTS_TO_EXPLAIN))
        if solver.limits:
            q, reached = self._retry(replace(brief, limits=False), problem, rows)
            is_legal = self._take_nearest(rows[reached], q[reached, None])
            self.status[rows[reached]] = [IKStatus.SOLVED if legal else IKStatus.JOINT_LIMITS for legal in is_legal]
            rows = rows[~reached]
        chain, (task, *others) = self.chain, self.chain.tasks
        if not chain.moving:
            self.remarks[rows] = "No joint that is free to move carries the frame."
        elif chain.rank < 6 and task.match == "pose" and not others and not chain.closures:
            point = replace(chain, tasks=(replace(task, match="position"),))
            _, reached = self._retry(brief, pose_problem(point), rows)
            self.remarks[rows[reached]] = (
                f"The joints set only {chain.rank} of a pose's 6 freedoms; "
                'match="position_axis" or "position" asks for less.'
            )

    def _retry(self, solver: IKSolver, problem: core.PoseProblem, rows: Any) -> tuple[Floats, Flags]:
        q, stop = solver._build(problem).solve(self.targets[rows], self.q[rows], True, False)[:2]
        return q, stop == 0

    def _improve(self, rows: Any, costs: Costs, **conditions: Any) -> None:
        targets, starts, limits = self.targets[rows], self.starts[rows], self.solver.limits
        self.q[rows] = improve(
            self.chain, self.local, costs, targets, starts, self.q[rows], limits=limits, **conditions
        )

    def _serve_tasks(self, row: int, descent: TaskDescent, obstacles: Obstacles | None) -> None:
        """From the solution at hand; and from other starts, until the tasks are within their tolerances."""

        def restore(seed: Floats) -> Floats | None:
            q, stop = self.local.solve(self.targets[row], seed, True, False)[:2]
            return None if stop or (obstacles and obstacles.hit(q[None])[0]) else q

        self.q[row], least, is_met = descent.descend(self.q[row], restore)
        random, count = np.random.default_rng(self.solver.seed), min(self.solver.restarts, _STARTS_TO_EXPLAIN)
        for seed in () if is_met else self.chain.scatter(self.starts[row, None], random, count)[0]:
            self.restarts[row] += 1
            if (start := restore(seed)) is not None:
                q, cost, is_met = descent.descend(start, restore)
                if is_met or cost < 0.99 * least:
                    self.q[row], self.used[row], least = q, seed, cost
            if is_met:
                break
        self.status[row] = IKStatus.SOLVED if is_met else IKStatus.TASK_UNMET

    def _avoid(self, obstacles: Obstacles | None, costs: Costs | None) -> None:
        """Leave what collides or is ruled out: along the null space, for other branches, and then from other starts."""

        def forbidden(q: Floats) -> Flags:
            hits = obstacles.hit(q) if obstacles else np.zeros(len(q), bool)
            return hits | costs.rules_out(q) if costs else hits

        rows = self._rows(IKStatus.SOLVED)
        if obstacles:
            clearance = Costs(Preference(clearance=1), self.chain, obstacles.scene)
            self._improve(rows[obstacles.hit(self.q[rows])], clearance, needed=obstacles.hit)
        rows = self._move_elsewhere(rows[forbidden(self.q[rows])], forbidden)
        self.status[rows] = IKStatus.REJECTED
        if obstacles:
            rows = rows[obstacles.hit(self.q[rows])]
            self.status[rows] = IKStatus.COLLISION
            self.remarks[rows] = [f"In the one given, {pair}." for pair in obstacles.describe(self.q[rows])]

    def _move_elsewhere(self, rows: Any, forbidden: Callable[[Floats], Flags]) -> Any:
        """Returns the rows for which every solution found is forbidden."""
        hopeless = rows[:0]
        if (arm := self.job.arm) and arm.has_six_axes and self.solver.restarts and self.solver.limits:
            branches, _, complete, _, _ = arm.list(self.targets[rows, 0], self.starts[rows])
            found = self._take_nearest(rows, np.where(np.isnan(branches), self.q[rows, None], branches), forbidden)
            hopeless, rows = rows[complete & ~found], rows[~complete & ~found]
        random = np.random.default_rng(self.solver.seed)
        for _ in range(0, self.solver.restarts, _STARTS_A_ROUND):
            if rows.size:
                seeds = self.chain.scatter(self.starts[rows], random, _STARTS_A_ROUND)
                rows = rows[~self._take_nearest(rows, seeds, forbidden)]
        return np.concatenate([hopeless, rows])

    def _take_nearest(self, rows: Any, seeds: Floats, forbidden: Callable[[Floats], Flags] | None = None) -> Any:
        """Descend from seeds, (rows, k, nq). Returns which rows now have a solution that is not forbidden."""
        if not seeds.size:
            return np.zeros(len(rows), bool)
        q, stop = self.local.solve(self.targets[rows, None], seeds, True, False)[:2]
        q, usable = self.chain.nearest_turns(q, self.starts[rows, None]), stop == 0
        if forbidden:
            usable[stop == 0] = ~forbidden(q[usable])
        distance = np.linalg.norm(self.chain.model.structure.tree.difference(self.starts[rows, None], q), axis=-1)
        best, found = np.where(usable, distance, np.inf).argmin(axis=1), usable.any(axis=1)
        self.q[rows[found]], self.used[rows[found]] = q[found, best[found]], seeds[found, best[found]]
        self.restarts[rows] += seeds.shape[1]
        return found
