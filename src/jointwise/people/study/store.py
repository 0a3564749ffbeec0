"""Folders of results that appear whole or not at all, each with a record of what it was made from."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ...base.errors import InputError
from ...io.text.files import sha256, write_refusal
from ...io.text.results_folder import ResultsFolder

RECORD = "record.json"
DRAFTS = ".drafts"


def read_record(folder: Path) -> dict[str, Any]:
    return json.loads((folder / RECORD).read_bytes())


def read_result(folder: Path) -> dict[str, Any]:
    """The record of a job that has ended well."""
    try:
        return read_record(folder)
    except OSError:
        remedy = "Give all workers the same folders as this machine, at the same paths."
        raise InputError("results that a worker wrote are not here", remedy, path=folder) from None


def current_record(folder: Path, request: dict[str, Any]) -> dict[str, Any] | None:
    """The folder's record, if it answers this request from the files as they now are, and all its results are there."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        record = read_record(folder)
        if (
            record["request"] == request
            and all((folder / name).stat().st_size == size for name, size in record["outputs"].items())
            and all(sha256(Path(entry["path"])) == entry["sha256"] for entry in record["inputs"])
        ):
            return record
    return None


class Draft:
    """A folder to write into, out of sight, which then takes the place of another."""

    def __init__(self, path: Path, target: Path, overwrite: bool) -> None:
        self.path, self.target, self._overwrite = path, target, overwrite
        self._begun = self._now()

    def _now(self) -> int:
        """By the clock of the file system, which on a cluster is not this machine's."""
        (stamp := self.path.with_name("stamp")).touch()
        return stamp.stat().st_mtime_ns

    def _has_changed(self, path: Path) -> bool:
        status, now = path.stat(), self._now()
        return any(self._begun < time <= now for time in (status.st_mtime_ns, status.st_ctime_ns))

    def claim(self, names: Iterable[str], inputs: Iterable[Path]) -> None:
        """Refuse, before the work, to take the place of a folder in which a file would be lost."""
        for path in inputs:
            if path.resolve().is_relative_to(self.target.resolve()):
                raise InputError("this input lies among results that would be replaced", "Move it.", path=path)
        self._folder = ResultsFolder(self.target, [*names, RECORD], overwrite=self._overwrite)

    def publish(self, record: dict[str, Any]) -> dict[str, Any]:
        # A file that was saved meanwhile may have been read before and hashed after. No hash makes a rerun read it.
        inputs = [
            entry | {"sha256": None} if self._has_changed(Path(entry["path"])) else entry for entry in record["inputs"]
        ]
        record = {
            "format_version": 1,
            **record,
            "inputs": inputs,
            "outputs": {name: (self.path / name).stat().st_size for name in _files(self.path)},
        }
        # Not "w": if another run has swept this draft away, what is here now is only a part of it.
        with (self.path / RECORD).open("r+", encoding="utf-8") as stream:
            json.dump(record, stream)
        self._folder.swap_for(self.path, self.path.with_name("old"))
        return record


def _files(folder: Path) -> list[str]:
    names = (path.relative_to(folder).as_posix() for path in sorted(folder.rglob("*")) if path.is_file())
    return [name for name in names if name != RECORD]


@contextmanager
def drafting(out: Path, target: Path, overwrite: bool) -> Iterator[Draft]:
    scratch = out / DRAFTS / os.urandom(8).hex()
    try:
        (scratch / "new").mkdir(parents=True)
        (scratch / "new" / RECORD).touch()
        yield Draft(scratch / "new", target, overwrite)
    except OSError as error:
        raise write_refusal(error, "the results", target) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def sweep(out: Path) -> None:
    """Remove the drafts of runs that were killed. Each goes in one step, since its worker may live on."""
    for draft in list((out / DRAFTS).glob("*")):
        with suppress(OSError):
            shutil.rmtree(draft.rename(draft.with_name(os.urandom(8).hex())))
    with suppress(OSError):
        (out / DRAFTS).rmdir()
