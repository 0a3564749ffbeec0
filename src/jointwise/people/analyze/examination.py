"""From the inputs to a `Trial`: the fit, the feet and plates, the diagnosis, and the corrections that are asked for."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ...base.arrays import Floats
from ...base.errors import listing
from ...base.findings import Finding, Severity, info, warn
from ...base.trial import ExternalForce, MarkerData
from ...ik.markers.fit import fit_markers, refit
from ...ik.markers.result import MarkerFit, unsolved
from ...model.model import Model
from ...numerics.signals.splines import sample_times
from ..diagnosis import CORRECTABLE, Diagnosis, diagnose
from ..lab.feet import Foot, find_feet, main_joints
from ..lab.plates import Assignment, assign_plates
from ..lab.validity import Validity
from ..trial.results import MODEL_CORRECTIONS
from ..trial.trial import Trial
from .inputs import TrialInputs
from .settings import Settings

_MORE_RANGE = np.radians(20)  # More than the hyperextension of nearly any knee.
Progress = Callable[[str], object]


def examine(
    model: Model, inputs: TrialInputs, settings: Settings, progress: Progress
) -> tuple[Trial, list[Finding], dict[str, Any]]:
    """The trial; and the findings and metrics of its corrections."""
    trial = _examine(model, inputs.markers, inputs, settings, progress)
    asked = [f for f in trial.diagnosis.findings if f.code in settings.correct and f.severity is Severity.WARN]
    unsettled = _unsettled(trial.diagnosis, settings)
    corrected = [finding for finding in asked if finding.code not in unsettled]
    metrics: dict[str, Any] = {"corrected": sorted({finding.code for finding in corrected})}
    if corrected:
        metrics["before_correction"] = trial.diagnosis.metrics
        trial = _correct(trial, set(metrics["corrected"]), inputs, settings, progress)
    findings = [info("corrected", f"Corrected on request: {f.message}", f.value, f.unit) for f in corrected]
    findings += [
        warn("not_corrected", f"{code} is not corrected, since the data does not settle it: {unsettled[code]}.")
        for code in dict.fromkeys(finding.code for finding in asked if finding not in corrected)
    ]
    if misled := trial.diagnosis.misled:
        names = listing(dict.fromkeys(model.coordinate_names[at] for part in misled for at in part.columns))
        frames = int(trial.misled.any(axis=1).sum())
        message = f"Faulty markers move {names} by over 5 degrees or 2 cm, so these are withheld in {frames} frames."
        findings.append(info("angles_withheld", message, frames, "frames"))
    return trial, findings, metrics


def with_offers(findings: list[Finding], diagnosis: Diagnosis, settings: Settings) -> list[Finding]:
    """The diagnosis merged in. Each finding that a flag would mend names that flag."""
    correctable = set(CORRECTABLE) - set(settings.correct) - _unsettled(diagnosis, settings).keys()
    offers = {
        f: f"--correct {f.code} corrects it."
        for f in diagnosis.findings
        if f.severity is Severity.WARN and f.code in correctable
    }
    for finding in [finding for finding in findings if finding.code == Validity.NO_FORCE_DATA][-1:]:
        offers[finding] = "Give --forces, or use --estimate-forces."
    return [replace(f, message=f"{f.message} {offers[f]}") if f in offers else f for f in diagnosis.merged(findings)]


def _examine(
    model: Model,
    markers: MarkerData,
    inputs: TrialInputs,
    settings: Settings,
    progress: Progress,
    given: tuple[Assignment, list[ExternalForce] | None] | None = None,
) -> Trial:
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
    clock = sample_times(fit.time)
    feet = find_feet(model, clock, q := _usable(fit))
    if settings.widen_ranges and (wider := _widened(model, fit, feet, markers)):
        model, fit = wider
        feet = find_feet(model, clock, q := _usable(fit))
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
        contacts=plates.contacts,
        force_threshold=settings.force_threshold,
        assume_no_contact=settings.assume_no_contact,
        rows=inputs.rows,
        first_frame=inputs.first_frame,
    )
    misled = np.zeros(q.shape, bool)
    for span, columns, error in diagnosis.misled:
        q[span, columns], misled[span, columns] = q[span, columns] - error, True
    unseen = {name for finding in fit.findings if finding.code == "unobserved" for name in finding.about}
    unseen &= main_joints(feet)
    misled[:, [name in unseen for name in fit.coordinate_names]] = True
    smoothing = inputs.cutoff, settings.smoothing, settings.force_threshold
    return Trial(model, markers, fit, q, misled, feet, plates, forces, diagnosis, inputs.rows, *smoothing)


def _usable(fit: MarkerFit) -> Floats:
    q = np.where(unsolved(fit)[:, None], np.nan, fit.q)
    q[:, [name in fit.ambiguous_names for name in fit.coordinate_names]] = np.nan
    return q


def _widened(model: Model, fit: MarkerFit, feet: list[Foot], markers: MarkerData) -> tuple[Model, MarkerFit] | None:
    """Fit again with more range at each limit that a leg reaches, as a hyperextended knee does."""
    main = main_joints(feet) & model.structure.angles.turning - set(model.locked_names)
    sides: dict[str, dict[str, float]] = {"lower": {}, "upper": {}}
    for at, name in enumerate(model.coordinate_names):
        for side, limit, sign in ("lower", model.lower[at], -1), ("upper", model.upper[at], 1):
            if name in main and (sign * (fit.q[fit.at_limit[:, at], at] - limit) > -1e-6).any():
                sides[side][name] = limit + sign * _MORE_RANGE
    if fit.estimator.limit_sigma or not (names := [*sides["lower"], *sides["upper"]]):
        return None
    wider = model.with_limits(**sides)
    again = refit(wider, markers, fit)
    beyond = float(np.degrees(np.nanmax(np.maximum(model.lower - again.q, again.q - model.upper))))
    message = f"The markers take {listing(dict.fromkeys(names))} up to {beyond:.0f} degrees past the model's range."
    return wider, replace(again, findings=(*again.findings, info("range_widened", message, beyond, "degrees")))


def _unsettled(diagnosis: Diagnosis, settings: Settings) -> dict[str, str]:
    cause = "the mass was given, and a wrong gain of the plates, a support or a carried load looks the same"
    return diagnosis.unsettled | ({} if settings.mass is None else {"mass_mismatch": cause})


def _correct(trial: Trial, codes: set[str], inputs: TrialInputs, settings: Settings, progress: Progress) -> Trial:
    found, plates = trial.diagnosis, trial.plates
    if "force_time_offset" in codes:
        delay = found.metrics["force_time_offset"]
        plates = replace(
            plates, contacts=[replace(c, start=c.start - delay, end=c.end - delay) for c in plates.contacts]
        )
    forces = trial.forces and found.correct_forces(trial.forces, codes)
    model = found.correct_model(trial.model, codes) if codes & MODEL_CORRECTIONS else trial.model
    return _examine(model, found.correct_markers(trial.markers, codes), inputs, settings, progress, (plates, forces))
