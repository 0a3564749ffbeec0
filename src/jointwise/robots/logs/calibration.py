"""Base, tool, joint offsets and geometry from measured poses: X_measured = base @ X(q + offsets) @ tool."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Flags, Floats, as_floats, freeze
from ...base.errors import InputError, listing, require_choice
from ...base.findings import Finding, info, warn
from ...kinematics.poses import forward_kinematics, jacobian
from ...model.description import WORLD, Joint
from ...model.model import Model
from ...numerics.averages import rms
from ...numerics.lie import se3_exp, so3_log
from ...numerics.signals.resampling import interpolate
from ...numerics.transforms import rotate
from ..planning.bystanders import drivers_by_body
from ..setup.corrections import offsettable, with_joint_origins
from ..setup.robot import Robot, as_robot
from ..setup.torques import joint_torques
from .estimation import Parameter
from .log import RobotLog, require_log, require_plain_joints
from .motion import at_times

PARTS = ("base", "tool", "joints", "geometry")
FEWEST_POSES = 10
_AXES = ("x", "y", "z", "rx", "ry", "rz")
_MOST_POSES, _BATCHES = 1500, 40
_EXACT = 1e-9  # m and rad: no measurement is taken to be better.
_COARSE = 0.01  # m and rad: a larger standard error determines nothing.
_MOST_MOVE = 0.02  # m and rad: a joint that is farther from its place is not a matter of calibration.
_YIELD = 0.05  # 1/(N m): the unknowns of compliance are in this unit, so that their columns are like the others.
_DENSE = 0.05  # s: rows that are closer follow a motion, and farther ones are separate poses.


@dataclass(frozen=True, eq=False)
class Calibration:
    """Corrections of base, tool and joint zeros, and the tool error before and after.

    Attributes:
        base: (4, 4): the pose of the model's world in the frame of the measurements.
        tool: (4, 4): the pose of what was measured in the tool frame.
        joint_offsets: (nv,): a joint stands at its reading plus this.
        delay: s: how much later than the positions a log's poses are stamped.
        parameters: Each with its value and standard error.
        before: RMS error, m and rad, on the last third of the poses; rad is NaN without rotations.
        after: The same, of a fit to the first two thirds.
        findings: What was guessed, repaired or doubted.
        joint_origins: By joint, (4, 4): its true place, in its stated frame. Empty unless the poses ask for it.
        compliance: By joint, rad/(N m) or m/N, if it clearly explains more. It is no part of the calibrated model.
        with_compliance: `after`, if compliance is fitted too; or None.
    """

    base: Floats
    tool: Floats
    joint_offsets: Floats
    delay: float
    parameters: tuple[Parameter, ...]
    before: tuple[float, float]
    after: tuple[float, float]
    findings: tuple[Finding, ...]
    joint_origins: dict[str, Floats] = field(default_factory=dict)
    compliance: dict[str, float] = field(default_factory=dict)
    with_compliance: tuple[float, float] | None = None

    @property
    def success(self) -> bool:
        """The status is solved."""
        return self.status == "solved"

    @property
    def status(self) -> str:
        """Either "solved", or the code of the finding against it: poor_calibration."""
        return next((f.code for f in self.findings if f.code == "poor_calibration"), "solved")


@dataclass(frozen=True, eq=False)
class _Fit:
    base: Floats
    tool: Floats
    offsets: Floats
    origins: Floats  # (joints, 4, 4)
    compliance: Floats
    delay: float = 0.0

    def moved(self, step: Floats) -> "_Fit":
        nv = len(self.offsets)
        base, tool, offsets, origins, compliance, delay = np.split(step, [6, 12, 12 + nv, -1 - nv, -1])
        ends = self.base @ se3_exp(base), self.tool @ se3_exp(tool)
        origins = self.origins @ se3_exp(origins.reshape(-1, 6))
        return _Fit(*ends, self.offsets + offsets, origins, self.compliance + compliance, self.delay + float(delay[0]))


def pose_error(measured: Floats, modelled: Floats) -> Floats:
    """(n, 6), in world axes: the shift, then the turn, from the modelled pose to the measured one."""
    turn = so3_log(measured[:, :3, :3] @ modelled[:, :3, :3].swapaxes(1, 2))
    return np.hstack([measured[:, :3, 3] - modelled[:, :3, 3], turn])


def error_sizes(errors: Floats) -> tuple[float, float]:
    """The RMS distance and angle of (n, 6) errors."""
    distance, angle = rms(np.linalg.norm(errors.reshape(-1, 2, 3), axis=2))
    return float(distance), float(angle)


@dataclass(frozen=True, eq=False)
class _Problem:
    """The unknowns: twists of base and tool, the joints' offsets, twists of their origins, compliances, the delay."""

    robot: Robot
    positions: Callable[[float], Floats]  # For a delay, q at each pose.
    poses: Floats

    @cached_property
    def joints(self) -> list[Joint]:
        """Those that move the tool, and that the file states in the tree's direction."""
        model = self.robot.model
        above = drivers_by_body(model)[model.structure.compiled.frames[model.structure.frame(self.robot.frame)].body]
        stated = {(joint.name, joint.child) for joint in model.structure.description.joints}
        return [j for j in model.structure.joints if j.child in dict(above) and (j.name, j.child) in stated]

    @cached_property
    def loads(self) -> Floats:
        """(n, nv): the torques that hold each pose."""
        if not self.robot.model.structure.dynamics_is_plain:
            return np.zeros(self.positions(0).shape)
        still = np.zeros(self.robot.model.nv)
        return joint_torques(self.robot, self.positions(0), still, still) - self.robot.drives.offset

    @cached_property
    def labels(self) -> list[tuple[str, str]]:
        """Of the unknowns before the compliances."""
        ends = [(end, axis) for end in PARTS[:2] for axis in _AXES]
        origins = [(joint.name, f"origin_{axis}") for joint in self.joints for axis in _AXES]
        return [*ends, *((name, "joint_offset") for name in self.robot.model.velocity_names), *origins]

    @property
    def nominal(self) -> _Fit:
        nv = self.robot.model.nv
        return _Fit(np.eye(4), np.eye(4), np.zeros(nv), np.tile(np.eye(4), (len(self.joints), 1, 1)), np.zeros(nv))

    def origins(self, fit: _Fit) -> dict[str, Floats]:
        return {joint.name: X for joint, X in zip(self.joints, fit.origins, strict=True) if (np.eye(4) != X).any()}

    def posed(self, fit: _Fit) -> tuple[Model, Floats]:
        if "model" not in vars(fit):
            vars(fit)["model"] = with_joint_origins(self.robot.model, self.origins(fit))
        return vars(fit)["model"], self.positions(fit.delay) + fit.offsets - _YIELD * fit.compliance * self.loads

    def modelled(self, fit: _Fit) -> Floats:
        return fit.base @ forward_kinematics(*self.posed(fit), self.robot.frame) @ fit.tool

    def errors(self, fit: _Fit) -> Floats:
        return pose_error(self.poses, self.modelled(fit))

    def columns(self, fit: _Fit) -> Floats:
        """(n, 6, unknowns): how each unknown moves the modelled pose."""
        (model, q), X_WT = self.posed(fit), self.modelled(fit)
        flange = fit.base @ forward_kinematics(model, q, self.robot.frame)

        def at_tool(X_WF: Floats, twists: Floats) -> Floats:
            linear, angular = X_WF[:, :3, :3] @ twists[..., :3, :], X_WF[:, :3, :3] @ twists[..., 3:, :]
            arm = (X_WT[:, :3, 3] - X_WF[:, :3, 3])[:, :, None]
            return np.hstack([linear + np.cross(angular, arm, axis=1), angular])

        joints = at_tool(flange, jacobian(model, q, self.robot.frame, "body"))
        rate = (self.positions(fit.delay + 0.005) - self.positions(fit.delay - 0.005)) / 0.01
        ends = [at_tool(np.broadcast_to(fit.base, X_WT.shape), np.eye(6)), at_tool(X_WT, np.eye(6))]
        origins = []
        for joint, move in zip(self.joints, fit.origins, strict=True):
            parent = np.eye(4) if joint.parent == WORLD else forward_kinematics(model, q, joint.parent)
            origins.append(at_tool(np.broadcast_to(fit.base @ parent @ joint.in_parent @ move, X_WT.shape), np.eye(6)))
        return np.concatenate(
            [*ends, joints, *origins, -_YIELD * joints * self.loads[:, None], joints @ rate[:, :, None]], axis=2
        )

    def start(self, free: Flags) -> _Fit:
        """With base and tool roughly in place, since the measurements may have frames of their own."""
        fit = self.nominal
        measured, modelled = self.poses[:, :3, 3], self.modelled(fit)[:, :3, 3]
        if free[0] and rms(measured - modelled, None) > 0.1:
            spread = (measured - measured.mean(axis=0)).T @ (modelled - modelled.mean(axis=0))
            fit.base[:3, :3] = _nearest_rotation(spread + 1e-9 * np.eye(3))
            fit.base[:3, 3] = measured.mean(axis=0) - rotate(fit.base, modelled.mean(axis=0))
        if free[6]:
            turns = self.modelled(fit)[:, :3, :3].swapaxes(1, 2) @ self.poses[:, :3, :3]
            if error_sizes(self.errors(fit))[1] > 0.5:
                fit.tool[:3, :3] = _nearest_rotation(np.nansum(turns, axis=0))
        return fit

    def weighted(self, fit: _Fit, rows: slice = slice(None)) -> tuple[Floats, Floats]:
        """The columns and errors over the noise of each kind, which allows for neighbours that err alike."""
        errors = self.errors(fit)[rows]
        batches = [
            np.nansum(batch, axis=0) / np.sqrt(len(batch))
            for batch in np.array_split(errors, min(_BATCHES, len(errors)))
        ]
        noise = _floored(np.fmax(error_sizes(errors), error_sizes(np.array(batches))) / np.sqrt(3)).repeat(3)
        seen = ~np.isnan(errors)
        return (self.columns(fit)[rows] / noise[:, None])[seen], (errors / noise)[seen]

    def solve(self, free: Flags, rows: slice = slice(None)) -> _Fit:
        fit = self.start(free)
        for _ in range(40):
            columns, errors = self.weighted(fit, rows)
            step, used = np.zeros(len(free)), _independent(columns, free)
            step[used] = np.linalg.lstsq(columns[:, used], errors, rcond=None)[0]
            fit = fit.moved(step * min(1.0, 0.3 / (np.abs(step).max() + 1e-300)))
            if np.linalg.norm(columns @ step) < 0.01:
                break
        return fit

    def cost(self, fit: _Fit) -> float:
        """Twice the negative log-likelihood, but for a constant, counting at most `_BATCHES` * 5 independent poses."""
        sizes = _floored(np.array(error_sizes(self.errors(fit))))
        return float(6 * min(len(self.poses), 5 * _BATCHES) * np.nansum(np.log(sizes)))


def _floored(sizes: Floats) -> Floats:
    """A distance and an angle, of which neither is so small that the other counts for nothing."""
    return np.maximum(sizes, max(0.02 * float(np.nanmax(sizes)), _EXACT))


def _nearest_rotation(matrix: Floats) -> Floats:
    left, _, right = np.linalg.svd(matrix)
    return left * [1, 1, np.linalg.det(left @ right)] @ right


def _condensed(columns: Floats) -> Floats:
    """Columns with the same lengths and angles, in few rows."""
    return np.asarray(np.linalg.qr(columns, mode="r"))


def _independent(columns: Floats, free: Flags) -> Flags:
    """The free unknowns that move the tool in a way that none before them does. So base and tool go before joints."""
    factor = _condensed(columns)
    norms, used = np.linalg.norm(factor, axis=0), np.zeros(len(free), dtype=bool)
    for at in np.flatnonzero(free & (norms > 1e-6 * norms.max())):
        used[at] = _left_over(factor, at, used) > max(3e-3 * norms[at], 1e-4 * np.median(norms))
    return used


def _left_over(columns: Floats, at: int | np.intp, others: Flags) -> float:
    column, rest = columns[:, at], columns[:, others]
    return float(np.linalg.norm(column - rest @ np.linalg.lstsq(rest, column, rcond=1e-10)[0]))


def calibrate(robot: Robot | Model, q: ArrayLike, poses: ArrayLike, parts: Sequence[str] = PARTS) -> Calibration:
    """Find the base, tool and joint offsets with which the joint readings give the measured poses.

    A base or tool that the poses give no reason to move stays as it is. If one moves, it takes up the offset of the
    joint beside it, which no measurement can tell from it.

    Args:
        robot: Its `frame` is the one that was measured.
        q: (n, nv), the joints' readings.
        poses: (n, 4, 4), or positions alone, (n, 3). Rows with NaN are left out.
        parts: Which may be wrong, of "base", "tool", "joints" (their zeros) and "geometry" (their places and axes).
    """
    robot = as_robot(robot)
    require_plain_joints(robot.model)
    readings, measured = as_floats(q, "q", (robot.model.nv,)), as_floats(poses, "poses")
    if readings.ndim != 2 or measured.shape not in ((len(readings), 3), (len(readings), 4, 4)):
        raise InputError(f"q has shape {readings.shape} and poses {measured.shape}", "Give one pose for each row of q.")
    if measured.ndim == 2:
        measured = np.pad(measured[:, :, None], ((0, 0), (0, 1), (3, 0)), constant_values=np.nan)
    rows = _usable(readings, measured)
    return _calibrate(_Problem(robot, lambda delay: readings[rows], measured[rows]), parts)


def calibrate_log(robot: Robot, log: RobotLog, parts: Sequence[str] = PARTS) -> Calibration:
    """As `calibrate`. Where the log follows a motion, the poses' delay is found too."""
    require_log(robot.model, log)
    assert log.pose is not None
    time, q = log._clock, at_times(log._clock, log.q, log._clock)
    known = ~np.isnan(log.q).all(axis=1) & ~np.isnan(q).any(axis=1)
    if known.sum() < 100 or np.median(np.diff(time[known])) > _DENSE:
        return calibrate(robot, q, log.pose, parts)
    inside = at_times(time, q, time - 2 * _DENSE) + at_times(time, q, time + 2 * _DENSE)
    rows, logged = _usable(inside + q, log.pose), (time[known], q[known])
    return _calibrate(_Problem(robot, lambda delay: interpolate(*logged, time[rows] - delay), log.pose[rows]), parts)


def geometry_columns(robot: Robot, q: Floats) -> tuple[list[str], Floats]:
    """The parameters that measured positions can tell apart, and (n, 3, those): how each moves the tool."""
    problem = _Problem(robot, lambda delay: q, forward_kinematics(robot.model, q, robot.frame))
    labels = [".".join(label) for label in problem.labels]
    columns = problem.columns(problem.nominal)[:, :3, : len(labels)]
    used = np.flatnonzero(_independent(columns.reshape(-1, len(labels)), np.ones(len(labels), bool)))
    return [labels[at] for at in used], columns[..., used]


def _usable(q: Floats, poses: Floats) -> np.ndarray:
    rows = np.flatnonzero(np.isfinite(q).all(axis=1) & np.isfinite(poses[:, :3, 3]).all(axis=1))
    if len(rows) < FEWEST_POSES:
        raise InputError(f"there are {len(rows)} poses with joint positions", f"Measure at least {FEWEST_POSES}.")
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_POSES)).astype(np.intp)]


def _calibrate(problem: _Problem, parts: Sequence[str]) -> Calibration:
    model, parts = problem.robot.model, [parts] if isinstance(parts, str) else parts
    for part in parts:
        require_choice(part, PARTS, "part to calibrate")
    moves, count = 6 * len(problem.joints), 6 * len(problem.poses)
    owners = np.repeat([*PARTS, "compliance", "delay"], [6, 6, model.nv, moves, model.nv, 1])
    plain = (
        [True] * 12 + [name in offsettable(model) for name in model.velocity_names] + [True] * (moves + model.nv + 1)
    )
    asked = free = np.isin(owners, [*parts, "delay"]) & plain & (owners != "geometry")
    fit = problem.solve(free)
    if "geometry" in parts and len(problem.poses) >= moves:
        richer = problem.solve(more := free | (owners == "geometry"))
        added = np.sum(_independent(problem.weighted(richer)[0], more) & (owners == "geometry"))
        is_slight = np.abs(richer.origins - np.eye(4)).max(initial=0) < _MOST_MOVE
        if is_slight and problem.cost(richer) + added * np.log(count) < problem.cost(fit):
            fit, asked, free = richer, more, more
    for part in ("delay", "base", "tool"):
        simpler = problem.solve(fewer := free & (owners != part))
        is_placed = part != "delay" and bool(problem.origins(fit))  # Then a joint's origin would take its place.
        if not is_placed and problem.cost(simpler) < problem.cost(fit) + 5 * np.log(count):  # Schwarz's criterion.
            fit, free = simpler, fewer

    columns = problem.weighted(fit)[0]
    used, factor = _independent(columns, free), _condensed(columns)
    errors = np.full(len(free), np.nan)
    errors[used] = np.linalg.norm(np.linalg.pinv(factor[:, used]), axis=1)
    twists = [part for X in (fit.base, fit.tool, *fit.origins) for part in (*X[:3, 3], *so3_log(X[:3, :3]))]
    values = [*twists[:12], *fit.offsets, *twists[12:]]
    rivals = asked & (used | (owners != "geometry"))  # Most of a joint's six would only repeat its neighbours'.
    parameters = []
    for at in np.flatnonzero(asked[:-1]):
        alone = _left_over(factor, at, rivals & (np.arange(len(free)) != at))
        determined = bool(rivals[at] and alone > max(1 / _COARSE, 3e-3 * np.linalg.norm(factor[:, at])))
        parameters.append(Parameter(*problem.labels[at], float(values[at]), float(errors[at]), 0.0, determined))

    split = 2 * len(problem.poses) // 3
    before, after = (
        error_sizes(problem.errors(x)[split:]) for x in (problem.nominal, problem.solve(free, slice(split)))
    )
    findings, origins = tuple(_findings(problem, fit, asked, parameters)), problem.origins(fit)
    result = Calibration(
        fit.base, fit.tool, fit.offsets, fit.delay, tuple(parameters), before, after, findings, origins
    )
    if "geometry" in parts and len(problem.poses) >= moves and problem.loads.any():
        rigid = free | (owners == "geometry")
        springy = rigid | (owners == "compliance")
        stiff, better = (error_sizes(problem.errors(problem.solve(x, slice(split)))[split:]) for x in (rigid, springy))
        if better[0] < 0.9 * stiff[0] > _EXACT:
            found = dict(zip(model.velocity_names, (_YIELD * problem.solve(springy).compliance).tolist(), strict=True))
            message = (
                f"The joints give way under gravity: allowing for that takes the error from {1000 * after[0]:.3g} to "
                f"{1000 * better[0]:.3g} mm. The calibrated model is rigid, so it holds for this load."
            )
            findings += (info("joints_compliant", message),)
            result = replace(
                result, findings=findings, compliance={k: v for k, v in found.items() if v}, with_compliance=better
            )
    freeze(result)
    return result


def _findings(problem: _Problem, fit: _Fit, free: Flags, parameters: list[Parameter]) -> Iterator[Finding]:
    if unknown := [f"{parameter.name} of {parameter.owner}" for parameter in parameters if not parameter.determined]:
        yield info("not_identifiable", f"The poses cannot tell these from others: {listing(unknown)}.", len(unknown))
    if fit.delay:
        message = (
            f"The tool poses are stamped {abs(fit.delay) * 1000:.3g} ms {'later' if fit.delay > 0 else 'earlier'} "
            "than the joint positions, and are put on their clock."
        )
        yield info("pose_delay", message, fit.delay, "s")
    distance, angle = error_sizes(problem.errors(fit))
    if distance < 0.005 and not angle > 0.02:
        return
    message = (
        f"After calibration the poses still differ by {distance * 1000:.3g} mm"
        + f" and {angle * 1000:.3g} mrad" * bool(angle >= 0)
        + ". Check the link lengths, the joints' order, and that quaternions are x y z w."
    )
    yield warn("poor_calibration", message, distance, "m")
    for name, unit in zip(problem.robot.drives.names, np.eye(len(fit.offsets)), strict=True):
        other = replace(problem, positions=lambda delay, signs=1 - 2 * unit: problem.positions(delay) * signs)  # type: ignore[misc]
        if problem.cost(fit) - other.cost(other.solve(free)) > 6 * min(len(problem.poses), 5 * _BATCHES) * np.log(5):
            yield warn("wrong_sign", f"The positions of {name} have the wrong sign, by the measured tool poses.")
