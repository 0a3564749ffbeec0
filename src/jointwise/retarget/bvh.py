"""Biovision's BVH: a hierarchy of offsets and channels, and then a row of channel values for each frame."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..base.arrays import Floats
from ..base.errors import FileFormatError
from ..base.findings import Finding, info, warn
from ..base.limits import limit_file
from ..io.text.delimited import parse_number
from ..io.text.files import open_lines
from ..numerics.lie import so3_exp
from .skeleton import Skeleton

MAX_JOINTS, MAX_POSES = 1000, 20_000_000  # The second is of joints times frames.
_CHANNELS = [f"{axis}{kind}" for kind in ("position", "rotation") for axis in "xyz"]
_Lines = Iterator[tuple[int, str]]


@dataclass
class _Joint:
    name: str
    parent: int
    offset: list[float] = field(default_factory=lambda: [0.0] * 3)
    channels: list[int] = field(default_factory=list)


def read_bvh(path: Path) -> Skeleton:
    with open_lines(path) as stream:
        lines = ((number, line.strip()) for number, line in enumerate(stream, 1) if line.strip())
        joints = _hierarchy(lines, path)
        count, step = (_setting(lines, path, key) for key in ("frames", "frame time"))
        if not 1e-4 <= step <= 1:
            raise FileFormatError(f"the frame time is {step:g}", "Give it in seconds, as 0.008333.", path=path)
        limit_file(path, "joints times frames", int(count) * len(joints), MAX_POSES, "Split the clip.")
        values = _rows(lines, path, sum(len(joint.channels) for joint in joints), MAX_POSES // len(joints))
    findings: list[Finding] = []
    if len(values) != count:
        findings.append(warn("row_count", f"{path.name} states {count:g} frames, and has {len(values)}."))
    if abs(1 / step - round(1 / step)) < 2e-3 / step and step != 1 / round(1 / step):  # 29.97 Hz is 30 here, too.
        step = 1 / round(1 / step)
    places, axes = _poses(joints, values)
    jumps = np.linalg.norm(np.diff(places[:12], axis=0), axis=-1).mean(axis=1)
    if len(jumps) > 3 and jumps[0] > 10 * jumps[1:].max() and jumps[0] > 0.03 * np.ptp(places[0], axis=0).max():
        places[0], axes[0] = 2 * places[1] - places[2], axes[1]
        findings.append(
            info("rest_frame", f"The first frame of {path.name} is a rest pose, and no part of the motion.")
        )
    names, parents = [joint.name for joint in joints], [joint.parent for joint in joints]
    return Skeleton(
        path, np.arange(len(values), dtype=float) * step, names, parents, places, axes, None, tuple(findings), (path,)
    )


def _numbers(words: list[str], count: int, path: Path, line: int) -> list[float]:
    numbers = [parse_number(word.replace(",", ".")) for word in words]
    if len(words) != count:
        raise FileFormatError(
            f"the line has {len(words)} numbers, and needs {count}", "Export it again.", path=path, line=line
        )
    for word, number in zip(words, numbers, strict=True):
        if number is None or not abs(number) < 1e12:
            raise FileFormatError(f"{word[:30]!r} is no finite number", "Mend it.", path=path, line=line)
    return [number or 0.0 for number in numbers]


def _hierarchy(lines: _Lines, path: Path) -> list[_Joint]:
    joints: list[_Joint] = []
    open_joints: list[int] = []
    for line, text in lines:
        for statement in filter(None, map(str.strip, re.split(r"([{}])", text))):
            key, *words = statement.split()
            key = key.casefold()
            if key == "motion" and joints and not open_joints:
                return joints
            if key in ("root", "joint", "end") and (key == "root") == (not open_joints) and (open_joints or not joints):
                parent = open_joints[-1] if open_joints else -1
                open_joints.append(len(joints))
                joints.append(_Joint(f"{joints[parent].name} end" if key == "end" else " ".join(words), parent))
                limit_file(path, "joints", len(joints), MAX_JOINTS)
            elif key == "offset" and open_joints:
                joints[open_joints[-1]].offset = _numbers(words, 3, path, line)
            elif key == "channels" and open_joints and {*map(str.casefold, words[1:])} <= {*_CHANNELS}:
                joints[open_joints[-1]].channels = [_CHANNELS.index(word.casefold()) for word in words[1:]]
            elif key == "}" and open_joints:
                open_joints.pop()
            elif joints and key != "{":
                remedy = "A clip has one ROOT, with balanced braces, and then MOTION."
                raise FileFormatError(f"{statement[:40]!r} is out of place", remedy, path=path, line=line)
    raise FileFormatError(f"the file has no {'MOTION' if joints else 'ROOT'}", "Give a whole BVH clip.", path=path)


def _setting(lines: _Lines, path: Path, key: str) -> float:
    line, text = next(lines, (None, ""))
    if line is None or not (match := re.fullmatch(key.replace(" ", r"\s*") + r"\s*:?\s*(\S+)", text, re.IGNORECASE)):
        raise FileFormatError(f"the line '{key.title()}: ...' is missing", "It follows MOTION.", path=path, line=line)
    return _numbers([match[1]], 1, path, line)[0]


def _rows(lines: _Lines, path: Path, width: int, most: int) -> Floats:
    rows = []
    for line, text in lines:
        try:
            row = np.array(text.split(), float)
        except ValueError:
            row = np.empty(0)
        rows.append(
            row if len(row) == width and (np.abs(row) < 1e12).all() else _numbers(text.split(), width, path, line)
        )
        limit_file(path, "frames", len(rows), most, "Split the clip.")
    return np.array(rows, float).reshape(len(rows), width)


def _poses(joints: list[_Joint], values: Floats) -> tuple[Floats, Floats]:
    """Rotations apply in the order of their channels. A position channel replaces that entry of the offset."""
    places, axes, columns = (
        np.empty((len(values), len(joints), 3)),
        np.empty((len(values), len(joints), 3, 3)),
        iter(values.T),
    )
    for n, joint in enumerate(joints):
        offset = np.tile(joint.offset, (len(values), 1))
        axes[:, n] = above = axes[:, joint.parent] if n else np.eye(3)
        for channel in joint.channels:
            if channel < 3:
                offset[:, channel] = next(columns)
            else:
                axes[:, n] = axes[:, n] @ so3_exp(np.outer(np.radians(next(columns)), np.eye(3)[channel - 3]))
        places[:, n] = (above @ offset[..., None])[..., 0] + (places[:, joint.parent] if n else 0)
    return places, axes
