"""The stretches of a program from rest to rest, as paths in joint space."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...base.arrays import Floats
from ...base.errors import suggestion
from ...collision.parts import Touch
from ...collision.scene import CollisionScene
from ...kinematics.chains import chain_of
from ...kinematics.poses import forward_kinematics
from ...numerics.lie import so3_log
from ...numerics.transforms import invert
from ..planning.bystanders import drivers_by_body
from ..planning.detours import DetourSearch, generator
from ..planning.planner import plan_path
from ..planning.result import PathPlan
from ..planning.task import Task
from ..setup.robot import Robot
from ..timing.laws import Law, evenly
from ..timing.paths import JointPath
from .cell import Cell
from .moves import Move, RowError, Stuck, poses_of, runs_of
from .strokes import stroke

_BRANCHES = 24  # That are tried at a joint move's target, for the sake of the lines after it.
_STEP, _TURN = 0.005, 0.02  # m and rad between the stations of a move that another chain takes part in
_CORNER = 0.3  # rad, between two of their chords.


@dataclass(frozen=True, eq=False)
class Leg:
    robot: Robot
    scene: CollisionScene | None
    path: JointPath
    s: Floats  # Values of the path's parameter, from its first to its last,
    places: Floats  # and each as a fractional index into the moves.
    speed: float | None = None
    reference: Callable[[Floats], Floats] | None = None  # The tool's poses, by s.
    law: Law | None = None  # If the timing is given.
    is_by_length: bool = False  # s is the distance along the work, which moves.


def grippers_of(robot: Robot) -> frozenset[str]:
    """The coordinates beyond the tool's link."""
    model, above = robot.model, drivers_by_body(robot.model)
    own = above[model.structure.compiled.frames[model.structure.frame(robot.frame)].body]
    return frozenset(name for joints in above.values() if own < joints for _, name in joints - own)


class Router:
    """`options` are those of `plan_path` that all moves share."""

    def __init__(self, robot: Robot, moves: Sequence[Move], work_frame: str | None, options: dict[str, Any]) -> None:
        self.model, self.frame, self.work, self.options = robot.model, robot.frame, work_frame, options
        self.grippers, self.moves, names = grippers_of(robot), list(moves), robot.model.coordinate_names
        self.arm = chain_of(self.model, robot.frame, options["match"], options["axis"]).moving
        for row, move in enumerate(moves):
            for name, value in move.joints.items():
                if name not in names:
                    raise RowError.at(row, f"there is no coordinate {name!r}", suggestion(name, names))
                at = names.index(name)
                if (
                    not self.model.lower[at] - 1e-6 <= value <= self.model.upper[at] + 1e-6
                    or name in self.model.locked_names
                ):
                    remedy = f"Give rad or m, from {self.model.lower[at]:.4g} to {self.model.upper[at]:.4g}."
                    raise RowError.at(row, f"{name!r} is to be {value:g}, outside its limits or locked", remedy)
                if at in self.arm and (move.pose is not None or move.kind != "joint"):
                    cause = f"{name!r} has a value, and the tool a pose or a line too"
                    raise RowError.at(row, cause, "A joint target has no pose, and its move is joint.")
        if moves[0].kind != "joint":  # Nothing says where the line from the start would run.
            self.moves[0] = replace(moves[0], kind="joint", speed=None, blend=0.0)

    def start_at_first(self, cell: Cell) -> Iterator[Cell]:
        """The cells in which a program without a start can begin."""
        q, first = self._with_joints(cell.q, self.moves[0], False), self.moves[0]
        if first.pose is None:
            yield replace(cell, q=q)
            return
        scene = cell.allowing(*self._arriving(cell, range(1)))
        for end in self._branches(self._plan(cell, scene, self._in_world(poses_of([first]), q), None, [0]), q):
            yield replace(cell, q=end)

    def route(self, cells: Iterator[Cell]) -> list[Leg]:
        """Each joint move takes the first branch on which all goes well until the next."""
        runs, legs = runs_of(self.moves, self.grippers), list[Leg]()
        is_free = [self.moves[run[0]].kind == "joint" and self.moves[run[0]].pose is not None for run in runs]
        firsts = [n for n in range(len(runs)) if is_free[n] or not n]
        for first, end in zip(firsts, [*firsts[1:], len(runs)], strict=True):
            more, cell = self._chain(cells, runs[first:end])
            legs, cells = legs + more, iter([cell])
        return legs

    def _chain(self, cells: Iterator[Cell], runs: list[range]) -> tuple[list[Leg], Cell]:
        failures: list[Stuck] = []
        for before in cells:
            try:
                for q, way in self._ways(before, runs[0]):
                    try:
                        legs, cell = self._at_target(before, q, runs[0])
                        for run in runs[1:]:
                            end, onward = next(self._ways(cell, run))
                            moved, (acted, cell) = onward(), self._at_target(cell, end, run)
                            legs += moved + acted
                        return way() + legs, cell
                    except Stuck as failure:
                        failures.append(failure)
                    if len(failures) >= _BRANCHES:
                        break
            except Stuck as failure:
                failures.append(failure)
        raise max(failures, key=lambda failure: math.ceil(failure.place))

    def _ways(self, cell: Cell, run: range) -> Iterator[tuple[Floats, Callable[[], list[Leg]]]]:
        """The configurations in which a run can end, each with what finds the legs to it."""
        last, scene = self.moves[run[-1]], cell.allowing(*self._arriving(cell, run))
        goal, moves = cell.q, self.moves[run.start : run.stop]
        for move in moves:
            goal = self._with_joints(goal, move, False)
        straight_to = partial(self._through_joints, cell, scene, run[-1])
        if last.pose is None:
            yield goal, partial(straight_to, goal)
        elif last.kind != "joint":
            alone = all(np.array_equal(self._with_joints(cell.q, move, False), cell.q) for move in moves)
            leg = (self._along if alone else self._together)(cell, scene, run)
            yield leg.path.waypoints[-1], lambda: [leg]
        else:
            poses, alone = self._in_world(poses_of(moves), goal), np.array_equal(goal, cell.q)
            plan = self._plan(cell, scene if alone else None, poses, goal, run)
            if alone and plan.path:
                leg = self._leg(cell, scene, plan, run, np.array(run, float))
                yield plan.path.waypoints[-1], lambda: [leg]
            for q in self._branches(plan, goal)[alone:] if len(run) == 1 else ():
                yield q, partial(straight_to, q)

    def _branches(self, plan: PathPlan, others: Floats) -> list[Floats]:
        choice = plan.choices[-1] if plan.choices else None
        found = [q for q, reason in zip(choice.q, choice.reasons, strict=True) if not reason] if choice else []
        is_arm = np.isin(np.arange(len(others)), self.arm)
        return [
            np.where(is_arm, q, others) for q in found[:_BRANCHES] or ([plan.path.waypoints[-1]] if plan.path else [])
        ]

    def _arriving(self, cell: Cell, run: range) -> list[Touch]:
        move, touches = self.moves[run[-1]], []
        if move.grasp:
            cell.require(move.grasp, False, run[-1])
            touches.append(cell.by_gripper(move.grasp))
        if move.release:
            cell.require(move.release, True, run[-1])
            q = self._with_joints(cell.q, move, False)
            if move.pose is not None:
                found = self._plan(cell, None, self._in_world(poses_of([move]), q), q, [run[-1]])
                q = self._branches(found, q)[0]
            touches.append(cell.on_supports(move.release, q))
        return touches

    def _at_target(self, before: Cell, q: Floats, run: range) -> tuple[list[Leg], Cell]:
        row, legs = run[-1], []
        move, has_left = self.moves[row], not np.allclose(q, before.q, 0, 1e-9)
        touches = (*before.touches * (not has_left), *self._arriving(before, run))
        cell, place = replace(before, q=q, touches=touches), np.array([row, row], float)
        if not np.array_equal(closed := self._with_joints(q, move, True), q):
            if (scene := cell.allowing()) and not (check := scene.check_segment(q, closed, cell.clearance)).free:
                cause = f"The gripper cannot make its move: {check.pair[0]!r} presses into {check.pair[1]!r}."
                raise Stuck("gripper_blocked", row, cause, q + check.fraction * (closed - q))
            path = JointPath([q, closed])
            legs, cell = [Leg(cell.robot, scene, path, path.s, place)], replace(cell, q=closed)
        cell = cell.releasing(move.release) if move.release else cell
        cell = cell.grasping(move.grasp) if move.grasp else cell
        if move.dwell:
            law = evenly(move.dwell, 1.0)
            legs.append(Leg(cell.robot, cell.allowing(), JointPath([cell.q] * 2), np.arange(2.0), place, law=law))
        return legs, cell

    def _with_joints(self, q: Floats, move: Move, of_gripper: bool) -> Floats:
        given = {name: value for name, value in move.joints.items() if (name in self.grippers) == of_gripper}
        q = np.array([given.get(name, value) for name, value in zip(self.model.coordinate_names, q, strict=True)])
        return np.asarray(q.clip(self.model.lower, self.model.upper))

    def _in_world(self, poses: Floats, q: Floats) -> Floats:
        return np.asarray(forward_kinematics(self.model, q, self.work) @ poses) if self.work else poses

    def _tool_on_work(self, q: Floats) -> Floats:
        return np.asarray(invert(self._in_world(np.eye(4), q)) @ forward_kinematics(self.model, q, self.frame))

    def _plan(
        self, cell: Cell, scene: CollisionScene | None, poses: Floats, start: Floats | None, places: Any, **more: Any
    ) -> PathPlan:
        options: dict[str, Any] = self.options | more | {"clearance": cell.clearance * bool(scene)}
        plan = plan_path(cell.robot, poses, start=start, scene=scene, **options)
        if failure := plan.failure:
            place = np.interp(failure.target, np.arange(-1, len(poses)), [math.ceil(places[0]) - 1, *places])
            raise Stuck(failure.code, float(place), failure.cause, failure.q)
        return plan

    def _leg(self, cell: Cell, scene: CollisionScene | None, plan: PathPlan, run: range, places: Floats) -> Leg:
        assert plan.path
        s, reference = np.append(0, plan.s), plan.tool_poses if plan._lines else None
        return Leg(cell.robot, scene, plan.path, s, np.append(run[0] - 1, places), self.moves[run[0]].speed, reference)

    def _through_joints(self, cell: Cell, scene: CollisionScene | None, row: int, goal: Floats) -> list[Leg]:
        way = np.array([cell.q, goal])
        if scene and not (check := scene.check_segment(cell.q, goal, cell.clearance)).free:
            for q, place in ((cell.q, row - 1), (goal, row)):
                if scene.collides(q, cell.clearance + 2e-5):
                    raise Stuck(
                        "target_blocked", place, "The robot collides: {!r} and {!r}.".format(*scene.closest(q).pair), q
                    )
            moving = sorted(
                {*self.arm, *map(self.model.coordinate_names.index, self.moves[row].joints.keys() - self.grippers)}
            )
            search = DetourSearch(scene, cell.clearance, moving, generator(self.options["seed"]))
            if not (found := search.run(way[:1], way[1:], roomy=True) or search.run(way[:1], way[1:])):
                cause = "The path is blocked: {!r} meets {!r}, and the search found no way round.".format(*check.pair)
                raise Stuck(
                    "path_blocked", row - 1 + float(check.fraction), cause, cell.q + check.fraction * (goal - cell.q)
                )
            way = found[2]
        path = JointPath(way, stops=True)
        return [Leg(cell.robot, scene, path, path.s[[0, -1]], np.array([row - 1.0, row]), self.moves[row].speed)]

    def _along(self, cell: Cell, scene: CollisionScene | None, run: range) -> Leg:
        moves, tolerance = self.moves[run.start : run.stop], self.options["tolerance"]
        poses, places = stroke(self._tool_on_work(cell.q), moves, run[0], tolerance / 10, np.ones(len(run), int))
        blends = np.where(places % 1, 0, [moves[math.ceil(place)].blend for place in places])
        plan = self._plan(
            cell, scene, self._in_world(poses, cell.q), cell.q, run[0] + places, linear=True, blend=blends
        )
        return self._leg(cell, scene, plan, run, run[0] + places)

    def _together(self, cell: Cell, scene: CollisionScene | None, run: range) -> Leg:
        """Other joints move evenly along each stroke. Collisions are checked afterwards, and not steered round."""
        moves, start, others = self.moves[run.start : run.stop], self._tool_on_work(cell.q), [cell.q]
        for move in moves:
            others.append(self._with_joints(others[-1], move, False))
        ends = np.concatenate([start[None], poses_of(moves)])
        turns = np.linalg.norm(so3_log(ends[:-1, :3, :3].swapaxes(1, 2) @ ends[1:, :3, :3]), axis=1)
        spans = np.linalg.norm(np.diff(ends[:, :3, 3], axis=0), axis=1)
        if (spans < _STEP / 5).any():
            cause = "other joints are to move along a line that has no length"
            raise RowError.at(run[int(spans.argmin())], cause, "Make it a joint move.")
        fewest = np.ceil(
            np.maximum(spans / _STEP, np.maximum(turns, np.abs(np.diff(others, axis=0)).max(axis=1)) / _TURN)
        )
        local, places = stroke(start, moves, run[0], 1.0, np.maximum(fewest, 4).astype(int))
        local, places = np.concatenate([start[None], local]), np.append(-1, places)
        q = np.column_stack([np.interp(places, np.arange(-1, len(run)), column) for column in np.transpose(others)])
        poses, places = self._in_world(local, q), run[0] + places
        plan = self._plan(cell, None, poses[1:], cell.q, places[1:], linear=True, blend=_STEP)
        assert plan.path
        q[1:, self.arm] = plan.path(plan.s)[:, self.arm]
        task = Task(cell.robot, self.options["match"], self.options["axis"], None, 0.0, self.options["tolerance"])
        q[1:] = task.solve(poses[1:], q[1:])[0]
        chords = np.diff(local[:, :3, 3], axis=0)
        lengths = np.linalg.norm(chords, axis=1)
        bends = np.linalg.norm(np.diff(chords / lengths[:, None], axis=0), axis=1)
        path = JointPath(q, np.flatnonzero(bends > _CORNER) + 1, s := np.append(0, np.cumsum(lengths)))
        wanted = JointPath(local.reshape(-1, 16), path.stops, s)

        def reference(at: Floats) -> Floats:
            return self._in_world(wanted(at).reshape(-1, 4, 4), path(at))

        return Leg(cell.robot, scene, path, s, places, moves[0].speed, reference, is_by_length=bool(self.work))
