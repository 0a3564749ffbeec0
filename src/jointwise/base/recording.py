"""All that a laboratory records in one trial, in SI units, in its own axes and on its own clock."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .arrays import Floats
from .findings import Finding
from .trial import MarkerData, Table


@dataclass(frozen=True, eq=False)
class ForcePlate:
    """What one plate exerts on the subject. NaN where it is unknown.

    Attributes:
        name: Its number or label in the file.
        time: (n,), s.
        force: (n, 3), N.
        moment: (n, 3), N m, about the laboratory's origin.
        surface: (3,), m: a point on its top surface.
        corners: (4, 3), m, in order round the edge; a force table has none.
        points: (n, 3), m: where a force table has it act. Their height may change, as with one column a foot on stairs.
    """

    name: str
    time: Floats
    force: Floats
    moment: Floats
    surface: Floats
    corners: Floats | None = None
    points: Floats | None = None


@dataclass(frozen=True)
class Event:
    """An instant that a recording marks, such as a foot strike.

    Attributes:
        time: s.
        label: As the file has it, such as "Foot Strike".
        side: "left" or "right".
    """

    time: float
    label: str
    side: str | None = None


@dataclass(frozen=True, eq=False)
class ComputedPoint:
    """An angle, force, moment or power that a C3D file stores among its points.

    Attributes:
        values: (n_frames, 3), at the markers' times, in `unit`.
        unit: As the file states it.
    """

    values: Floats
    unit: str


@dataclass(frozen=True, eq=False)
class SegmentPoses:
    """Where a markerless system puts each segment.

    Attributes:
        time: (n,), s.
        poses: By the segment's name: (n, 4, 4), with lengths in m; NaN where unknown.
    """

    time: Floats
    poses: Mapping[str, Floats]


@dataclass(frozen=True, eq=False)
class Recording:
    """All that one file of a trial holds.

    Attributes:
        markers: None if the file has no points.
        plates: The force plates that could be read.
        events: As the file labels them.
        analog: Scaled, in `analog_units`, at its own rate.
        analog_units: One for each analog channel.
        computed: By label: angles, moments and such, which the file holds as points.
        findings: All that the reader guessed or repaired, the markers' too.
        subjects: The labels that the file has for people, which reports leave out.
        mass: kg, of the subject, if the file records it.
        sizes: m: those of the subject's that it records, such as "height", "leg_length_r" or "knee_width_l".
        segments: The poses that a C3D file's ROTATION group holds, as Theia3D writes them.
    """

    markers: MarkerData | None
    plates: tuple[ForcePlate, ...] = ()
    events: tuple[Event, ...] = ()
    analog: Table | None = None
    analog_units: tuple[str, ...] = ()
    computed: Mapping[str, ComputedPoint] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    subjects: tuple[str, ...] = ()
    mass: float | None = None
    sizes: Mapping[str, float] = field(default_factory=dict)
    segments: SegmentPoses | None = None
