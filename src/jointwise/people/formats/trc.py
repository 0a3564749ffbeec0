"""TRC files: marker trajectories as text. Other marker tables share its checks of columns, time and units."""

import re
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Floats, Indices
from ...base.errors import FileFormatError, InputError, listing
from ...base.findings import warn
from ...base.limits import MAX_MARKERS, limit_file
from ...base.trial import MarkerData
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
from ...numerics.signals.splines import clock_at_rate, sample_times, stamp_resolution
from .marker_repairs import blank_zeros, made_unique
from .marker_units import length_unit

_KEYS = "DataRate CameraRate NumFrames NumMarkers Units OrigDataRate OrigDataStartFrame OrigNumFrames"
_KEY_ROW = re.compile(r"\W*(datarate|camerarate|numframes|nummarkers|units)\W+[a-z]{5}", re.IGNORECASE)
_NAME_ROW = re.compile(
    r'\s*"?frames?[ _]?(?:#|no\.?|num\w*)?"?[\s,;|]+"?(time\w*(?: ?[(\[]\w+[)\]])?)"?(?=[\s,;|]|$)', re.IGNORECASE
)
_TWO_CELLS = re.compile(r"[^\t,;|]*[\t,;|]([^\t,;|]*)")
_MILLISECONDS = re.compile(r"[(\[_ ](ms|msec|millis\w*)\b", re.IGNORECASE)
_AXIS_ROW = re.compile(r"\W*[xyz]\d*\W+[xyz]\d*\b", re.IGNORECASE)


@dataclass(frozen=True)
class _Header:
    settings: dict[str, str]  # By lower-case key.
    settings_line: int
    names: list[str]  # The cells that follow "Time", blank ones included.
    names_line: int
    names_separator: str
    spaced: bool  # Whether spaces separate any of its rows.
    ticks: float  # Of the time column, in a second.

    def number(self, key: str) -> float | None:
        text = self.settings.get(key)
        return parse_number(text.replace(",", ".")) if text else None


def read_trc(path: PathLike) -> MarkerData:
    """Read a TRC file, in metres. Blank cells, NaN and `0 0 0` all become NaN.

    Where header and data disagree the data is used, and `findings` says so.

    Raises:
        FileFormatError: The file is truncated or ambiguous, its unit is false, or it is not a TRC file.
    """
    with open_table(as_path(path)) as file:
        return trc_markers(file)


def trc_markers(file: TableFile) -> MarkerData:
    header = _read_header(file)
    limit_file(file.path, "markers", named := sum(map(bool, header.names)), MAX_MARKERS)
    rows = file.rows(2 + 3 * named)
    if header.spaced and rows.separator != SPACES:
        message = f"The header of {file.path.name} is separated by spaces, unlike its rows."
        file.findings.append(warn("header_spacing", message))
    names = _marker_names(file, header, rows)
    limit_file(file.path, "markers", len(names), MAX_MARKERS)
    width = 2 + 3 * len(names)
    file.check_ending(rows, width, header.number("numframes"))
    file.check_count("marker_count", "markers", header.number("nummarkers"), len(names))
    values = rows.values
    if values.shape[1] < width:
        values = np.pad(values, ((0, 0), (0, width - values.shape[1])), constant_values=np.nan)
        rows = Rows(**{**vars(rows), "values": values})  # Frees the narrower array.
    positions = values[:, 2:].reshape(len(values), len(names), 3)
    check_markers(file, rows, names, positions, np.arange(2, width).reshape(-1, 3))
    blank_zeros(names, positions, file.path, file.findings)
    time = checked_time(file, values[:, 0], values[:, 1] / header.ticks, header.number("datarate"), rows.lines)
    to_metres(file, header.settings.get("units"), positions, header.settings_line)
    return MarkerData(time, names, positions, file.findings)


def _read_header(file: TableFile) -> _Header:
    awaited = "row that starts with 'Frame#' and 'Time'"
    settings, settings_line, spaced = dict[str, str](), 0, False
    while not (start := _clock_labels(line := file.header_line(awaited), file.peek() if settings else "")):
        if _KEY_ROW.match(line) and not _NAME_ROW.match(file.peek()):
            values = file.header_line(awaited)
            settings, settings_line = _settings(line, values), file.line
            spaced = SPACES in (separator_of(line), separator_of(values))
    names_line, separator = file.line, separator_of(line)
    rest = line[start.end() :]
    names = [rest.strip()] if separator == SPACES else split_cells(rest.lstrip(" ").removeprefix(separator), separator)
    if absent := [key for key in _KEYS.split() if key.lower() not in settings]:
        file.findings.append(warn("header_keys", f"The header of {file.path.name} lacks {listing(absent)}."))
    notes = file.text_lines()
    if axes := next((at for at, text in notes.items() if _AXIS_ROW.match(text)), None):
        _check_axes(file, re.findall(r"\b([XYZ])(\d*)\b", notes.pop(axes).upper()), axes)
    file.report_skipped(notes)
    spaced, ticks = spaced or separator == SPACES, 1000.0 if _MILLISECONDS.search(start[1]) else 1.0
    return _Header(settings, settings_line or names_line, names, names_line, separator, spaced, ticks)


def _clock_labels(line: str, below: str) -> re.Match[str] | None:
    """The first two cells of the row of names. Above X1, Y1, Z1 they may say anything, as OpenSim ignores them."""
    is_above_axes = _AXIS_ROW.match(below) and [bool(cell) for cell in split_cells(below)[:3]] == [False, False, True]
    return _NAME_ROW.match(line) or (_TWO_CELLS.match(line) if is_above_axes else None)


def _settings(key_row: str, value_row: str) -> dict[str, str]:
    keys, values = split_cells(key_row.lower()), split_cells(value_row)
    if len(keys) == len(values) and not any(" " in cell for cell in keys + values):
        return dict(zip(keys, values, strict=True))
    # The cells do not line up. The unit is the one word, and the numbers are in the order of their keys.
    keys, values = " ".join(keys).split(), " ".join(values).split()
    numbers = [value for value in values if starts_with_number(value)]
    settings = dict.fromkeys(keys, "") | dict(zip((key for key in keys if key != "units"), numbers, strict=False))
    if unit := next((value for value in values if not starts_with_number(value)), ""):
        settings["units"] = unit
    return settings


def _check_axes(file: TableFile, labels: list[tuple[str, str]], line: int) -> None:
    if any(axis != "XYZ"[at % 3] for at, (axis, _) in enumerate(labels)):
        raise file.error(
            "the axis labels do not run X, Y, Z for every marker",
            "Put the columns of each marker in that order, and label them so.",
            line,
        )
    if any(number not in ("", str(at // 3 + 1)) for at, (_, number) in enumerate(labels)):
        message = f"The axis labels of {file.path.name} do not count X1, X2, ...; columns are taken in order."
        file.findings.append(warn("axis_labels", message))


def _marker_names(file: TableFile, header: _Header, rows: Rows) -> list[str]:
    """One name for every three columns."""
    fewest, most = rows.values.shape[1] // 3, (int(rows.lengths.max()) - 2) // 3
    named = [cell for cell in header.names if cell]
    if len(named) == 1 and (header.names_separator == SPACES or fewest > 1):
        readings = [named[0].split(), re.split(r" {2,}", named[0])]
    else:
        readings = [named]
    placed = header.names_separator != SPACES and not any(header.names[1::3] + header.names[2::3])
    stated = header.number("nummarkers")
    fitting = [names for names in readings if fewest <= len(names) and (len(names) <= most or len(names) == stated)]
    if placed and not (len(named) == 1 and fitting) and rows.separator != SPACES:
        names = header.names[::3]  # Each stands over its own columns, so no count can shift them.
        names += [""] * (fewest - len(names))
    elif fitting:
        names = fitting[0]
    else:
        file.check_ending(rows, 2 + 3 * len(readings[0]), header.number("numframes"))
        raise file.error(
            f"the header names {len(readings[0])} markers, but the rows hold {rows.values.shape[1] - 2} "
            "coordinates, so it is not clear which columns belong to which marker",
            "Separate all cells by tabs, with each name above the first of its three columns.",
            header.names_line,
        )
    if not any(names):
        raise file.error("the header names no markers", "List them after 'Time'.", header.names_line)
    if len(names) > max(most, fewest) and rows.separator != SPACES:
        absent = names[max(most, fewest) :]
        message = f"No row of {file.path.name} reaches the columns of {listing(absent)}; they count as unseen."
        file.findings.append(warn("absent_markers", message, len(absent)))
    file.check_names(names)
    return made_unique(names, file.path, file.findings)


def check_markers(file: TableFile, rows: Rows, names: list[str], positions: Floats, columns: Indices) -> None:
    """Refuse the signs of shifted columns. `columns`, (n_markers, 3), is where the positions stand in a row."""
    width = int(columns.max()) + 1
    if rows.separator == SPACES and (short := rows.lengths < width).any():
        at = int(np.argmax(short))
        raise file.error(
            f"the row has {rows.lengths[at]} of {width} cells, and spaces do not show which are missing",
            "Separate the cells by tabs, or write NaN in the gaps.",
            rows.lines[at],
        )
    for chunk in row_chunks(len(positions), width):
        seen = np.isfinite(positions[chunk]).view(np.uint8)
        counts, infinite = seen[..., 0] + seen[..., 1] + seen[..., 2], np.isinf(positions[chunk])
        if infinite.any():
            at, marker, _ = np.argwhere(infinite)[0]
            raise file.error(f"marker {names[marker]!r} is infinite", "Use NaN to mark a gap.", rows.lines[chunk][at])
        if (counts % 3).any():
            at, marker = np.argwhere(counts % 3)[0]
            cause = f"marker {names[marker]!r} has {counts[at, marker]} of its 3 coordinates"
            line = rows.lines[chunk][at]
            if (
                line == rows.lines[-1]
                and not any(rows.tail[-1][columns[marker].max() :])
                and (rows.lengths[-1] < width or not rows.ends_in_newline)
            ):
                raise file.truncated(f"in its last row, {cause}", line)
            raise file.error(cause, "Fill in all three, or leave all three empty to mark a gap.", line)


def checked_time(file: TableFile, frames: Floats, time: Floats, rate: float | None, lines: Indices) -> Floats:
    """The file's times, compared with its stated rate, and rebuilt from that if rounding made them repeat."""
    if rate is None or not 1e-9 < rate < 1e9 or not (np.abs([frames, time]) < 1e15).all():
        file.check_time(time, lines)
        return time
    steps, ticks = np.diff(time), frames - frames[0]
    counted = len(time) > 1 and bool((np.diff(frames) > 0).all())
    resolution = stamp_resolution(time)
    # Stamps that resolve the step cannot repeat through rounding.
    if counted and steps.min() == 0 and resolution.max() * rate > 1:
        clock = clock_at_rate(time, ticks, rate, resolution)
        if clock is not None:
            message = f"Rounding makes times in {file.path.name} repeat; they are rebuilt at {rate:g} Hz."
            file.findings.append(warn("time_rebuilt", message, rate, "Hz"))
            time = clock
    file.check_time(time, lines)
    span = time[-1] - time[0]
    # Frame numbers may have been kept or renewed when frames were left out, so either count may explain it.
    expected = np.array([ticks[-1], len(time) - 1]) / rate
    if span and np.abs(expected - span).min() > 0.01 * span + min(resolution.max(), span / 10):
        found = (len(time) - 1) / span
        message = f"{file.path.name} states {rate:g} Hz, but its times, which are used, give {found:.4g} Hz."
        file.findings.append(warn("data_rate", message, float(found), "Hz"))
    return time


def to_metres(file: TableFile, label: str | None, positions: Floats, line: int, where: str = "under Units") -> None:
    """Convert in place. `line` is where the unit stands, or should."""
    try:
        metres, findings = length_unit(label, positions, file.path, where)
    except FileFormatError as error:
        raise file.error(error.cause, error.remedy, line) from None
    file.findings.extend(findings)
    positions /= 1 / metres  # 1000 is exact, and 0.001 is not.


def write_trc(path: PathLike, markers: MarkerData) -> None:
    """Write a TRC file in metres, with every digit, and NaN for unseen markers.

    Raises:
        InputError: There are no markers, a name would not read back, or the file cannot be written.
    """
    path = as_path(path)
    if not isinstance(markers, MarkerData) or not markers.names:
        raise InputError("write_trc needs a MarkerData with at least one marker")
    check_writable(markers.names, "marker")
    count, width = len(markers.time), 3 * len(markers.names)
    rate = f"{(count - 1) / np.ptp(sample_times(markers.time)) if count > 1 else 1:.10g}"
    header = [
        ["PathFileType", "4", "(X/Y/Z)", "_".join(path.name.split())],
        _KEYS.split(),
        [rate, rate, str(count), str(len(markers.names)), "m", rate, "1", str(count)],
        ["Frame#", "Time", *(f"{name}\t\t" for name in markers.names)],
        ["", "", *(f"{'XYZ'[at % 3]}{at // 3 + 1}" for at in range(width))],
        [],
    ]
    with atomic_writer(path) as stream:
        stream.writelines("\t".join(row) + "\n" for row in header)
        for rows in row_chunks(count, width):
            positions = markers.positions[rows].copy()
            positions[(positions == 0).all(axis=2), 0] = 1e-30  # At 0 0 0 the marker would read as unseen.
            frames = np.arange(rows.start, rows.stop) + 1.0
            columns = frames, markers.time[rows], positions.reshape(-1, width)
            stream.write(format_rows([12] + [0] * (width + 1), *columns))
