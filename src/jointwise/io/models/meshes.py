"""Finding a mesh that a robot description names."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from ...base.errors import InputError, listing
from ...base.findings import Finding, warn
from .packages import find_package

_TAIL = 4  # The most parts of a path's end that are sought in a given folder.


class MeshFinder:
    """Looks for one description's meshes, and keeps account of those that it guessed at or did not find."""

    def __init__(self, description: Path, folders: Sequence[Path]) -> None:
        self._description, self._folders = description, folders
        self._packages: dict[str, Path | None] = {}
        self._guessed: dict[str, Path] = {}
        self._missing: dict[str, list[Path]] = {}

    def find(self, spelling: str, tried: Sequence[Path] = ()) -> Path | None:
        """`tried` are the file's own places, if another reader has already looked there."""
        scheme, _, rest = spelling.strip().replace("\\", "/").rpartition("://")
        places: dict[Path, bool] = {}  # Each with whether it is a guess.
        for text in (rest, unquote(rest)):
            if scheme.lower() in ("package", "model"):
                package, _, inside = text.lstrip("/").partition("/")
                stated, guessed = self._package_folders(package)
            else:
                inside = text[1:] if scheme and text[2:3] == ":" else text  # As in file:///C:/meshes.
                stated, guessed = [self._description.parent, *self._folders], [self._description.parent.parent]
            for folder in (*stated, *guessed):
                places.setdefault(
                    folder / inside, folder not in stated or (bool(tried) and folder not in self._folders)
                )
            steps = Path(inside).parts[-_TAIL:]  # A path of another machine, or meshes that were moved.
            for folder in self._folders:
                for start in range(len(steps)):
                    places.setdefault(folder.joinpath(*steps[start:]), True)
        for path, is_guess in places.items():
            with suppress(OSError):  # A folder that may not be read, or a name that is too long.
                if path.is_file():
                    if is_guess:
                        self._guessed[spelling] = path
                    return path
        self._missing[spelling] = list(dict.fromkeys([*tried, *places]))
        return None

    def _package_folders(self, package: str) -> tuple[list[Path], list[Path]]:
        """Where it is, or else where a copy of it under another name may be."""
        if package not in self._packages:
            self._packages[package] = find_package(package, self._description, self._folders)
        if found := self._packages[package]:
            return [found], []
        around = [*self._folders, *self._description.parents[:3]]
        return [folder / package for folder in around], around

    def conclude(self) -> list[Finding]:
        """Raise if any mesh is missing."""
        if self._missing:
            (first, places), *others = self._missing.items()
            more = f". Also missing: {listing((Path(name).name for name, _ in others), 40)}" if others else ""
            raise InputError(
                f"the collision mesh {first!r} was not found. Tried: {listing(map(str, places), most=40)}{more}",
                "Give the folders that hold the meshes as `packages`, or leave their links out with `skip_links`.",
                path=self._description,
            )
        if not self._guessed:
            return []
        guesses = listing((f"{path} for {spelling}" for spelling, path in self._guessed.items()), most=3)
        return [warn("mesh_place_guessed", f"Meshes were not where the file says. These were taken: {guesses}.")]
