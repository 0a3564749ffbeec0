"""Orientation tables as OpenSim's OpenSense writes them: an STO file with a quaternion w,x,y,z in each cell."""

from itertools import islice
from pathlib import Path

import numpy as np

from ...base.errors import FileFormatError, JointwiseError
from ...base.references import OrientationData
from ...io.text.delimited import MAX_HEADER_LINES
from ...io.text.files import PathLike, as_path, open_lines


def holds_orientations(path: Path) -> bool:
    """It is an STO file whose header says so."""
    if path.suffix.lower() != ".sto":
        return False
    with open_lines(path) as stream:
        return any("datatype=quaternion" in "".join(line.lower().split()) for line in islice(stream, MAX_HEADER_LINES))


def read_orientations(path: PathLike) -> OrientationData:
    """Read sensor orientations. Each column's label is the name of the model's frame that carries the sensor."""
    from scipy.spatial.transform import Rotation

    path = as_path(path)
    with open_lines(path) as stream:
        lines = ((number, line.replace(",", " ").split()) for number, line in enumerate(stream, start=1))
        header = islice(lines, MAX_HEADER_LINES)
        labels = next((cells[1:] for _, cells in header if len(cells) > 1 and cells[0].lower() == "time"), None)
        if labels is None:
            raise FileFormatError("no row of labels starts with 'time'", "Give an orientations .sto file.", path=path)
        rows = []
        for number, cells in lines:
            try:
                rows += [np.array(cells, dtype=float).reshape(1 + 4 * len(labels))] if cells else []
            except ValueError:
                cause = f"the row is not a time and {len(labels)} quaternions"
                raise FileFormatError(
                    cause, "Write each as w,x,y,z, with decimal points.", path=path, line=number
                ) from None
    table = np.reshape(rows, (-1, 1 + 4 * len(labels)))
    quaternions = table[:, 1:].reshape(-1, 4)
    with np.errstate(over="ignore"):
        length = np.linalg.norm(quaternions, axis=1)
    if (np.abs(length - 1) > 0.01)[length > 0].any():
        raise FileFormatError("a quaternion is not of unit length", "Write NaN or zeros for a gap.", path=path)
    rotations = np.full((len(quaternions), 3, 3), np.nan)
    if (known := length > 0).any():
        rotations[known] = Rotation.from_quat(np.roll(quaternions[known], -1, axis=1)).as_matrix()
    try:
        return OrientationData(table[:, 0], labels, rotations.reshape(len(table), len(labels), 3, 3))
    except JointwiseError as error:
        raise FileFormatError(error.cause, error.remedy, path=path) from None
