"""Reads a trial of any format."""

from ..base.errors import FileFormatError
from ..base.recording import Recording
from ..base.trial import MarkerData
from .files import PathLike, as_path
from .marker_csv import read_marker_csv
from .subjects import choose_subject
from .trc import read_trc


def read_any_recording(path: PathLike, subject: str | None = None) -> Recording:
    """By its name: C3D, a CSV table, or else TRC."""
    path = as_path(path)
    if path.suffix.lower() == ".c3d":
        from .c3d import read_c3d

        return read_c3d(path, subject)
    markers = read_marker_csv(path) if path.suffix.lower() in (".csv", ".tsv", ".txt") else read_trc(path)
    markers = choose_subject(markers, subject)
    return Recording(markers, findings=markers.findings)


def require_markers(recording: Recording, path: PathLike) -> MarkerData:
    if recording.markers is None:
        raise FileFormatError("the file holds no markers", "Give a trial with marker trajectories.", path=path)
    return recording.markers
