"""The steps of `analyze` between reading and writing."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

import numpy as np

from ...base.arrays import Flags, Floats
from ...base.errors import listing
from ...base.findings import Finding, Severity, info, warn
from ...base.trial import ExternalForce, ExternalLoads, MarkerData
from ...ik.markers.fit import fit_markers
from ...ik.markers.gain import LinearFit
from ...ik.markers.result import MarkerFit, unsolved
from ...ik.markers.uncertainty import judge_observability
from ...model.model import Model
from ...numerics.signals.splines import sample_times
from ...report.summary import summarize
from ..clinic.gait import describe_gait
from ..diagnosis import CORRECTABLE, Diagnosis, diagnose
from ..lab.feet import Foot, find_feet
from ..lab.plates import Assignment, assign_plates
from ..lab.subject_mass import check_weighed_mass
from ..lab.validity import Validity, with_spoilt
from ..moments.net import FEWEST_FRAMES, JointMoments, near_ends, solve_moments
from ..moments.root_residuals import root_residuals
from ..moments.sensitivity import smoothing_sensitivity
from ..trial.results import TrialResults
from ..uncertainty.bands import error_bands
from ..uncertainty.error_sources import load_at
from .estimate import NOT_REDUCED, estimate_moments, of_angles_alone, with_offer, withheld
from .forward import add_forward_check
from .inputs import TrialInputs
from .metrics import trial_metrics
from .muscles import add_control, add_muscles
from .reduction import reduce_trial
from .settings import Settings

Progress = Callable[[str], object]
MODEL_CORRECTIONS = frozenset({"marker_bias", "mass_mismatch", "mass_centre_offset"})
_Result = TypeVar("_Result", MarkerFit, JointMoments, ExternalForce)


@dataclass(frozen=True, eq=False)
class _Trial:
    """Data that has been fitted and diagnosed."""

    model: Model
    markers: MarkerData
    fit: MarkerFit
    q: Floats  # NaN where the fit is not to be used, and without the error of faulty markers.
    misled: Flags  # The entries of q that had such an error. They only keep the filter steady, and are withheld.
    feet: list[Foot]
    plates: Assignment
    forces: list[ExternalForce] | None
    diagnosis: Diagnosis


def solve_trial(
    model: Model, inputs: TrialInputs, settings: Settings, metrics: dict[str, Any], progress: Progress
) -> TrialResults:
    """`metrics` are those of the steps before."""
    trial = _examine(model, inputs.markers, inputs, settings, progress)
    asked = [f for f in trial.diagnosis.findings if f.code in settings.correct and f.severity is Severity.WARN]
    unsettled = _unsettled(trial.diagnosis, settings)
    corrected = [finding for finding in asked if finding.code not in unsettled]
    if corrected:
        metrics = metrics | {"before_correction": trial.diagnosis.metrics}
        trial = _correct(trial, {finding.code for finding in corrected}, inputs, settings, progress)
    model, markers, fit, forces = trial.model, trial.markers, trial.fit, trial.forces or []
    rows, cutoff, threshold = inputs.rows, inputs.cutoff, settings.force_threshold

    estimate: ExternalLoads | None = None
    if settings.estimate_forces and len(fit.time) >= FEWEST_FRAMES:
        progress("Estimating the ground forces")
        estimate, moments = estimate_moments(model, fit.time, trial.q, trial.misled, cutoff, settings)
    else:
        progress("Finding the moments")
        moments = solve_moments(
            model,
            fit.time,
            trial.q,
            trial.forces,
            cutoff,
            threshold,
            settings.assume_no_contact,
            trial.feet,
            with_spoilt(trial.plates.reasons, trial.feet, sample_times(fit.time), trial.diagnosis._spoilt),
            settings.smoothing,
            rows,
            trial.misled,
        )
    if (is_near := near_ends(fit.time, cutoff)).mean() > 0.5:  # The finding too_short says so.
        moments = replace(
            moments,
            tau=np.where(is_near[:, None], np.nan, moments.tau),
            validity=np.where(is_near, np.array(Validity.POSE_GAP, object), moments.validity),
        )
    measured = withheld(moments) if estimate else moments
    first, last = fit.time[rows][[0, -1]].tolist()
    shown = np.where(trial.misled, np.nan, trial.q)
    gait = describe_gait(
        model,
        trial.feet,
        shown,
        moments,
        [] if trial.diagnosis._spoilt else forces,
        threshold,
        inputs.events,
        first,
        last,
    )
    residuals = root_residuals(model, measured, rows=rows)
    progress("Trying other smoothing")
    sensitivity = smoothing_sensitivity(model, trial.q, measured, forces, rows=rows)
    findings = [*model.findings, *inputs.findings, *fit.findings, *trial.plates.findings, *moments.findings]
    findings += [*sensitivity.findings, *check_weighed_mass(model, inputs.weighed)]
    if residuals and not any(finding.code == "large_residual" for finding in findings):
        findings += residuals.findings
    offered = [f for f in trial.diagnosis.findings if f.severity is Severity.WARN and f.code in CORRECTABLE]
    offered = [finding for finding in offered if finding.code not in _unsettled(trial.diagnosis, settings)]
    findings = [
        replace(f, message=f"{f.message} Or use --correct {f.code}.")
        if f in offered and f.code not in settings.correct
        else f
        for f in trial.diagnosis.merged(with_offer(findings))
    ]
    findings += [info("corrected", f"Corrected on request: {f.message}", f.value, f.unit) for f in corrected]
    findings += [
        warn("not_corrected", f"{code} is not corrected, since the data does not settle it: {unsettled[code]}.")
        for code in dict.fromkeys(finding.code for finding in asked if finding not in corrected)
    ]
    if misled := trial.diagnosis._misled:
        names = listing(dict.fromkeys(model.coordinate_names[at] for part in misled for at in part.columns))
        frames = int(trial.misled.any(axis=1).sum())
        message = f"Faulty markers move {names} by over 5 degrees or 2 cm, so these are withheld in {frames} frames."
        findings.append(info("angles_withheld", message, frames, "frames"))

    bands = reduction = None
    if settings.bands:
        progress("Drawing the error bands")
        bands = error_bands(
            model,
            markers,
            fit,
            measured,
            forces,
            settings.error_sources(),
            draws=settings.draws,
            seed=settings.seed,
            budget=settings.band_budget,
            rows=rows,
        )
        bands = of_angles_alone(bands) if estimate else bands
        findings += bands.findings
    else:
        findings += judge_observability(LinearFit(model, markers, fit), np.arange(len(fit.time))[rows]).findings
    if settings.reduce_residuals and estimate:
        findings.append(NOT_REDUCED)
    elif settings.reduce_residuals:
        progress("Reducing the residuals")
        reduction, remarks = reduce_trial(
            model,
            markers,
            fit,
            moments,
            trial.forces,
            rows=rows,
            cutoff=cutoff,
            threshold=threshold,
            weights=settings.weights,
            tasks=settings.tasks(),
            free_heading=settings.free_heading,
            orientations=inputs.orientations,
            tracking=inputs.tracking,
        )
        findings += remarks

    ends, fit, moments = (
        near_ends(fit.time, cutoff)[rows],
        _cropped(replace(fit, q=shown), rows),
        _cropped(moments, rows),
    )
    if not fit.converged.any() and not np.isfinite(moments.tau).any():
        findings.append(Finding("no_valid_frame", Severity.FAIL, "No frame could be fitted."))
    recorded = settings.as_recorded(
        start=first,
        end=last,
        up=inputs.up,
        cutoff=cutoff,
        draws=bands.draws if bands else settings.draws,
        weights=settings.weights or dict.fromkeys(fit.marker_names, 1.0),
    )
    summary = summarize(inputs.paths, recorded, {}, findings)
    results = TrialResults(
        model,
        markers,
        fit,
        moments,
        ends,
        tuple(trial.plates.contacts),
        gait,
        bands,
        sensitivity,
        residuals,
        trial.diagnosis,
        reduction,
        estimate and replace(estimate, forces=tuple(_cropped(force, rows) for force in estimate.forces)),
        summary,
    )
    metrics = metrics | {"cutoff_from_data": settings.cutoff is None, "corrected": sorted({f.code for f in corrected})}
    results = replace(results, summary=replace(summary, metrics=trial_metrics(results) | metrics))
    if settings.muscles:
        progress("Sharing the moments among the muscles")
        results = add_muscles(results, forces, settings)
    if settings.wants_control:
        progress("Finding the excitations")
        results = add_control(results, forces, trial.fit, inputs, settings)
    if settings.muscles if settings.forward_check is None else settings.forward_check:
        progress("Checking the result forwards")
        results = add_forward_check(results, forces, settings.forward_longest)
    return results


def _examine(
    model: Model,
    markers: MarkerData,
    inputs: TrialInputs,
    settings: Settings,
    progress: Progress,
    given: tuple[Assignment, list[ExternalForce] | None] | None = None,
) -> _Trial:
    """`given` takes the place of the inputs' plates and forces."""
    progress("Fitting the markers")
    fit = fit_markers(
        model,
        markers,
        settings.weights,
        tasks=settings.tasks(),
        free_heading=settings.free_heading,
        estimator=settings.estimator(),
        orientations=inputs.orientations,
        tracking=inputs.tracking,
    )
    q = np.where(unsolved(fit)[:, None], np.nan, fit.q)
    q[:, [name in fit.ambiguous_names for name in fit.coordinate_names]] = np.nan
    clock = sample_times(fit.time)
    feet = find_feet(model, clock, q)
    if given:
        plates, forces = given
    else:
        plates = assign_plates(
            model,
            feet,
            clock,
            inputs.plates,
            settings.force_threshold,
            settings.plates or {},
            settings.remove_baselines,
        )
        forces = [*inputs.forces, *plates.forces] if inputs.forces or inputs.plates else None
    progress("Looking for faults")
    diagnosis = diagnose(
        model,
        markers,
        fit,
        forces,
        weights=settings.weights,
        contacts=plates.contacts,
        force_threshold=settings.force_threshold,
        assume_no_contact=settings.assume_no_contact,
        rows=inputs.rows,
        first_frame=inputs.first_frame,
    )
    misled = np.zeros(q.shape, bool)
    for span, columns, error in diagnosis._misled:
        q[span, columns], misled[span, columns] = q[span, columns] - error, True
    return _Trial(model, markers, fit, q, misled, feet, plates, forces, diagnosis)


def _unsettled(diagnosis: Diagnosis, settings: Settings) -> dict[str, str]:
    cause = "the mass was given, and a wrong gain of the plates, a support or a carried load looks the same"
    return diagnosis.unsettled | ({} if settings.mass is None else {"mass_mismatch": cause})


def _correct(trial: _Trial, codes: set[str], inputs: TrialInputs, settings: Settings, progress: Progress) -> _Trial:
    found, plates = trial.diagnosis, trial.plates
    if "force_time_offset" in codes:
        delay = found.metrics["force_time_offset"]
        plates = replace(
            plates, contacts=[replace(c, start=c.start - delay, end=c.end - delay) for c in plates.contacts]
        )
    forces = trial.forces and found.correct_forces(trial.forces, codes)
    model = found.correct_model(trial.model, codes) if codes & MODEL_CORRECTIONS else trial.model
    return _examine(model, found.correct_markers(trial.markers, codes), inputs, settings, progress, (plates, forces))


def _cropped(result: _Result, rows: slice) -> _Result:
    values = {field.name: getattr(result, field.name) for field in fields(result)}
    changes: dict[str, Any] = {name: value[rows] for name, value in values.items() if isinstance(value, np.ndarray)}
    if isinstance(result, JointMoments):
        changes["loads"] = tuple(load_at(load, rows) for load in result.loads)
    return replace(result, **changes)
