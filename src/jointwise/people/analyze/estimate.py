"""`analyze` with ground forces that are estimated from the motion.

Such forces fit the motion by construction, so nothing that weighs forces against motion may be given them.
"""

from dataclasses import replace

import numpy as np

from ...base.arrays import Flags, Floats
from ...base.findings import Finding, describe_frames, warn
from ...base.trial import ExternalLoads
from ...model.model import Model
from ..lab.validity import Validity
from ..moments.estimated_forces import estimate_ground_forces
from ..moments.net import JointMoments, solve_moments
from ..uncertainty.bands import LEFT_OUT, ErrorBands
from .settings import Settings

NOT_REDUCED = warn(
    "residuals_not_reduced", "Nothing is adjusted: residual reduction needs measured forces, and these are estimated."
)


def estimate_moments(
    model: Model, time: Floats, q: Floats, misled: Flags, cutoff: float, settings: Settings
) -> tuple[ExternalLoads, JointMoments]:
    """The moments' findings are the estimate's, in place of those that would blame a measurement."""
    smoothing, threshold = settings.smoothing, settings.force_threshold
    estimate = estimate_ground_forces(model, time, q, cutoff=cutoff, smoothing=smoothing)  # type: ignore[arg-type]
    moments = solve_moments(
        model, time, q, list(estimate.forces), cutoff, threshold, True, smoothing=smoothing, withheld=misled
    )
    findings = [*estimate.findings, *(f for f in moments.findings if f.code not in ("large_residual", "force_gap"))]
    if (large := moments.validity == Validity.LARGE_RESIDUAL).any():
        message = f"The estimated forces fall far short of the motion in {describe_frames(time, large)}."
        findings.append(
            warn("large_residual", f"{message} The moments there are withheld.", int(large.sum()), "frames")
        )
    return estimate, replace(moments, tau=np.where(large[:, None], np.nan, moments.tau), findings=tuple(findings))


def withheld(moments: JointMoments) -> JointMoments:
    """What residuals, sensitivity and bands are given: no moments, and so nothing to vouch for."""
    return replace(moments, tau=np.full(moments.tau.shape, np.nan), loads=())


def of_angles_alone(bands: ErrorBands) -> ErrorBands:
    stated = (
        "The 95% bands are of the angles alone, and allow for marker noise and placement. The moments have none, "
        "since the error of the estimated forces is not known for this trial. "
    )
    findings = (
        replace(f, message=stated + f.message[f.message.index(LEFT_OUT) :]) if f.code == "bands" else f
        for f in bands.findings
    )
    return replace(bands, findings=tuple(findings))


def with_offer(findings: list[Finding]) -> list[Finding]:
    """The last finding on missing forces names the remedy."""
    last = next((f for f in reversed(findings) if f.code == Validity.NO_FORCE_DATA), None)
    offer = "Give --forces, or use --estimate-forces."
    return [replace(f, message=f"{f.message} {offer}") if f is last else f for f in findings]
