"""All that a laboratory records in one trial, in SI units, in its own axes and on its own clock."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .arrays import Floats
from .findings import Finding
from .trial import MarkerData, Table


@dataclass(frozen=True, eq=False)
class ForcePlate:
    """What one plate exerts on the subject. NaN where it is unknown."""

    name: str
    time: Floats  # (n,), s
    force: Floats  # (n, 3), N
    moment: Floats  # (n, 3), N m, about the laboratory's origin
    surface: Floats  # (3,), m: a point on its top surface
    corners: Floats | None = None  # (4, 3), m, in order round the edge; a force table has none


@dataclass(frozen=True)
class Event:
    """An instant that a recording marks, such as a foot strike."""

    time: float  # s
    label: str  # As the file has it, such as "Foot Strike".
    side: str | None = None  # "left" or "right"


@dataclass(frozen=True, eq=False)
class ComputedPoint:
    """An angle, force, moment or power that a C3D file stores among its points."""

    values: Floats  # (n_frames, 3), at the markers' times, in `unit`
    unit: str


@dataclass(frozen=True, eq=False)
class Recording:
    """All that one file of a trial holds."""

    markers: MarkerData | None  # None if the file has no points.
    plates: tuple[ForcePlate, ...] = ()
    events: tuple[Event, ...] = ()
    analog: Table | None = None  # Scaled, in `analog_units`, at its own rate.
    analog_units: tuple[str, ...] = ()
    computed: Mapping[str, ComputedPoint] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()  # All that the reader guessed or repaired, the markers' too.
    subjects: tuple[str, ...] = ()  # The labels that the file has for people, which reports leave out.
