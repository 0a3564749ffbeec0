"""Robot files: TOML that names a description and holds the robot's settings. `compare` writes one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...base.errors import FileFormatError
from ...io.text.config import read_config
from ...io.text.files import atomic_writer

FORMAT = 1


@dataclass(frozen=True)
class RobotFile:
    description: Path
    sha256: str | None  # That the description had, if it is stated.
    doubts: list[str]  # Why its values are not to be trusted.
    settings: dict[str, Any]


def is_robot_file(path: Path) -> bool:
    return path.suffix.lower() == ".toml"


def read_robot_file(path: Path) -> RobotFile:
    settings = read_config(path)
    version, description = settings.pop("format_version", FORMAT), settings.pop("description", None)
    if version != FORMAT:
        cause = f"the robot file has format {version!r}, and this jointwise reads format {FORMAT}"
        raise FileFormatError(cause, "Upgrade jointwise.", path=path)
    if not isinstance(description, str) or "\0" in description:
        remedy = 'Add a line such as description = "arm.urdf", or pass this file as --config.'
        raise FileFormatError("the robot file names no description", remedy, path=path)
    doubts = settings.pop("doubts", [])
    if not isinstance(doubts, list) or not all(isinstance(doubt, str) for doubt in doubts):
        raise FileFormatError("doubts is not a list of sentences", "Correct it, or delete it.", path=path)
    return RobotFile(path.parent / description, settings.pop("description_sha256", None), doubts, settings)


def write_robot_file(path: Path, file: RobotFile) -> None:
    import tomli_w

    header = {
        "format_version": FORMAT,
        "description": str(file.description.absolute()),
        "description_sha256": file.sha256,
    }
    with atomic_writer(path) as stream:
        stream.write(tomli_w.dumps(header | ({"doubts": file.doubts} if file.doubts else {}) | file.settings))
