"""Coordinates and generalised forces as OpenSim's tables have them: its column names, and degrees."""

import numpy as np

from ..base.arrays import Floats
from ..base.errors import InputError, listing
from ..base.findings import Finding, warn
from ..base.trial import Table
from ..kinematics.configuration import all_coordinates
from ..model.description import Kind
from ..model.model import Model


def degrees_factors(model: Model) -> Floats:
    """What each of `all_coordinate_names` is multiplied by in a file of degrees."""
    return np.array([180 / np.pi if c.kind is Kind.ROTATIONAL else 1.0 for c in model._layout.everything])


def coordinates_table(model: Model, time: Floats, q: Floats) -> Table:
    """q, (n_frames, nq), as a table in degrees for `write_table`, with the coupled coordinates filled in."""
    return Table(time, model.all_coordinate_names, all_coordinates(model, q) * degrees_factors(model), True)


def moments_table(model: Model, time: Floats, tau: Floats) -> Table:
    """tau, (n_frames, nv), under OpenSim's labels. A coupled coordinate gets 0: its leaders bear its load."""
    kinds = {c.name: c.kind for c in model._layout.everything}
    names = [name for joint in model._description.joints for name in joint.velocity_names]
    values = np.zeros((len(time), len(names)))
    values[:, [names.index(name) for name in model.velocity_names]] = tau
    values[np.isnan(tau).all(axis=1)] = np.nan
    turning = {name for name in names if (kinds[name] is Kind.ROTATIONAL if name in kinds else name in model._angles.turning)}
    return Table(time, [f"{name}_{'moment' if name in turning else 'force'}" for name in names], values, False)


def coordinate_columns(model: Model, table: Table) -> tuple[dict[str, Floats], list[Finding]]:
    """The model's coordinates that a table holds, in rad and m."""
    labels = {}
    for label in table.names:
        *path, leaf = label.split("/")  # A states file says /jointset/hip/flexion/value.
        labels[path[-1] if path and leaf == "value" else label] = label
    present = [(c, factor) for c, factor in zip(model._layout.everything, degrees_factors(model), strict=True) if c.name in labels]
    if not present:
        raise InputError(
            f"the table has none of the model's coordinates: it has {listing(table.names, 8)}; "
            f"the model has {listing(model.all_coordinate_names, 8)}",
            "Check that the two belong together.",
        )
    findings = []
    if table.in_degrees is None:
        message = "The motion file does not state inDegrees. Its angles are taken as degrees, as OpenSim takes them."
        findings.append(warn("degrees_assumed", message))
    return {c.name: table[labels[c.name]] / (1.0 if table.in_degrees is False else k) for c, k in present}, findings
