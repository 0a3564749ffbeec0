"""Reads a trial of any format."""

from pathlib import Path

from ...base.errors import FileFormatError
from ...base.recording import Recording
from ...base.trial import MarkerData
from ...io.text import workbooks
from ...io.text.delimited import open_table
from ...io.text.files import PathLike, as_path
from .marker_csv import csv_markers
from .storage import storage_markers
from .subjects import choose_subject, subject_labels
from .trc import trc_markers

_TABLES = (".csv", ".tsv", ".txt", *workbooks.SUFFIXES)


def read_any_recording(path: PathLike, subject: str | None = None) -> Recording:
    """A C3D file, or a table of markers."""
    path = as_path(path)
    if path.suffix.lower() == ".c3d":
        from .c3d import read_c3d

        return read_c3d(path, subject)
    everyone = read_marker_table(path)
    markers = choose_subject(everyone, subject)
    return Recording(markers, findings=markers.findings, subjects=subject_labels(everyone.names))


def read_marker_table(path: Path) -> MarkerData:
    """By its name: STO, a wide table, or else TRC; which is also known by its first word."""
    with open_table(path) as file:
        if not file.peek().lstrip('" ').lower().startswith("pathfiletype"):
            if path.suffix.lower() in (".sto", ".mot"):
                return storage_markers(file)
            if path.suffix.lower() in _TABLES:
                return csv_markers(file)
        return trc_markers(file)


def require_markers(recording: Recording, path: PathLike) -> MarkerData:
    if recording.markers is None and recording.segments:
        from .segment_poses import segment_points

        return segment_points(recording.segments, as_path(path))
    if recording.markers is None:
        raise FileFormatError("the file holds no markers", "Give a trial with marker trajectories.", path=path)
    return recording.markers
