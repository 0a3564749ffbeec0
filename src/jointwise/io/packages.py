"""Finding the folder of a ROS package, without ROS."""

from collections.abc import Sequence
from pathlib import Path

from ..base.errors import InputError
from .xml import read_xml

_WORKSPACE = ("*/", "*/*/", "*/*/*/")  # As deep as src/REPOSITORY/PACKAGE.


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
