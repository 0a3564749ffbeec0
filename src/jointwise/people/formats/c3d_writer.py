"""Writes points to a C3D file: Intel's byte order, floats, millimetres, and no analog channels."""

import struct
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ...base.arrays import Floats
from ...base.recording import Event
from ...io.text.delimited import row_chunks
from .c3d_parameters import BLOCK, INTEL

MOST_POINTS = _MOST_ENTRIES = 255
_Value = int | float | str | Sequence[str] | np.ndarray


def _parameter(value: _Value) -> bytes:
    if isinstance(value, str):
        return struct.pack("<bBB", -1, 1, len(value)) + value.encode()
    if isinstance(value, int | float):
        return struct.pack("<bBH", 2, 0, value) if isinstance(value, int) else struct.pack("<bBf", 4, 0, value)
    if isinstance(value, np.ndarray):
        return struct.pack("<bB", value.itemsize, value.ndim) + bytes(value.shape[::-1]) + value.tobytes()
    texts = [text.encode()[:100] for text in value]
    width = max(map(len, texts), default=1)
    return struct.pack("<bBBB", -1, 2, width, len(texts)) + b"".join(text.ljust(width) for text in texts)


def _parameters(groups: Mapping[str, Mapping[str, _Value]]) -> bytes:
    def record(number: int, name: str, body: bytes) -> bytes:
        """With an empty description."""
        return struct.pack("<bb", len(name), number) + name.encode() + struct.pack("<H", len(body) + 3) + body + b"\0"

    records = []
    for number, (group, parameters) in enumerate(groups.items(), 1):
        records += [
            record(-number, group, b""),
            *(record(number, name, _parameter(v)) for name, v in parameters.items()),
        ]
    section = b"".join(records) + b"\0" * 4
    blocks = -(-(len(section) + 4) // BLOCK)
    return (bytes([1, 0x50, blocks, INTEL]) + section).ljust(blocks * BLOCK, b"\0")


def write_c3d(
    path: Path,
    first: int,
    rate: float,
    points: Mapping[str, tuple[Floats, float]],
    kinds: Mapping[str, tuple[str, list[str]]],
    events: Sequence[Event],
) -> None:
    """`points` are (frames, 3), from frame number `first`, each with the factor to its unit in the file.

    `kinds` has the computed ones' units and labels.
    """
    frames = len(next(iter(points.values()))[0])
    last, events = first + frames - 1, events[:_MOST_ENTRIES]
    point: dict[str, _Value] = {"USED": len(points), "SCALE": -1.0, "RATE": float(rate), "DATA_START": 0}
    point |= {
        "FRAMES": min(frames, 65535),
        "LONG_FRAMES": float(frames),
        "UNITS": "mm",
        "X_SCREEN": "+X",
        "Y_SCREEN": "+Y",
    }
    point |= {"LABELS": [*points], "DESCRIPTIONS": [" "] * len(points)}
    for kind, (unit, labels) in kinds.items():
        point |= {f"{kind}S": labels, f"{kind}_UNITS": unit}
    groups: dict[str, dict[str, _Value]] = {
        "POINT": point,
        "ANALOG": {"USED": 0, "RATE": float(rate), "GEN_SCALE": 1.0},
        "FORCE_PLATFORM": {"USED": 0},
        "TRIAL": {
            f"ACTUAL_{end}_FIELD": np.array(divmod(n, 65536)[::-1], "<u2")
            for end, n in (("START", first), ("END", last))
        },
        "EVENT": {
            "USED": len(events),
            "CONTEXTS": [(event.side or "general").capitalize() for event in events],
            "LABELS": [event.label for event in events],
            "TIMES": np.array([divmod(event.time, 60) for event in events], "<f4").reshape(-1, 2),
        },
        "MANUFACTURER": {"SOFTWARE": "jointwise"},
    }
    start = point["DATA_START"] = len(_parameters(groups)) // BLOCK + 2
    header = struct.pack(
        "<BB5HfHHf", 2, 0x50, len(points), 0, min(first, 65535), min(last, 65535), 0, -1.0, start, 0, rate
    )
    with path.open("wb") as stream:
        stream.write(header.ljust(BLOCK, b"\0") + _parameters(groups))
        for rows in row_chunks(frames, len(points)):
            data = np.zeros((rows.stop - rows.start, len(points), 4), "<f4")
            for n, (values, factor) in enumerate(points.values()):
                data[:, n, :3] = factor * values[rows]
            data[np.isnan(data[..., 0] + data[..., 1] + data[..., 2])] = 0, 0, 0, -1
            stream.write(data.data)
        stream.write(b"\0" * (-stream.tell() % BLOCK))
