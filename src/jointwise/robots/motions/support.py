"""How the floor carries a legged robot through a motion: which soles rest on it, and with what forces."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...base.arrays import Flags, Floats, Indices
from ...dynamics.contact.contacts import PointContact, place
from ...dynamics.contact.failures import ContactStatus
from ...dynamics.contact.solver import ContactDynamics, loop_directions, share_load
from ...dynamics.contact.touching import Tolerances
from ...kinematics.poses import forward_kinematics
from ...model.model import Model
from ...numerics.transforms import apply, rotate
from ..setup.robot import Robot
from ..setup.torques import joint_torques
from .samples import Samples
from .soles import Sole, standing_height

_CHUNK = 500
# In the air, or on a point or an edge, the equations of motion hold only as well as differences give accelerations.
_RESIDUAL = 0.02  # Of the weight; and for moments, of the weight times a quarter of the robot's size.


@dataclass(frozen=True, eq=False)
class FloorLoads:
    """By frame of a motion. Where the status is not "solved" the numbers are NaN; but for "torque" they are those that
    stronger joints would have.

    Attributes:
        status: (n,), ContactStatus.
        tau: (n, nv), N m or N, as `joint_torques` counts them; zero at the base.
        force: (n, feet, 3), N, on the robot, in the world.
        moment: (n, feet, 3), N m, in the world, about the origin of the foot's frame.
    """

    status: np.ndarray
    tau: Floats
    force: Floats
    moment: Floats

    @property
    def feasible(self) -> Flags:
        return self.status == ContactStatus.SOLVED


class Support:
    """A corner of a sole carries load while it rests on the floor, unless its foot is said not to touch.

    Attributes:
        heights: (n, feet), m, of each foot's lowest point above the floor.
        slips: (n, feet), m/s, of the slowest corner that is on the floor; NaN if none is.
        bearing: For each foot, (n, corners).
    """

    def __init__(
        self,
        robot: Robot,
        samples: Samples,
        soles: Sequence[Sole],
        floor: float,
        friction: float,
        claimed: Flags | None = None,
    ) -> None:
        self.robot, self.samples, self.soles, self.floor = robot, samples, soles, floor
        self.friction, self.claimed, self.size = friction, claimed, standing_height(robot.loaded, soles)
        self.near = Tolerances.of(robot.model, self.size)
        poses = [forward_kinematics(robot.model, samples.q, sole.frame) for sole in soles]
        self.corners = [apply(pose[:, None], sole.corners) for sole, pose in zip(soles, poses, strict=True)]
        self.heights = np.column_stack([sole.heights(pose) for sole, pose in zip(soles, poses, strict=True)]) - floor
        self.slips, self.bearing, stride = np.empty(self.heights.shape), [], samples.stride
        for n, corners in enumerate(self.corners):
            steps = np.linalg.norm(corners[stride:] - corners[:-stride], axis=-1)
            steps /= (samples.time[stride:] - samples.time[:-stride])[:, None]
            # The lesser of the steps before and after, so that a foot bears from the frame in which it lands.
            speeds = np.minimum(*(np.pad(steps, (ends, (0, 0)), "edge") for ends in ((stride, 0), (0, stride))))
            # A round foot's lowest point rolls, and need not be a corner.
            rise = corners[..., 2] - corners[..., 2].min(axis=1, keepdims=True)
            is_down = np.maximum(self.heights[:, n, None], 0) + rise <= self.near.height
            self.slips[:, n] = np.fmin.reduce(np.where(is_down, speeds, np.nan), axis=1)
            self.bearing.append(is_down & (speeds <= self.near.speed) & (claimed is None or claimed[:, n, None]))

    @property
    def planted(self) -> Flags:
        """(n, feet)."""
        return np.column_stack([corners.any(axis=1) for corners in self.bearing])

    @cached_property
    def wrench(self) -> Floats:
        """(n, 6): what the floor must give in all, in the world, about its origin."""
        model, samples = self.robot.model, self.samples
        base = next(joint for joint in model.structure.joints if joint.quaternion_speeds == 6)
        rows = [model.velocity_names.index(name) for name in base.velocity_names]
        pose = forward_kinematics(model, samples.q, base.child) @ base.in_child
        need = joint_torques(self.robot, samples.q, samples.v, samples.a)[:, rows]
        force = rotate(pose, need[:, :3])
        return np.hstack([force, rotate(pose, need[:, 3:]) + np.cross(pose[:, :3, 3], force)])

    @property
    def zero_moment_point(self) -> Floats:
        """(n, 2), on the floor; NaN where the floor would have to pull."""
        force, moment = self.wrench[:, :3], self.wrench[:, 3:]
        about = np.column_stack([-moment[:, 1], moment[:, 0]]) + self.floor * force[:, :2]
        return about / np.where(force[:, 2:] > 0, force[:, 2:], np.nan)

    def edges(self, row: int, share: float = 1.0) -> Floats:
        """(k, 3), of the support polygon, with each sole shrunk to a share of its size.

        A point is inside where normal @ point + offset is negative for all.
        """
        from scipy.spatial import ConvexHull

        feet = [corners[row, bears[row], :2] for corners, bears in zip(self.corners, self.bearing, strict=True)]
        points = [share * foot + (1 - share) * (foot.min(axis=0) + foot.max(axis=0)) / 2 for foot in feet if len(foot)]
        if not points:
            return np.empty((0, 3))
        blur = 1e-6 * np.array([[1, 0], [-0.5, 1], [-0.5, -1]])  # So that a point or a line has an area.
        return ConvexHull((np.vstack(points)[:, None] + blur).reshape(-1, 2)).equations

    @cached_property
    def balance_margins(self) -> Floats:
        """(n,), m, from the zero-moment point to the polygon's edge; negative outside, and NaN without either."""
        return np.array(
            [
                -(edges @ [*point, 1]).max() if len(edges := self.edges(row)) else np.nan
                for row, point in enumerate(self.zero_moment_point)
            ]
        )

    def loads(
        self, rows: Indices | None = None, slower: float = 1.0, explains: bool = False, effort: float | None = None
    ) -> FloorLoads:
        """Of some frames, or of all; also if the motion took `slower` times as long, or the joints had that limit."""
        model = self.robot.loaded if effort is None else self.robot.loaded.with_limits(effort=effort)
        rows = np.arange(len(self.samples.time)) if rows is None else rows
        parts = [self._loads(model, rows[at : at + _CHUNK], slower, explains) for at in range(0, len(rows), _CHUNK)]
        return FloorLoads(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def _loads(self, model: Model, rows: Indices, slower: float, explains: bool) -> FloorLoads:
        root = dict.fromkeys(model.structure.angles.root, np.inf)  # A base without a limit has no drive.
        found = self._share(model.with_limits(effort=root), rows, slower, explains)
        loads = FloorLoads(found.status.copy(), found.tau.copy(), *self._by_foot(found, rows))

        def retry(model: Model, flags: Flags, status: ContactStatus) -> None:
            if len(at := np.flatnonzero(flags)):
                again = self._share(model, rows[at], slower, False)
                loads.status[at[again.success]] = status
                loads.tau[at], (loads.force[at], loads.moment[at]) = again.tau, self._by_foot(again, rows[at])

        weight, corners = model.total_mass * float(np.linalg.norm(model.gravity)), np.hstack(self.bearing)[rows]
        slack = {
            name: _RESIDUAL * weight * (self.size / 4 if name in model.structure.angles.turning else 1)
            for name in model.structure.angles.root
        }
        if (is_thin := ~found.success & (corners.sum(axis=1) < 3)).any():
            retry(model.with_limits(effort=slack), is_thin, ContactStatus.SOLVED)
        if (is_weak := loads.status == ContactStatus.TORQUE).any():
            retry(model.with_limits(effort=np.inf), is_weak, ContactStatus.TORQUE)
        loads.tau[:, np.isin(model.velocity_names, list(slack))] *= 0
        return loads

    def _share(self, model: Model, rows: Indices, slower: float, explains: bool) -> ContactDynamics:
        q, v, a = self.samples.q[rows], self.samples.v[rows] / slower, self.samples.a[rows] / slower**2
        patches = [
            place(model, q, PointContact(sole.frame, self.friction, corner, active=bears))
            for sole, bearing in zip(self.soles, self.bearing, strict=True)
            for corner, bears in zip(sole.corners, bearing[rows].T, strict=True)
        ]
        need = joint_torques(self.robot, q, v, a)
        return share_load(model, need, patches, loop_directions(model, q, v, a), explains=explains)

    def _by_foot(self, found: ContactDynamics, rows: Indices) -> tuple[Floats, Floats]:
        starts = np.cumsum([0, *(len(sole.corners) for sole in self.soles[:-1])])
        origins = [
            forward_kinematics(self.robot.model, self.samples.q[rows], sole.frame)[:, :3, 3] for sole in self.soles
        ]
        force, moment = (np.add.reduceat(x, starts, axis=1) for x in (found.force, np.cross(found.point, found.force)))
        return force, moment - np.cross(np.stack(origins, axis=1), force)
