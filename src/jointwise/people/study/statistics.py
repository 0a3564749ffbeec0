"""A trial in a few numbers, for the table of a study. Angles are in degrees, as in OpenSim's files."""

from typing import Any

import numpy as np

from ...base.arrays import Floats
from ...numerics.averages import rms
from ..formats.motion import degrees_factors
from ..trial.results import Analysis


def trial_statistics(results: Analysis) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The figures of the whole trial, and a row for each coordinate. Each is over the frames in which it is known."""
    model, moments, metrics = results.model, results.moments, results.summary.metrics
    figures = {key: metrics[key] for key in ("frames", "frames_valid", "marker_rms", "forces_estimated")}
    figures |= {"mass": model.total_mass, "cutoff": moments.cutoff}
    factors = dict(zip(model.all_coordinate_names, degrees_factors(model), strict=True))
    scale = np.array([factors[name] for name in moments.names])
    columns: dict[str, Any] = {
        "coordinate": np.array(moments.names),
        "unit": np.where(scale == 1, "m", "deg"),
        "is_root": np.isin(moments.names, list(model.structure.angles.root)),
        **_extremes("angle", moments.q * scale),
        **_extremes("moment", moments.tau),
        **_extremes("moment_per_kg", moments.tau_per_mass),
        **_extremes("power", moments.power),
        "moment_frames": np.isfinite(moments.tau).sum(axis=0),
    }
    if bands := results.bands:
        columns |= {"angle_band": rms(bands.kept.angle) * scale, "moment_band": rms(bands.kept.moment)}
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return figures, [dict(zip(columns, row, strict=True)) for row in rows]


def _extremes(name: str, values: Floats) -> dict[str, Floats]:
    return {f"{name}_min": np.fmin.reduce(values), f"{name}_max": np.fmax.reduce(values)}


def gait_record(results: Analysis) -> dict[str, Any] | None:
    """What a subject's page needs of a trial with strides."""
    if not (found := results.clinical) or not found.cycles or results.gait.repeats:
        return None
    curves = {key: curve.mean.round(4).tolist() for key, curve in found.cycles.items()}
    return {
        "curves": curves,
        "foot_off": found.foot_off,
        "steps": found.spatiotemporal,
        "norms": results.summary.settings["norms"],
    }
