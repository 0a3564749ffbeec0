"""Who owns the files in a folder of results, and how a run replaces them.

A file is jointwise's own if `.jointwise/` beside it holds a record of its SHA-256. Only such files are replaced or
removed. A run is written aside and then moved in: the old verdict goes first, and the new one comes last.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ...base.errors import InputError, JointwiseError, listing
from .files import atomic_writer, is_file, protect_inputs, sha256, write_refusal
from .unrecorded_results import unrecorded_results

Writers = dict[Path, Callable[[Path], object]]  # For each file, what writes its content to a given path.

RECORDS = ".jointwise"
_VERDICTS = ("summary.json", "report.html")


class ResultsFolder:
    """Making one refuses a job that would lose a file, and writes nothing.

    Args:
        path: The folder; it need not exist.
        names: Every file that the job may write, from the folder and with forward slashes.
        inputs: What the job reads. These are never replaced or removed.
        overwrite: Replace files of these names, whoever wrote them.
        is_run: The files are one run's, which takes the place of the whole earlier run. Otherwise each stands alone.
    """

    def __init__(
        self,
        path: Path,
        names: Iterable[str],
        inputs: Iterable[Path] = (),
        overwrite: bool = False,
        is_run: bool = True,
    ) -> None:
        self.path, self._names, self._overwrite, self._is_run = path, set(names), overwrite, is_run
        self._inputs = list(filter(is_file, inputs))
        protect_inputs((path / name for name in sorted(self._names)), self._inputs)
        with self._explaining():
            self._displaced(self._names)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """A folder to write into. Its files take their places if the block ends well; else nothing changes."""
        prefix = "run" if self._is_run else "files"
        draft = self.path / RECORDS / f"{prefix}-{os.urandom(6).hex()}"
        try:
            with self._explaining(draft):
                (draft / RECORDS).mkdir(parents=True)
                yield draft
                (draft / RECORDS).rmdir()  # This fails if another run has swept the draft away meanwhile.
                self._publish(draft)
        finally:
            for left in [draft, *draft.parent.glob("run-*")] if self._is_run else [draft]:  # Also of killed runs.
                shutil.rmtree(left, ignore_errors=True)
            with suppress(OSError):
                draft.parent.rmdir()

    def withdraw(self, names: Iterable[str] | None = None) -> None:
        """Remove the earlier run, or these files of it."""
        with self._explaining():
            old = self._displaced(self._names)
            self._record({name: [digest] for name, digest in old.items()})
            self._remove(old.keys() if names is None else old.keys() & set(names))

    def swap_for(self, draft: Path, aside: Path) -> None:
        """Put a whole folder in this one's place, with the files that users added. The old one goes to `aside`."""
        with self._explaining(draft):
            written = _files(draft)
            kept = set(_files(self.path)) - self._displaced(self._names | set(written)).keys()
            _write_records(draft, {name: [sha256(draft / name)] for name in written}, self._is_run)
            for name in kept:
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(self.path / name, draft / name, follow_symlinks=False)
            self.path.parent.mkdir(parents=True, exist_ok=True)
            try:
                if self.path.exists():
                    self.path.rename(aside)
                draft.rename(self.path)
            finally:
                if aside.exists() and not self.path.exists():
                    aside.rename(self.path)

    def _publish(self, draft: Path) -> None:
        new = {name: sha256(draft / name) for name in _files(draft)}
        old = self._displaced(self._names | new.keys(), new)  # Again: a file may have been saved while the job ran.
        self._record({name: list(filter(None, [old.get(name), new.get(name)])) for name in old | new})
        self._remove(old.keys() - new.keys() | old.keys() & set(_VERDICTS))
        for name in reversed(_verdicts_first(new)):
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).replace(self.path / name)
        self._record({name: [digest] for name, digest in new.items()})
        for name in old.keys() - new.keys():
            _record_path(self.path, name).unlink()

    def _record(self, digests: Mapping[str, list[str]]) -> None:
        _write_records(self.path, digests, self._is_run)

    def _remove(self, names: Iterable[str]) -> None:
        for name in _verdicts_first(names):
            (self.path / name).unlink()
            for folder in Path(name).parents[:-1]:
                with suppress(OSError):
                    (self.path / folder).rmdir()

    def _displaced(self, names: set[str], new: Mapping[str, str] = {}) -> dict[str, str]:
        """The files that the job replaces or removes, with their hashes. Refuses if one of them would be a loss."""
        records = _read_records(self.path)
        written = {name: digests for name, (digests, _) in records.items()}
        earlier = {name for name, (_, is_run) in records.items() if is_run and self._is_run}
        if self._is_run and not earlier:
            written |= (found := unrecorded_results(self.path))
            earlier |= found.keys()
        displaced, edited, foreign = {}, list[str](), list[str]()
        for name in sorted(names | earlier):
            path = self.path / name
            if blocking := next((p for p in (path, *path.parents) if p.exists() and p.is_dir() == (p == path)), None):
                cause = "a folder stands where a result would be written" if blocking == path else "this is no folder"
                raise InputError(cause, "Choose another place for the output.", path=blocking)
            if path.exists() and not any(map(path.samefile, self._inputs)):
                if os.name == "nt":
                    path.rename(path)  # A file that is open elsewhere stops the job here, and not halfway.
                displaced[name] = sha256(path)
                if displaced[name] not in (*written.get(name, ()), new.get(name)):
                    (edited if name in written else foreign).append(name)
        if (edited or foreign) and not self._overwrite:
            causes = [f"{listing(foreign)}, which jointwise did not write"] * bool(foreign)
            causes += [f"{listing(edited)}, edited since jointwise wrote {'them' if edited[1:] else 'it'}"] * bool(
                edited
            )
            remedy = "Move what you want to keep, or choose another folder. --overwrite (overwrite=True) replaces it."
            raise InputError(f"the results would replace {'; and '.join(causes)}", remedy, path=self.path)
        return displaced

    @contextmanager
    def _explaining(self, draft: Path | None = None) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise write_refusal(error, "the results", self.path) from error
        except JointwiseError as error:
            if draft and error.path and error.path.is_relative_to(draft):
                error.path = self.path / error.path.relative_to(draft)
            raise


def write_files(writers: Writers, inputs: Iterable[Path], overwrite: bool) -> None:
    """Write files that stand alone, in any folders: all or none. One that already holds the very same is no loss."""
    protect_inputs(writers, inputs)
    with ExitStack() as stack:
        drafts = {}
        for parent in dict.fromkeys(path.parent for path in writers):
            folder = ResultsFolder(parent, (), (), overwrite, is_run=False)
            drafts[parent] = folder, stack.enter_context(folder.writing())
        for path, write in writers.items():
            write(drafts[path.parent][1] / path.name)
        for folder, draft in drafts.values():
            folder._displaced(set(names := _files(draft)), {name: sha256(draft / name) for name in names})


def _verdicts_first(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: (*_VERDICTS, name).index(name))


def _files(folder: Path) -> list[str]:
    paths = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file() or path.is_symlink())
    return [path.as_posix() for path in paths if path.parts[0] != RECORDS]


def _record_path(folder: Path, name: str) -> Path:
    """One for each file, so that jobs which write side by side do not lose each other's."""
    return folder / RECORDS / f"{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}.json"


def _write_records(folder: Path, digests: Mapping[str, list[str]], is_run: bool) -> None:
    for name, known in digests.items():
        with atomic_writer(_record_path(folder, name)) as stream:
            json.dump({"name": name, "sha256": known, "of_run": is_run}, stream)


def _read_records(folder: Path) -> dict[str, tuple[list[str], bool]]:
    """By name: the hashes that the file may have, and whether it belongs to the folder's run."""
    records = {}
    for path in (folder / RECORDS).glob("*.json"):
        with suppress(OSError, ValueError, LookupError, TypeError):  # A damaged record claims nothing.
            record = json.loads(path.read_bytes())
            if not (name := Path(record["name"])).anchor and ".." not in name.parts:
                records[record["name"]] = list(record["sha256"]), bool(record["of_run"])
    return records
