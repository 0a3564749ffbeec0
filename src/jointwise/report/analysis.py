"""What the report of `analyze` shows."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from ..base.arrays import Floats
from ..biomech.moments import JointMoments
from ..ik.marker_fit import MarkerFit
from ..model.model import Model
from .page import Chart, Section, bar_chart, line_chart, write_page
from .summary import Summary

_SIDED = re.compile(r"(.+)_([rl])", re.IGNORECASE)


def write_analysis_report(
    path: Path, title: str, model: Model, fit: MarkerFit, moments: JointMoments, summary: Summary
) -> None:
    time, metrics, angles = fit.time, summary.metrics, model._angles
    shown = [name for name in model.coordinate_names if name not in model.locked_names]
    joints, root = [n for n in shown if n not in angles.root], [n for n in shown if n in angles.root]
    facts = {
        "Model": model.name,
        "Mass": f"{model.total_mass:.1f} kg",
        "Time": f"{time[0]:g} to {time[-1]:g} s",
        "Frames solved": f"{metrics['frames_converged']} of {metrics['frames']}",
        "Marker error, RMS": f"{metrics['marker_rms'] * 1000:.1f} mm",
    }
    if "residual_force_rms" in metrics:
        facts["Residual force, RMS"] = f"{metrics['residual_force_rms']:.1f} N"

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
    sections = [
        Section(
            "Joint angles",
            "As fitted to the markers, not filtered.",
            charts(joints + root, fit.q, ("deg", "m"), 180 / np.pi),
        ),
        Section(
            "Net joint moments",
            f"From motion and forces, both filtered at {cutoff:g} Hz. Positive acts to increase the angle.",
            charts(joints, moments.tau, ("N m", "N")),
        ),
        Section(
            "External forces",
            "As applied, after filtering, in the model's ground axes.",
            [
                line_chart(f"On {load.frame}", "N", time, dict(zip("xyz", np.transpose(load.force), strict=True)))
                for load in moments.loads
            ],
        ),
        Section(
            "Residuals",
            "What the root would need from nowhere for this motion. They are zero if model and data agree.",
            charts(root, moments.tau, ("N m", "N")),
        ),
        Section(
            "Marker error",
            "The distance from each measured marker to the model's, unweighted.",
            [
                line_chart("By frame", "mm", time, errors, wide=True),
                bar_chart("By marker, RMS", "mm", {n: e * 1000 for n, e in by_marker}),
            ],
        ),
    ]
    write_page(path, title, facts, sections, summary)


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
