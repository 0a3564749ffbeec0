"""The unit of marker positions: the file's label, checked against the size of the marker cloud."""

import re
from pathlib import Path

import numpy as np

from ..base.arrays import Floats
from ..base.errors import FileFormatError
from ..base.findings import Finding, warn

_METRES = {"mm": 0.001, "cm": 0.01, "m": 1.0}


def length_unit(label: str, positions: Floats, path: Path) -> tuple[float, list[Finding]]:
    """Metres per unit of `positions`, (n_frames, n_markers, 3), and what was guessed or is doubtful."""
    unit = re.sub(r"met(er|re)s?", "m", label.lower().strip("()[].")).replace("milli", "m").replace("centi", "c")
    sample = positions[:: max(len(positions) // 500, 1)]
    sides = (np.fmax.reduce(sample, axis=1) - np.fmin.reduce(sample, axis=1)).max(axis=1)
    size = float(np.median(sides[sides > 0])) if (sides > 0).any() else 0.0
    remedy = "State the right unit: mm, cm or m."
    if not unit:
        if not (unit := "m" if 0.05 <= size <= 4 else "mm" if 300 <= size <= 4000 else ""):
            raise FileFormatError("the file states no unit, and its markers do not settle it", remedy, path=path)
        message = f"{path.name} states no unit. Its markers span {size:.4g}, so {unit} is assumed."
        return _METRES[unit], [warn("unit_inferred", message, size, unit)]
    if unit not in _METRES:
        raise FileFormatError(f"the unit {label[:40]!r} is not known", remedy, path=path)
    if not size or 0.03 <= (metres := size * _METRES[unit]) <= 5:
        return _METRES[unit], []
    cause = f"with the stated unit, {unit}, the markers span {metres:,.4g} m"
    if not 0.005 <= metres <= 15:
        raise FileFormatError(cause, remedy, path=path)
    return _METRES[unit], [warn("unit_doubtful", f"In {path.name}, {cause}. {remedy}", metres, "m")]
