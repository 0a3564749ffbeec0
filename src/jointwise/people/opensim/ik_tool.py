"""OpenSim's inverse kinematics tool, by its own conventions."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...base.arrays import Floats
from ...base.context import blaming
from ...base.errors import InputError, listing, suggestion
from ...base.findings import Finding, info, warn
from ...base.trial import MarkerData, Table
from ...ik.markers.fit import solve_markers
from ...ik.markers.matching import marker_columns
from ...ik.markers.result import CoordinateTask, MarkerFit
from ...io.models.loading import read_model
from ...model.model import Model
from ...numerics.signals.splines import quintic_spline
from ..formats.motion import coordinates_table
from ..formats.recordings import read_marker_table
from .inputs import range_missed, read_coordinates
from .setups import CoordinateGoal, KinematicsSetup


def run_kinematics(setup: KinematicsSetup) -> tuple[dict[Path, tuple[str, Table]], list[Finding], list[Path]]:
    """The tables to write, with their titles; the findings; and the files that were read."""
    model, trial = read_model(setup.model), read_marker_table(setup.markers)
    findings = [*model.findings, *trial.findings]
    trial = _crop(setup, trial, findings)
    constrained = model.locked_names or model.structure.layout.followers or model.structure.description.closures
    if setup.constraint_weight < math.inf and constrained:
        message = (
            f"The constraint weight of {setup.constraint_weight:g} has no effect: as in OpenSim 4.6, locks, "
            "couplings and loops hold exactly."
        )
        findings.append(info("constraint_weight_unused", message))

    common = [name for name in model.marker_names if name in trial.names]
    weights = (
        {name: setup.weights[name] for name in common if name in setup.weights}
        if setup.weights
        else dict.fromkeys(common, 1.0)
    )
    if common and not weights:
        raise InputError(
            f"no marker task names a marker that model and trial have in common ({listing(common)})",
            path=setup.paths[0],
        )
    if skipped := [name for name in setup.weights if name not in weights]:
        findings.append(
            warn(
                "tasks_without_marker",
                f"These marker tasks are skipped, as model or trial lacks the marker: {listing(skipped, 60)}.",
            )
        )
    with blaming(setup.paths[0]):
        tasks = coordinate_tasks(setup.goals, setup.coordinates, model, trial.time, findings)
    with blaming(setup.markers):
        fit = solve_markers(model, trial, weights or None, tasks, free_heading=False, blank_gaps=False)
    findings += fit.findings
    if not fit.converged.all():
        findings.append(
            warn("rows_kept", "As in OpenSim, the frames that could not be solved are written like the others.")
        )
    if any(fit.at_limit[:, model.coordinate_names.index(name)].any() for name in model.structure.angles.headings):
        findings.append(
            warn(
                "heading_clamped",
                "The subject turns past the range of the root's heading. As in OpenSim, it stays clamped; "
                "`analyze` frees it.",
            )
        )

    tables = {setup.output: ("Coordinates", coordinates_table(model, fit.time, fit.q))}
    tables.update(_reports(setup, model, trial, fit, list(weights or fit.marker_names)))
    return tables, findings, [*model.structure.description.paths, setup.markers, *filter(None, [setup.coordinates])]


def _crop(setup: KinematicsSetup, trial: MarkerData, findings: list[Finding]) -> MarkerData:
    """The frames nearest the two ends of the range, and all between."""
    time = trial.time
    if setup.start > time[-1] or setup.end < time[0]:
        raise range_missed(setup, "the markers, which run", time, "<time_range>")
    first, last = (
        len(time) - 1 - int(np.argmin(np.abs(time - end)[::-1]))
        for end in np.clip([setup.start, setup.end], time[0], time[-1])
    )
    if not setup.has_time_range and last < len(time) - 1:
        message = (
            f"The setup has no <time_range>, so as in OpenSim 4.6 the fit stops at {time[last]:g} s. The trial runs "
            f"to {time[-1]:g} s."
        )
        findings.append(warn("default_time_range", message))
    if (first, last) == (0, len(time) - 1):
        return trial
    return MarkerData(time[first : last + 1], trial.names, trial.positions[first : last + 1])


def coordinate_tasks(
    goals: Sequence[CoordinateGoal], file: Path | None, model: Model, time: Floats, findings: list[Finding]
) -> list[CoordinateTask]:
    coordinates = {c.name: c for c in model.structure.layout.everything}
    columns: dict[str, Floats] = {}
    if file and any(goal.value_type == "from_file" for goal in goals):
        stamps, columns = read_coordinates(file, model, findings)
    tasks = []
    for goal in goals:
        if goal.name not in coordinates:
            raise InputError(
                f"a task names the coordinate {goal.name!r}, which the model lacks", suggestion(goal.name, coordinates)
            )
        coordinate = coordinates[goal.name]
        target: Floats | float = coordinate.default
        if goal.value_type == "manual_value":
            target = goal.value
            if abs(target) > math.pi and goal.name in model.structure.angles.turning:
                findings.append(
                    warn(
                        "manual_value_in_radians",
                        f"As in OpenSim, the manual value {target:g} of {goal.name!r} is taken in radians.",
                    )
                )
        elif goal.value_type == "from_file":
            if goal.name not in columns or stamps[0] > time[0] + 1e-3 or stamps[-1] < time[-1] - 1e-3:
                raise InputError(f"the file does not cover {goal.name!r} from {time[0]:g} to {time[-1]:g} s", path=file)
            target = quintic_spline(stamps, columns[goal.name])(time)
        if coordinate.locked or not coordinate.yields_to_constraints:
            tasks.append(CoordinateTask(goal.name, target, goal.weight))
        else:
            findings.append(
                info(
                    "task_unused",
                    f"As in OpenSim, the task on {goal.name!r} is not used: it is free to satisfy constraints.",
                )
            )
    return tasks


def _reports(
    setup: KinematicsSetup, model: Model, trial: MarkerData, fit: MarkerFit, names: list[str]
) -> dict[Path, tuple[str, Table]]:
    """OpenSim's marker errors and marker locations, over the markers with a task, whatever its weight."""
    if not (setup.report_errors or setup.report_locations):
        return {}
    placed = model.structure.tree.marker_positions(fit.q)[:, [model.marker_names.index(name) for name in names]]
    tables = {}
    if setup.report_errors:
        columns, _ = marker_columns(model, trial)
        measured = trial.positions[:, [columns[name] for name in names]]
        squares = np.nan_to_num(np.sum((placed - measured) ** 2, axis=2))  # An unseen marker counts as exact.
        errors = np.column_stack([squares.sum(axis=1), np.sqrt(squares.mean(axis=1)), np.sqrt(squares.max(axis=1))])
        labels = ["total_squared_error", "marker_error_RMS", "marker_error_max"]
        tables[setup.results / f"{setup.name}_ik_marker_errors.sto"] = (
            "Model Marker Errors from IK",
            Table(fit.time, labels, errors, False),
        )
    if setup.report_locations:
        labels = [f"{name}_t{axis}" for name in names for axis in "xyz"]
        table = Table(fit.time, labels, placed.reshape(len(placed), -1), False)
        tables[setup.results / f"{setup.name}_ik_model_marker_locations.sto"] = (
            "Model Marker Locations from IK",
            table,
        )
    return tables
