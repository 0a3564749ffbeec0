"""EMG, from the analog channels of a C3D file or from a table."""

import re
from pathlib import Path

import numpy as np

from ...base.errors import FileFormatError, listing
from ...base.findings import announce, warn
from ...base.trial import Table
from ...io.text.delimited import open_table, parse_number, split_cells
from ...io.text.files import PathLike, as_path
from ...io.text.units import TIME
from .storage import read_table

_TIME = re.compile(r"(?:time|t(?=$|\s*[(\[]m?s))(?:[\s_(\[]+(\w+)[)\]]?)?", re.IGNORECASE)
_VOLTS = re.compile(r"\s*[(\[].?V[)\]]$")
_SLOWEST = 0.15  # s between rows: an envelope needs less, and milliseconds at up to 6 kHz give more.


def read_emg(path: PathLike, subject: str | None = None) -> Table:
    """Read raw EMG or envelopes, as the file has them.

    Args:
        path: A C3D file, of which every analog channel that no force plate uses is read; or a STO, MOT or CSV table
            with a column `time`, in seconds, and one for each channel.
        subject: As in `read_c3d`.

    Raises:
        FileFormatError: The file is damaged or ambiguous, or has no such channel.
    """
    path = as_path(path)
    suffix = path.suffix.lower()
    if suffix == ".c3d":
        table = analog_channels(path, subject)
    elif suffix in (".sto", ".mot"):
        table = read_table(path)
    else:
        table = _spreadsheet(path)
        announce(table.findings)
    if table is None or not table.names:
        raise FileFormatError("the file has no channel that could be EMG", "Give the file that holds it.", path=path)
    if len(table.time) > 2 and (step := np.median(np.diff(table.time))) > _SLOWEST:
        remedy = "If the time is in milliseconds, give seconds; or in a CSV file label it 'time (ms)'."
        raise FileFormatError(f"the rows are {step:g} s apart, which is too far for EMG", remedy, path=path)
    return table


def _spreadsheet(path: Path) -> Table:
    """The labels are the row with a cell for the time. A column that starts with text holds notes."""
    with open_table(path) as file:
        skipped = {}
        while not any(
            map(_TIME.fullmatch, labels := split_cells(line := file.header_line("row of labels with 'time'")))
        ):
            skipped[file.line] = line
        clocks = {at: found[1] for at, label in enumerate(labels) if (found := _TIME.fullmatch(label))}
        if len(clocks) > 1:
            raise file.error(f"there are {len(clocks)} columns of time", "Resample all channels to one clock.")
        ((clock, unit),) = clocks.items()
        if (under := "".join(split_cells(file.peek())[clock : clock + 1]).strip("()[] ")).lower() in TIME:
            unit = under
            file.header_line("rows of numbers")
        if (factor := TIME.get((unit or "s").lower())) is None:
            raise file.error(f"the time has the unit {unit!r}", "Give it in s or ms.")
        file.report_skipped(skipped)
        file.check_names(labels)
        first = split_cells(file.peek())[: len(labels)]
        notes = [at for at, cell in enumerate(first) if at != clock and _is_text(cell)]
        rows = file.rows(len(labels), notes)
    file.check_ending(rows, len(labels), None)
    values = np.pad(rows.values, ((0, 0), (0, max(len(labels) - rows.values.shape[1], 0))), constant_values=np.nan)
    if (wrong := (rows.lengths < len(labels)) | np.isfinite(values[:, len(labels) :]).any(axis=1)).any():
        remedy = "Give each column a label and each row a cell for it. With decimal commas, separate by semicolons."
        raise file.error(f"the row does not have the {len(labels)} cells of the labels", remedy, rows.lines[wrong][0])
    file.check_time(values[:, clock], rows.lines)
    if notes:
        message = (
            f"These columns of {path.name} start with text, and are not read: {listing(labels[n] for n in notes)}."
        )
        file.findings.append(warn("text_columns", message, len(notes)))
    kept = [at for at in range(len(labels)) if at != clock and at not in notes]
    names = [_VOLTS.sub("", labels[at]) or f"unnamed_{at + 1}" for at in kept]
    return Table(values[:, clock] * factor, names, values[:, kept], findings=file.findings)


def _is_text(cell: str) -> bool:
    return parse_number(cell) is None and parse_number(cell, ",") is None


def analog_channels(path: Path, subject: str | None) -> Table | None:
    from .c3d import read_c3d
    from .c3d_file import C3dFile
    from .c3d_plates import plate_count

    recording = read_c3d(path, subject)
    if (analog := recording.analog) is None:
        return None
    file = C3dFile(path)
    per_plate = (*file.shape("FORCE_PLATFORM:CHANNEL"), 0)[0]
    of_plates = set(file.numbers("FORCE_PLATFORM:CHANNEL")[: per_plate * plate_count(file)] - 1)
    kept = [n for n in range(len(analog.names)) if n not in of_plates]
    findings = [finding for finding in recording.findings if finding.code.startswith("analog_")]
    return Table(analog.time, [analog.names[n] for n in kept], analog.values[:, kept], findings=findings)
