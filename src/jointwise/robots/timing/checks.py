"""Checks of a whole trajectory, between its waypoints too."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Flags, Floats, as_floats
from ...base.errors import InputError, listing
from ...collision.parts import PRESS, rule_between
from ...collision.scene import CollisionScene
from ...kinematics.chains import Match, chain_of
from ..setup.robot import Robot
from ..setup.torques import motor_loads
from . import geometry
from .demands import PARTS, Intervals, edges_of
from .limits import OF_DRIVES, POWERS, Bounds, MotionLimits
from .trajectory import Trajectory

_ROUNDING = 1e-9


class CheckStatus(StrEnum):
    """How a check of a trajectory came out.

    Attributes:
        NOT_CHECKED: For want of a limit or of data, perhaps at only some joints.
    """

    PASSED = "passed"
    FAILED = "failed"
    NOT_CHECKED = "not_checked"


@dataclass(frozen=True, eq=False)
class Check:
    """The worst moment of a trajectory for one kind of limit. What could not be measured is NaN.

    Attributes:
        name: Such as "torque".
        status: Whether it passed, failed or could not be made.
        message: The outcome, in words.
        value: In `unit`, as are the next two.
        limit: In `unit`.
        margin: Negative beyond the limit.
        unit: Of the value and the limit.
        joint: Or "a / b" for two shapes, or an axis of the workspace.
        time: s.
        place: See `JointPath.place`.
    """

    name: str
    status: CheckStatus
    message: str
    value: float = math.nan
    limit: float = math.nan
    margin: float = math.nan
    unit: str = ""
    joint: str | None = None
    time: float = math.nan
    place: float = math.nan

    @property
    def usage(self) -> float:
        """value / limit, for the limits that a slower motion eases."""
        return self.value / self.limit if self.name in (*POWERS, "rms_torque") else math.nan

    def later(self, delay: float) -> "Check":
        """As part of a longer trajectory, in which its own starts at that time."""
        message = self.message.replace(f" at {self.time:.3f} s", f" at {self.time + delay:.3f} s")
        return replace(self, message=message, time=self.time + delay, place=math.nan)


def check_trajectory(
    trajectory: Trajectory,
    limits: MotionLimits | None = None,
    *,
    scene: CollisionScene | None = None,
    clearance: float = 0.0,
    workspace: ArrayLike | None = None,
    max_condition: float | None = None,
    match: Match = "pose",
    axis: str | ArrayLike = "z",
    reference: Callable[[Floats], ArrayLike] | None = None,
    position_tolerance: float = 1e-3,
    orientation_tolerance: float = 1e-2,
) -> dict[str, Check]:
    """Every check, by name; the manual lists them. One that lacks a limit or data is there too, as not checked.

    Args:
        scene: Shapes, and the distance, m, that they must keep.
        clearance: See `scene`.
        workspace: (2, 3), m: the lowest and the highest corner of a box in the world, for the tool's origin.
        max_condition: The greatest condition number that the tool's Jacobian may have.
        match: Which part of the tool's pose counts for singularity and path error, as in `solve_ik`.
        axis: See `match`.
        reference: Gives the wanted tool poses, (k, 4, 4), for values of the path's s, (k,); NaN where none is wanted.
        position_tolerance: m and rad from those poses.
        orientation_tolerance: See `position_tolerance`.
    """
    if not isinstance(trajectory, Trajectory):
        raise InputError(f"the trajectory is a {type(trajectory).__name__}", "Pass the `trajectory` of a Timing.")
    if any(robot is not trajectory.robot for _, robot in trajectory._loaded):
        raise InputError("the robot's load changes along this trajectory", "Check each of the program's stages.")
    sizes = {"clearance": clearance, "max_condition": 1 if max_condition is None else max_condition}
    sizes |= {"position_tolerance": position_tolerance, "orientation_tolerance": orientation_tolerance}
    for name, size in sizes.items():
        if not as_floats(size, name).shape == () or not size >= 0:
            raise InputError(f"{name} is {size}", "Give a number from 0.")
    robot = trajectory.robot
    bounds, chain = Bounds(robot, limits), chain_of(robot.model, robot.frame, match, axis)
    search = geometry.Search(trajectory)
    checks = [_position(bounds, trajectory), *rate_checks(bounds, trajectory)]
    checks += [_workspace(search, workspace), *_clearances(search, scene, clearance)]

    if chain.rank:
        time, value = search.highest(lambda motion: geometry.condition(chain, motion))
        checks.append(
            _measured(trajectory, "singularity", time, value, math.inf if max_condition is None else max_condition, "")
        )
    else:
        checks.append(unchecked("singularity", "no joint moves the tool"))
    for name, tolerance, unit in (
        ("path_position", position_tolerance, "m"),
        ("path_orientation", orientation_tolerance, "rad"),
    ):
        if reference is None:
            checks.append(unchecked(name, "no reference path is given"))
            continue
        time, value = search.highest(geometry.path_error(chain, reference, turning=unit == "rad"))
        check = _measured(trajectory, name, time, value, tolerance, unit)
        checks.append(check if value >= 0 else unchecked(name, "the reference path does not set it"))
    return {check.name: check for check in checks}


def has_torques(robot: Robot) -> bool:
    """Whether the model has the inertias for them. One that lacks only a few gives torques, which are not checked."""
    model = robot.model
    return not model.structure.unweighed and len(model.structure.massless) <= model.nv / 2


def rate_checks(bounds: Bounds, trajectory: Trajectory) -> list[Check]:
    """The checks that depend on how fast the trajectory is."""
    robot, curve, law = bounds.robot, trajectory.path._curve, trajectory._law
    model = robot.model
    kinds = [kind for kind in POWERS if not (kind in OF_DRIVES and model.structure.unweighed)]
    found: dict[str, list[tuple[Floats, Floats]]] = {kind: [] for kind in kinds}
    squares = np.zeros(model.nv)
    for edges in edges_of(bounds, curve, law, PARTS):
        part = Intervals(bounds, curve, law, edges)
        for kind in kinds:
            found[kind].append(part.peaks(kind))
        if not model.structure.unweighed:
            loads = motor_loads(robot, part.value("torque"), part.v, part.a)
            squares += (
                np.diff(edges) @ (loads.torque[:-2:2] ** 2 + 4 * loads.torque[1::2] ** 2 + loads.torque[2::2] ** 2) / 6
            )
    if not model.structure.unweighed:
        found["rms_torque"] = [(np.sqrt(squares / law.duration), np.full(model.nv, np.nan))]

    waypoints = trajectory.path.waypoints
    is_in_use = (waypoints != waypoints[0]).any(axis=0)  # Any other joint, such as an idle finger, needs no limit.
    is_in_use[chain_of(model, robot.frame, "pose", "z").moving] = True
    return [_placed(trajectory, check) for check in judge_peaks(bounds, found, is_in_use)]


def judge_peaks(bounds: Bounds, found: Mapping[str, list[tuple[Floats, Floats]]], is_in_use: Flags) -> list[Check]:
    """`found` has, by kind, the peak of each column with its time, for each part of a motion."""
    robot, checks = bounds.robot, []
    model, drives = robot.model, robot.drives
    weightless = model.structure.unweighed or model.structure.massless
    for kind in (*POWERS, "rms_torque"):
        limit = bounds.stated.get(kind, drives.rated_torque)
        of_drives = kind in (*OF_DRIVES, "rms_torque")
        lacks = f"the model gives no inertia for {listing(weightless)}" if of_drives and weightless else ""
        if of_drives and (unknown := model.structure.description.passive.lacking):
            lacks = lacks or f"it leaves out {listing(unknown)}"
        if kind not in found or (kind == "current" and np.isnan(drives.torque_constant).all()):
            checks.append(unchecked(kind, lacks or "no drive has a torque constant"))
            continue
        values, times = np.swapaxes(found[kind], 0, 1)
        missing = np.isinf(limit) & (values.any(axis=0) if not of_drives or len(limit) < model.nv else is_in_use)
        if np.isinf(limit).all():
            lacks, shares = lacks or "no limit is given", values
        else:
            names = (model.velocity_names[column] for column in np.flatnonzero(missing))
            lacks = lacks or (f"no limit is known for {listing(names)}" if missing.any() else "")
            shares = np.where(np.isinf(limit), -np.inf, values / limit)
        chunk, column = divmod(int(np.argmax(shares)), len(limit))
        joint, unit = bounds.joint(kind, column), bounds.unit(kind, column)
        at = chunk, column
        check = measured(kind, times[at], values[at], limit[column], unit, joint, lacks)
        # Without inertias the figure is only the payload's, which says nothing unless it is too much already.
        is_partial = of_drives and not has_torques(robot) and check.status is not CheckStatus.FAILED
        checks.append(unchecked(kind, lacks) if is_partial else check)
    return checks


def heating_check(trajectory: Trajectory) -> Check:
    """The RMS motor torque of a whole program, whose load changes."""
    robot, motion = trajectory.robot, trajectory.at(np.linspace(0, trajectory.duration, 100_000))
    values, rated = (
        motor_loads(robot, motion.tau, motion.v, motion.a).rms_torque(motion.time),
        robot.drives.rated_torque,
    )
    at = int(np.argmax(values / rated))
    return _measured(trajectory, "rms_torque", math.nan, values[at], rated[at], "N m", robot.model.velocity_names[at])


def _position(bounds: Bounds, trajectory: Trajectory) -> Check:
    model, path = bounds.robot.model, trajectory.path
    if np.isinf([model.lower, model.upper]).all():
        return unchecked("position", "no joint has a range")
    s, q = geometry.extreme_positions(path)
    margins = np.array([q[0] - model.lower, model.upper - q[1]])
    # A joint that stays put within its range, such as a closed finger, is not the news.
    idle = (q[0] == q[1]) & (margins >= -_ROUNDING)
    ranked = np.where(idle, np.inf, margins)
    side, column = divmod(int(np.argmin(ranked if np.isfinite(ranked).any() else margins)), model.nq)
    time = trajectory._law.passes(s[side, column : column + 1])[0]
    limit, unit = (model.lower, model.upper)[side][column], bounds.unit("position", column)
    joint = model.coordinate_names[column]
    return _measured(trajectory, "position", time, q[side, column], limit, unit, joint, is_floor=side == 0)


def _workspace(search: geometry.Search, workspace: ArrayLike | None) -> Check:
    box = np.full((2, 3), np.inf) * [[-1], [1]] if workspace is None else as_floats(workspace, "workspace")
    if box.shape != (2, 3) or not (box[0] <= box[1]).all():
        raise InputError("the workspace is no box", "Give its lowest corner and then its highest, each as x, y, z.")
    if np.isinf(box).all():
        return unchecked("workspace", "no box is given")

    def beyond(q: Floats) -> Floats:
        return (geometry.tool_poses(search.trajectory.robot, q)[..., None, :3, 3] - box) * [[-1], [1]]

    time, _ = search.highest(lambda motion: beyond(motion.q).max(axis=(1, 2)))
    q = search.trajectory.at(time).q
    side, axis = divmod(int(np.argmax(beyond(q))), 3)
    value = geometry.tool_poses(search.trajectory.robot, q)[axis, 3]
    return _measured(search.trajectory, "workspace", time, value, box[side, axis], "m", "xyz"[axis], is_floor=side == 0)


def _clearances(search: geometry.Search, scene: CollisionScene | None, clearance: float) -> Iterator[Check]:
    """And for shapes that may touch, how deep they press."""
    if not isinstance(scene, CollisionScene | None):
        raise InputError(f"the scene is a {type(scene).__name__}", "Pass a jointwise.CollisionScene.")
    yield _clearance(search, scene and scene._apart, clearance)
    if scene and len(scene.pairs) > len(scene._apart.pairs):
        others = (rule_between(*pair) for pair in scene._apart.pairs)
        near = _clearance(search, scene._with(rules=(*scene._contents.rules, *others)), clearance)
        yield _measured(search.trajectory, "contact", near.time, PRESS - near.margin, PRESS, "m", near.joint)


def _clearance(search: geometry.Search, scene: CollisionScene | None, clearance: float) -> Check:
    if scene is None or not scene.pairs:
        return unchecked("clearance", "there are no shapes that could meet")
    if scene.model.coordinate_names != search.trajectory.robot.model.coordinate_names:
        raise InputError("the scene is of another robot", "Build it from robot.model.")
    time = geometry.nearest_approach(search, scene, clearance)
    nearest = scene.closest(search.trajectory.at(time).q)
    pair = " / ".join(nearest.pair)
    return _measured(search.trajectory, "clearance", time, float(nearest.distance), clearance, "m", pair, is_floor=True)


def unchecked(name: str, reason: str) -> Check:
    return Check(name, CheckStatus.NOT_CHECKED, f"The {_WORDS.get(name, name)} is not checked: {reason}.")


_WORDS = {
    "contact": "depth of contact",
    "floor": "depth below the floor",
    "tool_speed": "tool speed",
    "bus_power": "bus power",
    "rms_torque": "RMS motor torque",
    "workspace": "tool position",
    "singularity": "Jacobian's condition number",
    "path_position": "distance from the reference path",
    "path_orientation": "angle from the reference path",
}


def _measured(trajectory: Trajectory, *parts: Any, **named: Any) -> Check:
    return _placed(trajectory, measured(*parts, **named))


def _placed(trajectory: Trajectory, check: Check) -> Check:
    if math.isnan(check.time):
        return check
    return replace(check, place=float(trajectory.path.place(trajectory.at(check.time).s)))


def measured(
    name: str,
    time: float,
    value: float,
    limit: float,
    unit: str,
    joint: str | None = None,
    lacks: str = "",
    is_floor: bool = False,
) -> Check:
    """`lacks` says what keeps the check from passing, even with a margin."""
    time, value, limit = float(time), float(value), float(limit) if math.isfinite(limit) else math.nan
    margin = value - limit if is_floor else limit - value
    status = CheckStatus.NOT_CHECKED if lacks or math.isnan(limit) else CheckStatus.PASSED
    if margin < -_ROUNDING:
        status = CheckStatus.FAILED
    message = f"The {_WORDS.get(name, name)}"
    message += f" {'in' if name == 'workspace' else 'of'} {joint}" if joint else ""
    message += f" reaches {value:.4g} {unit}".rstrip() + ("" if math.isnan(time) else f" at {time:.3f} s")
    if not math.isnan(limit):
        message += (
            f", {'beyond' if status is CheckStatus.FAILED else 'within'} its limit of {limit:.4g} {unit}".rstrip()
        )
    if status is CheckStatus.NOT_CHECKED:
        message += f". It is not checked: {lacks or 'no limit is given'}"
    return Check(name, status, message + ".", value, limit, margin, unit, joint, time)
