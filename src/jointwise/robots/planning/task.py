"""What every stage of planning asks of the arm: to reach a pose, and whether a configuration may be used."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ...base.arrays import Flags, Floats, InArrays, Indices
from ...ik.obstacles import Obstacles
from ...ik.pose.problem import pose_problem
from ...ik.pose.solver import IKSolver
from ...kinematics.chains import Match, chain_of
from ...numerics.lie import so3_log
from ..setup.robot import Robot
from ..setup.torques import joint_torques

if TYPE_CHECKING:
    from ...collision.scene import CollisionScene

FREEDOMS = {"pose": 6, "position_axis": 5, "position": 3}  # That a target sets, by the match.
ROOM = 0.01  # m: what a path keeps beyond the clearance, where it can.
RADIANS_A_METRE = 10.0  # The tolerance of an orientation, by that of a position.
LIMIT_SLACK = 1e-9  # Rounding, in a configuration that lies on a joint limit.
NEAR_ENOUGH = 0.65  # Of the tolerance: with too few freedoms, even a pose's rounding takes it out of exact reach.
_LIMIT_ROOM = 0.2  # rad, or a tenth of a shorter range: nearer to a limit than this counts against a configuration.


class Flaw(IntEnum, metaclass=InArrays):
    NONE = 0
    LIMITS = 1
    COLLISION = 2
    LOAD = 3
    SINGULARITY = 4


@dataclass(eq=False)
class Break(Exception):
    """Ends the planning. `place` is a fractional index into the distinct targets."""

    code: str
    place: float
    cause: str  # Whole sentences.
    q: Floats


class Task:
    """Configurations are (n, nq), where nq == nv."""

    def __init__(
        self, robot: Robot, match: Match, axis: Any, scene: "CollisionScene | None", clearance: float, tolerance: float
    ) -> None:
        self.robot, self.model, self.match, self.axis = robot, robot.model, match, axis
        self.scene, self.clearance, self.tolerance = scene, clearance, tolerance
        self.chain = chain = chain_of(self.model, robot.frame, match, axis)
        self.is_redundant = len(chain.moving) > chain.rank
        self.freedoms = FREEDOMS[match]
        self.lacks_freedoms = chain.rank < self.freedoms
        self.endless = [at for at in chain.turning if np.isinf(self.model.upper[at] - self.model.lower[at])]
        speeds = self.model.velocity_limit
        known = np.isfinite(speeds) & (speeds > 0)
        self.slowness = 1 / np.where(known, speeds, np.median(speeds[known]) if known.any() else 1.0)
        self._weighs = robot.loaded.structure.dynamics_is_plain and bool(np.isfinite(self.model.effort_limit).any())
        problem = pose_problem(chain)
        self._bounded = IKSolver(restarts=0, max_iterations=30)._build(problem)
        self._tight, self._loose = (
            IKSolver(
                restarts=0, max_iterations=30, position_tolerance=metres, orientation_tolerance=radians, limits=False
            )._build(problem)
            for metres, radians in ((1e-10, 1e-10), (tolerance / 4, RADIANS_A_METRE * tolerance / 4))
        )

    def solve(self, poses: Floats, seeds: Floats, *, loosely: bool = False) -> tuple[Floats, Flags]:
        """Descend from the seeds, whatever the limits. Also returns which reach their pose.

        A solution that only the rounding of its pose can have put beyond a limit is brought back onto it.
        """
        q, _, position, orientation, *_ = (self._loose if loosely else self._tight).solve(poses, seeds, False, False)
        allowed = self.tolerance * (NEAR_ENOUGH if self.lacks_freedoms else 0.25)
        reached, excess = np.maximum(position, orientation / RADIANS_A_METRE) <= allowed, self.excess(q).max(axis=-1)
        if len(rows := np.flatnonzero(reached & (excess > 0) & (excess < RADIANS_A_METRE * self.tolerance))):
            wanted = np.broadcast_to(poses, (len(q), 4, 4))[rows]
            inside = np.clip(q[rows], self.model.lower, self.model.upper)
            inside = self._bounded.solve(wanted, inside, False, False)[0]
            is_near = self.misses(inside, wanted) < NEAR_ENOUGH
            q[rows[is_near]] = inside[is_near]
        return q, reached

    def misses(self, q: Floats, poses: Floats) -> Floats:
        """How far the tool is from the poses, in tolerances."""
        task = self.chain.tasks[0]
        reached = self.model.structure.tree.pose(q, task.frame)
        error = np.linalg.norm(reached[..., :3, 3] - poses[..., :3, 3], axis=-1)
        if self.match == "pose":
            turn = so3_log(reached[..., :3, :3].swapaxes(-1, -2) @ poses[..., :3, :3])
        else:
            turn = (reached[..., :3, :3] - poses[..., :3, :3]) @ np.array(task.axis) * (self.match != "position")
        return np.maximum(error, np.linalg.norm(turn, axis=-1) / RADIANS_A_METRE) / self.tolerance

    def flaws(self, q: Floats) -> Indices:
        found = np.where(self.excess(q).max(axis=-1) > LIMIT_SLACK, Flaw.LIMITS, Flaw.NONE)
        if self.scene:
            rows = np.flatnonzero(found == Flaw.NONE)
            found[rows[self.scene.collides(q[rows], self.clearance)]] = Flaw.COLLISION
        return np.where((found == Flaw.NONE) & ~self.can_hold(q), Flaw.LOAD, found)

    def can_hold(self, q: Floats) -> Flags:
        return self.load(q).max(axis=-1) <= 1

    def load(self, q: Floats) -> Floats:
        """The share of each effort limit that holding still takes; 0 where that is not known."""
        still = np.zeros(self.model.nv)
        return np.abs(joint_torques(self.robot, q, still, still)) / self.model.effort_limit if self._weighs else 0 * q

    def discomfort(self, q: Floats) -> Floats:
        """0 with room all round; about 1 for each joint at a limit, and for a shape near another."""
        at = self.chain.moving
        room = np.clip((self.model.upper - self.model.lower)[at] / 10, 1e-9, _LIMIT_ROOM)
        total = (np.maximum(1 + self.excess(q)[..., at] / room, 0) ** 2).sum(axis=-1)
        return total + self.scene.collides(q, self.clearance + ROOM) if self.scene else total

    def null_part(self, q: Floats, step: Floats) -> Floats:
        """The part of each step that does not move the tool."""
        jacobian, at = self.chain.jacobian(q), self.chain.moving
        gram = jacobian @ jacobian.swapaxes(-1, -2) + 1e-9 * np.eye(jacobian.shape[-2])
        moves_tool = jacobian.swapaxes(-1, -2) @ np.linalg.solve(gram, jacobian @ step[:, at, None])
        part = np.zeros_like(step)
        part[:, at] = step[:, at] - moves_tool[..., 0]
        return part

    def step(self, first: Floats, second: Floats) -> Floats:
        """From first to second, with a joint that has no limits going the shorter way round."""
        step = second - first
        step[..., self.endless] -= 2 * np.pi * np.round(step[..., self.endless] / (2 * np.pi))
        return step

    def describe(self, flaw: int, q: Floats) -> str:
        """A clause on what is wrong with one configuration."""
        model = self.model
        if flaw == Flaw.COLLISION and self.scene:
            nearest = self.scene.closest(q)
            if abs(nearest.distance - self.clearance) < 5e-4:
                meet = f"come within the clearance of {self.clearance:g} m" if self.clearance else "touch"
                return f"{nearest.pair[0]!r} and {nearest.pair[1]!r} {meet}"
            wanted = f", where {self.clearance:g} m must stay between them" if self.clearance else ""
            return Obstacles(self.scene, self.clearance).describe(q[None])[0] + wanted
        if flaw == Flaw.LOAD:
            share = self.load(q[None])[0]
            at, payload = int(share.argmax()), self.robot.payload
            return (
                f"to hold the arm still{f' with the payload of {payload.mass:g} kg' if payload else ''}, "
                f"{model.velocity_names[at]!r} needs a torque of {share[at] * model.effort_limit[at]:.4g}, and its "
                f"effort limit is {model.effort_limit[at]:.4g}"
            )
        at = int(self.excess(q).argmax())
        return (
            f"{model.coordinate_names[at]!r} would be {q[at]:.4g}, outside its limits {model.lower[at]:.4g} to "
            f"{model.upper[at]:.4g}"
        )

    def advice(self) -> str:
        """For a pose that is missed because the arm lacks freedoms."""
        fewer = " or ".join(f'"{match}"' for match, count in FREEDOMS.items() if count < self.freedoms)
        return (
            f"The joints set only {self.chain.rank} of the {self.freedoms} freedoms that are asked for. Widen the "
            "setting tolerance" + (f", or set match to {fewer}." if fewer else ".")
        )

    @cached_property
    def tool_levers(self) -> Floats:
        """(nv,): a step in the joints moves the tool by at most about levers @ |step|, with a turn counted in m."""
        return self.levers_on(self.robot.frame, 1 / RADIANS_A_METRE)

    def levers_on(self, frame: str, radius: float) -> Floats:
        """The same for all points within a radius of a frame."""
        columns = self.model.structure.tree.jacobian(self.chain.probes, self.model.structure.frame(frame), 0)
        linear, angular = (np.linalg.norm(part, axis=-2).max(axis=0) for part in np.split(columns, 2, axis=-2))
        return linear + radius * angular

    def excess(self, q: Floats) -> Floats:
        return np.maximum(self.model.lower - q, q - self.model.upper)
