"""CSV tables whose columns are found by their labels, which may carry units."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from unicodedata import normalize

import numpy as np

from ...base.arrays import Floats, Indices, require_increasing
from ...base.errors import FileFormatError, listing
from ...base.findings import Finding, info
from .delimited import open_table, parse_number, split_cells
from .files import PathLike, as_path
from .units import ANGLE, CURRENT, LENGTH, TIME

_WITH_UNIT = re.compile(r"(.+?)\s*[(\[]([^()\[\]]*)[)\]]")
_UNITS = {*LENGTH, *ANGLE, *TIME, *CURRENT, "nm", "nmm", "kg", "%"}
_COMMENT = ("#", "%", "//")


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

    def report_unused(self, used: Collection[int | None]) -> None:
        if unused := [label for at, label in enumerate(self.labels) if label and at not in used]:
            self.findings.append(info("columns_not_used", f"Not used in {self.path.name}: {listing(unused)}."))

    def time(self) -> Floats | None:
        if (column := self.find("time", "t")) is None:
            return None
        time = self.numbers(column, TIME)
        require_increasing(time, lambda at, cause, remedy: self.error(cause, remedy, at))
        return time


def read_columns(path: PathLike, is_read: Callable[[str], bool], example: str) -> Columns:
    """The labels are the last line of text above the rows that names a column for which `is_read` holds.

    It gets labels in lower case. Other columns may hold text.
    """
    with open_table(as_path(path)) as file:
        skipped: dict[int, str] = {}
        while True:
            line = file.header_line(f"row of labels such as '{example}'")
            labels, units = _labels(line, is_read)
            known = sum(is_read(label.casefold()) for label in labels)
            below = sum(is_read(label.casefold()) for label in _labels(file.peek(), is_read)[0])
            if known > below:
                break
            skipped[file.line] = line
        header_line = file.line
        file.report_skipped(skipped)
        file.check_names(labels)
        under = [cell.strip("()[] ").lower() for cell in split_cells(file.peek())]
        if _UNITS & set(under) and all(not cell or parse_number(cell.replace(",", ".")) is None for cell in under):
            file.header_line("rows of numbers")
            units = [below.strip("-") or beside for below, beside in zip_longest(under, units, fillvalue="")]
        others = [at for at, label in enumerate(labels) if not is_read(label.casefold())]
        rows = file.rows(len(labels), others, timed=any(label.casefold() in ("time", "t") for label in labels))
    file.check_ending(rows, len(labels), None)
    if rows.values.shape[1] > len(labels):
        row = np.isfinite(rows.values[:, len(labels) :]).any(axis=1).argmax()
        remedy = "Give each column a label. With decimal commas, separate the cells by semicolons."
        raise file.error(f"the row has more cells than the {len(labels)} labels", remedy, rows.lines[row])
    if len(short := np.flatnonzero(rows.lengths < np.median(np.minimum(rows.lengths, len(labels))))):
        raise file.error(
            f"the row has {rows.lengths[short[0]]} cells, and others have more", "Complete it.", rows.lines[short[0]]
        )
    marked = np.array([cell.startswith(_COMMENT) for cell in rows.texts.get(0, ())])
    if marked.any() and not marked.all():
        remedy = "Delete the row, or take its mark away."
        raise file.error("the row seems to be commented out, and rows cannot be", remedy, rows.lines[marked.argmax()])
    values = np.pad(rows.values, ((0, 0), (0, len(labels) - rows.values.shape[1])), constant_values=np.nan)
    return Columns(file.path, header_line, labels, units, values, rows.texts, rows.lines, file.findings)


def _labels(line: str, is_read: Callable[[str], bool]) -> tuple[list[str], list[str]]:
    """The labels and their units, as in "x (mm)", "x [mm]" or "x_mm"."""
    labels, units = [], []
    for cell in split_cells(re.sub(r"(?<=\w) +(?=[(\[])", "", normalize("NFKC", line).lstrip("#% "))):
        stem, _, unit = cell.rpartition("_")
        if match := _WITH_UNIT.fullmatch(cell):
            stem, unit = match.groups()
        elif is_read(cell.casefold()) or not (is_read(stem.casefold()) and unit.lower() in _UNITS):
            stem, unit = cell, ""
        labels.append(stem)
        units.append(unit.strip().lower())
    return labels, units
