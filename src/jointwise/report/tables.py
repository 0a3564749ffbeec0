"""The tables that `analyze` writes: OpenSim's formats, and CSV beside them."""

from pathlib import Path

import numpy as np

from ..base.trial import Table
from ..biomech.bands import ErrorBands
from ..io.motion import coordinates_table, degrees_factors, moments_table
from ..io.spreadsheets import write_csv
from ..io.storage import write_table
from .trial_results import TrialResults

TABLES = (
    "coordinates.mot",
    "moments.sto",
    "coordinates.csv",
    "moments.csv",
    "moments_per_kg.csv",
    "powers.csv",
    "frames.csv",
    "events.csv",
    "cycles.csv",
)
BAND_TABLES = ("coordinates_bands.csv", "moments_bands.csv")


def write_tables(folder: Path, results: TrialResults) -> None:
    model, fit, moments, gait, time = results.model, results.fit, results.moments, results.gait, results.fit.time

    def as_csv(name: str, table: Table) -> None:
        write_csv(folder / name, [("time", time), *zip(table.names, table.values.T, strict=True)])

    for stem, suffix, title, table in (
        ("coordinates", "mot", "Coordinates", coordinates_table(model, time, fit.q)),
        ("moments", "sto", "Inverse Dynamics Generalized Forces", moments_table(model, time, moments.tau)),
    ):
        write_table(folder / f"{stem}.{suffix}", table, title)
        as_csv(f"{stem}.csv", table)
    as_csv("moments_per_kg.csv", moments_table(model, time, moments.tau_per_mass))
    as_csv("powers.csv", Table(time, [f"{name}_power" for name in moments.names], moments.power))
    quality = {
        "fit_status": fit.status,
        "marker_rms": fit.rms,
        "valid": moments.valid.astype(int),
        "reason": moments.validity,
        "near_end": results.near_ends.astype(int),
    }
    write_csv(folder / "frames.csv", [("time", time), *quality.items()])
    write_csv(
        folder / "events.csv",
        [(key, [getattr(event, key) for event in gait.events]) for key in ("time", "foot", "kind", "source")],
    )

    factors = dict(zip(model.all_coordinate_names, degrees_factors(model), strict=True))
    rows = [
        (kind, name, gait.foot_of[name], percent, mean * factor, spread * factor, count)
        for (kind, name), curve in gait.curves.items()
        for factor in [factors[name] if kind == "angle" else 1.0]
        for percent, (mean, spread, count) in enumerate(zip(curve.mean, curve.spread, curve.count, strict=True))
    ]
    labels = ("quantity", "coordinate", "foot", "percent", "mean", "sd", "cycles")
    write_csv(folder / "cycles.csv", zip(labels, np.array(rows, dtype=object).reshape(-1, len(labels)).T, strict=True))
    if results.bands:
        _write_bands(folder, results, results.bands)


def _write_bands(folder: Path, results: TrialResults, bands: ErrorBands) -> None:
    """The edges of the bands, for the independent coordinates, in the frames that have any."""
    model, time, tau = results.model, results.fit.time, results.moments.tau
    factors = dict(zip(model.all_coordinate_names, degrees_factors(model), strict=True))
    scale = np.array([factors[name] for name in model.coordinate_names])
    labels = {label.rpartition("_")[0]: label for label in moments_table(model, time[:1], tau[:1]).names}
    rows = np.isfinite(bands.angle).any(axis=1)
    contents = (
        (model.coordinate_names, results.fit.q[rows] * scale, bands.angle[rows] * scale),
        ([labels[name] for name in model.velocity_names], tau[rows], bands.moment[rows]),
    )
    for file, (names, values, widths) in zip(BAND_TABLES, contents, strict=True):
        edges = [
            (f"{name}_{edge}", values[:, n] + sign * widths[:, n])
            for n, name in enumerate(names)
            for edge, sign in (("low", -1), ("high", 1))
        ]
        write_csv(folder / file, [("time", time[rows]), *edges])
