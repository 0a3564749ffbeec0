"""OpenSim's MOT and STO files: named columns over time."""

import re
from dataclasses import dataclass, field

import numpy as np

from ...base.errors import InputError, listing
from ...base.findings import warn
from ...base.limits import MAX_MARKERS, limit_file
from ...base.trial import MarkerData, Table
from ...io.text.delimited import (
    SPACES,
    Rows,
    TableFile,
    check_writable,
    format_rows,
    open_table,
    parse_number,
    row_chunks,
    separator_of,
    split_cells,
    starts_with_number,
)
from ...io.text.files import PathLike, as_path, atomic_writer
from .marker_repairs import blank_zeros, made_unique
from .trc import to_metres

_SETTING = re.compile(
    r"(nrows|datarows|ncolumns|datacolumns|indegrees|datatype|version|units)(?:\s*=\s*|\s+(?=\S+$))(.*)"
)
_ANGLES = re.compile(r"angles are in (degrees|radians)")
_TIME = re.compile(r"time(\s*[(\[]s(ec|econds)?[)\]])?", re.IGNORECASE)
_COMPONENT = re.compile(r"(.+)[_.]t?([xyz123])", re.IGNORECASE)
_VECTOR_MARKS = str.maketrans(",", "\t", "~[]")
_FLAGS = {"yes": True, "y": True, "true": True, "1": True, "no": False, "n": False, "false": False, "0": False}


@dataclass
class _Header:
    labels: str = ""  # The line of column labels.
    line: int = 0  # Where it stands.
    counts: dict[str, float | None] = field(default_factory=dict)  # Of "rows" and of "columns".
    in_degrees: bool | None = None
    has_version: bool = False
    cell_type: str = "double"
    type_line: int = 0
    units: str = ""


def read_table(path: PathLike) -> Table:
    """Read a MOT or STO file. Values are as the file has them: degrees are not converted.

    Raises:
        FileFormatError: The file is truncated or ambiguous, or is not such a table.
    """
    with open_table(as_path(path)) as file:
        header = _read_header(file)
        if header.cell_type != "double":
            raise file.error(
                f"the cells are of type {header.cell_type[:40]!r}, not single numbers",
                "Flatten the table in OpenSim, so that each component has a column.",
                header.type_line,
            )
        return _table(file, header)


def storage_markers(file: TableFile) -> MarkerData:
    """A table of Vec3 cells, or a flattened one: three columns a marker, whose labels differ only in their suffix."""
    header = _read_header(file)
    if header.cell_type == "vec3":
        clock, *names = split_cells(header.labels)
        header.labels = "\t".join([clock, *(f"{name}_{axis}" for name in names if name for axis in "xyz")])
        header.counts.pop("columns", None)
    table = _table(file, header)
    parts = [_COMPONENT.fullmatch(label) for label in table.names]
    names = [part[1] for part in parts[::3] if part]
    found = [part and (part[1], "xyz123".index(part[2].lower()) % 3) for part in parts]
    if not names or found != [(name, axis) for name in names for axis in range(3)]:
        remedy = "Label them NAME_x, NAME_y and NAME_z, in that order; or give a TRC or C3D file."
        raise file.error("the columns are not the three coordinates of each marker", remedy, header.line)
    limit_file(file.path, "markers", len(names), MAX_MARKERS)
    positions = np.where(np.isfinite(table.values), table.values, np.nan).reshape(len(table.time), -1, 3)
    positions[np.isnan(positions).any(axis=2)] = np.nan
    blank_zeros(names, positions, file.path, file.findings)
    to_metres(file, header.units, positions, header.line, "in the header, as in 'Units=mm'")
    return MarkerData(table.time, made_unique(names, file.path, file.findings), positions, file.findings)


def _table(file: TableFile, header: _Header) -> Table:
    tidy = (lambda line: line.translate(_VECTOR_MARKS)) if header.cell_type == "vec3" else None
    rows = file.rows(sum(map(bool, split_cells(header.labels))), tidy=tidy)
    labels = _labels(file, header, rows)
    width = len(labels)
    file.check_ending(rows, width, header.counts.get("rows"))
    _check_lengths(file, rows, width)
    file.check_count("column_count", "columns", header.counts.get("columns"), width)
    clock = next((at for at, label in enumerate(labels) if _TIME.fullmatch(label)), None)
    if clock is None:
        raise file.error(
            f"no column is labelled 'time' (the labels are {listing(labels, most=4)})",
            "Put a row of labels below 'endheader', with 'time', in seconds, first.",
            header.line,
        )
    values, lines, findings = rows.values, rows.lines, file.findings
    del rows  # So that each copy below frees the one before.
    if values.shape[1] < width:
        values = np.pad(values, ((0, 0), (0, width - values.shape[1])), constant_values=np.nan)
    time = values[:, clock].copy()
    values = np.delete(values, clock, axis=1) if clock else values[:, 1:]
    file.check_time(time, lines)
    is_simm_motion = file.path.suffix.lower() == ".mot" and not header.has_version
    del labels[clock]
    return Table(time, labels, values, header.in_degrees, findings, degrees_by_default=is_simm_motion)


def _read_header(file: TableFile) -> _Header:
    header, sentence = _Header(), None
    while True:
        line = file.header_line("'endheader' line followed by column labels")
        cells = split_cells(line)
        text = " ".join(cells).strip().lower()
        if text == "endheader":
            line = file.header_line("column labels")
            break
        if _TIME.fullmatch(cells[0]) and len(cells) > 1 and starts_with_number(file.peek()):
            message = f"{file.path.name} has no 'endheader'; the row above the numbers is taken for the labels."
            file.findings.append(warn("header_end", message))
            break
        if angles := _ANGLES.search(text):
            sentence = angles[1] == "degrees"
        elif (setting := _SETTING.fullmatch(text)) and line.endswith("\n"):  # Or else it may be cut.
            _apply_setting(file, header, setting[1], setting[2])
    notes = {file.line: line}
    notes |= file.text_lines()
    timed = (at for at, text in notes.items() if any(map(_TIME.fullmatch, split_cells(text))))
    header.line = next(timed, min(notes))
    header.labels = notes.pop(header.line)
    file.report_skipped(notes)
    if header.in_degrees is None:
        header.in_degrees = sentence
    return header


def _apply_setting(file: TableFile, header: _Header, key: str, value: str) -> None:
    if key == "indegrees":
        if value and value not in _FLAGS:
            raise file.error(f"inDegrees is {value[:40]!r}", "Write inDegrees=yes or inDegrees=no.")
        header.in_degrees = _FLAGS.get(value)
    elif key == "version":
        header.has_version = True
    elif key == "datatype":
        header.cell_type, header.type_line = value, file.line
    elif key == "units":
        header.units = value
    elif value:
        header.counts.setdefault(key.removeprefix("n").removeprefix("data"), parse_number(value))


def _labels(file: TableFile, header: _Header, rows: Rows) -> list[str]:
    """The reading of the label row that fits the rows. Labels may hold spaces, or be separated by them."""
    cells = split_cells(header.labels)
    named = [cell for cell in cells if cell]
    readings = [named, cells, " ".join(named).split()]
    if separator_of(header.labels) == rows.separator != SPACES and len(cells) <= rows.lengths[0]:
        readings.insert(0, cells)  # Position decides, also where the last columns are blank.
    fitting = (labels for labels in readings if rows.values.shape[1] <= len(labels) <= rows.lengths.max())
    labels = next(fitting, named)
    file.check_names(labels)
    if not all(labels):
        message = f"Columns of {file.path.name} that have no label are named unnamed_N, by position."
        file.findings.append(warn("unnamed_columns", message, labels.count("")))
    return [label or f"unnamed_{at + 1}" for at, label in enumerate(labels)]


def _check_lengths(file: TableFile, rows: Rows, width: int) -> None:
    """Every row needs a cell for each label, since nothing says which one is absent or extra."""
    wrong = rows.lengths < width
    if rows.values.shape[1] > width:
        extra = rows.beyond(width)
        wrong |= extra if extra.any() else rows.lengths > width
    if wrong.any():
        at = int(np.argmax(wrong))
        cause = f"row has {rows.lengths[at]} cells, but there are {width} column labels"
        if at == len(wrong) - 1 > 0 and rows.lengths[at] < width:
            raise file.truncated(f"its last {cause}", rows.lines[at])
        raise file.error(
            f"the {cause}",
            "Give each column a label and each row a cell for it; write NaN where a value is missing.",
            rows.lines[at],
        )


def write_table(path: PathLike, table: Table, title: str | None = None) -> None:
    """Write a MOT or STO file, with exact time stamps and values to 12 significant digits.

    Args:
        path: The file; missing folders are made.
        table: `in_degrees` is written as it is, and None as `inDegrees=no`. Nothing is converted.
        title: The first line. By default the file's name without its suffix.

    Raises:
        InputError: A column name would not read back, or the file cannot be written.
    """
    path = as_path(path)
    if not isinstance(table, Table) or not isinstance(title, str | None):
        raise InputError("write_table needs a Table, and a title that is a string")
    check_writable(table.names, "column")
    title = " ".join((title or "").split() or path.stem.split())
    words = " ".join(split_cells(title)).strip().lower()
    if not title.isprintable() or not words or "endheader" in words or _SETTING.fullmatch(words):
        title = "table"  # Readers would take the other for a part of the header.
    count, width = table.values.shape
    with atomic_writer(path) as stream:
        # Under version=1, OpenSim's Storage silently stops at the first NaN, and splits labels at spaces.
        stream.write(
            f"{title}\nversion=3\nDataType=double\nnRows={count}\nnColumns={width + 1}\n"
            f"inDegrees={'yes' if table.in_degrees else 'no'}\nendheader\n"
        )
        stream.write("\t".join(["time", *table.names]) + "\n")
        for rows in row_chunks(count, width):
            stream.write(format_rows([0] + [12] * width, table.time[rows], table.values[rows]))
