"""The force that a free root would need from nowhere: the plainest measure of how far data and model disagree."""

import numpy as np

from ...base.arrays import Flags, Floats
from ...base.findings import Finding, describe_frames, warn
from ...dynamics.loads import Load
from ...model.model import Model
from ...numerics.averages import rms, trailing_max
from ...numerics.signals.filters import lowpass
from ...numerics.signals.resampling import mark_holes
from ..lab.subject_mass import body_weight

# Of body weight, and of body weight times a metre. Filtered walking with sound data stays well below both.
LARGE = {"force": 0.25, "moment": 0.15}
# The usual marks (Hicks et al., J Biomech Eng 137, 2015): of the peak external force, and of that force times the
# height of the mass centre.
FORCE_MARK, MOMENT_MARK = 0.05, 0.01
_BALANCED = 0.1  # Of body weight: twice the recommended limit.
RIGID_CUTOFF = 5.0  # Hz; above it the wobble of soft tissue outweighs what rigid bodies explain.
_WALKING_PEAK = 1.25  # Of body weight.
_STEADY = 0.04  # m times body weight; the median of sound trials is about half of it.


def _sizes(model: Model, tau: Floats) -> dict[str, Floats]:
    angles = model.structure.angles
    groups = {"force": angles.root - angles.turning, "moment": angles.root & angles.turning}
    sizes = {
        kind: np.linalg.norm(tau[:, [name in names for name in model.velocity_names]], axis=1)
        for kind, names in groups.items()
        if names
    }
    return {kind: size for kind, size in sizes.items() if not np.isnan(size).all()}


def residual_metrics(model: Model, tau: Floats) -> dict[str, float]:
    metrics = {}
    for kind, size in _sizes(model, tau).items():
        metrics[f"residual_{kind}_rms"] = float(rms(size))
        metrics[f"residual_{kind}_peak"] = float(np.nanmax(size))
    return metrics


def large_residuals(model: Model, tau: Floats) -> dict[str, Flags]:
    """For force and moment, the frames in which the residual discredits the joint moments."""
    weight = body_weight(model) or np.inf
    return {kind: size > LARGE[kind] * weight for kind, size in _sizes(model, tau).items()}


def lasting_residuals(model: Model, time: Floats, tau: Floats, loads: list[Load]) -> Floats:
    """tau with its residuals as they are judged: without what soft tissue adds at impacts, and by the effort.

    They are filtered, and divided by how far the measured force then exceeds that of walking.
    """
    root, step = [name in model.structure.angles.root for name in model.velocity_names], np.median(np.diff(time))
    if not loads or not any(root) or not body_weight(model) or 2 * RIGID_CUTOFF * step > 0.9:
        return tau
    marked, residuals, given = mark_holes(time, tau[:, root])
    smooth = lowpass(marked, residuals, RIGID_CUTOFF)[given]
    force = np.nan_to_num(np.linalg.norm(np.sum([np.asarray(load.force) for load in loads], axis=0), axis=1))
    effort = trailing_max(trailing_max(force, round(0.5 / step))[::-1], round(0.5 / step))[::-1] / (
        _WALKING_PEAK * body_weight(model)
    )
    lasting = tau.copy()
    lasting[:, root] = np.where(np.isnan(smooth), tau[:, root], smooth) / np.maximum(effort, 1)[:, None]
    return lasting


def force_balance(model: Model, tau: Floats) -> tuple[Flags, Flags]:
    """The frames in which the measured forces explain the motion; and those that lack over half the weight."""
    size, weight = _sizes(model, tau).get("force", np.full(len(tau), np.nan)), body_weight(model) or np.inf
    return size < _BALANCED * weight, size > 0.5 * weight


def review_residuals(model: Model, time: Floats, tau: Floats, lasting: Floats) -> list[Finding]:
    """`lasting` is from `lasting_residuals`."""
    wording = {
        "force": ("body weight", "N", "a force is missing or the model's mass is wrong"),
        "moment": ("body weight times a metre", "N m", "the centres of pressure are misplaced or in another unit"),
    }
    findings, named = [], np.zeros(len(time), dtype=bool)
    for kind, flags in large_residuals(model, lasting).items():
        large, named = flags & ~named, flags | named
        if large.any():
            scale, unit, cause = wording[kind]
            message = (
                f"The residual {kind} is over {LARGE[kind]:.0%} of {scale} in {describe_frames(time, large)}, as "
                f"when {cause}. Do not use the moments there."
            )
            findings.append(
                warn("large_residual", message, residual_metrics(model, tau)[f"residual_{kind}_peak"], unit)
            )
    moment, weight = _sizes(model, lasting).get("moment"), body_weight(model)
    if not findings and moment is not None and weight and (typical := float(np.nanmedian(moment))) > _STEADY * weight:
        message = (
            f"The residual moment is typically {typical:.0f} N m, which is large throughout. Check where the plates "
            "are, and the scaling."
        )
        findings.append(warn("large_residual", message, typical, "N m"))
    return findings
