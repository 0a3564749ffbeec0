"""The container of a C3D file: its parameters, its clock, and its frames as stored.

The header and the parameters both state how the frames are laid out. Where they disagree, the data decides.
"""

import itertools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...base.arrays import Floats
from ...base.errors import FileFormatError
from ...base.findings import Finding, warn
from ...base.limits import MAX_MARKERS, MAX_ROWS, limit_file
from ...io.text.files import MAX_TABLE_BYTES, open_bytes
from .c3d_parameters import BLOCK, DEC, INTEL, MIPS, Header, Parameter, decode_label, decode_numbers, read_parameters

_WORD = 2**16
_MOST_PARAMETER_BYTES = 16 * 2**20
_EXPORT_AGAIN = "Copy or export the file again."


class _Layout(NamedTuple):
    data_block: int
    points: int
    channels: int
    samples: int  # Of each channel, in a frame.
    is_float: bool

    @property
    def width(self) -> int:
        return 4 * self.points + self.channels * self.samples

    @property
    def frame_bytes(self) -> int:
        return self.width * (4 if self.is_float else 2)


class C3dFile:
    """An opened file. Parameters are named as ``POINT:LABELS``; an absent one is empty.

    Attributes:
        rate: Hz, of the frames.
        scale: Of the points, if the frames hold integers; negative if they hold floats.
        first: The number of the first frame.
        points: (frames, points, 4): x, y, z, and a word that is negative in gaps.
        analog: (frames * samples, channels).
        samples: Of each channel, in a frame.
        rotations: (samples, segments, 17): a 4 by 4 matrix by columns, and a word that is negative in gaps.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.findings: list[Finding] = []
        with open_bytes(path, MAX_TABLE_BYTES) as stream:
            self._check_start(stream.read(2))
            stream.seek(0)
            self._content = stream.read()
        self._parse()
        layout = self._layout()
        self.samples = layout.samples
        self.rate = float(str(np.float32(self._rate())))  # 59.94, not 59.939999
        self.scale = self._scale(layout)
        self._split_frames(layout)
        self.rotations = self._rotations()
        del self._content

    def error(self, cause: str, remedy: str = _EXPORT_AGAIN) -> FileFormatError:
        return FileFormatError(cause, remedy, path=self.path)

    def warn(self, code: str, sentence: str, value: float | None = None) -> None:
        self.findings.append(warn(code, f"In {self.path.name}, {sentence}", value))

    def numbers(self, name: str, unsigned: bool = False) -> Floats:
        """A parameter's values in the order stored, followed by those of NAME2, NAME3, ..."""
        parts = [np.empty(0)]
        for part in self._parts(name):
            if part.size > 0:
                kind = "f4" if part.size == 4 else f"{'u' if unsigned else 'i'}{part.size}"
                parts.append(decode_numbers(part.data, kind, len(part.data) // part.size, self._processor))
        return np.concatenate(parts)

    def number(self, name: str, default: float) -> float:
        """A parameter's first value. Integers are counts, and so unsigned."""
        values = self.numbers(name, unsigned=True)
        return float(values[0]) if values.size else default

    def strings(self, name: str, count: int | None = None) -> list[str]:
        """A parameter's strings, followed by those of NAME2, NAME3, ...; cut or padded to `count`."""
        texts: list[str] = []
        for part in self._parts(name):
            if part.size == -1 and part.data:
                width = part.dimensions[0] if part.dimensions else 1
                texts += [decode_label(part.data[at : at + width]) for at in range(0, len(part.data), width)]
        return texts if count is None else (texts + [""] * count)[:count]

    def shape(self, name: str) -> tuple[int, ...]:
        """A parameter's dimensions, the fastest first."""
        return next((part.dimensions for part in self._parts(name)), ())

    def clock(self, per_frame: int = 1) -> Floats:
        """The times, s, of samples taken `per_frame` times a frame. Frame 1 is at 0."""
        return (np.arange(len(self.points) * per_frame) + (self.first - 1) * per_frame) / (self.rate * per_frame)

    def _parts(self, name: str) -> list[Parameter]:
        names = itertools.chain([name], (f"{name}{n}" for n in itertools.count(2)))
        return [self._parameters[key] for key in itertools.takewhile(self._parameters.__contains__, names)]

    def _check_start(self, start: bytes) -> None:
        if len(start) == 2 and (start[1] != 0x50 or start[0] < 2):
            raise self.error("this is not a C3D file", "Check that it is the right file.")

    def _parse(self) -> None:
        content = self._content
        if len(content) < BLOCK or len(content) < content[0] * BLOCK:
            raise self.error("the file is truncated before its parameters")
        start = (content[0] - 1) * BLOCK
        self._processor = content[start + 3]
        if self._processor not in (INTEL, DEC, MIPS):
            raise self.error(f"the processor type {self._processor} is none of Intel, DEC and MIPS")
        self.header = Header(content[:BLOCK], self._processor)
        # The stated number of blocks is often too small, and cannot exceed 255.
        end = max(start + content[start + 2] * BLOCK, (self.header.data_block - 1) * BLOCK)
        if len(content) < min(start + content[start + 2] * BLOCK, (self.header.data_block - 1) * BLOCK):
            raise self.error("the file is truncated before its first frame")
        section = content[start + 4 : min(end, start + _MOST_PARAMETER_BYTES)]
        self._parameters, is_whole = read_parameters(section, self._processor)
        if not is_whole and "POINT:USED" not in self._parameters:
            raise self.error("the parameters are damaged")
        if not is_whole:
            self.warn("parameters_damaged", "some parameters are damaged, and count as absent.")

    def _count(self, name: str, default: int) -> int:
        value = self.number(name, default)
        return int(value) if 0 <= value < _WORD else default

    def _layout(self) -> _Layout:
        header = self.header
        channels = self._count("ANALOG:USED", header.analog_words // max(header.analog_per_frame, 1))
        analogs = [(channels, header.analog_per_frame)]
        if channels * header.analog_per_frame % _WORD != header.analog_words:
            ratio = np.float64(self.number("ANALOG:RATE", 0)) / self.number("POINT:RATE", header.rate)
            analogs += [(channels, int(np.rint(ratio)))] if 0 < ratio < _WORD else []
            analogs.append((header.analog_words // max(header.analog_per_frame, 1), header.analog_per_frame))
        readings = itertools.product(
            (header.data_block, self._count("POINT:DATA_START", 0)),
            (header.points, self._count("POINT:USED", header.points)),
            analogs,
            (self.number("POINT:SCALE", header.scale) < 0, header.scale < 0),
        )
        layouts = [
            _Layout(block, points, channels, samples, is_float)
            for block, points, (channels, samples), is_float in dict.fromkeys(readings)
            if block > self._content[0]
        ]
        if not layouts:
            raise self.error("the header puts the frames before the parameters")
        if len(layouts) == 1:
            return layouts[0]
        best = min(layouts, key=self._misfit)
        if self._misfit(best)[0] > 1:
            raise self.error("the header and the parameters disagree on the frames, and the file fits neither")
        self.warn(
            "header_mismatch",
            f"the header and the parameters disagree. The data fits {best.points} points and {best.channels} analog "
            f"channels, as {'floats' if best.is_float else 'integers'} from block {best.data_block}, and is read so.",
        )
        return best

    def _misfit(self, layout: _Layout) -> tuple[int, float]:
        """0 if the frames fill the file, 1 if more follows, 2 if it is too short; and how much each frame jumps."""
        data = memoryview(self._content)[(layout.data_block - 1) * BLOCK :]
        count = self._frame_range()[1]
        end = count * layout.frame_bytes
        if not layout.width or not count or end > len(data):
            return 2, 0.0
        frames = self._frames(layout, min(count, 200)).astype(np.float64)
        jumps = np.abs(np.diff(frames, axis=0)) / (np.abs(frames[1:]) + np.abs(frames[:-1]) + 1e-30)
        return int(len(data) - end >= BLOCK or any(data[end:])), float(
            np.nan_to_num(jumps, nan=1.0).sum() / frames.size
        )

    def _rate(self) -> float:
        """Of two that differ, the one that the analog rate bears out; else the parameter, as in ezc3d."""
        stated = self.number("POINT:RATE", self.header.rate), self.header.rate
        if not (rates := [rate for rate in stated if 1e-6 < rate < 1e9]):
            raise self.error(f"the frame rate is {stated[0]:g} Hz")
        analog = self.number("ANALOG:RATE", 0) / max(self.samples, 1)
        rate = next((rate for rate in rates if np.isclose(rate, analog, rtol=1e-4, atol=0)), rates[0])
        if not np.isclose(*stated, rtol=1e-4, atol=0):
            self.warn(
                "header_mismatch", f"POINT:RATE is {stated[0]:g} and the header has {stated[1]:g}; {rate:g} is used."
            )
        return rate

    def _scale(self, layout: _Layout) -> float:
        """Of two that differ, the header's: the frames were stored with it, and BTK reads them with it."""
        if layout.is_float:
            return -1.0
        stated = self.header.scale, self.number("POINT:SCALE", self.header.scale)
        scale = next((scale for scale in stated if 0 < scale < np.inf), 0.0)
        if layout.points and not scale:
            raise self.error(f"the scale of the points is {stated[1]:g}")
        if layout.points and not np.isclose(*stated, rtol=1e-4, atol=0):
            self.warn(
                "header_mismatch", f"POINT:SCALE is {stated[1]:g} and the header has {stated[0]:g}; {scale:g} is used."
            )
        return scale or 1.0

    def _frames(self, layout: _Layout, count: int) -> NDArray[Any]:
        kind, start = "f4" if layout.is_float else "i2", min((layout.data_block - 1) * BLOCK, len(self._content))
        return decode_numbers(self._content, kind, count * layout.width, self._processor, start).reshape(
            count, layout.width
        )

    def _split_frames(self, layout: _Layout) -> None:
        self.first, count = self._frames_present(layout) if layout.width else (1, 0)
        limit_file(self.path, "markers", layout.points, MAX_MARKERS)
        rows = count * max(layout.samples * bool(layout.channels), 1)
        limit_file(self.path, "frames or analog samples", rows, MAX_ROWS, "Split it.")
        frames = self._frames(layout, count)
        self.points = frames[:, : 4 * layout.points].reshape(count, layout.points, 4)
        self.analog = frames[:, 4 * layout.points :].reshape(count * layout.samples, layout.channels)

    def _rotations(self) -> NDArray[Any]:
        used, start = self._count("ROTATION:USED", 0), (self._count("ROTATION:DATA_START", 0) - 1) * BLOCK
        if not used or start <= 0:
            return np.empty((0, 0, 17))
        if not len(self.points):
            self.first, count = self._frame_range()
            self.points = np.empty((count, 0, 4))
        rows = len(self.points) * max(self._count("ROTATION:RATIO", 1), 1)
        if start + rows * used * 17 * 4 > len(self._content):
            raise self.error("the file is truncated in its segments' poses")
        return decode_numbers(self._content, "f4", rows * used * 17, self._processor, start).reshape(rows, used, 17)

    def _frame_range(self) -> tuple[int, int]:
        """The number of the first frame, and the stated count. The header's 16 bits stick or wrap in a long trial."""
        first, last = self.header.first_frame, self.header.last_frame
        count = (last - first + 1) % _WORD
        counts = [self.number("POINT:LONG_FRAMES", 0), self.number("POINT:FRAMES", 0)]
        fields = [self.numbers(f"TRIAL:ACTUAL_{end}_FIELD", unsigned=True) for end in ("START", "END")]
        if all(words.size == 2 and np.isfinite(words).all() for words in fields):
            start, end = (int(words[0] + _WORD * words[1]) for words in fields)
            if first in (start % _WORD, min(start, _WORD - 1)) and start < _WORD**2:  # Else stale, after a crop.
                first = start
                counts.insert(0, end - start + 1)
        longer = [int(n) for n in counts if count < n < _WORD**2 and (self._is_stuck() or (n - count) % _WORD == 0)]
        return first, max(longer, default=count)

    def _is_stuck(self) -> bool:
        return self.header.last_frame in (_WORD // 2 - 1, _WORD - 1)

    def _frames_present(self, layout: _Layout) -> tuple[int, int]:
        """As `_frame_range`, held against the length of the file."""
        (first, count), data = self._frame_range(), memoryview(self._content)[(layout.data_block - 1) * BLOCK :]
        padding = len(tail := bytes(data[-BLOCK:])) - len(tail.rstrip(b"\0"))
        held, filled = len(data) // layout.frame_bytes, -((padding - len(data)) // layout.frame_bytes)
        other = self._count("POINT:FRAMES", count)
        if other != count and 0 < filled <= other <= held and not filled <= count <= held and not self._is_stuck():
            self.warn("header_mismatch", f"the header counts {count:,} frames; the {other:,} of POINT:FRAMES are read.")
            count = other
        if held < count:
            raise self.error(f"the file is truncated: it holds {held:,} of its {count:,} frames")
        is_from_header = count == (self.header.last_frame - self.header.first_frame + 1) % _WORD
        if filled > count and is_from_header and (self._is_stuck() or filled >= count + _WORD):
            if filled > held:
                raise self.error(f"the file is truncated in frame {filled:,}")
            self.warn("frame_count", f"the header counts {count:,} frames; all {filled:,} present are read.", filled)
            count = filled
        elif len(data) - count * layout.frame_bytes >= BLOCK and filled > count and not self.number("ROTATION:USED", 0):
            self.warn("extra_data", f"the data that follows the {count:,} stated frames is not read.")
        return first, count
