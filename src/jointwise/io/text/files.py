"""Reading and writing whole files: size limits, paths, and writes that lose nothing."""

import hashlib
import io
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from ...base.errors import FileFormatError, InputError
from ...base.limits import MAX_ROWS, limit_file
from . import workbooks
from .encodings import encoding_of

PathLike = str | os.PathLike[str]

MAX_DOCUMENT_BYTES = 64 * 2**20  # Models, setups and summaries.
MAX_TABLE_BYTES = 4 * 2**30  # Marker, motion and force files.
MAX_LINE_CHARACTERS = 2**20  # In a table.
_SAMPLE_BYTES = 4 * 2**20  # Of a table, to tell its encoding.
_IN_USE = (5, 32, 33)  # Windows: access is denied, or the file is shared, or locked.


def as_path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError(f"{path!r} is not a file name")
    return Path(path)


def is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # A name that is too long, or a folder that is closed to us.
        return False


@contextmanager
def open_bytes(path: Path, max_bytes: int) -> Iterator[BinaryIO]:
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise InputError("this is not a file", path=path)
        if size > max_bytes:
            raise FileFormatError(
                f"the file has {math.ceil(size / 2**20)} MiB, and the limit for its kind is {max_bytes >> 20} MiB",
                "Check that it is the right file, or split it.",
                path=path,
            )
        with path.open("rb") as stream:
            yield stream
    except OSError as error:
        remedy = (
            "Close it in other programs, and check your rights."
            if isinstance(error, PermissionError)
            else "Check the path."
        )
        raise InputError(f"cannot read the file ({error.strerror})", remedy, path=path) from error
    except UnicodeError as error:
        raise FileFormatError(
            f"the file is not text in one encoding ({error})", "Save it as UTF-8.", path=path
        ) from None


@contextmanager
def open_lines(path: Path) -> Iterator[TextIO]:
    """Open a table or a workbook. Its lines are counted and measured first, which is far quicker than parsing them."""
    with open_bytes(path, MAX_TABLE_BYTES) as raw:
        if path.suffix.lower() in workbooks.SUFFIXES:
            yield workbooks.workbook_text(path)
            return
        encoding = encoding_of(raw.read(_SAMPLE_BYTES))
        raw.seek(0)
        stream = io.TextIOWrapper(raw, encoding.replace("utf_8", "utf_8_sig"))
        lines = unfinished = 0
        while chunk := stream.read(MAX_LINE_CHARACTERS):
            lines += chunk.count("\n")
            first, last = chunk.find("\n"), chunk.rfind("\n")
            longest = unfinished + (len(chunk) if first < 0 else first)
            unfinished = longest if first < 0 else len(chunk) - last - 1
            limit_file(path, "characters in one line", longest, MAX_LINE_CHARACTERS)
            limit_file(path, "lines", lines, MAX_ROWS, "Split it.")
        stream.seek(0)
        yield stream


@contextmanager
def atomic_writer(path: Path) -> Iterator[TextIO]:
    """Write a text file that appears whole or not at all. Missing folders are made."""
    draft = path.parent / f".jointwise-{os.urandom(6).hex()}.tmp"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("x", encoding="utf-8", errors="backslashreplace", newline="\n") as stream:
                yield stream
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise write_refusal(error, "the file", path) from error


def write_refusal(error: OSError, what: str, path: Path) -> InputError:
    """Windows refuses to replace a file that is open, or to move the folder that holds it."""
    remedy = "Choose another place for the output."
    if getattr(error, "winerror", None) in _IN_USE:
        name = Path(error.filename2 or error.filename or path).name
        remedy = f"Close {name}, or what is in it, if it is open in another program. Or choose another place."
    return InputError(f"cannot write {what} ({error.strerror})", remedy, path=path)


def write_text(path: Path, text: str) -> None:
    with atomic_writer(path) as stream:
        stream.write(text)


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def protect_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse a job that would write over one of its own inputs. Call it before the first write."""
    sources = list(inputs)
    for output in outputs:
        if is_file(output) and any(output.samefile(source) for source in sources):
            raise InputError("this input would be overwritten by an output", "Send the output elsewhere.", path=output)
