"""A C3D writer for tests, from the format's description (Intel, float). It shares no code with any reader."""

import struct

import numpy as np


def _encoded(value):
    """Element size, dimensions and bytes. The last axis of an array is the file's first."""
    if isinstance(value, str):
        return -1, [len(value)], value.encode()
    array = np.asarray(value)
    if array.dtype.kind == "U":
        width = max(1, *map(len, value))
        return -1, [width, len(value)], "".join(text.ljust(width) for text in value).encode()
    array = array.astype("<f4" if array.dtype.kind == "f" else "<u2")
    return array.itemsize, array.shape[::-1], array.tobytes()


def _record(name, group, body):
    return struct.pack("bb", len(name), group) + name.encode() + struct.pack("<h", len(body) + 2) + body


def _blocks(data):
    return data + bytes(-len(data) % 512)


def write_c3d(path, labels, points, analog=None, parameters=None, first=1, last=None):
    """`points` is (frames, labels, 3), mm, at 100 Hz, with NaN in gaps; `analog` is (frames, samples, channels)."""
    count = len(points)
    analog = np.empty((count, 0, 0)) if analog is None else analog
    _, samples, channels = analog.shape
    stated = {"POINT:USED": len(labels), "POINT:RATE": 100.0, "POINT:SCALE": -1.0, "POINT:UNITS": "mm"}
    stated |= {"ANALOG:USED": channels, "ANALOG:RATE": 100.0 * samples, "ANALOG:GEN_SCALE": 1.0}
    lists = {"POINT:LABELS": list(labels), "ANALOG:LABELS": [f"A{n}" for n in range(channels)]}
    lists |= {"ANALOG:SCALE": [1.0] * channels, "ANALOG:OFFSET": [0] * channels}
    for name, values in lists.items():
        for at in range(0, len(values), 255):
            stated[f"{name}{at // 255 + 1 if at else ''}"] = values[at : at + 255]
    groups, section = [], b""
    for key, value in (stated | (parameters or {})).items():
        group, name = key.split(":")
        if group not in groups:
            groups.append(group)
            section += _record(group, -len(groups), b"\0")
        size, shape, data = _encoded(value)
        section += _record(
            name, groups.index(group) + 1, struct.pack("bB", size, len(shape)) + bytes(shape) + data + b"\0"
        )
    blocks = (len(section) + 6) // 512 + 1
    section = (bytes([1, 80, blocks, 84]) + section).ljust(512 * blocks, b"\0")
    last = min(first + count - 1, 65535) if last is None else last
    words = len(labels), samples * channels, first, last, 0, -1.0, blocks + 2, samples, 100.0
    stored = np.concatenate([np.nan_to_num(points), -1.0 * np.isnan(points[..., :1])], axis=2)
    frames = np.hstack([stored.reshape(count, -1), analog.reshape(count, -1)]).astype("<f4")
    path.write_bytes(_blocks(struct.pack("<BB5HfHHf", 2, 80, *words)) + section + _blocks(frames.tobytes()))
    return path
