"""A person's motion as any source gives it: a tree of joints, each with its place and its axes over time."""

from dataclasses import dataclass
from pathlib import Path

from ..base.arrays import Floats
from ..base.findings import Finding


@dataclass(frozen=True, eq=False)
class Skeleton:
    path: Path
    time: Floats  # (n,), s
    names: list[str]  # Parents come first. The tip of a last segment is a joint too.
    parents: list[int]  # -1 for the root
    places: Floats  # (n, joints, 3), in any unit
    axes: Floats  # (n, joints, 3, 3), of the segment that follows each joint
    up: str | None = None  # As "y" or "-z", if the source knows it.
    findings: tuple[Finding, ...] = ()
    inputs: tuple[Path, ...] = ()
    subjects: frozenset[str] = frozenset()  # The labels that the files have for people.
