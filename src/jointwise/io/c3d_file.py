"""The container of a C3D file: its parameters, its clock, and its frames as stored.

The `c3d` library parses the header and the parameters. The frames are one rectangular array, which is decoded here
in one piece: the library's loop over them is slow, miscounts long trials, and stops quietly where a file is cut.
"""

import itertools
import warnings
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ..base.arrays import Floats
from ..base.errors import FileFormatError, InputError
from ..base.findings import Finding, warn
from ..base.limits import MAX_MARKERS, MAX_ROWS, limit_file
from .files import MAX_TABLE_BYTES

_BLOCK = 512  # bytes
_INTEL, _DEC, _MIPS = 84, 85, 86
_WORD = 2**16
_EXPORT_AGAIN = "Copy or export the file again."


class C3dFile:
    """An opened file. Parameters are named as ``POINT:LABELS``; an absent one is empty."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.findings: list[Finding] = []
        try:
            size = path.stat().st_size
            if not path.is_file():
                raise InputError("this is not a file", path=path)
            if size > MAX_TABLE_BYTES:
                raise self.error(f"the file is larger than {MAX_TABLE_BYTES >> 30} GiB", "Split it.")
            with path.open("rb") as stream:
                self._parse(stream, size)
                stream.seek((self.header.data_block - 1) * _BLOCK)
                data = stream.read()
        except OSError as error:
            raise InputError(f"cannot read the file ({error.strerror})", "Check the path.", path=path) from error
        self.rate = float(str(np.float32(self._stated("RATE", self.header.frame_rate))))  # Hz: 59.94, not 59.939999
        self.scale = self._stated("SCALE", self.header.scale_factor)  # Negative if the frames hold floats.
        if not 1e-6 < self.rate < 1e9:
            raise self.error(f"the frame rate is {self.rate:g} Hz")
        self._split_frames(data)

    def error(self, cause: str, remedy: str = _EXPORT_AGAIN) -> FileFormatError:
        return FileFormatError(cause, remedy, path=self.path)

    def warn(self, code: str, sentence: str, value: float | None = None) -> None:
        self.findings.append(warn(code, f"In {self.path.name}, {sentence}", value))

    def numbers(self, name: str, unsigned: bool = False) -> Floats:
        """A parameter's values in the order stored, followed by those of NAME2, NAME3, ..."""
        parts = [np.empty(0)]
        for part in self._parts(name):
            size = part.bytes_per_element
            if size in (1, 2, 4):
                kind = "f4" if size == 4 else f"{'u' if unsigned else 'i'}{size}"
                parts.append(self._decode(part.bytes, kind, len(part.bytes) // size))
        return np.concatenate(parts)

    def number(self, name: str, default: float) -> float:
        """A parameter's first value. Integers are counts, and so unsigned."""
        values = self.numbers(name, unsigned=True)
        return float(values[0]) if values.size else default

    def strings(self, name: str, count: int | None = None) -> list[str]:
        """A parameter's strings, followed by those of NAME2, NAME3, ...; cut or padded to `count`."""
        texts: list[str] = []
        for part in self._parts(name):
            if part.bytes_per_element == -1 and part.bytes:
                width = part.dimensions[0] if part.dimensions else 1
                texts += [_text(part.bytes[at : at + width]) for at in range(0, len(part.bytes), width)]
        return texts if count is None else (texts + [""] * count)[:count]

    def shape(self, name: str) -> tuple[int, ...]:
        """A parameter's dimensions, the fastest first."""
        return next((tuple(part.dimensions) for part in self._parts(name)), ())

    def _parts(self, name: str) -> list[Any]:
        names = itertools.chain([name], (f"{name}{n}" for n in itertools.count(2)))
        return list(itertools.takewhile(lambda part: part is not None, map(self._reader.get, names)))

    def _decode(self, data: bytes, kind: str, count: int) -> NDArray[Any]:
        if kind == "f4" and self._processor == _DEC:
            # A DEC float is an IEEE one with its halves swapped, and four times too large; exponent 0 is zero.
            words = np.frombuffer(data, "<u4", count)
            words = (words << 16) | (words >> 16)
            return np.where(words & 0x7F800000, words.view(np.float32) / 4, 0)
        return np.frombuffer(data, (">" if self._processor == _MIPS else "<") + kind, count)

    def _parse(self, stream: BinaryIO, size: int) -> None:
        import c3d

        start = stream.read(_BLOCK)
        if len(start) >= 2 and (start[1] != 0x50 or start[0] < 2):
            raise self.error("this is not a C3D file", "Check that it is the right file.")
        if len(start) < _BLOCK or size < start[0] * _BLOCK:
            raise self.error("the file is truncated before its parameters")
        stream.seek((start[0] - 1) * _BLOCK + 2)
        self._processor = stream.read(2)[1]
        if self._processor not in (_INTEL, _DEC, _MIPS):
            raise self.error(f"the processor type {self._processor} is none of Intel, DEC and MIPS")
        data_block = int.from_bytes(start[16:18], "big" if self._processor == _MIPS else "little")
        if data_block <= start[0]:
            raise self.error("the header puts the frames before the parameters")
        if size < (data_block - 1) * _BLOCK:
            raise self.error("the file is truncated before its first frame")
        # The library's own checks refuse harmless rounding, as between two rates; `_split_frames` has ours.
        reader = type("Reader", (c3d.Reader,), {"_check_metadata": lambda _: None})
        try:
            with warnings.catch_warnings(action="ignore"):
                self._reader = reader(stream)
        except Exception as error:  # It has no error class: damage shows as whatever Python raises.
            raise self.error(f"the header or the parameters are damaged ({error})") from error
        self.header = self._reader.header

    def _stated(self, name: str, in_header: float) -> float:
        value = self.number(f"POINT:{name}", in_header)
        if not np.isclose(value, in_header, rtol=1e-4, atol=0):
            self.warn("header_mismatch", f"POINT:{name} is {value:g}, which is used; the header has {in_header:g}.")
        return value

    def _split_frames(self, data: bytes) -> None:
        header = self.header
        points, samples = header.point_count, header.analog_per_frame
        channels = self.number("ANALOG:USED", header.analog_count // max(samples, 1))
        if self.number("POINT:USED", points) != points:
            raise self.error("the header and POINT:USED disagree on the number of points")
        if not 0 <= channels < _WORD or int(channels) * samples % _WORD != header.analog_count:
            raise self.error("the header and ANALOG:USED disagree on the number of analog channels")
        if points and not 0 < abs(self.scale) < np.inf:
            raise self.error(f"the scale of the points is {self.scale:g}")
        width, kind = 4 * points + int(channels) * samples, "f4" if self.scale < 0 else "i2"
        self.first, count = self._frame_range(data, width * int(kind[1])) if width else (1, 0)
        limit_file(self.path, "markers", points, MAX_MARKERS)
        limit_file(
            self.path, "frames or analog samples", count * max(samples * bool(channels), 1), MAX_ROWS, "Split it."
        )
        frames = self._decode(data, kind, count * width).reshape(count, width)
        self.points = frames[:, : 4 * points].reshape(count, points, 4)  # x, y, z, and a word that is negative in gaps
        self.analog = frames[:, 4 * points :].reshape(count * samples, int(channels))

    def _frame_range(self, data: bytes, frame_bytes: int) -> tuple[int, int]:
        """The number of the first frame, and the count. The header's 16 bits stick or wrap in a long trial."""
        first, last, held = self.header.first_frame, self.header.last_frame, len(data) // frame_bytes
        count, stuck = (last - first + 1) % _WORD, last in (_WORD // 2 - 1, _WORD - 1)
        counts = [self.number("POINT:LONG_FRAMES", 0), self.number("POINT:FRAMES", 0)]
        fields = [self.numbers(f"TRIAL:ACTUAL_{end}_FIELD", unsigned=True) for end in ("START", "END")]
        if all(words.size == 2 and np.isfinite(words).all() for words in fields):
            start, end = (int(words[0] + _WORD * words[1]) for words in fields)
            if first in (start % _WORD, min(start, _WORD - 1)) and start < _WORD**2:  # Else stale, after a crop.
                first = start
                counts.insert(0, end - start + 1)
        longer = [int(n) for n in counts if count < n < _WORD**2 and (stuck or (n - count) % _WORD == 0)]
        count = max(longer, default=count)
        if held < count:
            raise self.error(f"the file is truncated: it holds {held:,} of its {count:,} frames")
        padding = len(data[-_BLOCK:]) - len(data[-_BLOCK:].rstrip(b"\0"))
        filled = -((padding - len(data)) // frame_bytes)
        if filled > count and not longer and (stuck or filled >= count + _WORD):
            if filled > held:
                raise self.error(f"the file is truncated in frame {filled:,}")
            self.warn("frame_count", f"the header counts {count:,} frames; all {filled:,} present are read.", filled)
            count = filled
        elif len(data) - count * frame_bytes >= _BLOCK and filled > count:
            self.warn("extra_data", f"the data that follows the {count:,} stated frames is not read.")
        return first, count

    def clock(self, per_frame: int = 1) -> Floats:
        """The times, s, of samples taken `per_frame` times a frame. Frame 1 is at 0."""
        return (np.arange(len(self.points) * per_frame) + (self.first - 1) * per_frame) / (self.rate * per_frame)


def _text(raw: bytes) -> str:
    try:
        text = raw.decode()
    except UnicodeDecodeError:
        text = raw.decode("latin-1")
    return text.partition("\0")[0].strip()
