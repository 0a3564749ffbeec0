"""The robot's poses for a list of goals, within its limits and free of collisions.

A first pass goes by key frames, and so meets each limit and obstacle with a jolt. It keeps some room to spare. A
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
_DRAG, _INERTIA = 0.02, 0.06  # The squared weights of a key frame's step, and of the change in that
_SMOOTH = 8.0  # Hz, between the passes
_LOST, _SWITCH = np.radians(15), 0.15  # An arm that is off by more is sought on another branch; s to get there.
_SCOUTING, _ROUGH = 0.07, 0.034  # s, between the frames that show where the feet can go, and those of the first pass
_FADING = 0.1  # s, in which a foot that was set down beside its footstep finds back to its path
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
        """For `Body.foot_goals`."""
        time, (rows, step) = figure.time, _key_frames(figure.time, _SCOUTING * slower)
        goals = [*self.body.pose_goals(figure), *self.body.loose_feet(figure)]
        goals[0] = replace(goals[0], target=goals[0].target + np.array([0, 0, self.body.length]))  # Clear of the floor.
        joints, guide = self._joints(step * _SPEEDS[0], _SPARE, _EASE, 0.0), np.tile(self.rest, (len(time), 1))
        start = self._start(figure, 0, joints, goals[0].target[0])
        q = self._solve(goals, rows, joints, self.clearances, start, guide, [_DRAG, 0, 0, 0.1, False])
        return _spread(time[rows], self.body.sole_poses(q), time, _SMOOTH / slower)

    def follow(self, figure: Figure, goals: Sequence[Goal], slower: float = 1.0, least_bend: float = 0.0) -> Floats:
        """q, (n, nq). Knees and elbows do not bend backwards, and knees keep `least_bend`, rad."""
        time, (rows, step) = figure.time, _key_frames(figure.time, _ROUGH * slower)
        joints, rest = self._joints(step * _SPEEDS[0], _SPARE, _EASE, least_bend), np.tile(self.rest, (len(time), 1))
        bones, hips = figure.directions[rows], self.body.hip_path(figure)

        def first_pass(part: slice) -> Floats:
            start = self._start(figure, rows[part][0], joints, hips[rows[part][0]])
            tuning = [_DRAG, _INERTIA, np.exp(-step / _FADING / slower), 0.02 / slower, True]
            return self._solve(goals, rows[part], joints, self.clearances, start, rest, tuning)

        q = first_pass(slice(None))
        errors = self.body.errors(bones, q).mean(axis=2)
        for arm in range(2, errors.shape[1]):
            columns = self.places[self.body.joints_between(self.body.robot.chest, self.body.robot.limbs[arm].links[1])]
            for part in (slice(*run) for run in runs(errors[:, arm] > _LOST) if np.ptp(run) * step > _SWITCH * slower):
                other = first_pass(part)
                if self.body.errors(bones[part], other)[:, arm].mean() < errors[part, arm].mean() / 2:
                    q[part, columns] = other[:, columns]
                    _ramp(q, columns, [part.start, part.stop], round(_SWITCH * slower / step))

        guide, step = _spread(time[rows], q, time, _SMOOTH / slower), float(time[1] - time[0])
        first = self.model.coordinate_names.index(self.base.positions[3].name)
        guide[:, first : first + 4] /= np.linalg.norm(guide[:, first : first + 4], axis=1, keepdims=True)
        firm, joints = [goal for goal in goals if goal.is_firm], self._joints(step * _SPEEDS[1], 0.0, 1.0, None)
        clearances = np.maximum(self.clearances - 2 / 3 * _GAP * self.body.length, self.clearances / 3)
        tuning = [0, 0, np.exp(-step / _FADING / slower), 4e-3 / slower**2, True]
        return self._solve(firm, slice(None), joints, clearances, q[0], guide, tuning)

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
        guide = guide[rows]
        (targets, weights), held = np.empty((2, len(guide), len(goals), 3)), np.empty((len(guide), len(goals)))
        for n, goal in enumerate(goals):
            targets[:, n] = goal.target[rows]
            weights[:, n] = np.asarray(goal.weight)[rows] if np.ndim(goal.weight) == 2 else goal.weight
            held[:, n] = goal.held is not None and goal.held[rows]
        ends = [(goal.kind, goal.ends[-1], goal.ends[0]) for goal in goals]
        scene = self.scene._core if self.scene and clearances is not None else None
        balls, gaps = ([], []) if clearances is None else (self.balls, clearances.tolist())
        problem = self.model.structure.tree, ends, joints.tolist(), balls, scene, gaps, start.tolist(), tuning
        return core.follow_person(*problem, targets, weights, held, guide)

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
        return self._solve(self.body.spread_arms(), slice(0, 1), joints, None, q, q[None], [0, 0, 0, 0.1, False])[0]

    def _start(self, figure: Figure, row: int, bounds: Floats, hips: Floats) -> Floats:
        """At the person's place and heading."""
        robot, q, move, at = self.body.robot, self._open_pose.copy(), np.eye(4), self.places[self.places >= 0]
        q[at] = np.clip(q[at], *bounds[self.places >= 0, :2].T)
        move[:3, :3] = frame_of(*figure.pelvis[row]) @ robot.axes.T
        move[:3, 3] = hips - move[:3, :3] @ robot.centre(0)
        first = self.model.coordinate_names.index(self.base.positions[0].name)
        q[first : first + 7] = np.concatenate(split_pose(invert(self.base.in_parent) @ move @ self.base.in_parent))
        return q


def _key_frames(time: Floats, step: float) -> tuple[Indices, float]:
    """Even rows about so far apart, and how far that is. The last may be nearer."""
    stride = max(min(round(step / (time[1] - time[0])), len(time) // 12), 1)
    return np.unique([*range(0, len(time), stride), len(time) - 1]), float(time[stride] - time[0])


def _spread(keys: Floats, values: Floats, time: Floats, cutoff: float) -> Floats:
    return lowpass(time, interpolate(keys, values, time), min(cutoff, 0.4 / (time[1] - time[0])))


def _ramp(q: Floats, columns: Indices, jumps: list[int], half: int) -> None:
    """Spreads the jumps at these rows over `half` rows on each side."""
    for row in (row for row in jumps if 0 < row < len(q)):
        rows = np.arange(max(row - half, 0), min(row + half, len(q)))
        share = 0.5 - 0.5 * np.cos(np.pi * (rows - row + half + 0.5) / (2 * half))
        q[rows[:, None], columns] += np.outer(share - (rows >= row), q[row, columns] - q[row - 1, columns])
