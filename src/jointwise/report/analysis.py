"""What the report of `analyze` shows."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..base.arrays import Floats
from ..base.findings import runs
from ..biomech.gait import Gait
from ..biomech.moments import JointMoments
from ..ik.marker_fit import MarkerFit
from ..model.model import Model
from .page import Chart, Section, band_chart, bar_chart, line_chart, write_page
from .summary import Summary

_MOST_ROWS = 200
_SIDED = re.compile(r"(.+)_([rl])", re.IGNORECASE)


def write_analysis_report(
    path: Path, title: str, model: Model, fit: MarkerFit, moments: JointMoments, gait: Gait, summary: Summary
) -> None:
    time, metrics, angles = fit.time, summary.metrics, model._angles
    shown = [name for name in model.coordinate_names if name not in model.locked_names]
    joints, root = [n for n in shown if n not in angles.root], [n for n in shown if n in angles.root]
    facts = {
        "Model": model.name,
        "Mass": f"{model.total_mass:.1f} kg",
        "Time": f"{time[0]:g} to {time[-1]:g} s",
        "Frames solved": f"{metrics['frames_converged']} of {metrics['frames']}",
        "Frames with all moments": str(metrics["frames_valid"]),
        "Marker error, RMS": f"{metrics['marker_rms'] * 1000:.1f} mm",
    }
    if "residual_force_rms" in metrics:
        facts["Residual force, RMS"] = f"{metrics['residual_force_rms']:.1f} N"
    if "residual_moment_rms" in metrics:
        facts["Residual moment, RMS"] = f"{metrics['residual_moment_rms']:.1f} N m"
    doubtful = [(float(time[start]), float(time[stop - 1])) for start, stop in runs(~moments.valid)][:_MOST_ROWS]

    def shaded(charts: list[Chart]) -> list[Chart]:
        return [replace(chart, shaded=doubtful) for chart in charts]

    def charts(names: list[str], values: Floats, units: tuple[str, str], factor: float = 1.0) -> list[Chart]:
        result = []
        for label, members in _pairs(names).items():
            turns = next(iter(members.values())) in angles.turning
            curves = {
                side: values[:, model.coordinate_names.index(name)] * (factor if turns else 1)
                for side, name in members.items()
            }
            if not all(np.isnan(curve).all() for curve in curves.values()):
                result.append(line_chart(label, units[not turns], time, curves))
        return result

    by_marker = sorted(metrics["marker_rms_by_name"].items(), key=lambda item: -item[1])
    errors = {"RMS": fit.rms * 1000, "largest": np.fmax.reduce(fit.distance, axis=1) * 1000}
    cutoff = summary.settings["cutoff"]
    contacts = [
        (c["plate"], f"{c['start']:.3f}", f"{c['end']:.3f}", c["body"] or "left out", f"{c['distance'] * 1000:.0f}")
        for c in metrics["contacts"][:_MOST_ROWS]
    ]
    factors = [(body, *(f"{factor:.3f}" for factor in xyz)) for body, xyz in metrics.get("scale_factors", {}).items()]
    sections = [
        _cycle_section(model, gait),
        Section(
            "Joint angles",
            "As fitted to the markers, not filtered.",
            charts(joints + root, fit.q, ("deg", "m"), 180 / np.pi),
        ),
        Section(
            "Net joint moments",
            f"From motion and forces, both filtered at {cutoff:g} Hz. Positive acts to increase the angle. "
            + "In the grey spans some are unknown, and are not drawn, or the residual is large." * bool(doubtful),
            shaded(charts(joints, moments.tau, ("N m", "N"))),
        ),
        Section(
            "External forces",
            "As applied, after filtering, in the model's ground axes.",
            [
                line_chart(f"On {load.frame}", "N", time, dict(zip("xyz", np.transpose(load.force), strict=True)))
                for load in moments.loads
            ],
            [("Plate", "From, s", "To, s", "Body", "Centre of pressure to sole, mm"), *contacts],
        ),
        Section(
            "Residuals",
            "What the root would need from nowhere for this motion. They are zero if model and data agree.",
            shaded(charts(root, moments.tau, ("N m", "N"))),
        ),
        Section(
            "Marker error",
            "The distance from each measured marker to the model's, unweighted.",
            [
                line_chart("By frame", "mm", time, errors, wide=True),
                bar_chart("By marker, RMS", "mm", {n: e * 1000 for n, e in by_marker}),
            ],
        ),
        Section("Scaling", "Each body's size over the generic model's.", [], [("Body", "x", "y", "z"), *factors]),
    ]
    write_page(path, title, facts, sections, summary)


def _cycle_section(model: Model, gait: Gait) -> Section:
    """The legs' angles, moments and powers."""
    names = [
        n for n in gait.foot_of if n in gait.leg_names and n in model._angles.turning and n not in model.locked_names
    ]
    charts = []
    for kind, unit, factor in (
        ("angle", "deg", 180 / np.pi),
        ("moment_per_kg", "N m/kg", 1),
        ("power_per_kg", "W/kg", 1),
    ):
        for label, members in _pairs(names).items():
            known = {side: gait.curves[kind, name] for side, name in members.items() if (kind, name) in gait.curves}
            if any(np.nan_to_num(curve.mean).any() for curve in known.values()):
                charts.append(
                    band_chart(label, unit, {side: (c.mean * factor, c.spread * factor) for side, c in known.items()})
                )
    counts = " and ".join(f"{len(spans)} of {foot}" for foot, spans in gait.strides.items())
    return Section(
        "Gait cycle", f"From strike to strike: the mean, and one standard deviation. Cycles: {counts}.", charts
    )


def _pairs(names: list[str]) -> dict[str, dict[str, str]]:
    """Chart titles, each with its curves' coordinates. Those that differ only in _r and _l share a chart."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        match = _SIDED.fullmatch(name)
        if (
            match
            and match[1] not in names
            and f"{match[1]}_{match[2].translate(str.maketrans('rlRL', 'lrLR'))}" in names
        ):
            groups[match[1]]["right" if match[2] in "rR" else "left"] = name
        else:
            groups[name][name] = name
    return {title: dict(sorted(members.items(), reverse=True)) for title, members in groups.items()}
