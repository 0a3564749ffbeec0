"""CSV tables of tool poses, and of joint values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Floats
from ...base.errors import listing
from ...base.findings import warn
from ...io.text.columns import Columns, read_columns
from ...io.text.files import PathLike
from ...io.text.units import ANGLE, LENGTH
from ...model.description import Kind
from ...model.model import Model
from ...numerics.quaternions import make_pose
from ...numerics.rounding import pose_rounding

_POSITION, _QUATERNION = ("x", "y", "z"), ("qx", "qy", "qz", "qw")
_ROTATION = re.compile(
    r".*(quat|orientation[_. ]?[xyzw]|euler|rot(ation)?[_. ]?[xyzw]).*"
    r"|(roll|pitch|yaw|[qr][_.]?[xyzw]|q[0-3]|[abcw])(_deg|_rad)?"
)
_INSTRUCTION = re.compile(
    r".*(move|motion|interp|speed|veloc|feed|accel|jerk|blend|zone|radius|dwell|wait|pause|delay|grasp|release|grip).*"
    r"|(max_?)?(v|vel|acc|f)(_?max)?(_.*)?|(q|joint|j)(_.+|\d+)|stop|linear|payload|force|config(uration)?"
)
_CLOCK = re.compile(r".*(time|stamp|duration).*|sec(ond)?s?|dt")


@dataclass(frozen=True, eq=False)
class Targets:
    poses: Floats  # (n, 4, 4); not turned where the file has no rotations
    has_rotations: bool
    time: Floats | None
    table: Columns
    rounding: float  # m or rad: the most by which the last decimal has moved a pose
    instructions: tuple[str, ...]  # The labels of columns that are not read, and seem to ask something of the motion.


def read_targets(path: PathLike) -> Targets:
    """The columns x y z, qx qy qz qw if there are rotations, and time if there is one."""
    table = read_columns(path, {*_POSITION, *_QUATERNION, "time", "t"}.__contains__, "x,y,z,qx,qy,qz,qw")
    found = {name: at for name in (*_POSITION, *_QUATERNION) if (at := table.find(name)) is not None}
    rotates = any(_ROTATION.fullmatch(label.casefold()) for label in table.labels)
    if missing := [name for name in (*_POSITION, *_QUATERNION * rotates) if name not in found]:
        raise table.error(
            f"there is no column {listing(missing)}, among {listing(table.labels)}",
            "A position is x y z in metres, and a rotation is the quaternion qx qy qz qw.",
        )
    clock = table.find("time", "t")
    table.report_unused({*found.values(), clock})
    if clock is None and (clocks := [label for label in table.labels if _CLOCK.fullmatch(label.casefold())]):
        message = f"{listing(clocks)} in {table.path.name} is not read as the time. For that, label it 'time'."
        table.findings.append(warn("time_not_read", message))
    position = np.column_stack([table.numbers(found[name], LENGTH) for name in _POSITION])
    filled = (table.labels[at] for at, cells in table.texts.items() if any(cells))
    asking = tuple(
        label
        for label in filled
        if _INSTRUCTION.fullmatch(label.casefold()) or (clock is None and _CLOCK.fullmatch(label.casefold()))
    )
    if not rotates:
        return Targets(make_pose(position), False, table.time(), table, pose_rounding(position), asking)
    quaternion = np.column_stack([table.numbers(found[name]) for name in _QUATERNION])
    length = np.hypot.reduce(quaternion, axis=1)
    if (wrong := np.abs(length - 1) > 0.1).any():
        row = wrong.argmax()
        cause = "the quaternion is zero" if length[row] < 1e-9 else f"the quaternion has the length {length[row]:.3g}"
        raise table.error(cause, "Give a unit quaternion; no rotation is qx = qy = qz = 0 and qw = 1.", row)
    if (worst := np.abs(length - 1).max()) > 1e-3:
        message = f"Quaternions in {table.path.name} are up to {worst:.2g} from unit length, and are normalised."
        table.findings.append(warn("quaternion_normalised", message, worst))
    return Targets(
        make_pose(position, quaternion), True, table.time(), table, pose_rounding(position, quaternion), asking
    )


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
