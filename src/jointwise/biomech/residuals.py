"""The force that a free root would need from nowhere: the plainest measure of how far data and model disagree."""

import numpy as np

from ..base.arrays import Floats
from ..base.findings import Finding, describe_frames, warn
from ..model.model import Model

LARGE = 0.25  # Of body weight; filtered walking with sound data stays well below it.


def review_residuals(model: Model, time: Floats, tau: Floats) -> tuple[dict[str, float], list[Finding]]:
    """The residuals' sizes, by name, and a finding where they discredit the moments."""
    angles = model._angles
    metrics, findings = {}, []
    for kind, names in (("force", angles.root - angles.turning), ("moment", angles.root & angles.turning)):
        size = np.linalg.norm(tau[:, [n for n, name in enumerate(model.velocity_names) if name in names]], axis=1)
        if not names or np.isnan(size).all():
            continue
        metrics[f"residual_{kind}_rms"] = float(np.sqrt(np.nanmean(size**2)))
        peak = metrics[f"residual_{kind}_peak"] = float(np.nanmax(size))
        weight = model.total_mass * float(np.linalg.norm(model.gravity))
        if kind == "force" and weight and (large := size > LARGE * weight).any():
            message = (
                f"The measured forces miss what the motion needs by over {LARGE:.0%} of body weight in "
                f"{describe_frames(time, large)}, as when a foot is off the plates. Do not use the moments there."
            )
            findings.append(warn("large_residual", message, peak, "N"))
    return metrics, findings
