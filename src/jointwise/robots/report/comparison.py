"""The report of `compare`."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...base.findings import runs
from ...model.description import Kind
from ...report.charts import BLUE, COLOURS, GREY, INK, ORANGE, Curve, LineChart
from ...report.page import Fact, Section, write_page
from ..logs.comparison import ErrorGroup, TorqueComparison, status_counts
from ..logs.estimation import Parameter
from ..results.comparison import Comparison

_MOST_SPANS = 100
_GROUPINGS = {
    "direction": "Opposite signs in the two directions mean friction. A joint that stands can hold any torque within "
    "its dry friction, so no model predicts it exactly there.",
    "speed": "In parts of each joint's top speed.",
    "payload": "An error that grows with the payload means that its mass or its centre is wrong.",
    "temperature": "Friction falls as a gear warms up, and the model has one value for it.",
    "status": "By the status that the robot logged.",
}
_UNITS = {
    "armature": "kg m²",
    "damping": "N m s/rad",
    "friction": "N m",
    "offset": "N m",
    "mass": "kg",
    **dict.fromkeys(("mx", "my", "mz"), "kg m"),
}


def write_comparison_report(path: Path, files: Sequence[str], results: Comparison) -> None:
    """`files` are the names of the log and, if there is one, the validation log."""
    log = results.log
    sections = [
        _layer_section(results),
        _torque_section(results, files),
        _error_section(results, files[-1]),
        _parameter_section(results),
        _calibration_section(results),
        _status_section(results),
    ]
    subtitle = f"Robot {results.robot.model.name}; {len(log.time)} rows"
    subtitle += "" if (np.diff(log.time) == 1).all() else f" over {log._clock[-1]:.4g} s"
    facts = _facts(results, files)
    write_page(path, results.summary, title=files[0], subtitle=subtitle, facts=facts, sections=sections)


def _number(value: float, factor: float = 1.0, digits: int = 3) -> str:
    return (
        f"{round(value * factor, 9 if factor == 1 else 4) + 0.0:.{digits}g}" if math.isfinite(value) else "\N{EN DASH}"
    )


def _is_doubted(results: Comparison) -> bool:
    return any(finding.code == "doubtful_model" for finding in results.summary.findings)


def _left_out(files: Sequence[str]) -> str:
    return files[1] if files[1:] else "the last third"


def _facts(results: Comparison, files: Sequence[str]) -> list[Fact]:
    metrics, found, facts = results.summary.metrics, results.identification, []
    if results.after:
        where = f"on {_left_out(files)}" if found else f"on {files[-1]}"
        facts.append(Fact("Torque error as given", f"{_number(metrics['relative_error_before'], 100)}%", where))
    if found:
        total = len(found.parameters)
        facts += [
            Fact("As identified", f"{_number(metrics['relative_error'], 100)}%", f"on {_left_out(files)}, not fitted"),
            Fact("Parameters determined", f"{total - len(found.undetermined)} of {total}", f"identify: {found.what}"),
        ]
        if found.payload is not None and not _is_doubted(results):
            facts.append(
                Fact("Payload", f"{metrics['payload']:.4g} kg", f"standard error {found.payload_error:.2g} kg")
            )
    if layers := results.layers:
        facts.append(
            Fact("Layer to blame", layers.blamed or "none", "furthest past its tolerance" * bool(layers.blamed))
        )
    if calibration := results.calibration:
        before, after = (_number(sizes[0], 1000) for sizes in (calibration.before, calibration.after))
        facts.append(Fact("Tool error, calibrated", f"{after} mm", f"RMS; {before} mm as given"))
    if results.after:
        facts.append(Fact("Smoothing", f"{results.after.cutoff:g} Hz", "Butterworth, without lag"))
    return facts


def _units(results: Comparison) -> list[str]:
    return [
        "N m" if coordinate.kind is Kind.ROTATIONAL else "N"
        for coordinate in results.robot.model.structure.layout.positions
    ]


def _layer_section(results: Comparison) -> Section:
    if not (found := results.layers):
        return Section("Layers")
    table = [["Layer", "Tool position, mm", "Tool angle, mrad", "Torque, %", "Times its tolerance", ""]]
    for name, layer in found.layers.items():
        state = "not checked" if math.isnan(layer.excess) else "at fault" if layer.excess > 1 else "within tolerance"
        sizes = (
            _number(layer.position, 1000),
            _number(layer.angle, 1000),
            _number(layer.torque, 100),
            _number(layer.excess),
        )
        table.append([name, *sizes, state])
    charts = []
    for title, unit, part in (("Tool position", "mm", slice(3)), ("Tool angle", "mrad", slice(3, 6))):
        time, curves = results.log._clock, []
        for (name, layer), colour in zip(found.layers.items(), COLOURS, strict=False):
            size = 1000 * np.linalg.norm(layer.tool_error[:, part], axis=1)
            if (seen := ~np.isnan(size)).any():
                curves.append(Curve(name, colour, np.interp(time, time[seen], size[seen], np.nan, np.nan)))
        charts += [LineChart(title, unit, time, curves, wide=True)] * bool(curves)
    text = (
        "The error of the robot as given, RMS. Geometry: the measured tool against the measured joints. "
        "Trajectory: "
        "the desired joints against the desired tool and the limits. Model: measured against predicted torque, and the "
        "tracking error that follows from it. Control: the other tracking error, and measured against commanded torque."
    )
    return Section("Layers", text, charts, table)


def _torque_section(results: Comparison, files: Sequence[str]) -> Section:
    before, after, found = results.before, results.after, results.identification
    if not before or not after:
        return Section("Torques")
    time, charts = after.time - after.time[0], []
    scored = (found.before, found.after) if found else (before,)
    table = [["Joint", "Measured, RMS", "Error as given", *["Error as identified"] * bool(found), "Saturated samples"]]
    for joint, (name, unit) in enumerate(zip(results.robot.drives.names, _units(results), strict=True)):
        curves = [
            Curve("as given", ORANGE, before.predicted[:, joint], width=1),
            Curve("measured", INK, _bridged(after, joint), width=1.4),
            *[Curve("as identified", BLUE, after.predicted[:, joint], width=1.4)] * bool(found),
        ]
        spans = [(time[a], time[b - 1]) for a, b in runs(after.saturated[:, joint])[:_MOST_SPANS]]
        charts.append(LineChart(name, unit, time, curves, shaded=spans, wide=True))
        seen = scored[0].measured[~np.isnan(scored[0].measured[:, joint]), joint]
        sizes = [
            np.sqrt(np.mean(seen**2)) if len(seen) else np.nan,
            *(comparison.rms_error[joint] for comparison in scored),
        ]
        table.append([f"{name}, {unit}", *map(_number, sizes), str(after.saturated[:, joint].sum())])
    text = (
        f"Of {files[-1]}, from its start; the measured torque is filtered. Saturated samples are shaded, and count "
        "nowhere. The errors are taken after the predictions have passed the same filter."
    )
    if found:
        text += f" The table scores on {_left_out(files)}, with a fit that has not seen it."
        text += " The curves are those of the fit to the whole log." * (len(files) == 1)
    return Section("Torques", text, table=table, parts=[Section("In time", charts=charts)])


def _bridged(comparison: TorqueComparison, joint: int) -> np.ndarray:
    """A torque that is logged in only some of the rows still needs a line."""
    values = comparison.measured[:, joint]
    if not (seen := ~np.isnan(values)).any():
        return values
    line = np.interp(comparison.time, comparison.time[seen], values[seen], np.nan, np.nan)
    return np.where(comparison.saturated[:, joint], np.nan, line)


def _error_section(results: Comparison, file: str) -> Section:
    before, after, names = results.before, results.after, results.robot.drives.names
    if not before or not after:
        return Section("Where the errors are")

    def table(groups: Sequence[ErrorGroup]) -> list[list[str]]:
        rows = [
            [
                name,
                *(
                    f"{_number(group.mean[n], digits=2)} ({_number(group.rms[n], digits=2)})" if group.count[n] else ""
                    for group in groups
                ),
            ]
            for n, name in enumerate(names)
        ]
        return [["Joint", *(group.label for group in groups)], *rows]

    parts = []
    for kind, groups in before.groups.items():
        fitted = [Section("As identified", table=table(after.groups[kind]), folded=True)] * bool(results.identification)
        parts.append(
            Section(
                f"By {kind}", _GROUPINGS[kind], table=table(groups) if groups else (), parts=fitted if groups else ()
            )
        )
    text = f"Measured less predicted torque in {file}, of the robot as given: the mean, and in brackets the RMS."
    return Section("Where the errors are", text, parts=parts)


def _with_error(parameter: Parameter) -> str:
    doubt = "" if parameter.determined else " ?"
    return f"{_number(parameter.value)} ± {_number(parameter.standard_error, digits=2)}{doubt}"


def _matrix(first: str, parameters: Sequence[Parameter]) -> list[list[str]]:
    """One row an owner, and one column a kind."""
    cells = {(parameter.owner, parameter.name): _with_error(parameter) for parameter in parameters}
    owners, kinds = (list(dict.fromkeys(key[n] for key in cells)) for n in (0, 1))
    units = (
        _UNITS.get(kind.removesuffix("_backward").removesuffix("_mean").removeprefix("motor_"), "kg m²")
        for kind in kinds
    )
    header = [first, *(f"{kind.replace('_', ' ')}, {unit}" for kind, unit in zip(kinds, units, strict=True))]
    return [header, *([owner, *(cells.get((owner, kind), "") for kind in kinds)] for owner in owners)]


def _parameter_section(results: Comparison) -> Section:
    if not (found := results.identification):
        return Section("Identified model")
    start = next(
        (at for at, parameter in enumerate(found.parameters) if parameter.name == "mass"), len(found.parameters)
    )
    unknown: dict[str, list[str]] = {}
    for combination in found.undetermined:
        unknown.setdefault(combination.owner, []).append(combination.name)
    drives = (
        "A log tells the mean of the two directions' dry friction far better than either, or than the offset. For a "
        "sliding joint, read N and m."
    )
    bodies = "Mass, mass times centre, and inertia, about each link's origin; the payload's about its frame."
    parts = [
        Section("Drives", drives, table=_matrix("Joint", found.parameters[:start])),
        Section("Bodies", bodies, table=_matrix("Body", found.parameters[start:])),
        Section(
            "What the log cannot identify",
            "These act only together with others, or hardly at all. The model may predict like motions well all the "
            "same, but do not read their values as measurements.",
            table=[["Of", "Parameters"], *([owner, ", ".join(names)] for owner, names in unknown.items())],
        ),
    ]
    text = (
        "Each value with its standard error; a question mark means that the log does not determine it. No friction is "
        "negative, and each inertia is that of a possible body. "
    )
    text += (
        "Read the warnings above before you use it."
        if _is_doubted(results)
        else "To plan with it, give identified.toml as the robot."
    )
    return Section("Identified model", text, parts=parts)


def _calibration_section(results: Comparison) -> Section:
    if not (found := results.calibration):
        return Section("Calibration")
    table = [["Of", "Parameter", "Change, mm or mrad", "Standard error", ""]]
    for parameter in found.parameters:
        remarks = ["held"] * math.isnan(parameter.standard_error) + ["cannot be told from others"] * (
            not parameter.determined
        )
        sizes = (_number(parameter.value, 1000, 4), _number(parameter.standard_error, 1000, 2))
        table.append([parameter.owner, parameter.name.replace("_", " "), *sizes, "; ".join(remarks)])
    before, after = (
        f"{_number(distance, 1000)} mm" + f" and {_number(angle, 1000)} mrad" * math.isfinite(angle)
        for distance, angle in (found.before, found.after)
    )
    text = f"On the last third of the poses, a fit to the others takes the error from {before} to {after}, RMS."
    return Section("Calibration", text, table=table)


def _status_section(results: Comparison) -> Section:
    if results.log.status is None:
        return Section("Logged status")
    status, time = np.asarray(results.log.status), results.log._clock
    counts = list(status_counts(status).items())[:100]
    rows = [[kind, str(count), *(f"{at:.6g}" for at in time[status == kind][[0, -1]])] for kind, count in counts]
    chart = LineChart(
        "Rows without the usual status",
        "",
        time,
        [Curve("unusual", GREY, np.where(np.isin(status, ["", *dict(counts[:1])]), 0.0, 1.0))],
        wide=True,
    )
    return Section(
        "Logged status", charts=[chart] * (len(rows) > 1), table=[["Status", "Rows", "First, s", "Last, s"], *rows]
    )
