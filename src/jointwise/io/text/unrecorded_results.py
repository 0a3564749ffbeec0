"""The files of a results folder that has no records: one of version 0.1, or a copy without its hidden folder."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from .files import MAX_DOCUMENT_BYTES, is_file, sha256

_SLACK = 2.0  # s: the coarsest clock of a file system
_ANALYSIS = (
    *("coordinates.mot", "coordinates.csv", "moments.sto", "moments.csv", "moments_per_kg.csv", "powers.csv"),
    *("frames.csv", "events.csv", "cycles.csv", "coordinates_bands.csv", "moments_bands.csv", "estimated_forces.mot"),
    *("activations.sto", "muscle_forces.sto", "muscle_ranges.sto", "reserves.sto", "joint_reactions.sto"),
    *("adjusted/model.osim", "adjusted/coordinates.mot", "adjusted/moments.sto", "control/coordinates.mot"),
    *("control/excitations.sto", "control/activations.sto", "control/muscle_forces.sto", "control/reserves.sto"),
)


def unrecorded_results(folder: Path) -> dict[str, list[str]]:
    """By name, the hash of each file of the run; none for a file that was saved after the run's last one."""
    for last, names_in in (("record.json", _of_record), ("summary.json", _of_summary)):
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            status = (folder / last).stat()
            content = json.loads((folder / last).read_bytes()) if status.st_size <= MAX_DOCUMENT_BYTES else {}
            if content["format_version"] == 1:
                sizes = names_in(content) | {last: None}
                paths = {name: folder / name for name in sizes if is_file(folder / name) and ".." not in name}
                return {
                    name: [sha256(path)]
                    * (now.st_mtime <= status.st_mtime + _SLACK and sizes[name] in (None, now.st_size))
                    for name, path in paths.items()
                    if not Path(name).anchor
                    for now in [path.stat()]
                }
    return {}


def _of_record(record: dict[str, Any]) -> dict[str, int | None]:
    """Of a study's trial or model, with their sizes."""
    return dict(record["outputs"]) if record["request"]["version"] else {}


def _of_summary(summary: dict[str, Any]) -> dict[str, int | None]:
    settings, metrics = summary["settings"], summary["metrics"]
    names = ["report.html"] if summary["version"] and summary["verdict"] else []
    if "ranking" in metrics:
        names += ["study.csv"]
    elif "identify" in settings:
        names += ["predicted.csv", "identified.toml"]
    elif "linear" in settings:
        names += ["trajectory.csv"]
    else:
        changes = settings["scale"], settings["markers"], settings["mass"]
        corrected = {"marker_bias", "mass_mismatch", "mass_centre_offset"} & set(metrics.get("corrected", ()))
        names += [*_ANALYSIS, *["model.osim"] * bool(any(changes) or corrected)]
    return dict.fromkeys(names)
