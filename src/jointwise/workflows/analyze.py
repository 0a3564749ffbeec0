"""The main job: from a scaled model, markers and ground forces to joint angles and net joint moments."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..base.errors import InputError, ModelError
from ..base.findings import Finding, Severity
from ..base.trial import ExternalForce, MarkerData
from ..biomech.load_checks import check_load
from ..biomech.moments import JointMoments, solve_moments
from ..biomech.residuals import residual_metrics
from ..ik.marker_fit import CoordinateTask, MarkerFit
from ..ik.markers import fit_markers
from ..io.external_loads import read_external_loads
from ..io.files import PathLike, as_path, protect_inputs
from ..io.models import read_model
from ..io.motion import coordinates_table, moments_table
from ..io.storage import write_table
from ..io.trc import read_trc
from ..model.model import Model
from ..report.analysis import write_analysis_report
from ..report.summary import Summary, summarize, write_summary
from .context import blaming
from .settings import Settings, gather_settings

OUTPUTS = ("coordinates.mot", "moments.sto", "report.html", "summary.json")
_Result = TypeVar("_Result", MarkerFit, JointMoments)


@dataclass(frozen=True, eq=False)
class Analysis:
    model: Model
    fit: MarkerFit
    moments: JointMoments
    summary: Summary  # What summary.json holds: the verdict, all findings, metrics and settings.


def analyze(
    model: PathLike,
    trial: PathLike,
    *,
    out: PathLike | None = None,
    forces: PathLike | None = None,
    start: float | None = None,
    end: float | None = None,
    cutoff: float | None = None,
    config: PathLike | Mapping[str, Any] | None = None,
) -> Analysis:
    """Do what `jointwise analyze` does.

    Args:
        model: A scaled .osim file with markers.
        trial: A TRC file.
        out: The folder for coordinates.mot, moments.sto, summary.json and report.html. None writes nothing.
        forces: An external-loads XML file.
        start: s; the trial's own by default.
        end: s.
        cutoff: Hz, of the filter for motion and forces; 6 by default.
        config: A TOML file, an earlier summary.json, or a mapping of settings. The arguments above override it.
    """
    settings, inputs = gather_settings(config, {"forces": forces, "start": start, "end": end, "cutoff": cutoff})
    trial_path = as_path(trial)
    skeleton = read_model(model)
    if not skeleton.marker_names:
        raise ModelError(
            "the model has no markers, so there is no marker in common with the trial",
            "Use the scaled model, with its markers placed.",
            path=as_path(model),
        )
    markers = read_trc(trial_path)
    findings = [*skeleton.findings, *markers.findings]
    inputs = [*skeleton._description.paths, trial_path, *inputs]
    with blaming(trial_path):
        markers, rows = _window(markers, settings)
    first, last = markers.time[rows][[0, -1]].tolist()
    measured = _forces(skeleton, settings, first, last, findings, inputs)
    outputs = [] if out is None else [as_path(out) / name for name in OUTPUTS]
    protect_inputs(outputs, inputs)

    tasks = [
        CoordinateTask(name, task["target"], task["weight"]) for name, task in (settings.coordinate_tasks or {}).items()
    ]
    with blaming(trial_path):
        fit = fit_markers(skeleton, markers, settings.weights, tasks=tasks, free_heading=settings.free_heading)
    del markers  # The largest array of a long trial.
    with blaming(Path(settings.forces) if settings.forces else None):
        q = np.where(np.isnan(fit.q).any(axis=1, keepdims=True) | fit.converged[:, None], fit.q, np.nan)
        q[:, [name in fit.ambiguous_names for name in fit.coordinate_names]] = np.nan
        moments = solve_moments(
            skeleton, fit.time, q, measured, settings.cutoff, settings.force_threshold, settings.assume_no_contact
        )
    fit, moments = _cropped(fit, rows), _cropped(moments, rows)

    metrics = residual_metrics(skeleton, moments.tau)
    findings += [*fit.findings, *moments.findings]
    if not fit.converged.any() and not np.isfinite(moments.tau).any():
        findings.append(Finding("no_valid_frame", Severity.FAIL, "No frame could be fitted."))
    used = replace(
        settings,
        forces=settings.forces and str(Path(settings.forces).absolute()),
        start=first,
        end=last,
        weights=settings.weights or dict.fromkeys(fit.marker_names, 1.0),
        coordinate_tasks=settings.coordinate_tasks or {},
    )
    summary = summarize(inputs, asdict(used), _fit_metrics(skeleton, fit) | metrics, findings)
    if outputs:
        write_table(outputs[0], coordinates_table(skeleton, fit.time, fit.q), "Coordinates")
        write_table(outputs[1], moments_table(skeleton, fit.time, moments.tau), "Inverse Dynamics Generalized Forces")
        write_analysis_report(outputs[2], trial_path.name, skeleton, fit, moments, summary)
        write_summary(outputs[3], summary)
    return Analysis(skeleton, fit, moments, summary)


def _window(markers: MarkerData, settings: Settings) -> tuple[MarkerData, slice]:
    """The frames to work on, and those among them that were asked for. The others give the filter both its sides."""
    time = markers.time
    start, end = (
        time[0] if settings.start is None else settings.start,
        time[-1] if settings.end is None else settings.end,
    )
    first, stop = int(np.searchsorted(time, start - 1e-9)), int(np.searchsorted(time, end + 1e-9))
    if first >= stop:
        raise InputError(
            f"no frame lies from {start:g} to {end:g} s; the trial runs from {time[0]:g} to {time[-1]:g} s",
            "Correct the start or the end.",
        )
    margin = 2 / settings.cutoff
    low, high = np.searchsorted(time, [time[first] - margin, time[stop - 1] + margin]).tolist()
    high = max(high, stop)
    if high - low < len(time):
        markers = MarkerData(time[low:high], markers.names, markers.positions[low:high])
    return markers, slice(first - low, stop - low)


def _forces(
    model: Model, settings: Settings, start: float, end: float, findings: list[Finding], inputs: list[Path]
) -> list[ExternalForce]:
    if settings.forces is None:
        return []
    path = Path(settings.forces)
    if path.suffix.lower() in (".mot", ".sto"):
        raise InputError(
            "a force table does not say which body each force acts on",
            "Give the external-loads XML that names it.",
            path=path,
        )
    loads = read_external_loads(path)
    findings += loads.findings
    inputs += loads.paths
    with blaming(path):
        for force in loads.forces:
            check_load(model, force, start, end)
    per_metre, per_newton_metre = (
        1000 if unit.endswith("mm") else 1 for unit in (settings.point_unit, settings.torque_unit)
    )
    return [
        replace(force, point=force.point / per_metre, torque=force.torque / per_newton_metre) for force in loads.forces
    ]


def _cropped(result: _Result, rows: slice) -> _Result:
    values = {field.name: getattr(result, field.name) for field in fields(result)}
    changes: dict[str, Any] = {name: value[rows] for name, value in values.items() if isinstance(value, np.ndarray)}
    if isinstance(result, JointMoments):
        changes["loads"] = tuple(
            replace(load, force=np.asarray(load.force)[rows], torque=np.asarray(load.torque)[rows])
            for load in result.loads
        )
    return replace(result, **changes)


def _fit_metrics(model: Model, fit: MarkerFit) -> dict[str, Any]:
    seen = ~np.isnan(fit.distance)
    with np.errstate(invalid="ignore"):
        by_marker = np.sqrt(np.sum(fit.distance**2, axis=0, where=seen) / seen.sum(axis=0))
        mean = np.sum(fit.rms, where=seen.any(axis=1)) / seen.any(axis=1).sum()
    return {
        "frames": len(fit.time),
        "frames_converged": int(fit.converged.sum()),
        "model_mass": model.total_mass,
        "marker_rms": float(mean),
        "marker_max": float(np.fmax.reduce(fit.distance, axis=None)),
        "marker_rms_by_name": dict(zip(fit.marker_names, by_marker.tolist(), strict=True)),
    }
