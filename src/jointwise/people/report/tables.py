"""The tables that `analyze` writes: OpenSim's formats, and CSV beside them."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ...base.arrays import Floats
from ...base.trial import ExternalLoads, Table
from ...io.text.spreadsheets import write_csv
from ..formats.motion import coordinates_table, degrees_factors, moments_table
from ..formats.storage import write_table
from ..trial.results import Analysis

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
ESTIMATE_TABLE = "estimated_forces.mot"
ESTIMATED = " (from ESTIMATED ground forces)"  # Ends the title of a table that rests on them.


def write_tables(folder: Path, results: Analysis) -> None:
    model, fit, moments, gait, time = results.model, results.fit, results.moments, results.gait, results.fit.time
    estimate = results.estimated_forces

    def label(rows: int) -> list[tuple[str, np.ndarray]]:
        """A CSV file has no title, so a last column says it."""
        return [("forces_estimated", np.ones(rows, dtype=int))] if estimate else []

    def as_csv(name: str, names: Iterable[str], values: Floats) -> None:
        write_csv(folder / name, [("time", time), *zip(names, values.T, strict=True), *label(len(time))])

    # One table at a time: each of an hour's takes 100 MB.
    table = coordinates_table(model, time, fit.q)
    write_table(folder / "coordinates.mot", table, "Coordinates")
    write_csv(folder / "coordinates.csv", [("time", time), *zip(table.names, table.values.T, strict=True)])
    del table
    table = moments_table(model, time, moments.tau)
    write_table(folder / "moments.sto", table, "Inverse Dynamics Generalized Forces" + ESTIMATED * bool(estimate))
    as_csv("moments.csv", table.names, table.values)
    as_csv("moments_per_kg.csv", table.names, table.values / (moments.mass or np.nan))
    del table
    as_csv("powers.csv", [f"{name}_power" for name in moments.names], moments.power)
    quality = {
        "fit_status": fit.status,
        "marker_rms": fit.rms,
        "valid": moments.valid.astype(int),
        "reason": moments.validity,
        "near_end": results.near_ends.astype(int),
    }
    write_csv(folder / "frames.csv", [("time", time), *quality.items(), *label(len(time))])
    write_csv(
        folder / "events.csv",
        [(key, [getattr(event, key) for event in gait.events]) for key in ("time", "foot", "kind", "source")],
    )

    factors = dict(zip(model.all_coordinate_names, degrees_factors(model), strict=True))
    keys = [(kind, name, gait.foot_of[name]) for kind, name in gait.curves]
    texts = np.repeat(np.array(keys, object).reshape(-1, 3), 101, axis=0)
    numbers = np.reshape(
        [
            np.column_stack([np.arange(101), curve.mean * factor, curve.spread * factor, curve.count])
            for (kind, name), curve in gait.curves.items()
            for factor in [factors[name] if kind == "angle" else 1.0]
        ],
        (-1, 4),
    )
    labels = ("quantity", "coordinate", "foot", "percent", "mean", "sd", "cycles")
    write_csv(folder / "cycles.csv", [*zip(labels, [*texts.T, *numbers.T], strict=True), *label(len(texts))])
    if estimate:
        write_table(folder / ESTIMATE_TABLE, _force_table(estimate), "Ground forces ESTIMATED from the motion")


def _force_table(loads: ExternalLoads) -> Table:
    parts = ("force_v", "force_p", "torque_")
    names = [f"{load.name}_{part}{axis}" for load in loads.forces for part in parts for axis in "xyz"]
    values = [part for load in loads.forces for part in (load.force, load.point, load.torque)]
    return Table(loads.forces[0].time, names, np.hstack(values))
