"""The unit of a file's marker positions: its label, checked against the size of the marker cloud."""

import re

import numpy as np

from ...base.arrays import Floats
from ...base.errors import FileFormatError
from ...base.findings import Finding, warn
from ...io.text.files import PathLike, as_path
from ...io.text.units import LENGTH

_WORDS = {"meters": "m", "metres": "m", "millimeters": "mm", "centimeters": "cm"}
# Widths of a marker cloud, m. Outside the first range its unit is false, and outside the second doubtful.
_POSSIBLE_SIZE, _USUAL_SIZE = (0.005, 15.0), (0.03, 5.0)
# Sizes, in the file's own numbers, that only one unit explains. 170 is a person in cm or a hand in mm.
_CLEAR_SIZES = {"m": (0.05, 4.0), "mm": (300.0, 4000.0)}


def unit_symbol(label: str) -> str:
    """One spelling of a length unit: `(Millimetres)` gives `mm`. A C3D file may hold only a word's start."""
    label = label.lower().strip("()[]. ")
    cut = [symbol for word, symbol in _WORDS.items() if len(label) > 2 and word.startswith(label)]
    return cut[0] if cut else re.sub(r"met(er|re)s?", "m", label).replace("milli", "m").replace("centi", "c")


def length_unit(
    label: str | None, positions: Floats, path: PathLike, where: str = "under Units"
) -> tuple[float, list[Finding]]:
    """Metres per unit of `positions`, and what was guessed or doubted.

    Args:
        label: The unit that the file states, if any.
        positions: (n_frames, n_markers, 3), as the file has them; NaN where unseen.
        path: The file, for messages.
        where: The place of the unit in such a file, for remedies.

    Raises:
        FileFormatError: The unit is unknown or false, or it is absent and the size does not settle it.
    """
    path, label, size = as_path(path), label or "", _cloud_size(positions)
    unit, remedy = unit_symbol(label), f"Write mm, cm or m {where}."
    if not unit:
        clear = [unit for unit, (low, high) in _CLEAR_SIZES.items() if size and low <= size <= high]
        if not clear:
            evidence = f"a marker cloud {size:.4g} across" if size else "a single marker"
            raise FileFormatError(f"the file states no unit, and {evidence} does not settle it", remedy, path=path)
        message = f"{path.name} states no unit. Its markers span {size:.4g}, so {clear[0]} is assumed."
        return LENGTH[clear[0]], [warn("unit_inferred", message, size, clear[0])]
    if unit not in LENGTH:
        raise FileFormatError(f"the unit {label[:40]!r} is not known", remedy, path=path)
    if size is None or _USUAL_SIZE[0] <= (metres := size * LENGTH[unit]) <= _USUAL_SIZE[1]:
        return LENGTH[unit], []
    cause = f"with the stated unit, {unit}, the markers span {metres:,.4g} m"
    likely = [other for other, scale in LENGTH.items() if 0.25 <= size * scale < 2.5]
    likely = likely or [other for other, scale in LENGTH.items() if 0.03 <= size * scale <= 5]
    advice = f"The unit is probably {likely[0]}: write that {where}." if likely else "Check the unit."
    if not _POSSIBLE_SIZE[0] <= metres <= _POSSIBLE_SIZE[1]:
        raise FileFormatError(cause, advice, path=path)
    return LENGTH[unit], [warn("unit_doubtful", f"In {path.name}, {cause}. {advice}", metres, "m")]


def _cloud_size(positions: Floats) -> float | None:
    """The longest side of the box around the markers, in a typical frame that shows two or more."""
    if not positions.size:
        return None
    sample = positions[:: max(len(positions) // 500, 1)] / 2  # Halved, so that no difference overflows.
    sides = (np.fmax.reduce(sample, axis=1) - np.fmin.reduce(sample, axis=1)).max(axis=1)
    sides = np.sort(sides[sides > 0])
    return 2 * float(sides[len(sides) // 2]) if sides.size else None
