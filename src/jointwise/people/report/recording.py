"""What a recording holds, in a few lines."""

from collections import Counter
from pathlib import Path

import numpy as np

from ...base.arrays import Floats
from ...base.errors import FileFormatError, listing
from ...base.findings import Finding
from ...base.trial import MarkerData
from ..formats.orientations import holds_orientations, read_orientations
from ..formats.recordings import read_any_recording
from ..formats.storage import read_table
from ..landmarks.recognition import recognise
from ..skeleton.standing import missing_sites, seen_labels

_MOST = 300  # Names in a line.


def describe_recording(path: Path) -> tuple[list[str], list[Finding]]:
    if holds_orientations(path):
        sensors = read_orientations(path)
        return [_clock(sensors.time), f"Sensors: {listing(sensors.frames, _MOST)}"], []
    try:
        recording = read_any_recording(path)
    except FileFormatError:
        if path.suffix.lower() not in (".sto", ".mot"):
            raise
        table = read_table(path)
        return [_clock(table.time), f"Columns: {listing(table.names, _MOST)}"], list(table.findings)
    lines = _markers(recording.markers) if recording.markers else []
    if segments := recording.segments:
        lines += [_clock(segments.time), f"Segment poses: {listing(segments.poses, _MOST)}"]
    for plate in recording.plates:
        lines.append(f"Plate {plate.name}: up to {np.nanmax(np.linalg.norm(plate.force, axis=1), initial=0):.0f} N")
    if analog := recording.analog:
        lines.append(f"Analog channels, {_clock(analog.time)}: {listing(analog.names, _MOST)}")
    counts = Counter(f"{event.side or ''} {event.label}".strip() for event in recording.events)
    sizes = [f"mass {recording.mass:g} kg"] if recording.mass else []
    sizes += [f"{name.replace('_', ' ')} {size:.3g} m" for name, size in recording.sizes.items()]
    listed = {
        "Events": [f"{label} ({count})" for label, count in counts.items()],
        "Computed points": [*recording.computed],
        "Subject": sizes,
    }
    return lines + [f"{title}: {listing(names, _MOST)}" for title, names in listed.items() if names], list(
        recording.findings
    )


def _clock(time: Floats) -> str:
    rate = f" at {1 / np.median(np.diff(time)):.5g} Hz" if len(time) > 1 else ""
    return f"{len(time)} samples{rate}, from {time[0]:g} to {time[-1]:g} s"


def _markers(markers: MarkerData) -> list[str]:
    known, gaps = recognise(seen_labels(markers)), np.isnan(markers.positions[..., 0]).mean(axis=0)
    lines = [_clock(markers.time), f"Markers ({len(markers.names)}): {listing(markers.names, _MOST)}"]
    if gaps.any():
        gappy = (f"{name} ({gap:.0%})" for name, gap in zip(markers.names, gaps, strict=True) if gap)
        lines.append(f"With gaps: {listing(gappy, 40)}")
    if missing := missing_sites(known):
        return [*lines, f"Marker set: none that calibrates the built-in skeleton, which lacks {listing(missing, 20)}"]
    return [*lines, f"Marker set: {known.name}"]
