"""Repairs that every marker format needs: names that are blank or repeat, and zeros that stand for gaps."""

from pathlib import Path

import numpy as np

from ...base.arrays import Floats
from ...base.errors import listing
from ...base.findings import Finding, info, warn


def made_unique(names: list[str], path: Path, findings: list[Finding]) -> list[str]:
    taken, unique = set(names), dict[str, str]()
    for number, name in enumerate(names, 1):
        new = name
        if not name or name in unique:
            new = f"{name or 'unnamed'}_{number}"
            while new in taken:
                new += "_"
            taken.add(new)
        unique[new] = name
    if unnamed := [new for new, name in unique.items() if not name]:
        message = f"Markers without a name in {path.name} are called {listing(unnamed)}."
        findings.append(warn("unnamed_markers", message, len(unnamed)))
    if repeated := [new for new, name in unique.items() if name and new != name]:
        message = f"Names repeat in {path.name}. The first keeps its name; the others are {listing(repeated)}."
        findings.append(warn("duplicate_markers", message, len(repeated)))
    return list(unique)


def blank_zeros(names: list[str], positions: Floats, path: Path, findings: list[Finding]) -> None:
    zero = (positions[..., 0] == 0) & (positions[..., 1] == 0) & (positions[..., 2] == 0)
    if count := int(np.count_nonzero(zero)):
        np.copyto(positions, np.nan, where=zero[..., None])
        markers = listing(names[at] for at in np.flatnonzero(zero.any(axis=0)))
        message = f"Positions of 0 0 0 in {path.name} count as unseen: {count} in all, of {markers}."
        findings.append(info("zero_markers", message, count))
