"""C3D files: markers, computed points, analog channels, force plates and events."""

import re

import numpy as np

from ...base.arrays import Floats, read_only
from ...base.errors import InputError, listing
from ...base.findings import info
from ...base.recording import ComputedPoint, Event, Recording, SegmentPoses
from ...base.trial import MarkerData, Table
from ...io.text.files import PathLike, as_path
from .c3d_file import C3dFile
from .c3d_plates import plate_count, read_plates
from .marker_repairs import blank_zeros, made_unique
from .marker_units import length_unit
from .subjects import choose_subject, subject_columns, subject_labels

_COMPUTED = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS", "REACTIONS", "MODELED_MARKERS")
_UNLABELLED = re.compile(r"\*\d+")
_SIDED_LABEL = re.compile(r"([lr])(?:hs|to|fs|fo|ic|on|off)$|(l)eft|(r)ight", re.IGNORECASE)
_MEASUREMENTS = {  # As Vicon's software records them: in kg and mm.
    "mass": "BODYMASS",
    "height": "HEIGHT",
    "marker_diameter": "MARKERDIAMETER",
    **{
        f"{name}_{side}": f"{side}{name}".replace("_", "").upper()
        for name in ("leg_length", "knee_width", "ankle_width")
        for side in "rl"
    },
}
_SIDES = {"l": "left", "r": "right"}


def read_c3d(path: PathLike, subject: str | None = None) -> Recording:
    """Read a C3D file into SI units, in its own axes, with frame 1 at time 0. Plate baselines are left in.

    Args:
        path: The file.
        subject: Whose markers to keep, if their names carry several prefixes such as ``Subj01:``.

    Raises:
        FileFormatError: The file is truncated or damaged, its unit is false, or it is not a C3D file.
        InputError: It holds several subjects, and `subject` names none of them.
    """
    with np.errstate(all="ignore"):  # Any bit pattern may stand in a gap.
        file = C3dFile(as_path(path))
        raw, computed = _points(file, subject)
        analog, units = _analog(file)
        has_plates = plate_count(file) > 0
        if has_plates and analog is None:
            file.warn("unusable_plate", "the force plates are left out: there are no analog samples.")
        metres = _unit(file, raw) if raw or (analog and has_plates) else 1.0
        markers = raw and MarkerData(raw.time, raw.names, raw.positions * metres, file.findings)
        plates = read_plates(file, analog, units, metres) if analog else ()
        events, segments = _events(file), _segments(file)
    labels = (
        *subject_labels(file.strings("POINT:LABELS")),
        *file.strings("SUBJECTS:NAMES"),
        *file.strings("SUBJECT:NAME"),
    )
    subjects = tuple(filter(None, dict.fromkeys(labels)))
    is_alone = len(subject_labels(file.strings("POINT:LABELS"))) < 2
    stated = {name: file.number(f"PROCESSING:{key}", 0.0) for name, key in _MEASUREMENTS.items() if is_alone}
    sizes = {name: value / 1000 for name, value in stated.items() if 0 < value < np.inf and name != "mass"}
    mass = stated["mass"] if 0 < stated.get("mass", 0) < np.inf else None
    findings = tuple(file.findings)
    return Recording(markers, plates, events, analog, units, computed, findings, subjects, mass, sizes, segments)


def _segments(file: C3dFile) -> SegmentPoses | None:
    if not file.rotations.size:
        return None
    names = [label.removesuffix("_4X4") for label in file.strings("ROTATION:LABELS", file.rotations.shape[1])]
    poses = file.rotations[..., :16].astype(np.float64).reshape(-1, len(names), 4, 4).swapaxes(2, 3)
    poses[~((file.rotations[..., 16] >= 0) & np.isfinite(poses).all(axis=(2, 3)))] = np.nan
    metres, findings = length_unit(file.strings("POINT:UNITS", 1)[0], poses[:, 1:, :3, 3], file.path, "in POINT:UNITS")
    poses[..., :3, 3] *= metres
    file.findings += findings
    return SegmentPoses(file.clock(len(poses) // len(file.points)), dict(zip(names, poses.swapaxes(0, 1), strict=True)))


def _points(file: C3dFile, subject: str | None) -> tuple[MarkerData | None, dict[str, ComputedPoint]]:
    """The markers, in the file's unit, and the computed points."""
    if not file.points.size:
        return None, {}
    labels = file.strings("POINT:LABELS", file.points.shape[1])
    names, units = made_unique(labels, file.path, file.findings), _computed_units(file)
    values = file.points[..., :3].astype(np.float64)
    if file.scale > 0:
        values *= file.scale
    values[~((file.points[..., 3] >= 0) & np.isfinite(values).all(axis=2))] = np.nan
    measured = [at for at, label in enumerate(labels) if label not in units]
    others = [at for at, label in enumerate(labels) if label in units]
    markers = _markers(file, [names[at] for at in measured], values[:, measured]) if measured else None
    try:
        markers = markers and choose_subject(markers, subject)
        kept, _ = subject_columns(names, subject)
    except InputError as error:
        raise InputError(error.cause, error.remedy, path=file.path) from None
    file.findings += markers.findings if markers else ()
    computed = {
        name: ComputedPoint(values[:, at].copy(), units[labels[at]]) for name, at in kept.items() if at in others
    }
    for point in computed.values():
        read_only(point.values)
    return markers, computed


def _markers(file: C3dFile, names: list[str], positions: Floats) -> MarkerData:
    blank_zeros(names, positions, file.path, file.findings)
    if stray := [name for name in names if _UNLABELLED.fullmatch(name)]:
        message = f"Trajectories that nobody labelled in {file.path.name} keep their numbers: {listing(stray)}."
        file.findings.append(info("unlabelled_markers", message, len(stray)))
    return MarkerData(file.clock(), names, positions)


def _computed_units(file: C3dFile) -> dict[str, str]:
    """The unit of each point that the POINT group lists as computed; empty if the file states none."""
    units: dict[str, str] = {}
    for group in dict.fromkeys([*_COMPUTED, *map(str.upper, file.strings("POINT:TYPE_GROUPS")[::2])]):
        (unit,) = file.strings(f"POINT:{group.removesuffix('S')}_UNITS", 1)
        if group == "MODELED_MARKERS":
            unit = unit or file.strings("POINT:UNITS", 1)[0]
        units |= {label: unit for label in file.strings(f"POINT:{group}") if label}
    return units


def _unit(file: C3dFile, markers: MarkerData | None) -> float:
    """Metres per unit, judged by the labelled markers (reflections lie anywhere), or else by the first plate."""
    if markers:
        cloud = markers.positions[:, [not _UNLABELLED.fullmatch(name) for name in markers.names]]
    else:
        corners = file.numbers("FORCE_PLATFORM:CORNERS")[:12]
        cloud = corners[: len(corners) // 3 * 3].reshape(1, -1, 3)
    if not cloud.size or np.isinf(cloud).any():
        cloud = np.full((1, 1, 3), np.nan)
    metres, findings = length_unit(file.strings("POINT:UNITS", 1)[0], cloud, file.path, "in POINT:UNITS")
    file.findings += findings
    return metres


def _analog(file: C3dFile) -> tuple[Table | None, tuple[str, ...]]:
    if not file.analog.size:
        return None, ()
    count, per_frame = file.analog.shape[1], file.samples
    rate = file.rate * per_frame
    if not np.isclose(stated := file.number("ANALOG:RATE", rate), rate, rtol=1e-4):
        file.warn("header_mismatch", f"ANALOG:RATE is {stated:g} Hz, but the frames give {rate:g} Hz, which is used.")
    unsigned = file.strings("ANALOG:FORMAT", 1)[0].upper() == "UNSIGNED"
    values = file.analog.astype(np.float64)
    if unsigned and file.scale > 0:
        values %= 2**16
    values -= _factors(file, "OFFSET", count, 0, unsigned)
    values *= _factors(file, "SCALE", count, 1) * _factors(file, "GEN_SCALE", 1, 1)
    if broken := int(np.count_nonzero(infinite := np.isinf(values))):
        values[infinite] = np.nan
        file.warn("analog_infinite", f"{broken} analog samples are infinite, and count as unknown.", broken)
    labels = file.strings("ANALOG:LABELS", count)
    names = [label or f"channel_{number}" for number, label in enumerate(labels, 1)]
    if unnamed := [name for name, label in zip(names, labels, strict=True) if not label]:
        message = f"Analog channels without a label in {file.path.name} are called {listing(unnamed)}."
        file.findings.append(info("unnamed_channels", message, len(unnamed)))
    return Table(file.clock(per_frame), names, values), tuple(file.strings("ANALOG:UNITS", count))


def _factors(file: C3dFile, name: str, count: int, default: float, unsigned: bool = False) -> Floats:
    values = file.numbers(f"ANALOG:{name}", unsigned)[:count]
    if missing := count - len(values):
        file.warn("analog_scale", f"ANALOG:{name} lacks {missing} of its {count} values; {default} is assumed.")
    return np.pad(values, (0, missing), constant_values=default)


def _events(file: C3dFile) -> tuple[Event, ...]:
    clock = file.numbers("EVENT:TIMES")
    times = 60 * clock[: len(clock) // 2 * 2 : 2] + clock[1::2]  # Minutes and seconds.
    used = file.number("EVENT:USED", len(times))
    times = times[np.arange(len(times)) < used]
    labels, contexts = file.strings("EVENT:LABELS", len(times)), file.strings("EVENT:CONTEXTS", len(times))
    listed = list(zip(times, labels, contexts, strict=True))
    listed += [(time, label, "") for time, label in file.header.events]
    events, guessed = [], dict[str, str]()
    for time, label, context in listed:
        side = context.lower() if context.lower() in _SIDES.values() else None
        if side is None and (match := _SIDED_LABEL.match(label)):
            side = guessed[label] = _SIDES[next(filter(None, match.groups())).lower()]
        if np.isfinite(time):
            events.append(Event(float(time), label, side))
    if guessed:
        message = f"The side of events in {file.path.name} is taken from their labels: {listing(guessed)}."
        file.findings.append(info("event_side", message))
    if (lost := used + len(file.header.events) - len(events)) > 0:
        file.warn("event_times", f"{lost:g} events have no time, and are left out.", lost)
    return tuple(sorted(events, key=lambda event: event.time))
