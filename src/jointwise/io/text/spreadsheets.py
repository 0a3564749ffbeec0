"""CSV files for spreadsheets and statistics programs."""

import csv
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ...base.engine import core
from .delimited import row_chunks
from .files import atomic_writer

_DIGITS = 10


def write_csv(path: Path, columns: Iterable[tuple[str, Sequence[object] | np.ndarray]]) -> None:
    """One row of labels, then the values. NaN is an empty cell, and text never starts a formula."""
    labels, values = zip(*columns, strict=True)
    chunks = ([column[rows] for column in values] for rows in row_chunks(len(values[0]), len(values)))
    if len(values) > 1 and all(isinstance(column, np.ndarray) and column.dtype.kind in "fi" for column in values):
        with atomic_writer(path) as stream:
            csv.writer(stream, lineterminator="\n").writerow(map(_cell, labels))
            for chunk in chunks:
                stream.write(core.format_table(np.transpose(chunk), [_DIGITS] * len(values), ",", "", "inf"))
    else:
        blocks = ([np.asarray(column, dtype=object).tolist() for column in chunk] for chunk in chunks)
        write_rows(path, labels, (row for block in blocks for row in zip(*block, strict=True)))


def write_rows(path: Path, labels: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    with atomic_writer(path) as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(map(_cell, labels))
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.{_DIGITS}g}"
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return str(value)
