"""Settings files: TOML, or the summary.json of an earlier run."""

import json
import tomllib
from pathlib import Path
from typing import Any

from ...base.errors import FileFormatError
from .files import MAX_DOCUMENT_BYTES, open_bytes

SUMMARY_FORMAT = 1
MAX_TOML_BYTES = 8 * 2**20
BACKSLASHES = r"Write a Windows path in single quotes, as 'C:\data\walk.trc', or with forward slashes."


class PathText(str):
    """A setting that names a file or a folder. A results folder keeps it relative, and a page shows no folder."""


def read_config(path: Path) -> dict[str, Any]:
    is_summary = path.suffix.lower() == ".json"
    with open_bytes(path, MAX_DOCUMENT_BYTES if is_summary else MAX_TOML_BYTES) as stream:
        text = stream.read().decode("utf-8-sig")
    try:
        content = json.loads(text) if is_summary else tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        remedy = "Save it as UTF-8." if "\0" in text else "Mend that line."
        if not is_summary and any(words in str(error) for words in ("hex value", "Unescaped", "scalar value")):
            remedy = BACKSLASHES
        raise FileFormatError(
            f"this is not valid {'JSON' if is_summary else 'TOML'}: {error}", remedy, path=path
        ) from None
    if not is_summary:
        return content
    if not isinstance(content, dict) or not isinstance(content.get("settings"), dict):
        raise FileFormatError(
            "the file has no settings", "Give a TOML file, or the summary.json of an earlier run.", path=path
        )
    if content.get("format_version") != SUMMARY_FORMAT:
        raise FileFormatError(
            f"the summary has format {content.get('format_version')!r}, and this jointwise reads format "
            f"{SUMMARY_FORMAT}",
            "Upgrade jointwise.",
            path=path,
        )
    return content["settings"]
