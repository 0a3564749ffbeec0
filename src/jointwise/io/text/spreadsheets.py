"""CSV files for spreadsheets and statistics programs."""

import csv
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ...base.arrays import Floats
from ...base.engine import core
from .delimited import row_chunks
from .files import atomic_writer

_DIGITS = 10


def write_csv(path: Path, columns: Iterable[tuple[str, Sequence[object] | np.ndarray]]) -> None:
    """One row of labels, then the values. NaN is an empty cell, and text never starts a formula."""
    labels, values = zip(*columns, strict=True)
    chunks = ([column[rows] for column in values] for rows in row_chunks(len(values[0]), len(values)))
    with atomic_writer(path) as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(map(_cell, labels))
        for chunk in chunks:
            if len(chunk) > 1 and all(map(_is_numbers, chunk)):
                stream.write(_lines(np.transpose(chunk)))
            else:
                writer.writerows(zip(*map(_cells, chunk), strict=True))


def _is_numbers(column: object) -> bool:
    return isinstance(column, np.ndarray) and column.dtype.kind in "fi"


def _lines(table: Floats) -> str:
    return core.format_table(table, [_DIGITS] * table.shape[1], ",", "", "inf")


def _cells(column: Sequence[object] | np.ndarray) -> Iterable[str]:
    if _is_numbers(column):
        return _lines(np.asarray(column)[:, None]).splitlines()
    values = np.asarray(column, dtype=object).tolist()
    texts = {value: _cell(value) for value in set(values) if isinstance(value, str)}  # They repeat.
    return [texts.get(value) or _cell(value) for value in values]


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
