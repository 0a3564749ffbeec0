"""Robot files: TOML that names a description and holds the robot's settings. `compare` writes one."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..base.errors import FileFormatError
from .config import read_config
from .files import atomic_writer

FORMAT = 1


def is_robot_file(path: Path) -> bool:
    return path.suffix.lower() == ".toml"


def read_robot_file(path: Path) -> tuple[Path, str | None, dict[str, Any]]:
    """The description, the SHA-256 that it had if that is stated, and the settings."""
    settings = read_config(path)
    version, description = settings.pop("format_version", FORMAT), settings.pop("description", None)
    if version != FORMAT:
        cause = f"the robot file has format {version!r}, and this jointwise reads format {FORMAT}"
        raise FileFormatError(cause, "Upgrade jointwise.", path=path)
    if not isinstance(description, str) or "\0" in description:
        remedy = 'Add a line such as description = "arm.urdf", or pass this file as --config.'
        raise FileFormatError("the robot file names no description", remedy, path=path)
    return path.parent / description, settings.pop("description_sha256", None), settings


def write_robot_file(path: Path, description: Path, sha256: str, settings: Mapping[str, Any]) -> None:
    import tomli_w

    header = {"format_version": FORMAT, "description": str(description.absolute()), "description_sha256": sha256}
    with atomic_writer(path) as stream:
        stream.write(tomli_w.dumps({**header, **settings}))
