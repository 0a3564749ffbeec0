"""The public readers of measured data. Each also issues its graver findings as a `JointwiseWarning`."""

from ...base.findings import announce
from ...base.recording import Recording
from ...base.trial import ExternalLoads, MarkerData, Table
from ...io.text.files import PathLike
from . import external_loads, storage
from .recordings import read_any_recording, require_markers


def read_recording(path: PathLike, subject: str | None = None) -> Recording:
    """Read all that a C3D file holds: markers, force plates, events, analog channels. Also takes marker tables.

    Args:
        path: The file. Its data stays in the laboratory's axes, and on its own clock.
        subject: Where labels have several prefixes, as in ``Subj01:LHEE``, the one to keep.
    """
    recording = read_any_recording(path, subject)
    announce(recording.findings)
    return recording


def read_markers(path: PathLike, subject: str | None = None) -> MarkerData:
    """Read the markers of a C3D file or a table into metres, with NaN in the gaps. See `read_recording`."""
    markers = require_markers(read_any_recording(path, subject), path)
    announce(markers.findings)
    return markers


def read_table(path: PathLike) -> Table:
    """Read a MOT or STO file, with its values as they stand; see `coordinates_from_table` for radians."""
    table = storage.read_table(path)
    announce(table.findings)
    return table


def read_external_loads(path: PathLike) -> ExternalLoads:
    """Read OpenSim's external-loads XML, and the force file that it names."""
    loads = external_loads.read_external_loads(path)
    announce(loads.findings)
    return loads
