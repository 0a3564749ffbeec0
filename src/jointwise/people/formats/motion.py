"""Coordinates and generalised forces as OpenSim's tables have them: its column names, and degrees."""

import numpy as np

from ...base.arrays import Floats, in_pieces
from ...base.errors import InputError, listing
from ...base.findings import Finding, announce, warn
from ...base.trial import Table
from ...io.models.osim.document import coordinate_name
from ...kinematics.configuration import all_coordinates
from ...model.description import Kind
from ...model.model import Model, require_model


def degrees_factors(model: Model) -> Floats:
    """What each of `all_coordinate_names` is multiplied by in a file of degrees."""
    return np.array([180 / np.pi if c.kind is Kind.ROTATIONAL else 1.0 for c in model.structure.layout.everything])


def coordinates_table(model: Model, time: Floats, q: Floats) -> Table:
    """q, (n_frames, nq), as a table in degrees for `write_table`, with the coupled coordinates filled in."""
    require_model(model)
    factors = degrees_factors(model)
    values = in_pieces(lambda rows: all_coordinates(model, q[rows]) * factors, len(q))
    return Table(time, model.all_coordinate_names, values, True)


def moments_table(model: Model, time: Floats, tau: Floats) -> Table:
    """tau, (n_frames, nv), under OpenSim's labels. A coupled coordinate gets 0: its leaders bear its load."""
    require_model(model)
    kinds = {c.name: c.kind for c in model.structure.layout.everything}
    names = [name for joint in model.structure.description.joints for name in joint.velocity_names]
    values = np.zeros((len(time), len(names)))
    values[:, [names.index(name) for name in model.velocity_names]] = tau
    values[np.isnan(tau).all(axis=1)] = np.nan
    turning = {
        name
        for name in names
        if (kinds[name] is Kind.ROTATIONAL if name in kinds else name in model.structure.angles.turning)
    }
    return Table(time, [f"{name}_{'moment' if name in turning else 'force'}" for name in names], values, False)


def coordinate_columns(model: Model, table: Table) -> tuple[dict[str, Floats], list[Finding]]:
    """The model's coordinates that a table holds, in rad and m."""
    labels = {coordinate_name(label): label for label in reversed(table.names) if "forceset/" not in label}
    labels |= {label: label for label in table.names}
    present = [
        (c, factor)
        for c, factor in zip(model.structure.layout.everything, degrees_factors(model), strict=True)
        if c.name in labels
    ]
    if not present:
        raise InputError(
            f"the table has none of the model's coordinates: it has {listing(table.names, 8)}; "
            f"the model has {listing(model.all_coordinate_names, 8)}",
            "Check that the two belong together.",
        )
    in_degrees = table.degrees_by_default if table.in_degrees is None else table.in_degrees
    columns = {c.name: table[labels[c.name]] / (factor if in_degrees else 1.0) for c, factor in present}
    if table.in_degrees is not None:
        return columns, []
    if large := [
        c.name for c, factor in present if factor != 1 and (np.abs(columns[c.name]) > 7).any() and not in_degrees
    ]:
        raise InputError(
            f"the table does not state inDegrees, so OpenSim would take radians, but {listing(large)} would then "
            "exceed a whole turn",
            "Add inDegrees=yes or inDegrees=no to its header.",
        )
    message = (
        "The table does not state inDegrees. As in OpenSim, its angles are taken as "
        f"{'degrees' if in_degrees else 'radians'}."
    )
    return columns, [warn("angle_unit_assumed", message)]


def coordinates_from_table(model: Model, table: Table) -> Floats:
    """q, (n_frames, nq), in rad and m, from a table with a column for each of `model.coordinate_names`.

    Only rotational coordinates are converted from degrees. If the table does not state its unit, this warns.
    """
    require_model(model)
    columns, findings = coordinate_columns(model, table)
    if missing := [name for name in model.coordinate_names if name not in columns]:
        raise InputError(f"the table has no column for {listing(missing)}", "Add one for each.")
    announce(findings)
    return np.column_stack([columns[name] for name in model.coordinate_names])
