"""The figures of `analyze` in summary.json."""

from dataclasses import asdict
from typing import Any

import numpy as np

from ...base.arrays import Floats
from ...numerics.averages import rms
from ..moments.residuals import residual_metrics
from ..moments.root_residuals import RootResiduals
from ..moments.sensitivity import Sensitivity
from ..trial.results import TrialResults
from ..uncertainty.bands import ErrorBands


def trial_metrics(results: TrialResults) -> dict[str, Any]:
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
        "marker_rms_by_name": _named(fit.marker_names, rms(fit.distance)),
        "frames_valid": int(moments.valid.sum()),
        "forces_estimated": bool(results.estimated_forces),
        **({} if results.estimated_forces else residual_metrics(results.model, moments.tau)),
        "contacts": [asdict(contact) for contact in results.contacts],
        "gait_cycles": {foot: len(spans) for foot, spans in results.gait.strides.items()},
        **results.diagnosis.metrics,
        "residuals": results.residuals and _residuals(results.residuals),
        "bands": results.bands and _bands(results.bands),
        "sensitivity": _sensitivity(results.sensitivity),
        "reduction": results.reduction and results.reduction.metrics(),
        **dict.fromkeys(("muscles", "control", "forward")),  # Their own steps fill these in.
    }


def _named(names: tuple[str, ...], values: Floats) -> dict[str, float]:
    return dict(zip(names, values.tolist(), strict=True))


def _residuals(found: RootResiduals) -> dict[str, Any]:
    figures = {
        kind: {name: np.asarray(value).tolist() for name, value in vars(own).items() if name != "values"}
        for kind, own in (("force", found.force), ("moment", found.moment))
    }
    return {"duration": found.duration, **figures}


def _bands(bands: ErrorBands) -> dict[str, Any]:
    return {
        "frames": int(np.isfinite(bands._angles.width).any(axis=1).sum()),
        "marker_noise": bands.noise,
        "angle": _named(bands.names, rms(bands._angles.width)),
        "moment": _named(bands.names, rms(bands._moments.width)),
        "angle_shares": {source: _named(bands.names, share) for source, share in bands.angle_shares.items()},
        "moment_shares": {source: _named(bands.names, share) for source, share in bands.moment_shares.items()},
        "weakly_observed": list(bands.weak_names),
        "held_by_prior": list(bands.prior_names),
        "at_limit": list(bands.limit_names),
    }


def _sensitivity(found: Sensitivity) -> dict[str, Any]:
    return {
        key: {
            "label": variant.label,
            "change": _named(found.names, variant.change),
            "peak_change": _named(found.names, variant.peak_change),
        }
        for key, variant in found.variants.items()
    }
