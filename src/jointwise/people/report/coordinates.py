"""Charts of a model's coordinates, with right and left together."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from ...model.model import Model
from ...report.charts import BLUE, INK, RED

_SIDED = re.compile(r"(.+)_([rl])", re.IGNORECASE)
SIDE_COLOURS = {"Right": BLUE, "Left": RED, "Midline or unpaired": INK}


@dataclass(frozen=True)
class Quantity:
    """How angles and lengths, or moments and forces, are shown."""

    turning_unit: str
    sliding_unit: str
    turning_factor: float = 1.0

    def of(self, model: Model, name: str) -> tuple[str, float]:
        return (
            (self.turning_unit, self.turning_factor)
            if name in model.structure.angles.turning
            else (self.sliding_unit, 1.0)
        )


ANGLE, MOMENT = Quantity("degrees", "m", 180 / math.pi), Quantity("N m", "N")


def in_words(name: str) -> str:
    """A title, as in knee_angle_r: "Knee, right"."""
    words = re.sub(r"_angle(?=_|$)", "", name)
    words = re.sub(r"_l$", ", left", re.sub(r"_r$", ", right", words)).replace("_", " ")
    return words[:1].upper() + words[1:]


def pairs(names: Iterable[str]) -> dict[str, dict[str, str]]:
    """Titles, each with its names by side. Those that differ only in _r and _l go together."""
    names = list(names)
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        match = _SIDED.fullmatch(name)
        twin = match and f"{match[1]}_{match[2].translate(str.maketrans('rlRL', 'lrLR'))}"
        if match and match[1] not in names and twin in names:
            groups[match[1]]["Right" if match[2] in "rR" else "Left"] = name
        else:
            groups[name]["Midline or unpaired"] = name
    return {title: dict(sorted(members.items(), reverse=True)) for title, members in groups.items()}


def figure(value: float, digits: int = 1, factor: float = 1.0) -> str:
    return f"{round(value * factor, digits) + 0.0:.{digits}f}" if math.isfinite(value) else "unknown"
