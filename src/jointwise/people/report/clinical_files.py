"""The clinical tables, and the same results as the points of a C3D file, under Plug-in Gait's names."""

from pathlib import Path
from typing import Any

import numpy as np

from ...base.recording import Event
from ...io.text.spreadsheets import write_csv
from ...numerics.signals.resampling import interpolate
from ...numerics.signals.splines import sample_times
from ..clinic.clinical import ClinicalGait
from ..clinic.variables import ANGLES, MOMENTS, POWERS, SIDES
from ..formats.c3d_writer import MOST_POINTS, write_c3d
from ..trial.results import Analysis

FILES = ("clinical_angles.csv", "clinical_moments.csv", "clinical_cycles.csv", "results.c3d")
# By kind: its unit, the factor to that, and by label the variables in x, y and z.
_POINTS: dict[str, tuple[str, float, dict[str, tuple[str, str, str]]]] = {
    "ANGLE": (
        "deg",
        1,
        {
            "PelvisAngles": ("pelvic_tilt", "pelvic_obliquity", "pelvic_rotation"),
            "HipAngles": ("hip_flexion", "hip_adduction", "hip_rotation"),
            "KneeAngles": ("knee_flexion", "knee_varus", "knee_rotation"),
            "AnkleAngles": ("ankle_dorsiflexion", "ankle_inversion", ""),
            "FootProgressAngles": ("", "", "foot_progression"),
        },
    ),
    "MOMENT": (
        "Nmm/kg",
        1000,
        {
            "HipMoment": ("hip_extensor", "hip_abductor", ""),
            "KneeMoment": ("knee_extensor", "knee_abductor", ""),
            "AnkleMoment": ("ankle_plantarflexor", "ankle_evertor", ""),
        },
    ),
    "POWER": (
        "W/kg",
        1,
        {f"{joint.capitalize()}Power": ("", "", f"{joint}_power") for joint in ("hip", "knee", "ankle")},
    ),
}


def write_clinical_files(folder: Path, analysis: Analysis, found: ClinicalGait) -> None:
    angles, moments, cycles, points = (folder / name for name in FILES)
    label = [("forces_estimated", np.ones(len(found.time), int))] * bool(analysis.estimated_forces)
    for path, names, extra in (angles, ANGLES, []), (moments, MOMENTS | POWERS, label):
        write_csv(
            path, [("time", found.time), *((key, y) for key, y in found.curves.items() if key[:-2] in names), *extra]
        )
    means = [(key, curves.mean) for key, curves in found.cycles.items()]
    write_csv(
        cycles,
        [
            ("percent", np.arange(101 * bool(means))),
            *means,
            *((name, np.ones(101 * bool(means), int)) for name, _ in label),
        ],
    )
    _write_points(points, analysis, found)


def _write_points(path: Path, analysis: Analysis, found: ClinicalGait) -> None:
    """C3D frames are evenly spaced, and the first is at time 0; so a clock that starts earlier is set forward."""
    time = sample_times(found.time)
    rate = round(1 / float(np.median(np.diff(time))), 3) if len(time) > 1 else 100.0
    first = round(max(time[0], 0) * rate) if time[0] * rate < 2**31 else 0
    frames = time[0] + np.arange(round(float(np.ptp(time)) * rate) + 1) / rate
    is_even = len(frames) == len(time)
    points, kinds = dict[str, tuple[Any, float]](), {}
    for kind, (unit, factor, labels) in _POINTS.items():
        kinds[kind] = unit, [f"{side.upper()}{label}" for side in SIDES for label in labels]
        for side in SIDES:
            for label, names in labels.items():
                values = np.column_stack([found.curves.get(f"{name}_{side}", 0 * time) for name in names])
                is_absent = np.isnan(values).all(axis=0) & np.isfinite(values[:, [bool(name) for name in names]]).any()
                points[f"{side.upper()}{label}"] = np.where(is_absent, 0, values).astype(np.float32), float(factor)
    start = int(np.searchsorted(analysis.markers.time, found.time[0]))
    used = {name.casefold() for name in analysis.fit.marker_names}
    columns = [n for n, name in enumerate(analysis.markers.names) if name.casefold() in used and name not in points]
    markers = {
        analysis.markers.names[n]: (analysis.markers.positions[start : start + len(time), n], 1000.0)
        for n in columns[: MOST_POINTS - len(points)]
    }
    points = {
        name: (values if is_even else interpolate(time, values, frames), scale)
        for name, (values, scale) in (markers | points).items()
    }
    sides = {body: SIDES[side].lower() for side, body in found.feet.items()}
    events = [
        Event(e.time - time[0] + first / rate, f"Foot {e.kind.capitalize()}", sides[e.foot])
        for e in analysis.gait.events
    ]
    write_c3d(path, first + 1, rate, points, kinds, events)
