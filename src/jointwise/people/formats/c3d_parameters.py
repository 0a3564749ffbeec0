"""The header and the parameters of a C3D file. Writers break many of the format's rules, so little is required."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...io.text.encodings import decode

BLOCK = 512  # bytes
INTEL, DEC, MIPS = 84, 85, 86
_SPELLINGS = {"ANALOG:OFFSETS": "ANALOG:OFFSET"}  # Of early Motion Analysis files, as is FORCE_PLATEFORM.
_MOST_EVENTS = 18  # In the header.


def decode_numbers(data: bytes, kind: str, count: int, processor: int, offset: int = 0) -> NDArray[Any]:
    """`kind` is NumPy's, without the byte order."""
    if kind == "f4" and processor == DEC:
        # A DEC float is an IEEE one with its halves swapped, and four times too large; exponent 0 is zero.
        words = np.frombuffer(data, "<u4", count, offset)
        words = (words << 16) | (words >> 16)
        return np.where(words & 0x7F800000, words.view(np.float32) / 4, 0)
    return np.frombuffer(data, (">" if processor == MIPS else "<") + kind, count, offset)


def decode_label(raw: bytes) -> str:
    return decode(raw.partition(b"\0")[0]).strip()


class Header:
    """The file's first block. `events` are times and labels."""

    def __init__(self, block: bytes, processor: int) -> None:
        words = decode_numbers(block, "u2", BLOCK // 2, processor).tolist()
        self.points, self.analog_words, self.first_frame, self.last_frame = words[1:5]
        self.data_block, self.analog_per_frame = words[8:10]
        self.scale, self.rate = (float(decode_numbers(block, "f4", 1, processor, at)[0]) for at in (12, 20))
        times = decode_numbers(block, "f4", words[150] * (words[150] <= _MOST_EVENTS), processor, 304).tolist()
        self.events = [(time, decode_label(block[396 + 4 * n :][:4])) for n, time in enumerate(times)]


@dataclass(frozen=True)
class Parameter:
    size: int  # Of an element, in bytes; -1 for a character.
    dimensions: tuple[int, ...]  # The fastest first.
    data: bytes


def read_parameters(section: bytes, processor: int) -> tuple[dict[str, Parameter], bool]:
    """By ``GROUP:NAME``, in upper case; and whether the chain of records ends as it should.

    `section` starts at the first record. Of two parameters with one name the later holds, as in ezc3d and BTK.
    """
    groups: dict[int, str] = {}
    found: list[tuple[int, str, Parameter]] = []
    at, is_whole = 0, True
    while at + 4 <= len(section):
        length, group = np.frombuffer(section, "i1", 2, at).tolist()
        if not length or not group:
            break
        link = at + 2 + abs(length)  # A negative length marks a locked record.
        name, body = section[at + 2 : link], link + 2
        if body + 2 > len(section) or not name.rstrip(b"\0").isascii():
            is_whole = False
            break
        if group < 0:
            groups.setdefault(-group, decode_label(name).upper())
        else:
            size, dimensions = int(np.frombuffer(section, "i1", 1, body)[0]), section[body + 2 :][: section[body + 1]]
            start, count = body + 2 + len(dimensions), abs(size) * math.prod(dimensions)
            if size not in (-1, 1, 2, 4) or start + count > len(section):
                is_whole = False
            else:
                parameter = Parameter(size, tuple(dimensions), section[start : start + count])
                found.append((group, decode_label(name).upper(), parameter))
        if not (step := int(decode_numbers(section, "u2", 1, processor, link)[0])):
            break
        at = link + step
    keys = ((f"{groups[group]}:{name}", parameter) for group, name, parameter in found if group in groups)
    return {_SPELLINGS.get(key, key).replace("PLATEFORM", "PLATFORM"): parameter for key, parameter in keys}, is_whole
