"""CSV tables of tool poses, and of joint values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Floats
from ...base.errors import listing
from ...base.findings import warn
from ...io.text.columns import Columns, read_columns
from ...io.text.files import PathLike
from ...io.text.units import ANGLE, LENGTH
from ...model.description import Kind
from ...model.model import Model
from ...numerics.lie import so3_exp
from ...numerics.quaternions import make_pose
from ...numerics.rounding import pose_rounding

_POSITION, _QUATERNION = ("x", "y", "z"), ("qx", "qy", "qz", "qw")
_ANGLES, _VECTOR = ("roll", "pitch", "yaw"), ("rotvec_x", "rotvec_y", "rotvec_z")
PROGRAM_NUMBERS, PROGRAM_WORDS = ("speed", "blend", "dwell"), ("move", "grasp", "release")
_JOINT = re.compile(r"q[-_ .](?![xyzw]$).+")
_ROTATION = re.compile(
    r".*(quat|rotvec|orientation[_. ]?[xyzw]|euler|rot(ation)?[_. ]?[xyzw]).*"
    r"|(roll|pitch|yaw|[qr][_.]?[xyzw]|q[0-3]|[abcw])(_deg|_rad)?"
)
_INSTRUCTION = re.compile(
    r".*(move|motion|interp|speed|veloc|feed|accel|jerk|blend|zone|radius|dwell|wait|pause|delay|grasp|release|grip).*"
    r"|(max_?)?(v|vel|acc|f)(_?max)?(_.*)?|(q|joint|j)(_.+|\d+)|stop|linear|payload|force|config(uration)?"
)
_CLOCK = re.compile(r".*(time|stamp|duration).*|sec(ond)?s?|dt")


@dataclass(frozen=True, eq=False)
class Targets:
    poses: Floats  # (n, 4, 4); not turned where the file has no rotations, and NaN in a program's row without one
    has_rotations: bool
    time: Floats | None
    table: Columns
    rounding: float  # m or rad: the most by which the last decimal has moved a pose
    instructions: tuple[str, ...]  # The labels of columns that are not read, and seem to ask something of the motion.
    is_program: bool = False


def read_targets(path: PathLike, as_program: bool = False) -> Targets:
    """The columns x y z, a rotation's if there are any, and time if there is one.

    With `as_program`, those of `read_moves` are read too, and a row needs no pose.
    """
    numbers = {*_POSITION, *_QUATERNION, *_ANGLES, *_VECTOR, "time", "t", *PROGRAM_NUMBERS * as_program}
    table = read_columns(
        path, lambda label: label in numbers or (as_program and bool(_JOINT.fullmatch(label))), "x,y,z,qx,qy,qz,qw"
    )
    program = [
        at
        for at, label in enumerate(map(str.casefold, table.labels))
        if as_program and (label in (*PROGRAM_NUMBERS, *PROGRAM_WORDS) or _JOINT.fullmatch(label))
    ]
    is_program = any(any(table.texts.get(at, ())) or np.isfinite(table.values[:, at]).any() for at in program)
    labels = [label for at, label in enumerate(table.labels) if at not in program]
    rotates = any(_ROTATION.fullmatch(label.casefold()) for label in labels)
    forms = [form for form in (_QUATERNION, _ANGLES, _VECTOR) if any(table.find(name) is not None for name in form)]
    form = next(
        (form for form in forms if all(table.find(name) is not None for name in form)), (*forms, _QUATERNION)[0]
    )
    found = {name: at for name in (*_POSITION, *form) if (at := table.find(name)) is not None}
    if (missing := [name for name in (*_POSITION, *form * rotates) if name not in found]) and (found or not is_program):
        raise table.error(
            f"there is no column {listing(missing)}, among {listing(table.labels)}",
            "A position is x y z in metres, and a rotation is the quaternion qx qy qz qw, or roll pitch yaw, or "
            "rotvec_x rotvec_y rotvec_z.",
        )
    clock = table.find("time", "t")
    table.report_unused({*found.values(), *program, clock})
    if clock is None and (clocks := [label for label in labels if _CLOCK.fullmatch(label.casefold())]):
        message = f"{listing(clocks)} in {table.path.name} is not read as the time. For that, label it 'time'."
        table.findings.append(warn("time_not_read", message))
    filled = (table.labels[at] for at, cells in table.texts.items() if any(cells) and at not in program)
    asking = tuple(
        label
        for label in filled
        if _INSTRUCTION.fullmatch(label.casefold()) or (clock is None and _CLOCK.fullmatch(label.casefold()))
    )
    poses, rounding = np.full((len(table.lines), 4, 4), np.nan), 0.0
    rows = np.isfinite(table.values[:, [*found.values()]]).any(axis=1) | (not is_program)
    if rows.any():
        poses[rows], rounding = _poses(
            replace(table, values=table.values[rows], lines=table.lines[rows]), found, form * rotates
        )
    return Targets(poses, rotates or not rows.any(), table.time(), table, rounding, asking, is_program)


def _poses(table: Columns, found: dict[str, int], form: tuple[str, ...]) -> tuple[Floats, float]:
    """And their rounding."""
    position = np.column_stack([table.numbers(found[name], LENGTH) for name in _POSITION])
    if not form:
        return make_pose(position), pose_rounding(position)
    if form != _QUATERNION:
        angles, poses = np.column_stack([table.numbers(found[name], ANGLE) for name in form]), make_pose(position)
        if (wrong := (np.abs(angles) > 6.3).any(axis=1)).any():
            remedy = f"Give radians, or label the columns as in '{form[0]} (deg)'."
            raise table.error("an angle is over a whole turn", remedy, wrong.argmax())
        roll, pitch, yaw = (so3_exp(angles * axis) for axis in np.eye(3))
        poses[:, :3, :3] = yaw @ pitch @ roll if form == _ANGLES else so3_exp(angles)
        return poses, pose_rounding(position)
    quaternion = np.column_stack([table.numbers(found[name]) for name in _QUATERNION])
    length = np.hypot.reduce(quaternion, axis=1)
    if (wrong := np.abs(length - 1) > 0.1).any():
        row = wrong.argmax()
        cause = "the quaternion is zero" if length[row] < 1e-9 else f"the quaternion has the length {length[row]:.3g}"
        raise table.error(cause, "Give a unit quaternion; no rotation is qx = qy = qz = 0 and qw = 1.", row)
    if (worst := np.abs(length - 1).max()) > 1e-3:
        message = f"Quaternions in {table.path.name} are up to {worst:.2g} from unit length, and are normalised."
        table.findings.append(warn("quaternion_normalised", message, worst))
    return make_pose(position, quaternion), pose_rounding(position, quaternion)


def coordinate_columns(table: Columns, names: Sequence[str], prefix: str = "q") -> dict[str, int]:
    """The column of each coordinate that has one: PREFIX_NAME, for q also NAME alone, or else PREFIX1 and so on."""
    named = {name: table.find(f"{prefix}_{name}", *[name] * (prefix == "q")) for name in names}
    if all(at is None for at in named.values()):
        if table.find(f"{prefix}0", f"{prefix}_0") is not None:
            raise table.error(
                f"the columns are counted from {prefix}0", f"Count them from {prefix}1, or name the joints."
            )
        if (extra := table.find(f"{prefix}{len(names) + 1}")) is not None:
            raise table.error(
                f"there is a column {table.labels[extra]!r}, but the model has {len(names)} coordinates",
                "Name the joints.",
            )
        named = {name: table.find(f"{prefix}{n}", f"{prefix}_{n}") for n, name in enumerate(names, 1)}
    return {name: at for name, at in named.items() if at is not None}


def read_configurations(path: PathLike, model: Model, needed: Sequence[str], degrees: bool) -> tuple[Floats, Columns]:
    """q, (n, nq). Coordinates that have no column, and are not `needed`, take their defaults."""
    known = {spelling.casefold() for name in model.coordinate_names for spelling in (name, f"q_{name}")}
    table = read_columns(path, lambda label: label in known or bool(re.fullmatch(r"q_?\d+|time|t", label)), "q1,q2,q3")
    columns = coordinate_columns(table, model.coordinate_names)
    if missing := [name for name in needed if name not in columns]:
        raise table.error(
            f"there is no column for {listing(missing)}", "Label each q_NAME, or q1, q2 and so on in the model's order."
        )
    q = np.tile(model.default_q, (len(table.lines), 1))
    for at, coordinate in enumerate(model.structure.layout.positions):
        if coordinate.name in columns:
            turns = coordinate.kind is Kind.ROTATIONAL
            q[:, at] = table.numbers(
                columns[coordinate.name], ANGLE if turns else LENGTH, ANGLE["deg"] if degrees and turns else 1.0
            )
    return q, table
