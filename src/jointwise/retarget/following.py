"""The robot's poses for a list of goals, within its limits and free of collisions.

A first pass goes frame by frame, and so meets each limit and obstacle with a jolt. It keeps some room to spare. A
second pass follows the first one's motion, smoothed, and uses that room.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..base.arrays import Floats, Indices
from ..base.engine import core
from ..base.findings import runs
from ..collision.parts import axis_of
from ..collision.scene import CollisionScene
from ..collision.shapes import HalfSpace
from ..ik.differential.clearance import attainable
from ..numerics.quaternions import split_pose
from ..numerics.signals.filters import lowpass
from ..numerics.signals.resampling import interpolate
from ..numerics.transforms import apply, invert
from .figure import Figure, frame_of
from .goals import Body, Goal

_GAP = 0.01  # Legs, between any two shapes in the first pass. The second keeps a third of it.
_SPARE, _SPEEDS = 0.02, (0.9, 0.99)  # rad from a joint's limits in the first pass; shares of its velocity limit in each
_FASTEST = 15.0  # rad/s, of a joint that states no limit: about that of a person who kicks.
_EASE = 0.03  # The weight of a joint's offset from its default, against 1 for a bone's direction.
_BANDWIDTH, _SMOOTH = 20.0, 8.0  # Hz, of the first pass and of the smoothing after it
_LOST, _SWITCH = np.radians(15), 0.15  # An arm that is off by more is sought on another branch; s to get there.
_SCOUTING = 0.04  # s, between the frames that show where the feet can go
_FLOOR = "the floor of the retargeting"


class Follower:
    def __init__(self, body: Body, scene: CollisionScene | None, clearance: float) -> None:
        self.body, self.clearance, model = body, clearance, body.model
        self.model, self.rest = model, np.clip(body.upright, model.lower, model.upper)
        names = model.coordinate_names
        self.places = np.array([names.index(name) if name in names else -1 for name in model.velocity_names])
        self.base = next(joint for joint in model.structure.joints if joint.quaternion_speeds == 6)
        self.balls = [
            ball
            for sole in body.soles
            for ball in zip(
                body.at(sole.frame, *apply(body.pose(sole.frame), sole.centres)), sole.radii.tolist(), strict=True
            )
        ]
        self.scene, self.clearances = scene, np.empty(0)
        if scene:
            feet = {
                axis_of(model, link) for sole in body.soles for link in (sole.frame, *scene._links_beyond(sole.frame))
            }
            links = {part.body for part in scene._contents.parts if part.is_robot and axis_of(model, part.body) in feet}
            self.scene = scene.with_obstacle(_FLOOR, HalfSpace())
            for link in links:
                self.scene = self.scene.with_ignored(_FLOOR, link)
            self.clearances = attainable(self.scene, clearance + _GAP * body.length)[0]

    def free_soles(self, figure: Figure, slower: float = 1.0) -> Floats:
        """For `Body.foot_goals`. A few frames a second are enough."""
        time, step = figure.time, float(figure.time[1] - figure.time[0])
        stride = max(min(round(_SCOUTING * slower / step), len(time) // 4), 1)
        rows = np.unique(np.linspace(0, len(time) - 1, len(time) // stride + 1).round().astype(int))
        goals = [*self.body.pose_goals(figure), *self.body.loose_feet(figure)]
        goals[0] = replace(goals[0], target=goals[0].target + np.array([0, 0, self.body.length]))  # Clear of the floor.
        joints, guide = self._joints(stride * step * _SPEEDS[0], _SPARE, _EASE, 0.0), np.tile(self.rest, (len(time), 1))
        start = self._start(figure, 0, joints, self.body.length)
        q = self._solve(goals, rows, joints, self.clearances, start, guide, [0.05, 0, 0, 0.01])
        free = interpolate(time[rows], self.body.sole_poses(q), time)
        return lowpass(time, free, min(_SMOOTH / slower, 0.4 / step))

    def follow(self, figure: Figure, goals: Sequence[Goal], slower: float = 1.0, least_bend: float = 0.0) -> Floats:
        """q, (n, nq). Knees and elbows do not bend backwards, and knees keep `least_bend`, rad."""
        time, step = figure.time, float(figure.time[1] - figure.time[0])
        lag, fading = slower / (2 * np.pi * _BANDWIDTH * step), float(np.exp(-step / (0.1 * slower)))
        joints, tuning = self._joints(step * _SPEEDS[0], _SPARE, _EASE, least_bend), [lag, lag**2, fading, 2e-3]

        def first_pass(rows: slice) -> Floats:
            start = self._start(figure, rows.start, joints)
            return self._solve(goals, rows, joints, self.clearances, start, np.tile(self.rest, (len(time), 1)), tuning)

        q = first_pass(slice(0, len(time)))
        errors = self.body.errors(figure, q).mean(axis=2)
        for arm in range(2, errors.shape[1]):
            columns = self.places[self.body.joints_between(self.body.robot.chest, self.body.robot.limbs[arm].links[1])]
            for start, stop in runs(errors[:, arm] > _LOST):
                other = q.copy()
                if (stop - start) * step > _SWITCH * slower:
                    other[start:stop] = first_pass(slice(start, stop))
                    if self.body.errors(figure, other)[start:stop, arm].mean() < errors[start:stop, arm].mean() / 2:
                        q[start:stop, columns] = other[start:stop, columns]
                        _ramp(q, columns, [start, stop], round(_SWITCH * slower / step))

        guide = lowpass(time, q, min(_SMOOTH / slower, 0.4 / step))
        first = self.model.coordinate_names.index(self.base.positions[3].name)
        guide[:, first : first + 4] /= np.linalg.norm(guide[:, first : first + 4], axis=1, keepdims=True)
        firm, joints = [goal for goal in goals if goal.is_firm], self._joints(step * _SPEEDS[1], 0.0, 1.0, None)
        clearances = np.maximum(self.clearances - 2 / 3 * _GAP * self.body.length, self.clearances / 3)
        return self._solve(firm, slice(0, len(time)), joints, clearances, q[0], guide, [0, 0, fading, 1e-3])

    def _joints(self, step: float, spare: float, ease: float, least_bend: float | None) -> Floats:
        """(nv, 4): lower, upper, the longest step and the guide's weight. The base has one only if `ease` is 1."""
        model, robot, at = self.model, self.body.robot, self.places
        spares = np.minimum(spare, (model.upper[at] - model.lower[at]) / 4)
        lower, upper = model.lower[at] + spares, model.upper[at] - spares
        for n, limb in enumerate(robot.limbs):
            if least_bend is not None and limb.hinge.any():
                end = np.clip(limb.straight + limb.flexes * least_bend * (n < 2), lower[limb.joint], upper[limb.joint])
                (lower if limb.flexes > 0 else upper)[limb.joint] = end
        speeds = np.where(np.isinf(model.velocity_limit), _FASTEST, model.velocity_limit)
        rows = np.column_stack([lower, upper, step * speeds, np.full(model.nv, ease)])
        is_held = ~np.isin(np.arange(model.nv), robot.moving)
        rows[is_held] = np.column_stack([self.rest[at], self.rest[at], 0 * at, 0 * at + 1])[is_held]
        rows[at < 0] = -np.inf, np.inf, np.inf, 0
        rows[np.isin(model.velocity_names, self.base.velocity_names), 3] = 2 * (ease == 1)
        return rows

    def _solve(
        self,
        goals: Sequence[Goal],
        rows: slice | Indices,
        joints: Floats,
        clearances: Floats | None,
        start: Floats,
        guide: Floats,
        tuning: list[float],
    ) -> Floats:
        """Without clearances, nothing is in the way."""
        shape = goals[0].target.shape
        arrays = (
            np.stack([np.broadcast_to(getattr(goal, part), size)[rows] for goal in goals], axis=1, dtype=float)
            for part, size in (("target", shape), ("weight", shape), ("held", shape[:1]))
        )
        ends = [(goal.kind, goal.ends[-1], goal.ends[0]) for goal in goals]
        scene = self.scene._core if self.scene and clearances is not None else None
        balls, gaps = ([], []) if clearances is None else (self.balls, clearances.tolist())
        problem = self.model.structure.tree, ends, joints.tolist(), balls, scene, gaps, start.tolist(), tuning
        return core.follow_person(*problem, next(arrays), next(arrays), next(arrays), guide[rows])

    @cached_property
    def _open_pose(self) -> Floats:
        """With the arms out, and knees and elbows a little bent. The default pose often collides."""
        robot, q, joints = self.body.robot, self.rest.copy(), self._joints(1.0, _SPARE, _EASE, 0.0)
        for limb in robot.limbs:
            q[self.places[limb.joint]] = limb.straight + 0.4 * limb.flexes
        arms = [at for limb in robot.limbs[2:] for at in self.body.joints_between(robot.chest, limb.links[1])]
        is_joint = self.places >= 0
        q[self.places[is_joint]] = np.clip(q[self.places[is_joint]], *joints[is_joint, :2].T)
        is_held = ~np.isin(np.arange(self.model.nv), arms)
        joints[is_held, :2] = (q[self.places] * is_joint)[is_held, None]
        return self._solve(self.body.spread_arms(), slice(0, 1), joints, None, q, q[None], [0, 0, 0, 0.1])[0]

    def _start(self, figure: Figure, row: int, bounds: Floats, lift: float = 0.0) -> Floats:
        """At the person's place and heading."""
        robot, q, move, at = self.body.robot, self._open_pose.copy(), np.eye(4), self.places[self.places >= 0]
        q[at] = np.clip(q[at], *bounds[self.places >= 0, :2].T)
        move[:3, :3] = frame_of(*figure.pelvis[row]) @ robot.axes.T
        move[:3, 3] = self.body.hip_path(figure)[row] - move[:3, :3] @ robot.centre(0) + [0, 0, lift]
        first = self.model.coordinate_names.index(self.base.positions[0].name)
        q[first : first + 7] = np.concatenate(split_pose(invert(self.base.in_parent) @ move @ self.base.in_parent))
        return q


def _ramp(q: Floats, columns: Indices, jumps: list[int], half: int) -> None:
    """Spreads the jumps at these rows over `half` rows on each side."""
    for row in (row for row in jumps if 0 < row < len(q)):
        rows = np.arange(max(row - half, 0), min(row + half, len(q)))
        share = 0.5 - 0.5 * np.cos(np.pi * (rows - row + half + 0.5) / (2 * half))
        q[rows[:, None], columns] += np.outer(share - (rows >= row), q[row, columns] - q[row - 1, columns])
