"""EMG, from the analog channels of a C3D file or from a table."""

from pathlib import Path

from ..base.errors import FileFormatError
from ..base.trial import Table
from .files import PathLike, as_path
from .storage import read_table


def read_emg(path: PathLike, subject: str | None = None) -> Table:
    """Read raw EMG or envelopes, as the file has them.

    Args:
        path: A C3D file, of which every analog channel that no force plate uses is read; or a STO, MOT or CSV table
            with a column `time`, in seconds, and one for each channel.
        subject: As in `read_c3d`.

    Raises:
        FileFormatError: The file is damaged or ambiguous, or has no such channel.
    """
    path = as_path(path)
    table = _analog_channels(path, subject) if path.suffix.lower() == ".c3d" else read_table(path)
    if table is None or not table.names:
        raise FileFormatError("the file has no channel that could be EMG", "Give the file that holds it.", path=path)
    findings = [finding for finding in table.findings if finding.code != "header_end"]  # A CSV file has no such end.
    return Table(table.time, table.names, table.values, findings=findings)


def _analog_channels(path: Path, subject: str | None) -> Table | None:
    from .c3d import read_c3d
    from .c3d_file import C3dFile
    from .c3d_plates import plate_count

    recording = read_c3d(path, subject)
    if (analog := recording.analog) is None:
        return None
    file = C3dFile(path)
    per_plate = (*file.shape("FORCE_PLATFORM:CHANNEL"), 0)[0]
    of_plates = set(file.numbers("FORCE_PLATFORM:CHANNEL")[: per_plate * plate_count(file)] - 1)
    kept = [n for n in range(len(analog.names)) if n not in of_plates]
    findings = [finding for finding in recording.findings if finding.code.startswith("analog_")]
    return Table(analog.time, [analog.names[n] for n in kept], analog.values[:, kept], findings=findings)
