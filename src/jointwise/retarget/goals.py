"""What the robot is to follow: its bones point as the person's do, and its soles keep to their footsteps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import Flags, Floats, any_along
from ..base.engine import core
from ..kinematics.poses import forward_kinematics, jacobian
from ..numerics.transforms import Z, apply, invert, rotate
from ..robots.motions.soles import Sole, upright_pose
from .figure import Figure, frame_of, unit
from .footsteps import headings_of, plan_footsteps
from .humanoid import Humanoid

# Weights, by radian or by the length of a leg. A bone's direction has 1.
_HINGE, _TILT, _TRUNK, _ROLL = 0.2, 0.5, 1.5, 0.3
_PATH, _SWING, _PLANTED, _ON_EDGE, _CENTRE = 0.7, 2.0, 300.0, 30.0, 40.0
Point = tuple[int, Sequence[float]]  # An axis of the core's tree, and a place in its frame.


@dataclass(frozen=True, eq=False)
class Goal:
    kind: core.GoalKind
    ends: Sequence[Point]  # A direction runs from the first to the last.
    target: Floats  # (n, 3)
    weight: ArrayLike  # One number, (3,), (n, 1) or (n, 3)
    held: Flags | None = None  # (n,): a point that stays where it has landed
    is_firm: bool = False  # Of the feet or the mass centre. The others shape the pose.


class Body:
    """A humanoid with its soles. Points are given in the world at the upright pose, with the link that carries them."""

    def __init__(self, robot: Humanoid, soles: Sequence[Sole]) -> None:
        self.robot, self.soles, self.length, self.model = robot, soles, robot.leg_length, robot.model
        self.upright = upright_pose(robot.model)
        corners = [apply(self.pose(sole.frame), sole.corners) @ robot.axes for sole in soles]
        middles = [(each.min(axis=0) + each.max(axis=0)) / 2 for each in corners]
        self.middles = np.array(middles) @ robot.axes.T
        self.corners = np.array([np.resize(each - at, (8, 3)) for each, at in zip(corners, middles, strict=True)])

    def pose(self, link: str) -> Floats:
        return forward_kinematics(self.model, self.upright, link)

    def at(self, link: str, *points: Floats) -> list[Point]:
        axis, placement = self.model.structure.compiled.places[link]
        return [(axis, place) for place in apply(placement @ invert(self.pose(link)), np.array(points)).tolist()]

    def joints_between(self, inner: str, outer: str) -> list[int]:
        """The velocities that follow the person, and move one link and not the other."""
        near, far = (any_along(jacobian(self.model, self.upright, link) != 0, 0) for link in (inner, outer))
        return [at for at in self.robot.moving if near[at] != far[at]]

    def errors(self, wanted: Floats, q: Floats) -> Floats:
        """(n, limbs, 2), rad, from each of a figure's `directions` to the robot's."""
        found = [
            rotate(forward_kinematics(self.model, q, link) @ invert(self.pose(link)), bone)
            for limb in self.robot.limbs[: wanted.shape[1]]
            for link, bone in zip(limb.links, unit(np.diff(limb.points, axis=0)), strict=False)
        ]
        return np.arccos(np.clip(np.sum(np.stack(found, axis=1).reshape(wanted.shape) * wanted, axis=-1), -1, 1))

    def hip_path(self, figure: Figure) -> Floats:
        ankle = np.percentile(figure.limbs[:, :2, 2, 2].min(axis=1), 15)
        return self.length * (figure.hips - [0, 0, ankle]) + [
            0,
            0,
            self.robot.limbs[0].points[2, 2] - self.middles[0, 2],
        ]

    def _direction(self, link: str, own: Floats, target: Floats, weight: ArrayLike) -> Goal:
        return Goal(core.GoalKind.DIRECTION, self.at(link, np.zeros(3), own), unit(target), weight)

    def pose_goals(self, figure: Figure, relief: Floats | None = None) -> list[Goal]:
        """`relief`, (n, 5), turns each limb, and then the trunk, by that share of the way to the vertical."""
        robot, (_, left, up), hips = self.robot, self.robot.axes.T, self.robot.centre(0)

        def relieved(directions: Floats, part: int) -> Floats:
            if relief is None:
                return directions
            share = relief[:, part, None]
            return directions * (1 - share * [1, 1, 0]) + share * Z * (0.5 if part == 4 else -0.5)

        trunk = self.at(robot.pelvis, hips) + self.at(robot.chest, robot.centre(2))
        goals = [
            Goal(core.GoalKind.POINT, trunk[:1], self.hip_path(figure), _PATH / self.length),
            self._direction(robot.pelvis, left, figure.pelvis[:, 0], 1),
            self._direction(robot.pelvis, up, relieved(figure.pelvis[:, 1], 4), _TILT),
            Goal(core.GoalKind.DIRECTION, trunk, unit(relieved(figure.chest[:, 1], 4)), _TRUNK),
            self._direction(robot.chest, left, figure.chest[:, 0], 1),
        ]
        bones, chest = figure.directions, frame_of(figure.chest[:, 0], figure.chest[:, 1])
        for n, limb in enumerate(robot.limbs):
            is_shown = n < bones.shape[1]
            for bone, own in enumerate(unit(np.diff(limb.points, axis=0))):
                wanted = bones[:, n, bone] if is_shown else chest @ [0.3 * bone, 0.15 * (-1) ** n, -1]
                goals.append(self._direction(limb.links[bone], own, relieved(wanted, n), 1))
            if is_shown and limb.hinge.any() and figure.hinges[0, n].any():
                goals.append(self._direction(limb.links[0], limb.hinge, figure.hinges[:, n], _HINGE))
        return goals

    def spread_arms(self) -> list[Goal]:
        """For one frame at the upright pose: both arms out to the side, where they touch nothing."""
        return [
            self._direction(link, own, (self.robot.axes @ [0.2 + 0.4 * bone, (-1) ** n, -1])[None], 1)
            for n, limb in enumerate(self.robot.limbs[2:])
            for bone, (link, own) in enumerate(zip(limb.links, unit(np.diff(limb.points, axis=0)), strict=False))
        ]

    def loose_feet(self, figure: Figure) -> list[Goal]:
        """Turned as the person's are, wherever the legs take them."""
        return [
            self._direction(sole.frame, self.robot.axes[:, axis], figure.feet[:, n, :, axis], _ROLL)
            for n, sole in enumerate(self.soles)
            for axis in (0, 1)
        ]

    def sole_poses(self, q: Floats) -> Floats:
        """(n, 2, 3): x and y of each sole's middle, and its heading."""
        moves = np.stack(
            [forward_kinematics(self.model, q, s.frame) @ invert(self.pose(s.frame)) for s in self.soles], axis=1
        )
        return np.dstack([apply(moves, self.middles)[..., :2], headings_of(rotate(moves, self.robot.axes[:, 1]))])

    def foot_goals(self, figure: Figure, planted: Flags, free: Floats, slower: float) -> list[Goal]:
        """`free` are the `sole_poses` of a motion with `loose_feet`, which are within the robot's reach."""
        robot, goals = self.robot, []
        steps = plan_footsteps(figure, planted, free, self.corners, self.length, slower)
        for n, sole in enumerate(self.soles):
            firmness = steps.firmness[:, n, None] ** 2
            # A leg without a joint to roll its foot must be left to stand on the sole's edge.
            can_roll = len(self.joints_between(robot.pelvis, sole.frame)) >= 6
            most = np.array([_PLANTED, _PLANTED, _PLANTED if can_roll else _ON_EDGE])
            weight = _SWING * (most / _SWING) ** firmness / self.length
            for end in np.outer([-0.5, 0.5], [max(np.ptp(self.corners[n, :, 0]), 0.05 * self.length), 0, 0]):
                point, target = self.middles[n] + robot.axes @ end, steps.places[:, n] + steps.axes[:, n] @ end
                goals.append(Goal(core.GoalKind.POINT, self.at(sole.frame, point), target, weight, planted[:, n]))
            roll = _ROLL * (100 if can_roll else 1) ** firmness
            goals.append(self._direction(sole.frame, robot.axes[:, 2], steps.axes[:, n, :, 2], roll))
        return [replace(goal, is_firm=True) for goal in goals]

    def centre_goal(self, path: Floats) -> Goal:
        """For the mass centre's x and y, (n, 2)."""
        weight = np.array([_CENTRE, _CENTRE, 0]) / self.length
        return Goal(core.GoalKind.MASS_CENTRE, [(0, [0, 0, 0])], np.pad(path, ((0, 0), (0, 1))), weight, is_firm=True)
