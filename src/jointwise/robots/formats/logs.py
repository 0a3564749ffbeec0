"""A robot's log: a table of joint positions and torques, with whatever else it recorded."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...base.arrays import Floats, Indices, any_along, require_increasing
from ...base.errors import InputError, listing
from ...base.findings import announce, describe_frames, info, warn
from ...io.text.columns import Columns
from ...io.text.files import PathLike, as_path
from ...io.text.units import ANGLE, CURRENT, LENGTH, TIME, TORQUE
from ...kinematics.poses import forward_kinematics, jacobian
from ...model.description import Kind
from ...model.model import Model
from ...numerics.quaternions import make_pose
from ..logs.log import PER_JOINT, RobotLog, require_plain_joints
from ..setup.robot import Robot, as_robot
from .episodes import PAUSE
from .log_tables import read_log_table
from .tables import coordinate_columns

_PREFIXES = {
    "q": ("q",),
    "tau": ("tau", "torque", "effort"),
    "current": ("current",),
    "q_desired": ("q_desired", "q_des", "q_ref", "q_cmd"),
    "tau_command": ("tau_command", "tau_cmd"),
    "temperature": ("temperature", "temp"),
}
_SUFFIXES = {"pose": ("",), "pose_desired": ("_desired", "_des", "_ref", "_cmd")}
_POSE = ("x", "y", "z", "qx", "qy", "qz", "qw")
_UNITS = {"tau": TORQUE, "tau_command": TORQUE, "current": CURRENT}
_SLOWEST = 0.5  # s between rows, for a log with torques.
_FASTEST = 40.0  # rad/s or m/s: no arm's joint keeps this up.


def read_robot_log(
    path: PathLike,
    robot: Robot | Model,
    *,
    degrees: bool = False,
    columns: Mapping[str, str] | None = None,
    topic: str | None = None,
) -> RobotLog:
    """Read a log with the columns time, q_NAME and tau_NAME (or q1, tau1, ...). The manual lists the others.

    It may also be a ROS bag, a UR's RTDE recording, or LeRobot's parquet. An empty cell is no sample.

    Args:
        degrees: Angles whose labels state no unit are in degrees.
        columns: For each of our labels, the file's own.
        topic: Of a bag, if several have the joints' states.
    """
    log = read_log(path, as_robot(robot), degrees, columns, topic)
    announce(log.findings)
    return log


def read_log(
    path: PathLike, robot: Robot, degrees: bool, columns: Mapping[str, str] | None = None, topic: str | None = None
) -> RobotLog:
    require_plain_joints(robot.model)
    names = "|".join(re.escape(name.casefold()) for name in robot.drives.names)
    prefixes, suffixes = (
        "|".join(word for columns in kinds.values() for word in columns) for kinds in (_PREFIXES, _SUFFIXES)
    )
    known = re.compile(
        rf"({prefixes})(_?\d+|_({names}))|{names}|({'|'.join(_POSE)})({suffixes})|time|t|payload|temperature"
    )
    found = read_log_table(as_path(path), robot.drives.names, lambda x: bool(known.fullmatch(x)), columns or {}, topic)
    reader = _Reader(found, robot, degrees)
    table, time = reader.table, reader.time()
    signals: dict[str, Any] = {kind: reader.per_joint(kind) for kind in _PREFIXES}
    signals |= {kind: reader.poses(suffixes) for kind, suffixes in _SUFFIXES.items()}
    if all(signals[kind] is None for kind in signals.keys() - {"q", "temperature"}):
        raise table.error(
            f"there are no torque columns, among {listing(table.labels)}",
            "Label each tau_NAME, or tau1, tau2 and so on in the model's order.",
        )
    step = float(np.median(np.diff(time))) if len(time) > 1 else 0.0
    if step > _SLOWEST and any(signals[kind] is not None for kind in _UNITS):
        raise table.error(
            f"the rows are {step:g} s apart, which is too far to give speeds",
            "If the time is in milliseconds, label it 'time (ms)'; likewise us and ns.",
        )
    for kind in ("q", "q_desired"):
        if signals[kind] is not None:
            reader.check_positions(time, signals[kind], kind)
    for kind, what in (("q", "positions"), ("tau", "torques"), ("current", "currents")):
        if signals[kind] is not None:
            reader.drop_spikes(time, signals[kind], what)
    for kind in _SUFFIXES:
        reader.check_metres(signals[kind], signals["q"])
    if (at := table.find("payload")) is not None:
        signals["payload"] = reader.column(at, {"kg": 1.0, "g": 0.001})
    if signals["temperature"] is None and (at := table.find("temperature")) is not None:
        signals["temperature"] = np.tile(reader.column(at)[:, None], robot.model.nv)
    if (at := table.find("status", "solver_status")) is not None:
        reader.used.add(at)
        spellings: dict[str, str] = {}
        signals["status"] = [spellings.setdefault(cell.casefold(), cell[:40]) for cell in table.texts[at]]
    table.report_unused(reader.used)
    return RobotLog(time, **signals, findings=tuple(table.findings))


def joined_logs(logs: Sequence[RobotLog]) -> RobotLog:
    """One after another, with pauses between them. It has the signals that all of them have."""
    if len(logs) == 1:
        return logs[0]
    starts = np.cumsum([0, *(log._clock[-1] + PAUSE for log in logs)])
    kinds = [k for k in (*PER_JOINT, *_SUFFIXES, "payload") if all(getattr(log, k) is not None for log in logs)]
    if kinds == ["q"]:
        raise InputError("the logs share no signal but the positions", "Give logs that record the same.")
    signals: dict[str, Any] = {kind: np.concatenate([getattr(log, kind) for log in logs]) for kind in kinds}
    message = f"The logs are joined, and start at {listing(f'{start:.4g}' for start in starts[:-1])} s."
    findings = (*(finding for log in logs for finding in log.findings), info("logs_joined", message))
    return RobotLog(
        np.concatenate([log._clock + start for log, start in zip(logs, starts, strict=False)]),
        **signals,
        findings=findings,
    )


class _Reader:
    def __init__(self, table: Columns, robot: Robot, degrees: bool) -> None:
        self.table, self.robot, self.degrees, self.used = table, robot, degrees, set[int]()
        model = robot.model
        self.turns = np.array([coordinate.kind is Kind.ROTATIONAL for coordinate in model.structure.layout.positions])
        moves_tool = any_along(jacobian(model, model.default_q, robot.frame) != 0, 0)
        self.needed = [
            coordinate.name
            for coordinate, moves in zip(model.structure.layout.positions, moves_tool, strict=True)
            if not coordinate.locked and (moves or not moves_tool.any())
        ]

    def column(self, at: int, units: Mapping[str, float] | None = None, assumed: float = 1.0) -> Floats:
        """In SI units, with NaN for an empty cell."""
        table, label, unit = self.table, self.table.labels[at], self.table.units[at]
        self.used.add(at)
        if (huge := np.abs(table.values[:, at]) > (1e12 if units is not TIME else 1e20)).any():
            raise table.error(f"{label!r} is infinite or huge", "Correct it, or delete the row.", huge.argmax())
        if not unit or units is None:
            return table.values[:, at] * assumed
        if unit not in units:
            raise table.error(f"{label!r} has the unit {unit!r}", f"Use one of: {listing(units)}.")
        note = info("unit_converted", f"Columns in {unit} in {table.path.name} are converted to SI units.")
        if units[unit] != 1 and note not in table.findings:
            table.findings.append(note)
        return table.values[:, at] * units[unit]

    def time(self) -> Floats:
        table = self.table
        if (at := table.find("time", "t")) is None:
            if table.find("x") is not None and not any(
                re.match("tau|torque|effort|current", x.casefold()) for x in table.labels
            ):
                return np.arange(len(table.lines), dtype=float)  # A table of separate poses.
            raise table.error(f"there is no column time, among {listing(table.labels)}", "Add it, in seconds.")
        time = self.column(at, TIME)
        if np.isnan(time).any():
            raise table.error("the time is missing", "Fill it in, or delete the row.", np.isnan(time).argmax())
        require_increasing(time, lambda at, cause, remedy: table.error(cause, remedy, at))
        return time

    def per_joint(self, kind: str) -> Floats | None:
        """Joints that do not move the tool, such as fingers, may be left out."""
        table, model, is_position = self.table, self.robot.model, kind.startswith("q")
        options = ((prefix, coordinate_columns(table, model.velocity_names, prefix)) for prefix in _PREFIXES[kind])
        prefix, columns = next((pair for pair in options if pair[1]), (kind, {}))
        if not columns and kind != "q":
            return None
        if kind != "temperature" and (missing := [name for name in self.needed if name not in columns]):
            labels = (f"{prefix}_{name} (or {prefix}{model.velocity_names.index(name) + 1})" for name in missing)
            remedy = f"Add it, or lock the joint in the config. The log has {listing(table.labels, 20)}."
            raise table.error(f"there is no column {listing(labels, 3)}", remedy)
        values = np.tile(model.default_q if is_position else np.full(model.nv, np.nan), (len(table.lines), 1))
        for joint, name in enumerate(model.velocity_names):
            if name in columns:
                units = (ANGLE if self.turns[joint] else LENGTH) if is_position else _UNITS.get(kind)
                in_degrees = self.degrees and is_position and self.turns[joint]
                values[:, joint] = self.column(columns[name], units, ANGLE["deg"] if in_degrees else 1.0)
                if name in self.needed and kind in ("q", "tau") and np.isnan(values[:, joint]).all():
                    raise table.error(f"the column {table.labels[columns[name]]!r} is empty", "Fill it in.")
        if kind == "q" and (
            absent := [c.name for c in model.structure.layout.positions if c.name not in columns and not c.locked]
        ):
            message = f"{table.path.name} has no positions of {listing(absent)}, which are held at their defaults."
            table.findings.append(info("joints_not_logged", message))
        return None if np.isnan(values).all() else values

    def poses(self, suffixes: tuple[str, ...]) -> Floats | None:
        table = self.table
        found = [table.find(*(name + suffix for suffix in suffixes)) for name in _POSE]
        if all(at is None for at in found):
            return None
        width = 3 if all(at is None for at in found[3:]) else 7
        if missing := [name + suffixes[0] for name, at in zip(_POSE[:width], found, strict=False) if at is None]:
            remedy = "A tool position is x y z in metres, and a rotation is the quaternion qx qy qz qw."
            raise table.error(f"there is no column {listing(missing)}", remedy)
        parts = np.column_stack(
            [self.column(at, LENGTH if n < 3 else None) for n, at in enumerate(found) if at is not None]
        )
        seen, poses = ~np.isnan(parts).any(axis=1), np.full((len(parts), 4, 4), np.nan)
        if width == 7 and (wrong := seen & (np.abs(np.linalg.norm(parts[:, 3:], axis=1) - 1) > 0.1)).any():
            remedy = "Give x y z w of length 1, or leave the cells empty where nothing was measured."
            raise table.error("the quaternion is not of length 1", remedy, wrong.argmax())
        poses[seen] = make_pose(parts[seen, :3], parts[seen, 3:] if width == 7 else None)
        if width == 3:
            poses[:, :3, :3] = np.nan
        return poses if seen.any() else None

    def check_positions(self, time: Floats, q: Floats, kind: str) -> None:
        model, outside = self.robot.model, []
        for joint, name in enumerate(model.velocity_names):
            if not len(rows := np.flatnonzero(~np.isnan(q[:, joint]))):
                continue
            self._require_si(time, q, rows, joint, kind)
            if self.turns[joint]:
                q[rows, joint] = self._unwrapped(time[rows], q[rows, joint], joint)
            if kind == "q" and self._beyond(q[rows, joint], joint).max() > (0.05 if self.turns[joint] else 0.005):
                outside.append(name)
        if outside:
            message = (
                f"In {self.table.path.name}, {listing(outside)} goes past the model's limits. Check the zero, the "
                "sign, the unit and the order of the joints."
            )
            self.table.findings.append(warn("outside_limits", message))

    def _beyond(self, positions: Floats, joint: int) -> Floats:
        return np.maximum(self.robot.model.lower[joint] - positions, positions - self.robot.model.upper[joint])

    def _require_si(self, time: Floats, q: Floats, rows: Indices, joint: int, kind: str) -> None:
        """Refuse degrees and millimetres, which put a joint far past its range or make it absurdly fast."""
        positions, turns, name = q[rows, joint], self.turns[joint], self.robot.drives.names[joint]
        far = (self._beyond(positions, joint) > 1) & (np.abs(positions) > 2 * np.pi + 0.1 if turns else True)
        speeds, limit = np.abs(np.diff(positions) / np.diff(time[rows])), self.robot.model.velocity_limit[joint]
        fast = len(speeds) > 20 and np.quantile(speeds, 0.8) > max(_FASTEST, 2 * limit if limit < np.inf else 0)
        if not far.any() and not fast:
            return
        sign = (
            f"reaches {positions[np.abs(positions).argmax()]:g}"
            if far.any()
            else f"moves by {speeds.max():.3g} a second"
        )
        if 0 < far.mean() < 0.01:
            raise self.table.error(f"{name} {sign}, far outside its range", "Empty the cell.", rows[far.argmax()])
        wrong, label, right = ("degrees", "deg", "radians") if turns else ("millimetres", "mm", "metres")
        remedy = f"Give {right}, or label the columns as in '{kind}{joint + 1} ({label})'"
        raise self.table.error(
            f"{name} {sign}, so the positions seem to be in {wrong}",
            remedy + (", or pass --degrees." if turns else "."),
            rows[far.argmax()],
        )

    def _unwrapped(self, time: Floats, angles: Floats, joint: int) -> Floats:
        """Without jumps of a whole turn, and on the turn that lies within the joint's limits, if only another does."""
        mended = angles
        if (np.abs(np.abs(np.diff(angles)) - 2 * np.pi) < 0.5).any() and np.median(np.diff(time)) < 0.1:
            mended = np.unwrap(angles)
        options = (mended + turn for turn in (0, -2 * np.pi, 2 * np.pi))
        mended = next((option for option in options if self._beyond(option, joint).max() <= 0.05), mended)
        if (mended != angles).any():
            name = self.robot.drives.names[joint]
            message = f"{name} wraps round by a whole turn in {self.table.path.name}, and is unwrapped."
            self.table.findings.append(info("angle_unwrapped", message))
        return mended

    def drop_spikes(self, time: Floats, values: Floats, what: str) -> None:
        """Single samples far from both neighbours, as from a lost packet, would spread through the filter."""
        spikes = np.zeros(values.shape, dtype=bool)
        for column, flags in zip(values.T, spikes.T, strict=True):
            rows = np.flatnonzero(~np.isnan(column))
            if len(rows) >= 200 and (usual := np.quantile(np.abs(steps := np.diff(column[rows])), 0.98)):
                least = max(20 * usual, 0.2 * np.ptp(np.quantile(column[rows], [0.01, 0.99])))
                flags[rows[1:-1]] = (steps[:-1] * steps[1:] < 0) & (
                    np.minimum(*np.abs([steps[:-1], steps[1:]])) > least
                )
        if spikes.any():
            values[spikes], when = np.nan, describe_frames(time, any_along(spikes, 1))
            message = f"The {what} in {self.table.path.name} jump and return at once in {when}. Those are set aside."
            self.table.findings.append(warn("spikes", message, int(spikes.sum())))

    def check_metres(self, poses: Floats | None, q: Floats) -> None:
        if poses is None:
            return
        modelled = forward_kinematics(self.robot.model, q, self.robot.frame)[:, :3, 3]
        reach = float(np.nan_to_num(np.linalg.norm(modelled, axis=1)).max())
        distance = float(np.nanmedian(np.linalg.norm(poses[:, :3, 3], axis=1)))
        if distance > 20 * max(reach, 1.0):
            raise self.table.error(
                f"the tool is {distance:.4g} from the origin, so its positions seem to be in millimetres",
                "Give metres, or label the columns as in 'x (mm)'.",
            )
