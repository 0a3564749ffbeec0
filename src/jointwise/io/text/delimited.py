"""Rows of numbers under a header, as laboratory software and spreadsheets save them."""

import math
import re
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np

from ...base.arrays import Flags, Floats, Indices, any_along, require_increasing
from ...base.engine import core
from ...base.errors import FileFormatError, InputError
from ...base.findings import Finding, info, warn
from .files import MAX_TABLE_BYTES, open_lines

SPACES = " "  # As a separator: any run of white space, so that no cell can be blank.
MAX_HEADER_LINES = 10_000
_CHUNK_CHARACTERS = 2**20
_TAIL_ROWS = 20  # How many rows show what the last one should look like.
_PADDING = ' \t\n,;|"\xa0\x1a'  # A line of only these is empty.
_MISSING = re.compile(r"|[-+]?(nan(\(\w*\))?|1[.,]#(ind|qnan|snan)\d*)|#?n/?a|null", re.IGNORECASE)
_INFINITE = re.compile(r"[-+]?1[.,]#inf\d*", re.IGNORECASE)
_NUMBER_FIRST = re.compile(r"[\s\",;|]*[-+]?[.,]?\d[-+.,\deE]*([\s\";|]|$)")


def separator_of(line: str) -> str:
    """What stands between the cells of a line."""
    line = re.sub(r'"[^"]*"', "0", line.strip(" \n"))
    for separator in "\t;|":
        if separator in line:
            return separator
    return "," if "," in line and not re.search(r"^\d+(,\d+)? +[-+\d]", line) else SPACES


def _with_tabs(line: str, separator: str) -> str:
    """The line with a tab between cells, and without quotes."""
    if separator == SPACES:
        line = "\t".join(line.split())
        separator = "\t"
    if '"' not in line or line.count('"') % 2:
        return line.replace(separator, "\t")
    parts = line.split('"')
    parts[::2] = [outside.replace(separator, "\t") for outside in parts[::2]]
    return "".join(parts)


def split_cells(line: str, separator: str | None = None) -> list[str]:
    """The cells of a line, stripped, up to the last one that is not blank."""
    return [cell.strip() for cell in _with_tabs(line, separator or separator_of(line)).rstrip().split("\t")]


def starts_with_number(line: str) -> bool:
    return _NUMBER_FIRST.match(line) is not None


def is_row(line: str) -> bool:
    """Whether it is a row of numbers, even if its first cell is missing or damaged."""
    cells = [cell.replace(",", ".") for cell in split_cells(line) if cell]
    return starts_with_number(line) or 2 * sum(parse_number(cell) is not None for cell in cells) > len(cells)


def parse_number(cell: str, decimal_mark: str = ".") -> float | None:
    """The number in a cell: NaN for any spelling of "missing", and None if it holds something else."""
    cell = cell.strip()
    if "_" not in cell and not (decimal_mark == "," and "." in cell):
        try:
            return float(cell.replace(decimal_mark, ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            pass
    if _INFINITE.fullmatch(cell):
        return -math.inf if cell.startswith("-") else math.inf
    return math.nan if _MISSING.fullmatch(cell) else None


@dataclass(frozen=True, eq=False)
class Rows:
    """The body of a table."""

    values: Floats  # (n, width), up to the last column that holds anything; NaN where blank or absent
    lines: Indices  # (n,), where each row stands in the file
    lengths: Indices  # (n,), how many cells each row has, blank ones included
    separator: str
    tail: list[list[str]]  # The cells of the last few rows, as written.
    ends_in_newline: bool
    texts: dict[int, list[str]]  # The cells of the columns that were not read as numbers.
    repeats: int  # How many rows were left out, since they only repeat the one before.

    def beyond(self, width: int) -> Flags:
        """The rows that hold a number after their first `width` cells."""
        return any_along(~np.isnan(self.values[:, width:]), 1)


class TableFile:
    """An open file, read from the top: `header_line` as often as needed, then `rows`."""

    def __init__(self, path: Path, stream: TextIO) -> None:
        self.path = path
        self.line = 0  # The number of the last line that was taken.
        self.findings: list[Finding] = []
        self._stream, self._skipped = stream, 0
        self._ahead = self._first_line = self._last_line = ""

    def error(self, cause: str, remedy: str, line: int | np.intp | None = None) -> FileFormatError:
        return FileFormatError(cause, remedy, path=self.path, line=int(line or max(self.line, 1)))

    def truncated(self, sign: str, line: int | np.intp | None = None) -> FileFormatError:
        remedy = "Export or copy it again; or complete or delete the last row, and end it with a line break."
        return self.error(f"the file is truncated: {sign}", remedy, line)

    def peek(self) -> str:
        """The next line that is not empty, without taking it; "" at the end of the file."""
        while not self._ahead and (line := self._stream.readline()):
            if line.strip(_PADDING).strip():
                self._ahead = line
            else:
                self.line += 1
        return self._ahead

    def header_line(self, awaited: str) -> str:
        """Take the next line that is not empty. `awaited` names what the header still lacks."""
        line, self._ahead = self.peek(), ""
        if "\0" in line:
            raise self.error("this is not text, or is UTF-16 without its mark", "Export it as UTF-8.", self.line + 1)
        self._first_line = self._first_line or line
        if not line or self.line - self._skipped > MAX_HEADER_LINES:
            cause = f"the file is empty, truncated or of another format: it has no {awaited}"
            cause += f" in its first {MAX_HEADER_LINES:,} lines" * bool(line)
            cause += f", and starts with {self._first_line.strip()[:60]!r}" * bool(self._first_line)
            raise self.error(
                cause, "Check that it is the right file, that it is whole, and how its columns are labelled."
            )
        self.line += 1
        return line

    def skip_to(self, is_wanted: Callable[[str], bool]) -> bool:
        """Pass over all lines before the next one that is wanted; False if there is none."""
        while (line := self.peek()) and not is_wanted(line):
            self._ahead, self.line, self._skipped = "", self.line + 1, self._skipped + 1
        return bool(line)

    def text_lines(self) -> dict[int, str]:
        """Take the lines that stand before the first row of numbers, by line number."""
        lines = {}
        while (line := self.peek()) and not is_row(line):
            self.header_line("rows of numbers")
            lines[self.line] = line
        return lines

    def report_skipped(self, lines: dict[int, str]) -> None:
        if lines:
            number, line = next(iter(lines.items()))
            text = " ".join(split_cells(line)).strip()[:40]
            message = f"Text above the rows of {self.path.name} is skipped, from line {number}: {text!r}."
            self.findings.append(warn("skipped_lines", message, len(lines)))

    def check_names(self, names: Iterable[str]) -> None:
        encoding = self._stream.encoding or "utf"
        if not encoding.startswith("utf") and (accented := [name for name in names if not name.isascii()]):
            message = (
                f"{self.path.name} is not Unicode, and is read as {encoding}. If names such as {accented[0]!r} look "
                "wrong, save it as UTF-8."
            )
            self.findings.append(info("name_encoding", message))

    def check_count(self, code: str, what: str, stated: float | None, found: int, doubt: str = "") -> None:
        if stated is not None and stated != found:
            message = f"The header of {self.path.name} states {stated:g} {what}, but {found} are there."
            self.findings.append(warn(code, f"{message} The data is used.{doubt}", found))

    def rows(
        self,
        expected_width: int,
        text_columns: Iterable[int] = (),
        *,
        timed: bool = True,
        until: Callable[[str], bool] | None = None,
        tidy: Callable[[str], str] | None = None,
    ) -> Rows:
        """Read the rest of the file. Memory is the result's size, and a chunk.

        Args:
            expected_width: The number of labels.
            text_columns: Those that are not read as numbers.
            timed: Each row has its own time, so one that repeats the row before in every cell is left out.
            until: Tells the line at which the table ends, if the file goes on.
            tidy: Rewrites each line before it is split.
        """
        texts: dict[int, list[str]] = {at: [] for at in text_columns}
        first = self.peek()
        if not first:
            raise self.error("the file is truncated or has no data: no row follows the header", "Export it again.")
        separator, mark = _row_separator(tidy(first) if tidy else first, expected_width), ""
        repeats, previous = list[int](), ""
        numbers, lines, lengths = array("d"), array("q"), array("q")
        tail: list[str] = []
        width, chunk = 1, [first, *self._stream.readlines(_CHUNK_CHARACTERS)]
        while chunk:
            end = next((at for at, line in enumerate(chunk) if until(line)), None) if until else None
            chunk = list(map(tidy, chunk[:end])) if tidy else chunk[:end]
            kept = []
            for at, line in enumerate(chunk):
                if (content := line.strip(_PADDING).strip()) and timed and content == previous:
                    repeats.append(self.line + 1 + at)
                elif content:
                    kept.append(at)
                    previous = content
            lines.extend(self.line + 1 + at for at in kept)
            self.line, self._last_line = self.line + len(chunk), "".join(chunk[-1:])
            if kept:
                ends_in_newline = chunk[kept[-1]].endswith("\n")
                rows = [_with_tabs(chunk[at].rstrip("\n"), separator) for at in kept]
                tail = (tail + rows)[-_TAIL_ROWS:]
                lengths.extend(row.count("\t") + 1 for row in rows)
                rows = [_take_texts(row, texts).rstrip() if texts else row.rstrip() for row in rows]
                filled = [row.count("\t") + 1 for row in rows]
                if 8 * len(lines) * max(width, *filled) > MAX_TABLE_BYTES:
                    raise self.error("the table is too large to hold", "Check the file, or split it.")
                if max(filled) > width:
                    numbers, width = _widen(numbers, width, max(filled)), max(filled)
                mark = mark or self._decimal_mark("".join(rows))
                rows = [row + "\t" * (width - count) for row, count in zip(rows, filled, strict=True)]
                block = self._parse(rows, lines[-len(rows) :], mark or ".", ends_in_newline)
                numbers.frombytes(block.tobytes())
            chunk = self._stream.readlines(_CHUNK_CHARACTERS) if end is None else []
        if not lines:
            raise self.error("no row follows the header", "Export it again.")
        if repeats:
            message = f"{self.path.name} repeats whole rows, first at line {repeats[0]}; each is used once."
            self.findings.append(warn("repeated_rows", message, len(repeats)))
        return Rows(
            np.frombuffer(numbers).reshape(-1, width),
            np.array(lines, np.intp),
            np.array(lengths, np.intp),
            separator,
            [[cell.strip() for cell in row.split("\t")] for row in tail],
            ends_in_newline,
            texts,
            len(repeats),
        )

    def _decimal_mark(self, text: str) -> str:
        """One mark holds for the whole file, so that 1,234 among decimal points is never taken for 1.234."""
        if "." in text.replace(".#", ""):
            return "."
        if "," in text:
            self.findings.append(info("decimal_comma", f"Commas in {self.path.name} are read as decimal marks."))
            return ","
        return ""

    def _parse(self, rows: list[str], lines: "array[int]", mark: str, ends_in_newline: bool) -> Floats:
        if mark == "." or not any("." in row for row in rows):
            plain = core.parse_table(rows if mark == "." else [row.replace(mark, ".") for row in rows])
            if plain is not None:  # Else there is a rare spelling, or a fault whose place the loop finds.
                return plain
        block = []
        for row, line in zip(rows, lines, strict=True):
            cells = row.split("\t")
            block.append([parse_number(cell, mark) for cell in cells])
            if None in block[-1]:
                column = block[-1].index(None)
                cell = cells[column].strip()[:40]
                if line == lines[-1] and not ends_in_newline and _is_cut_short(cells[column:]):
                    raise self.truncated(f"it ends in {cell!r}", line)
                clash = f" where {mark!r} marks decimals" if ("," if mark == "." else ".") in cell else ""
                raise self.error(
                    f"column {column + 1} holds {cell!r}, which is not a number{clash}",
                    "Write plain numbers, with one decimal mark and no thousands separators or units, "
                    "and keep notes out of the rows.",
                    line,
                )
        return np.array(block, np.float64)

    def check_ending(self, rows: Rows, width: int, stated_rows: float | None) -> None:
        """Refuse a file that was cut inside its last row. One cut between rows can only be warned of."""
        last, line = rows.tail[-1], rows.lines[-1]
        if stated_rows == len(rows.lines) + rows.repeats:
            stated_rows = len(rows.lines)
        rows_lack = stated_rows is not None and stated_rows > len(rows.lines)
        others = rows.lengths[:-1]
        short = len(last) < width and not (others.size and others.max() < width and len(last) >= others.min())
        alone = short and bool((others >= width).all())
        if (alone and rows_lack) or (not rows.ends_in_newline and (alone or (short and rows_lack))):
            raise self.truncated(f"its last row has {len(last)} of {width} cells", line)
        if not rows.ends_in_newline and _last_number_is_cut(rows.tail, width, rows_lack):
            raise self.truncated(f"its last cell, {last[-1]!r}, has fewer digits than those above", line)
        if rows_lack and rows.ends_in_newline and self._last_line.endswith(" "):
            raise self.truncated("it ends in the spaces that start a row")
        doubt = " The file may be truncated." if rows_lack else ""
        self.check_count("row_count", "rows", stated_rows, len(rows.lines), doubt)

    def check_time(self, time: Floats, lines: Indices) -> None:
        if not (usable := np.abs(time) < 1e15).all():
            raise self.error(
                "the time is missing or out of range", "Give every row its time in seconds.", lines[np.argmin(usable)]
            )
        decimals = " If the times are rounded, export them with more decimals."
        require_increasing(time, lambda at, cause, remedy: self.error(cause, remedy + decimals, lines[at]))


@contextmanager
def open_table(path: Path) -> Iterator[TableFile]:
    with open_lines(path) as stream:
        yield TableFile(path, stream)


def _row_separator(row: str, expected_width: int) -> str:
    """As `separator_of`; but tabs that only align the numbers, or are mixed with spaces, are white space."""
    separator = separator_of(row)
    cells = split_cells(row, separator)
    aligned = not cells[0] or not any(cells[1::2]) or any(" " in cell for cell in cells)
    if separator == "\t" and aligned and len(cells) != expected_width == len(row.split()):
        return SPACES
    if len(cells) < expected_width == row.count(",") + 1 and any(re.search(r"[^\W\deE]", cell) for cell in cells):
        return ","  # The other separator stands in a note.
    return separator


def _take_texts(row: str, texts: dict[int, list[str]]) -> str:
    cells = row.split("\t")
    for at, column in texts.items():
        column.append("".join(cells[at : at + 1]).strip())
    return "\t".join("nan" if at in texts else cell for at, cell in enumerate(cells))


def _widen(numbers: "array[float]", width: int, new_width: int) -> "array[float]":
    old = np.frombuffer(numbers).reshape(-1, width)
    wider = array("d", [math.nan]) * (len(old) * new_width)
    np.frombuffer(wider).reshape(-1, new_width)[:, :width] = old
    return wider


def _is_cut_short(cells: list[str]) -> bool:
    """Whether these cells are no more than the start of one number."""
    start = re.fullmatch(r'"?[-+\d.,]*(e[-+]?|na?n?(\(\w*)?|#\w*|in?)?\0*', cells[0].strip(), re.IGNORECASE)
    return start is not None and not any(cells[1:])


def _last_number_is_cut(tail: list[list[str]], width: int, rows_lack: bool) -> bool:
    """Judge an unterminated last cell by the decimals of the others, since a complete file may end so too."""

    def decimals(cell: str) -> int:
        return len(cell.replace(",", ".").partition(".")[2])

    last, column = tail[-1][-1], len(tail[-1]) - 1
    if not last:
        due = column < width and all(row[column : column + 1] != [""] for row in tail[:-1])
        return due and (rows_lack or bool(tail[-1][-2]))
    if not last[-1].isdigit() and last[-1] not in ".,":
        return False
    # The first two columns may be a frame number and a time, which have formats of their own.
    others = [cell for row in tail for cell in row[min(column, 2) :] if cell[-1:].isdigit()][:-1]
    places = {decimals(cell) for cell in others}
    if len(places) == 1 and any(cell.endswith("0") for cell in others):  # Only a fixed format pads with zeros.
        return decimals(last) < min(places)
    above = [decimals(cell) for row in tail[:-1] for cell in row[column : column + 1]]
    return rows_lack and decimals(last) < max(above, default=math.inf)


def check_writable(names: Iterable[str], kind: str) -> None:
    """Refuse names that would not read back as they are."""
    for name in names:
        if not name.strip(_PADDING) or name != name.strip() or '"' in name or not name.isprintable():
            raise InputError(
                f"the {kind} name {name!r} cannot be written to a table",
                "Use a name that is not blank, without quotes, tabs, line breaks or spaces at its ends.",
            )


def row_chunks(count: int, width: int) -> Iterator[slice]:
    """Slices of `count` rows, each small enough to format at once."""
    size = max(2**16 // max(width, 1), 1)
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def format_rows(digits: list[int], *columns: Floats) -> str:
    """Tab-separated lines; each column with so many significant digits, or with 0 all. NaN and Inf are OpenSim's."""
    return core.format_table(np.column_stack(columns), digits, "\t", "NaN", "Inf")
