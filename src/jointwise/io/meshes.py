"""Finding a mesh that a robot description names, and taking its convex hull."""

import re
from collections.abc import Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from ..base.arrays import Floats
from ..base.errors import FileFormatError, InputError, UnsupportedError, listing
from ..base.findings import Finding, warn
from .files import is_file
from .packages import find_package

MAX_MESH_BYTES = 256 * 2**20
_TAIL = 4  # The most parts of a path's end that are sought in a given folder.
_FORMATS = ("stl", "obj", "dae", "ply", "off", "glb", "gltf")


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


def read_vertices(path: Path) -> Floats:
    """(n, 3), with the file's own node transforms and, in COLLADA, its unit. Its up axis is ignored, as in ROS."""
    import trimesh

    kind = path.suffix.lower().removeprefix(".")
    if kind not in _FORMATS:
        raise UnsupportedError(f"meshes are read from {listing(_FORMATS)} files", "Convert it.", path=path)
    if not is_file(path):
        raise InputError("there is no such mesh file", "Check the path.", path=path)
    if path.stat().st_size > MAX_MESH_BYTES:
        raise FileFormatError(f"the mesh is larger than {MAX_MESH_BYTES >> 20} MiB", "Simplify it.", path=path)
    try:
        text = _tidy_text(path, kind)
        source = path if text is None else BytesIO(text)
        # `maintain_order` keeps the vertices that have no face, as in a file that is cut among its faces.
        scene = trimesh.load_scene(source, file_type=kind, process=False, skip_materials=True, maintain_order=True)
        clouds = []
        for node in scene.graph.nodes_geometry:
            pose, name = scene.graph[node]
            part = scene.geometry[name]
            unit = trimesh.units.unit_conversion(part.units, "meters") if kind == "dae" and part.units else 1.0
            clouds.append(trimesh.transform_points(part.vertices, pose) * unit)
    except Exception as error:  # Each of trimesh's parsers fails in its own way.
        cause = f"the mesh cannot be read: it may be cut short, or have decimal commas (trimesh says: {error})"
        raise FileFormatError(cause, "Export it again.", path=path) from error
    if not sum(map(len, clouds)):
        raise FileFormatError("the mesh is empty, or is not what its name says", "Export it again.", path=path)
    stated = re.search(rb"^element vertex (\d{1,18})", text or b"", re.MULTILINE)
    if stated and sum(map(len, clouds)) < int(stated[1]):
        raise FileFormatError("the mesh is cut short: it lacks vertices", "Export it again.", path=path)
    if kind == "obj" and not re.search(rb"^f ", text or b"", re.MULTILINE):
        raise FileFormatError("the mesh has no faces, so it may be cut short", "Export it again.", path=path)
    return np.vstack(clouds)


def _tidy_text(path: Path, kind: str) -> bytes | None:
    """A mesh in a text format as trimesh needs it: UTF-8, single spaces and plain line ends. None for the others."""
    if kind not in ("stl", "obj", "ply") or b"\0" in (data := path.read_bytes()) or b"format binary" in data[:99]:
        return None
    lines = data.decode("utf-8-sig", "replace").splitlines()
    return "".join(" ".join(line.split()) + "\n" for line in lines).encode()
