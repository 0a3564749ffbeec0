"""The main job: from a model, markers and ground forces to joint angles and net joint moments."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, TypeVar

import numpy as np

from ..base.export import data_frame
from ..base.findings import Finding, Severity, info, warn
from ..biomech.feet import find_feet
from ..biomech.gait import Gait, describe_gait
from ..biomech.moments import JointMoments, solve_moments
from ..biomech.plates import Contact, assign_plates
from ..biomech.residuals import residual_metrics
from ..ik.marker_fit import CoordinateTask, MarkerFit
from ..ik.markers import fit_markers
from ..io.files import PathLike, as_path, protect_inputs
from ..model.model import Model
from ..numerics.splines import sample_times
from ..report.analysis import write_analysis_report
from ..report.summary import Summary, summarize, write_summary
from ..report.tables import TABLES, write_tables
from .scale import ScaledModel, scale_model
from .settings import Settings, gather_settings
from .trial_inputs import TrialInputs, read_inputs

_Result = TypeVar("_Result", MarkerFit, JointMoments)


@dataclass(frozen=True, eq=False)
class Analysis:
    model: Model  # The subject's.
    scaled: ScaledModel | None  # If the model was changed: scaled, or given markers or a mass.
    fit: MarkerFit
    moments: JointMoments
    contacts: tuple[Contact, ...]  # If they had to be assigned to feet.
    gait: Gait
    summary: Summary  # What summary.json holds: the verdict, all findings, metrics and settings.

    def to_pandas(self) -> Any:
        """As `JointMoments.to_pandas`, with the fit's unfiltered coordinates and its quality under "fit"."""
        fitted = {("fit", name): column for name, column in self.fit.to_pandas().items()}
        return data_frame("time", self.fit.time, {**self.moments.to_pandas(), **fitted})


def analyze(
    model: PathLike,
    trial: PathLike,
    *,
    out: PathLike | None = None,
    forces: PathLike | None = None,
    static: PathLike | None = None,
    markers: PathLike | None = None,
    mass: float | None = None,
    start: float | None = None,
    end: float | None = None,
    cutoff: float | None = None,
    up: str | None = None,
    subject: str | None = None,
    robust: bool | None = None,
    config: PathLike | Mapping[str, Any] | None = None,
) -> Analysis:
    """Do what `jointwise analyze` does.

    Args:
        model: An .osim file: already scaled, or generic if `static` is given.
        trial: A C3D, TRC or CSV file.
        out: The folder for the results. None writes nothing.
        forces: An external-loads XML, a force table or a C3D file; by default the trial's own plates.
        static: A standing trial. The model is then scaled on it and on `trial`.
        markers: An OpenSim marker-set file, for a model that has none.
        mass: kg, of the subject.
        start: s; the trial's own by default.
        end: s.
        cutoff: Hz, of the filter for motion and forces; 6 by default.
        up: The laboratory's up axis, such as "z" or "-y"; by default found from the data.
        subject: Which of several subjects in a file, by the prefix of its labels.
        robust: Fit with `Estimator.robust()`, for trials with swapped or spiked markers.
        config: A TOML file, an earlier summary.json, or a mapping of settings. The arguments above override it.
    """
    files = {"forces": forces, "static": static, "markers": markers}
    choices = {
        "mass": mass,
        "start": start,
        "end": end,
        "cutoff": cutoff,
        "up": up,
        "subject": subject,
        "robust": robust,
    }
    settings, config_path = gather_settings(config, files | choices)
    model_path, trial_path, folder = as_path(model), as_path(trial), None if out is None else as_path(out)
    inputs = read_inputs(model_path, trial_path, settings)
    inputs.paths += filter(None, [config_path])
    scales = bool(settings.static) if settings.scale is None else settings.scale
    changes_model = scales or settings.markers or settings.mass is not None
    if folder:
        names = [*TABLES, "report.html", "summary.json", *["model.osim"] * bool(changes_model)]
        protect_inputs((folder / name for name in names), inputs.paths)

    if folder and not changes_model and (old := folder / "model.osim").exists() and not old.samefile(model_path):
        inputs.findings.append(
            warn("stale_model", f"{old} is from an earlier run, and does not belong to these results.")
        )
    if inputs.weighed and settings.mass is None and scales:
        settings = replace(settings, mass=round(inputs.weighed, 2))
        inputs.findings.append(
            info("mass_weighed", f"The static trial's plates give a mass of {settings.mass:g} kg.", settings.mass, "kg")
        )

    scaled = None
    if changes_model:
        static_trial, motions = (inputs.static, [inputs.markers]) if scales else (None, [])
        scaled = scale_model(
            model_path, static_trial, motions, mass=settings.mass, marker_set=settings.markers, weights=settings.weights
        )
    analysis = _solve(scaled.model if scaled else inputs.model, scaled, inputs, settings, scales)
    if folder:
        if scaled:
            scaled.write(folder / "model.osim")
        write_tables(folder, analysis.model, analysis.fit, analysis.moments, analysis.gait)
        write_analysis_report(
            folder / "report.html",
            trial_path.name,
            analysis.model,
            analysis.fit,
            analysis.moments,
            analysis.gait,
            analysis.summary,
        )
        write_summary(folder / "summary.json", analysis.summary)
    return analysis


def _solve(model: Model, scaled: ScaledModel | None, inputs: TrialInputs, settings: Settings, scales: bool) -> Analysis:
    tasks = [CoordinateTask(n, task["target"], task["weight"]) for n, task in (settings.coordinate_tasks or {}).items()]
    fit = fit_markers(
        model,
        inputs.markers,
        settings.weights,
        tasks=tasks,
        free_heading=settings.free_heading,
        estimator=settings.estimator(),
        orientations=inputs.orientations,
        tracking=inputs.tracking,
    )
    del inputs.markers  # The largest array of a long trial.
    q = np.where(np.isnan(fit.q).any(axis=1, keepdims=True) | fit.converged[:, None], fit.q, np.nan)
    q[:, [name in fit.ambiguous_names for name in fit.coordinate_names]] = np.nan

    clock = sample_times(fit.time)
    feet = find_feet(model, clock, q)
    plates = assign_plates(
        model, feet, clock, inputs.plates, settings.force_threshold, settings.plates or {}, settings.remove_baselines
    )
    forces = [*inputs.forces, *plates.forces] if inputs.forces or inputs.plates else None
    moments = solve_moments(
        model,
        fit.time,
        q,
        forces,
        settings.cutoff,
        settings.force_threshold,
        settings.assume_no_contact,
        feet,
        plates.reasons,
    )
    first, last = fit.time[inputs.rows][[0, -1]].tolist()
    gait = describe_gait(
        model, feet, fit.q, moments, forces or [], settings.force_threshold, inputs.events, first, last
    )
    fit, moments = _cropped(fit, inputs.rows), _cropped(moments, inputs.rows)

    findings = [
        *model.findings,
        *inputs.findings,
        *(scaled.findings if scaled else ()),
        *fit.findings,
        *plates.findings,
        *moments.findings,
    ]
    if inputs.weighed and abs(excess := model.total_mass - inputs.weighed) > 0.05 * inputs.weighed:
        message = (
            f"The model has {model.total_mass:.1f} kg, but the static trial's plates give {inputs.weighed:.1f} kg. "
            "Check --mass."
        )
        findings.append(warn("mass_mismatch", message, excess, "kg"))
    if not fit.converged.any() and not np.isfinite(moments.tau).any():
        findings.append(Finding("no_valid_frame", Severity.FAIL, "No frame could be fitted."))
    metrics = (
        _fit_metrics(model, fit) | {"frames_valid": int(moments.valid.sum())} | residual_metrics(model, moments.tau)
    )
    metrics["contacts"] = [asdict(contact) for contact in plates.contacts]
    metrics["gait_cycles"] = {foot: len(spans) for foot, spans in gait.strides.items()}
    if scaled and scales:
        metrics["scale_factors"] = {body: factors.tolist() for body, factors in scaled.factors.items()}
        metrics["marker_moves"] = {name: move.tolist() for name, move in scaled.marker_moves.items()}
    weights = settings.weights or dict.fromkeys(fit.marker_names, 1.0)
    recorded = settings.as_recorded(start=first, end=last, up=inputs.up, scale=scales, weights=weights)
    return Analysis(
        model, scaled, fit, moments, tuple(plates.contacts), gait, summarize(inputs.paths, recorded, metrics, findings)
    )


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
