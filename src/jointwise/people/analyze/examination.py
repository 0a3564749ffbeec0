"""From the inputs to a `Trial`: the fit, the feet and plates, the diagnosis, and the corrections that are asked for."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ...base.arrays import Flags, Floats, thinned
from ...base.errors import listing
from ...base.findings import Finding, Severity, info, warn
from ...base.trial import ExternalForce, MarkerData
from ...ik.markers.fit import fit_markers, refit
from ...ik.markers.matching import match_markers
from ...ik.markers.result import MarkerFit, unsolved
from ...model.model import Model
from ...numerics.signals.splines import sample_times
from ..diagnosis import CORRECTABLE, Diagnosis, diagnose
from ..diagnosis.model_error import trunk_of
from ..lab.clock import gross_delay
from ..lab.feet import Foot, find_feet, main_joints, with_feet
from ..lab.plates import Assignment, assign_plates
from ..lab.validity import Validity
from ..trial.results import MODEL_CORRECTIONS
from ..trial.trial import Trial
from .inputs import TrialInputs
from .settings import Settings

# In a leg, more than the hyperextension of nearly any knee. Models give arms much less range than people have.
_MORE_LEG_RANGE, _MORE_RANGE = np.radians([20, 45])
Progress = Callable[[str], object]


def examine(
    model: Model, inputs: TrialInputs, settings: Settings, progress: Progress
) -> tuple[Trial, list[Finding], dict[str, Any]]:
    """The trial; and the findings and metrics of its corrections."""
    model = with_feet(model, settings.feet) if settings.feet else model
    trial = _examine(model, inputs.markers, inputs, settings, progress)
    asked = [f for f in trial.diagnosis.findings if f.code in settings.correct and f.severity is Severity.WARN]
    unsettled = _unsettled(trial.diagnosis, settings)
    corrected = [finding for finding in asked if finding.code not in unsettled]
    metrics: dict[str, Any] = {"corrected": sorted({finding.code for finding in corrected})}
    if corrected:
        metrics["before_correction"] = trial.diagnosis.metrics
        trial = _correct(model, trial, set(metrics["corrected"]), inputs, settings, progress)
    findings = [info("corrected", f"Corrected on request: {f.message}", f.value, f.unit) for f in corrected]
    findings += [
        warn("not_corrected", f"{code} is not corrected, since the data does not settle it: {unsettled[code]}.")
        for code in dict.fromkeys(finding.code for finding in asked if finding not in corrected)
    ]
    if misled := trial.diagnosis.misled:
        names = listing(dict.fromkeys(model.coordinate_names[at] for part in misled for at in part.columns))
        frames = sum(part.rows.stop - part.rows.start for part in misled)
        message = f"Faulty markers move {names} by more than a usual band, so these are withheld in {frames} frames."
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
        settings.weights or _default_weights(model, markers, settings.upper_body_weight or 1.0),
        tasks=settings.tasks(),
        free_heading=settings.free_heading,
        estimator=settings.estimator(),
        orientations=inputs.orientations,
        tracking=inputs.tracking,
    )
    clock = sample_times(fit.time)
    if settings.widen_ranges and fit.at_limit.any():
        model, fit = _widened(model, fit, markers)
    feet = find_feet(model, clock, q := _usable(fit))
    if given:
        plates, forces = given
    else:
        plates = _assigned(model, feet, clock, q, inputs, settings)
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
    misled, q = np.zeros(q.shape, bool), q.copy() if diagnosis.misled else q
    for span, columns, error in diagnosis.misled:
        q[span, columns], misled[span, columns] = q[span, columns] - error, True
    unseen = {name for finding in fit.findings if finding.code == "unobserved" for name in finding.about}
    unseen &= main_joints(feet)
    misled[:, [name in unseen for name in fit.coordinate_names]] = True
    clamped = _clamped(model, fit, feet) if settings.widen_ranges else np.zeros(q.shape, bool)
    smoothing = inputs.cutoff, settings.smoothing, settings.force_threshold
    return Trial(model, markers, fit, q, misled, clamped, feet, plates, forces, diagnosis, inputs.rows, *smoothing)


def _default_weights(model: Model, markers: MarkerData, upper: float) -> dict[str, float] | None:
    feet = [] if upper == 1 else find_feet(model, np.zeros(1), model.default_q[None])
    if not feet:
        return None
    lower = {body for foot in feet for body in foot.bodies}
    for joint in reversed(model.structure.joints):
        if joint.child in lower:
            lower.add(joint.parent)
    weights = dict.fromkeys(lower, 1.0)
    for joint in model.structure.joints:  # Head and arms need no weight to be fitted, and should not pull the trunk.
        is_far = joint.parent not in lower and (
            joint.parent == trunk_of(model).name or weights.get(joint.parent, 1) < upper
        )
        weights.setdefault(joint.child, upper**3 if is_far else upper)
    worn, matching = model.structure.description.markers, match_markers(model, markers, None)
    return {name: weights.get(worn[n].body, 1.0) for name, n in zip(matching.names, matching.indices, strict=True)}


def _assigned(
    model: Model, feet: list[Foot], clock: Floats, q: Floats, inputs: TrialInputs, settings: Settings
) -> Assignment:
    """Plates on a wrong clock go to the feet that really made their contacts. The clock is left to the diagnosis."""
    delay = gross_delay(model, clock, q.__getitem__, inputs.plates) if len(feet) > 1 else 0.0
    options = settings.force_threshold, settings.plates or {}, settings.remove_baselines
    return assign_plates(model, feet, clock + delay, inputs.plates, *options)


def _usable(fit: MarkerFit) -> Floats:
    if not unsolved(fit).any() and not fit.ambiguous_names:
        return fit.q
    q = np.where(unsolved(fit)[:, None], np.nan, fit.q)
    q[:, [name in fit.ambiguous_names for name in fit.coordinate_names]] = np.nan
    return q


def _widened(model: Model, fit: MarkerFit, markers: MarkerData) -> tuple[Model, MarkerFit]:
    """Fit again with more range at each limit that a joint reaches, as a hyperextended knee does."""
    few = thinned(len(fit.time))
    feet = find_feet(model, fit.time[few], _usable(fit)[few])
    angles, legs = model.structure.angles, {name for foot in feet for name in foot.leg}
    free = angles.turning - angles.root - set(model.locked_names) if feet else frozenset()
    sides: dict[str, dict[str, float]] = {"lower": {}, "upper": {}}
    wider, again, count = model, fit, 0
    for _ in range(3 * (not fit.estimator.limit_sigma)):  # With more range at one joint, the next may reach its limit.
        for at, name in enumerate(model.coordinate_names):
            for side, limit, sign in ("lower", model.lower[at], -1), ("upper", model.upper[at], 1):
                if name in free and (sign * (again.q[again.at_limit[:, at], at] - limit) > -1e-6).any():
                    sides[side][name] = limit + sign * (_MORE_LEG_RANGE if name in legs else _MORE_RANGE)
        if count == (count := len(sides["lower"]) + len(sides["upper"])):
            break
        wider = model.with_limits(**sides)
        again = refit(wider, markers, fit)
    if not (names := [*sides["lower"], *sides["upper"]]):
        return model, fit
    beyond = float(
        np.degrees(np.nanmax([model.lower - np.fmin.reduce(again.q), np.fmax.reduce(again.q) - model.upper]))
    )
    message = f"The markers take {listing(dict.fromkeys(names))} up to {beyond:.0f} degrees past the model's range."
    return wider, replace(again, findings=(*again.findings, info("range_widened", message, beyond, "degrees")))


def _clamped(model: Model, fit: MarkerFit, feet: list[Foot]) -> Flags:
    """Where a leg's joint that the markers show rests on a hard limit, so that its angle is no measurement."""
    shown = [name in main_joints(feet) - {*model.locked_names} for name in fit.coordinate_names]
    return fit.at_limit & fit.determined & shown & (not fit.estimator.limit_sigma)


def _unsettled(diagnosis: Diagnosis, settings: Settings) -> dict[str, str]:
    cause = "the mass was given, and a wrong gain of the plates, a support or a carried load looks the same"
    return diagnosis.unsettled | ({} if settings.mass is None else {"mass_mismatch": cause})


def _correct(
    model: Model, trial: Trial, codes: set[str], inputs: TrialInputs, settings: Settings, progress: Progress
) -> Trial:
    found, plates = trial.diagnosis, trial.plates
    if "force_time_offset" in codes:
        delay = found.metrics["force_time_offset"]
        plates = replace(plates, contacts=[contact.later(-delay) for contact in plates.contacts])
    forces = trial.forces and found.correct_forces(trial.forces, codes)
    model = found.correct_model(model, codes) if codes & MODEL_CORRECTIONS else model
    return _examine(model, found.correct_markers(trial.markers, codes), inputs, settings, progress, (plates, forces))
