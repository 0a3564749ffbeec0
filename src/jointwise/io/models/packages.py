"""Finding the folder of a ROS package, without ROS."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from ...base.errors import InputError
from ..text.files import PathLike, as_path
from ..text.xml import read_xml

Packages = PathLike | Iterable[PathLike] | None

_WORKSPACE = ("*/", "*/*/", "*/*/*/")  # As deep as src/REPOSITORY/PACKAGE.


def as_folders(packages: Packages) -> list[Path]:
    if packages is None:
        return []
    given = packages if isinstance(packages, Iterable) and not isinstance(packages, str) else [packages]
    folders = [as_path(folder).absolute() for folder in given]
    for folder in folders:
        if not folder.is_dir():
            raise InputError("this is not a folder", "Give folders that are or hold packages.", path=folder)
    return folders


def find_package(name: str, file: Path, folders: Sequence[Path]) -> Path | None:
    """Look in and below the given folders, then above and beside `file`, the description that asks for the package.

    In each, a folder whose package.xml gives the name comes before one that is only called so.
    """
    given = [path for depth in _WORKSPACE for folder in folders for path in sorted(folder.glob(depth))]
    above = file.resolve().parents
    for places in ([*folders, *given], [*above, *(folder / name for folder in above)]):
        declared = (place for place in places if _declared_name(place) == name)
        named = (place for place in places if place.name == name and place.is_dir())
        if found := next(declared, None) or next(named, None):
            return found
    return None


def _declared_name(folder: Path) -> str | None:
    try:
        return read_xml(folder / "package.xml").text("name")
    except InputError:
        return None
