"""CSV files for spreadsheets and statistics programs."""

import csv
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from .files import atomic_writer

_ROWS_AT_ONCE = 10_000


def write_csv(path: Path, columns: Iterable[tuple[str, Sequence[object] | np.ndarray]]) -> None:
    """One row of labels, then the values. NaN is an empty cell, and text never starts a formula."""
    labels, values = zip(*columns, strict=True)
    blocks = (
        [np.asarray(column[start : start + _ROWS_AT_ONCE], dtype=object).tolist() for column in values]
        for start in range(0, len(values[0]), _ROWS_AT_ONCE)
    )
    write_rows(path, labels, (row for block in blocks for row in zip(*block, strict=True)))


def write_rows(path: Path, labels: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    with atomic_writer(path) as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(map(_cell, labels))
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.10g}"
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return str(value)
