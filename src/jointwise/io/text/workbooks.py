"""A workbook's table as tab-separated text, so that every reader of tables takes it."""

import io
import warnings
import zipfile
from pathlib import Path
from typing import Any

from ...base.errors import FileFormatError, JointwiseError, listing
from ...base.limits import limit_file

SUFFIXES = (".xlsx", ".xlsm")
MAX_CELLS = 10_000_000
MAX_UNPACKED_BYTES = 2**30
_SAVE_AS_CSV = "Save the table as CSV."


def workbook_text(path: Path) -> io.StringIO:
    """The one sheet that holds numbers, with a line for each of its rows. A formula gives its stored value."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(part.file_size for part in archive.infolist())
        limit_file(path, "bytes once it is unpacked", unpacked, MAX_UNPACKED_BYTES, _SAVE_AS_CSV)
        with warnings.catch_warnings(action="ignore"), path.open("rb") as stream:  # Of styles that it leaves out.
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            sheets = {sheet.title: _rows(sheet, path) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    except (JointwiseError, OSError):
        raise
    except Exception as error:  # The library has no class of its own for damage.
        raise FileFormatError(
            f"this is no readable workbook ({error})", "Save it again as .xlsx.", path=path
        ) from error
    tables = [name for name, rows in sheets.items() if any(map(_holds_numbers, rows))]
    tables = tables or [name for name, rows in sheets.items() if any(rows)]
    if len(tables) > 1:
        remedy = "Keep the one that is meant, or hide the others."
        raise FileFormatError(f"{len(tables)} sheets hold a table: {listing(tables)}", remedy, path=path)
    rows = sheets[tables[0]] if tables else []
    margin = min((next(at for at, cell in enumerate(row) if cell is not None) for row in rows if row), default=0)
    width = max(map(len, rows), default=0)
    lines = ("\t".join(map(_text, row[margin:])) + "\t" * (width - len(row)) * (width > margin + 1) for row in rows)
    return io.StringIO("".join(f"{line}\n" for line in lines))


def _rows(sheet: Any, path: Path) -> list[list[Any]]:
    """Each up to its last cell that is not blank."""
    sheet.reset_dimensions()  # The stated ones count cells that are only formatted, and some programs state none.
    rows, width = [], 0
    for cells in sheet.iter_rows(values_only=True):
        rows.append(row := list(cells))
        while row and not _text(row[-1]):
            row.pop()
        width = max(width, len(row))
        limit_file(path, "cells in a sheet", len(rows) * width * bool(row), MAX_CELLS, _SAVE_AS_CSV)
    while rows and not rows[-1]:
        rows.pop()
    return rows


def _holds_numbers(row: list[Any]) -> bool:
    return sum(isinstance(cell, int | float) for cell in row) > 1


def _text(cell: Any) -> str:
    return "" if cell is None else " ".join(str(cell).split())
