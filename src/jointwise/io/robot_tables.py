"""CSV tables with named columns: tool poses, and joint values."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np

from ..base.arrays import Floats, Indices
from ..base.errors import FileFormatError, listing
from ..base.findings import Finding, info, warn
from ..model.description import Kind
from ..model.model import Model
from ..numerics.quaternions import make_pose
from .delimited import open_table, split_cells
from .files import PathLike, as_path

_WITH_UNIT = re.compile(r"(.+?)\s*[(\[]([^()\[\]]*)[)\]]")
LENGTH = {"m": 1.0, "cm": 0.01, "mm": 0.001}
ANGLE = {"rad": 1.0, "radians": 1.0} | dict.fromkeys(["deg", "degree", "degrees", "\N{DEGREE SIGN}"], math.pi / 180)
TIME = {"s": 1.0, "sec": 1.0, "ms": 0.001}
_POSITION, _QUATERNION = ("x", "y", "z"), ("qx", "qy", "qz", "qw")
_OTHER_ROTATIONS = {"roll", "pitch", "yaw", "rx", "ry", "rz", "a", "b", "c", "w", "q0", "q1", "q2", "q3"}


@dataclass(frozen=True, eq=False)
class Columns:
    """A table whose columns are found by name, in any order and letter case."""

    path: Path
    header_line: int
    labels: list[str]  # Without their units.
    units: list[str]  # As in "x (mm)" or "q1 [deg]", in lower case; "" where there is none.
    values: Floats  # (rows, labels); NaN where blank or text
    texts: dict[int, list[str]]  # The cells of each column that is not read as numbers.
    lines: Indices
    findings: list[Finding]

    def error(self, cause: str, remedy: str, row: int | np.intp | None = None) -> FileFormatError:
        return FileFormatError(
            cause, remedy, path=self.path, line=self.header_line if row is None else int(self.lines[row])
        )

    def find(self, *names: str) -> int | None:
        """The column of the first of these names that the table has."""
        for name in names:
            found = [at for at, label in enumerate(self.labels) if label.casefold() == name.casefold()]
            found = [at for at in found if self.labels[at] == name or len(found) == 1] or found
            if len(found) > 1:
                raise self.error(f"there are {len(found)} columns named {name!r}", "Keep one.")
            if found:
                return found[0]
        return None

    def numbers(self, column: int, units: dict[str, float] | None = None, assumed: float = 1.0) -> Floats:
        """A column that has a number in each row, in SI units by its label, or else times `assumed`."""
        label, unit, values = self.labels[column], self.units[column], self.values[:, column]
        if not (finite := np.isfinite(values)).all():
            raise self.error(f"{label!r} has no finite number", "Fill it in, or delete the row.", finite.argmin())
        if not unit or units is None:
            return values * assumed
        if unit not in units:
            raise self.error(f"{label!r} has the unit {unit!r}", f"Use one of: {listing(units)}.")
        if units[unit] != 1:
            self.findings.append(info("unit_converted", f"{label!r} in {self.path.name} is converted from {unit}."))
        return values * units[unit]

    def time(self) -> Floats | None:
        if (column := self.find("time", "t")) is None:
            return None
        time = self.numbers(column, TIME)
        if not (rising := time[1:] > time[:-1]).all():
            at = int(rising.argmin()) + 1
            cause = f"time does not increase ({time[at - 1]:.12g} s, then {time[at]:.12g} s)"
            raise self.error(cause, "Sort the rows and remove repeated ones.", at)
        return time


def read_columns(path: PathLike, is_read: Callable[[str], bool], example: str) -> Columns:
    """The labels are the last line of text above the rows that names a column for which `is_read` holds.

    It gets labels in lower case. Other columns may hold text.
    """
    with open_table(as_path(path)) as file:
        skipped: dict[int, str] = {}
        while True:
            line = file.header_line(f"row of labels such as '{example}'")
            labels, units = _labels(line)
            known = sum(is_read(label.casefold()) for label in labels)
            below = sum(is_read(label.casefold()) for label in _labels(file.peek())[0])
            if known > below:
                break
            skipped[file.line] = line
        header_line = file.line
        file.report_skipped(skipped)
        file.check_names(labels)
        if any(under := [cell.strip("()[] ").lower() for cell in split_cells(file.peek())]) and set(under) <= {
            "",
            "-",
            *LENGTH,
            *ANGLE,
            *TIME,
            "nm",
            "a",
        }:
            file.header_line("rows of numbers")
            units = [below.strip("-") or beside for below, beside in zip_longest(under, units, fillvalue="")]
        rows = file.rows(len(labels), [at for at, label in enumerate(labels) if not is_read(label.casefold())])
    file.check_ending(rows, len(labels), None)
    if rows.values.shape[1] > len(labels):
        row = np.isfinite(rows.values[:, len(labels) :]).any(axis=1).argmax()
        remedy = "Give each column a label. With decimal commas, separate the cells by semicolons."
        raise file.error(f"the row has more cells than the {len(labels)} labels", remedy, rows.lines[row])
    if len(short := np.flatnonzero(rows.lengths < np.median(np.minimum(rows.lengths, len(labels))))):
        raise file.error(
            f"the row has {rows.lengths[short[0]]} cells, and others have more", "Complete it.", rows.lines[short[0]]
        )
    values = np.pad(rows.values, ((0, 0), (0, len(labels) - rows.values.shape[1])), constant_values=np.nan)
    return Columns(file.path, header_line, labels, units, values, rows.texts, rows.lines, file.findings)


def _labels(line: str) -> tuple[list[str], list[str]]:
    matches = [(cell, _WITH_UNIT.fullmatch(cell)) for cell in split_cells(line.lstrip("#% "))]
    return [match[1] if match else cell for cell, match in matches], [
        match[2].strip().lower() if match else "" for _, match in matches
    ]


@dataclass(frozen=True, eq=False)
class Targets:
    poses: Floats  # (n, 4, 4); not turned where the file has no rotations
    has_rotations: bool
    time: Floats | None
    table: Columns


def read_targets(path: PathLike) -> Targets:
    """The columns x y z, qx qy qz qw if there are rotations, and time if there is one."""
    table = read_columns(path, {*_POSITION, *_QUATERNION, "time", "t"}.__contains__, "x,y,z,qx,qy,qz,qw")
    found = {name: at for name in (*_POSITION, *_QUATERNION) if (at := table.find(name)) is not None}
    rotates = any(label.casefold() in {*_QUATERNION, *_OTHER_ROTATIONS} for label in table.labels)
    if missing := [name for name in (*_POSITION, *_QUATERNION * rotates) if name not in found]:
        raise table.error(
            f"there is no column {listing(missing)}, among {listing(table.labels)}",
            "A position is x y z in metres, and a rotation is the quaternion qx qy qz qw.",
        )
    position = np.column_stack([table.numbers(found[name], LENGTH) for name in _POSITION])
    if not rotates:
        return Targets(make_pose(position), False, table.time(), table)
    quaternion = np.column_stack([table.numbers(found[name]) for name in _QUATERNION])
    length = np.hypot.reduce(quaternion, axis=1)
    if (wrong := np.abs(length - 1) > 0.1).any():
        row = wrong.argmax()
        cause = "the quaternion is zero" if length[row] < 1e-9 else f"the quaternion has the length {length[row]:.3g}"
        raise table.error(cause, "Give a unit quaternion; no rotation is qx = qy = qz = 0 and qw = 1.", row)
    if (worst := np.abs(length - 1).max()) > 1e-3:
        message = f"Quaternions in {table.path.name} are up to {worst:.2g} from unit length, and are normalised."
        table.findings.append(warn("quaternion_normalised", message, worst))
    return Targets(make_pose(position, quaternion), True, table.time(), table)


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
    for at, coordinate in enumerate(model._layout.positions):
        if coordinate.name in columns:
            turns = coordinate.kind is Kind.ROTATIONAL
            q[:, at] = table.numbers(
                columns[coordinate.name], ANGLE if turns else LENGTH, ANGLE["deg"] if degrees and turns else 1.0
            )
    return q, table
