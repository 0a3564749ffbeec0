"""Wide CSV tables of markers: a row for each frame, and three columns for each marker."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Floats, Indices
from ...base.errors import listing
from ...base.findings import info, warn
from ...base.limits import MAX_MARKERS, limit_file
from ...base.trial import MarkerData
from ...io.text.delimited import SPACES, Rows, TableFile, is_row, parse_number, separator_of, split_cells
from ...io.text.units import LENGTH, TIME
from .marker_repairs import blank_zeros, made_unique
from .marker_units import unit_symbol
from .trc import check_markers, checked_time, to_metres

_WITH_UNIT = re.compile(r"(.+?)(?:[(\[]([^()\[\]]*)[)\]]|[_ ](mm|cm|m|ms|s))", re.IGNORECASE)
_AXIS = re.compile(r"(?:(.+)[_.: -])?([xyz])|([xyz])\d+", re.IGNORECASE)
_TIME = re.compile(r"t|times?|time[ _]?stamps?", re.IGNORECASE)
_FRAME = re.compile(r"frames?[ _]?(#|no\.?|num|number|index)?", re.IGNORECASE)
_SUBFRAME = re.compile(r"sub[ _]?frame", re.IGNORECASE)
_NUMBER = r"(\d{1,9}(?:[.,]\d+)?)"
# Sought in the text above the labels, most telling first. Vicon gives the rate alone, below "Trajectories".
_RATES = (
    rf"export frame rate {_NUMBER}",
    rf"^trajectories\n{_NUMBER}$",
    rf"(?:\b|_|data|frame|sample|sampling)(?:rate|frequency|fps)(?: ?[(\[]hz[)\]])?[ :=]+{_NUMBER}",
    rf"{_NUMBER} ?(?:hz|fps)\b",
)
_MOTIVE_TYPES = {"marker", "rigid body", "rigid body marker", "bone", "bone marker"}
_SECTION = re.compile(r"\W*(devices|joints|model outputs|segments|events|gait cycle parameters|trajectories)\W*", re.I)


@dataclass
class _Header:
    line: int  # Of the labels.
    labels: list[str]  # One for each column, without its unit.
    units: list[str]  # Likewise; "" where there is none.
    owners: list[str]  # The row of names above bare X, Y and Z; blank if there is none.
    excluded: set[int]  # Columns that are declared to hold something else than a measured marker.
    preamble: str  # The text above all that, in lower case, with single spaces between its cells.

    def stated(self, *patterns: str) -> str | None:
        found = (re.search(pattern, self.preamble, re.MULTILINE) for pattern in patterns)
        return next((match[1] for match in found if match), None)


def csv_markers(file: TableFile) -> MarkerData:
    """Read a wide table of markers, in metres. Blank cells, NaN and `0,0,0` all become NaN.

    Columns are labelled like `NAME_x`, `NAME.X` or `NAME X (mm)`, or by a row of names above a row of
    X, Y and Z, as Vicon Nexus and Motive export them. Time comes from a time column, or else from a
    frame column and a rate stated above the labels.

    Raises:
        FileFormatError: The file is truncated or ambiguous, its unit is false, or it is not such a table.
    """
    header = _read_header(file)
    names, columns = _markers(file, header)
    limit_file(file.path, "markers", len(names), MAX_MARKERS)
    is_nexus = header.stated(r"^(trajectories)$")
    rows = file.rows(
        width := len(header.labels), timed=any(map(_is_clock, header.labels)), until=_section if is_nexus else None
    )
    stated_rows = header.stated(r"total exported frames (\d{1,12})", r"^no_of_frames (\d{1,12})")
    file.check_ending(rows, width, float(stated_rows) if stated_rows else None)
    _check_lengths(file, rows, width)
    values = rows.values
    if values.shape[1] < width:
        values = np.pad(values, ((0, 0), (0, width - values.shape[1])), constant_values=np.nan)
    positions = values[:, columns]
    check_markers(file, rows, names, positions, columns)
    blank_zeros(names, positions, file.path, file.findings)
    time = _time(file, header, values, rows.lines)
    units = {unit_symbol(header.units[at]) for at in columns.flat} - {""}
    if len(units) > 1:
        remedy = "Export only marker positions, all in one unit."
        raise file.error(f"the columns have several units: {listing(sorted(units))}", remedy, header.line)
    unit = units.pop() if units else header.stated(r"\bunits?(?: ?[:=] ?| )(\w+)")
    unit = unit or (header.stated(r"^(no_of_markers) ") and "mm")  # Qualisys exports nothing else.
    to_metres(file, unit, positions, header.line, "in the labels, as in 'NAME_x (mm)', or in a row below them")
    return MarkerData(time, names, positions, file.findings)


def _split_unit(cell: str) -> tuple[str, str]:
    match = _WITH_UNIT.fullmatch(cell)
    return (match[1].strip(" _"), (match[2] or match[3] or "").strip()) if match else (cell, "")


def _axis(label: str) -> tuple[str, str]:
    """The marker's name, if the label holds it, and its axis; both blank for any other column."""
    match = _AXIS.fullmatch(label)
    return ((match[1] or "").strip(" _.:-"), (match[2] or match[3]).lower()) if match else ("", "")


def _is_clock(cell: str) -> bool:
    label = _split_unit(cell)[0]
    return bool(_TIME.fullmatch(label) or _FRAME.fullmatch(label))


def _is_units(cells: list[str]) -> bool:
    return 2 * sum(unit_symbol(cell) in LENGTH for cell in cells) > sum(map(bool, cells))


def _section(line: str) -> bool:
    """Whether the line heads one of the tables that Vicon Nexus puts into one file."""
    return _SECTION.fullmatch(line) is not None


def _is_trajectories(line: str) -> bool:
    return _section(line) and "trajectories" in line.lower()


def _listed_header(file: TableFile, lines: list[str]) -> _Header | None:
    """Qualisys lists the names, and may leave out both the row of labels and the columns of frame and time."""
    listed = (cells[1:] for cells in map(split_cells, lines) if cells[0].upper() == "MARKER_NAMES")
    if not (names := next(listed, None)):
        return None
    labels = [f"{name} {axis}" for name in names for axis in "XYZ"]
    cells = split_cells(row := file.peek())
    has_clock = row.count(separator_of(row)) >= len(labels) + 1 and len(cells) % 3 == 2
    labels = ["Frame", "Time"] * has_clock + labels
    return _Header(file.line, labels, [""] * len(labels), [""] * len(labels), set(), _preamble(lines))


def _preamble(lines: list[str]) -> str:
    return "\n".join(" ".join(split_cells(text)).strip().lower() for text in lines)


def _read_header(file: TableFile) -> _Header:
    lines: list[str] = []
    while True:
        if is_row(file.peek()) and (header := _listed_header(file, lines)):
            return header
        line = file.header_line("row of labels such as 'time, NAME_x, NAME_y, NAME_z', or of X, Y, Z below names")
        cells = split_cells(line)
        if _section(line) and not _is_trajectories(line):
            at_line = file.line
            if not file.skip_to(_is_trajectories):
                raise file.error(f"the file holds {cells[0]!r}, and no markers", "Export the trajectories.", at_line)
            message = f"Of {file.path.name} only the trajectories are read. For its forces, export a C3D file."
            file.findings.append(info("sections_skipped", message))
            continue
        axes = [_axis(_split_unit(cell)[0]) for cell in cells]
        if {axis for _, axis in axes} >= set("xyz"):
            break
        lines.append(line)
    at_line, separator, width = file.line, separator_of(line), len(cells)

    def row(text: str) -> list[str]:
        return (split_cells(text, separator) + [""] * width)[:width]

    bare = [at for at, (name, axis) in enumerate(axes) if axis and not name]
    units, owners, excluded = [""] * width, [""] * width, set[int]()
    if lines and _is_units(row(lines[-1])) and len(split_cells(lines[-1], separator)) >= width:
        units = row(lines.pop())
    if bare and lines:
        if separator == SPACES:
            raise file.error("spaces do not show which name stands over which columns", "Separate the cells by commas.")
        typed = (at for at, text in enumerate(lines[:-1]) if row(text)[bare[0]].lower() in _MOTIVE_TYPES)
        if (top := next(typed, None)) is None:
            owners = row(lines.pop())
        else:  # Motive: rows of types, names, identifiers, and "Position" or "Rotation".
            types, owners, quantities = row(lines[top].lower()), row(lines[top + 1]), row(lines[-1].lower())
            excluded = {at for at in bare if types[at] != "marker" or quantities[at] == "rotation"}
            del lines[top:]
    below = file.text_lines()
    others = [owners]  # Rows that may label the clock.
    for number, text in list(below.items()):
        extra = row(text)
        if any(map(_is_clock, extra)) and not _is_units(extra):
            others.append(row(below.pop(number)))
        elif _is_units(extra) or (all(extra[at] for at, (_, axis) in enumerate(axes) if axis) and len(set(extra)) < 5):
            units = row(below.pop(number))
            others.append(units)
    file.report_skipped(below)
    for at in range(width):
        cells[at] = cells[at] or next((other[at] for other in others if _is_clock(other[at])), "")
        owners[at], unit = _split_unit(owners[at]) if owners[at].endswith(("m)", "m]")) else (owners[at], "")
        units[at] = _split_unit(cells[at])[1] or unit or ("" if _is_clock(units[at]) else units[at].strip("-"))
    return _Header(at_line, [_split_unit(cell)[0] for cell in cells], units, owners, excluded, _preamble(lines))


def _markers(file: TableFile, header: _Header) -> tuple[list[str], Indices]:
    """Names in order of appearance, and their columns, (n_markers, 3)."""
    found: dict[tuple[str, int], dict[str, int]] = {}
    seen, unused = Counter[tuple[str, str]](), []
    owner, covered = "", ""  # A name above the first column also covers the next two.
    for at, label in enumerate(header.labels):
        name, axis = _axis(label)
        if axis and not name:
            if header.owners[at] or axis in covered:
                owner, covered = header.owners[at], ""
            name, covered = owner, covered + axis
        if axis and at not in header.excluded:
            found.setdefault((name, seen[name, axis]), {})[axis] = at
            seen[name, axis] += 1
        elif label and not _is_clock(label) and not _SUBFRAME.fullmatch(label):
            unused.append(f"{header.owners[at]} {label}".strip())
    names = [name for name, _ in found]
    if not any(names):
        remedy = "Label the columns NAME_x, NAME_y and NAME_z, or put each name above its X."
        raise file.error("the header names no markers", remedy, header.line)
    for (name, _), axes in found.items():
        if lacking := [axis for axis in "xyz" if axis not in axes]:
            remedy = "Give each marker an x, a y and a z column under one name, and remove other such columns."
            raise file.error(f"marker {name!r} has no {' or '.join(lacking)} column", remedy, header.line)
    if unused:
        message = f"Columns of {file.path.name} that are not marker positions are left out: {listing(unused)}."
        file.findings.append(warn("unused_columns", message, len(unused)))
    file.check_names(names)
    return made_unique(names, file.path, file.findings), np.array(
        [[axes[axis] for axis in "xyz"] for axes in found.values()], np.intp
    )


def _check_lengths(file: TableFile, rows: Rows, width: int) -> None:
    """Columns may come in any order, so nothing says which cell a row lacks or has too many."""
    wrong = (rows.lengths < width) | rows.beyond(width)
    if wrong.any():
        at = int(np.argmax(wrong))
        raise file.error(
            f"the row has {rows.lengths[at]} cells, but there are {width} column labels",
            "Give each column a label and each row a cell for it, blank or NaN in a gap.",
            rows.lines[at],
        )


def _time(file: TableFile, header: _Header, values: Floats, lines: Indices) -> Floats:
    times, counters = (
        [at for at, text in enumerate(header.labels) if kind.fullmatch(text)] for kind in (_TIME, _FRAME)
    )
    stated = header.stated(*_RATES)
    rate = parse_number(stated.replace(",", ".")) if stated else None
    frames = values[:, counters[0]] if counters else np.arange(len(values), dtype=np.float64)
    if len(times) > 1:
        raise file.error("several columns are labelled as time", "Keep one of them.", header.line)
    if times:
        unit = header.units[times[0]].lower().strip("()[]")
        remedy = "Label it 'time (s)' or 'time (ms)', whichever it holds."
        if unit and unit not in TIME:
            raise file.error(f"the time column is in {unit[:40]!r}", remedy, header.line)
        time = checked_time(file, frames, values[:, times[0]] / round(1 / TIME.get(unit, 1.0)), rate, lines)
        if not unit and len(time) > 1 and (step := np.diff(time).min()) >= 1:
            raise file.error(
                f"the time column has no unit, and steps by {step:g}, too much for seconds", remedy, header.line
            )
        return time
    if not (counters or header.stated(r"^(no_of_frames) ")) or not rate or rate < 1e-9:
        raise file.error(
            "the file has frame numbers, but no time and no rate"
            if counters
            else "no column is labelled time or frame",
            "Add a 'time' column in seconds, or a 'frame' column and a line such as 'Rate: 100' above the labels.",
            header.line,
        )
    first = 0 if frames[0] == 0 else 1
    time = (np.where(np.abs(frames) < 1e15, frames, np.nan) - first) / rate
    file.check_time(time, lines)
    message = f"Times in {file.path.name} come from its frame numbers at {rate:g} Hz, with frame {first} at 0 s."
    file.findings.append(info("time_from_frames", message, rate, "Hz"))
    return time
