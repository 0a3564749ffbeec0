"""The results that every analysis has: angles, net moments, and gait cycles."""

from dataclasses import asdict, fields, replace
from typing import Any, TypeVar

import numpy as np

from ...base.findings import describe_frames, warn
from ...base.trial import ExternalForce, ExternalLoads
from ...ik.markers.result import MarkerFit
from ...numerics.averages import rms
from ...numerics.signals.splines import sample_times
from ..lab.validity import Validity, with_spoilt
from ..moments.estimated_forces import estimate_ground_forces
from ..moments.measured_loads import load_at
from ..moments.net import JointMoments, near_ends, solve_moments
from ..moments.residuals import residual_metrics
from ..trial.results import Analysis
from ..trial.trial import Trial

_Result = TypeVar("_Result", MarkerFit, JointMoments, ExternalForce)


def measured_moments(trial: Trial, assume_no_contact: bool) -> JointMoments:
    time = trial.fit.time
    reasons = with_spoilt(trial.plates.reasons, trial.feet, sample_times(time), trial.diagnosis.spoilt)
    moments = solve_moments(
        trial.model,
        time,
        trial.q,
        trial.forces,
        trial.cutoff,
        trial.force_threshold,
        assume_no_contact,
        trial.feet,
        reasons,
        trial.smoothing,
        trial.rows,
        trial.misled,
    )
    return _unless_too_short(moments)


def estimated_moments(trial: Trial) -> tuple[ExternalLoads, JointMoments]:
    """The moments' findings are the estimate's, in place of those that would blame a measurement."""
    model, time, q, cutoff, smoothing = trial.model, trial.fit.time, trial.q, trial.cutoff, trial.smoothing
    estimate = estimate_ground_forces(model, time, q, cutoff=cutoff, smoothing=smoothing)  # type: ignore[arg-type]
    moments = solve_moments(
        model,
        time,
        q,
        list(estimate.forces),
        cutoff,
        trial.force_threshold,
        True,
        smoothing=smoothing,
        withheld=trial.misled,
    )
    findings = [*estimate.findings, *(f for f in moments.findings if f.code not in ("large_residual", "force_gap"))]
    if (large := moments.validity == Validity.LARGE_RESIDUAL).any():
        message = f"The estimated forces fall far short of the motion in {describe_frames(time, large)}."
        findings.append(
            warn("large_residual", f"{message} The moments there are withheld.", int(large.sum()), "frames")
        )
    moments = replace(moments, tau=np.where(large[:, None], np.nan, moments.tau), findings=tuple(findings))
    return estimate, _unless_too_short(moments)


def _unless_too_short(moments: JointMoments) -> JointMoments:
    """Where most frames are near an end, those are withheld. The finding too_short says so."""
    if (is_near := near_ends(moments.time, moments.cutoff)).mean() <= 0.5:
        return moments
    validity = np.where(is_near, np.array(Validity.POSE_GAP, object), moments.validity)
    return replace(moments, tau=np.where(is_near[:, None], np.nan, moments.tau), validity=validity)


def cropped(result: _Result, rows: slice) -> _Result:
    values = {field.name: getattr(result, field.name) for field in fields(result)}
    changes: dict[str, Any] = {name: value[rows] for name, value in values.items() if isinstance(value, np.ndarray)}
    if isinstance(result, JointMoments):
        changes["loads"] = tuple(load_at(load, rows) for load in result.loads)
    return replace(result, **changes)


def motion_metrics(results: Analysis) -> dict[str, Any]:
    fit, moments = results.fit, results.moments
    seen = ~np.isnan(fit.distance)
    with np.errstate(invalid="ignore"):
        mean = np.sum(fit.rms, where=seen.any(axis=1)) / seen.any(axis=1).sum()
    return {
        "frames": len(fit.time),
        "frames_converged": int(fit.converged.sum()),
        "model_mass": results.model.total_mass,
        "marker_rms": float(mean),
        "marker_max": float(np.fmax.reduce(fit.distance, axis=None)),
        "marker_rms_by_name": {
            name: float(rms(own)) for name, own in zip(fit.marker_names, fit.distance.T, strict=True)
        },
        "sensor_rms": float(rms(fit.orientation_error, None)) if fit.sensor_names else None,
        "frames_valid": int(moments.valid.sum()),
        "forces_estimated": bool(results.estimated_forces),
        **({} if results.estimated_forces else residual_metrics(results.model, moments.tau)),
        "contacts": [asdict(contact) for contact in results.contacts],
        "gait_cycles": {foot: len(spans) for foot, spans in results.gait.strides.items()},
        **results.diagnosis.metrics,
    }
