"""The subject's model: its size from the markers, and its mass from the best source that there is."""

from dataclasses import replace

import numpy as np

from ...base.findings import info, warn
from ..lab.subject_mass import check_mass
from ..scaling.model import ScaledModel, scale_model, scale_subject
from ..skeleton.inertia import usual_mass
from .examination import examine
from .inputs import TrialInputs
from .settings import Settings

_WEIGHED = 0.03  # The largest standard error, as a share, of a mass that the trial's own forces give.


def scale_for_trial(inputs: TrialInputs, settings: Settings) -> tuple[ScaledModel, Settings]:
    """Also returns the settings with the mass that was taken, unless it is only an estimate from size."""
    if settings.mass is None and (mass := inputs.weighed or inputs.recorded_mass):
        settings = settings.changed(mass=round(mass, 2))
        code, source = (
            ("mass_weighed", "The static trial's plates give")
            if inputs.weighed
            else ("mass_recorded", "The file records")
        )
        inputs.findings.append(info(code, f"{source} a mass of {settings.mass:g} kg.", settings.mass, "kg"))
    scaled = _sized(inputs, settings)
    if settings.mass is None and (inputs.plates or inputs.forces):
        metrics = examine(scaled.model, inputs, settings.changed(correct=[]), lambda step: None)[0].diagnosis.metrics
        mass = scaled.model.total_mass - metrics["mass_mismatch"]
        if metrics["mass_mismatch_se"] < _WEIGHED * mass and np.isfinite(mass):
            settings = settings.changed(mass=round(mass, 2))
            message = f"No mass is given. The trial's forces carry {mass:.1f} ± {metrics['mass_mismatch_se']:.1f} kg."
            inputs.findings.append(info("mass_carried", message, settings.mass, "kg"))
            scaled = _sized(inputs, settings)
    return scaled, settings


def _sized(inputs: TrialInputs, settings: Settings) -> ScaledModel:
    if not inputs.calibration:
        options = {"mass": settings.mass, "marker_set": settings.markers, "weights": settings.weights}
        return scale_model(inputs.model_path, inputs.static, [inputs.markers], **options)  # type: ignore[arg-type]
    usual = usual_mass(inputs.calibration.anatomy)
    message = f"No mass is given, so it is estimated from the subject's height as {usual:.1f} kg. Moments depend on it."
    findings = (
        [warn("mass_estimated", message, usual, "kg")] if settings.mass is None else check_mass(settings.mass, usual)
    )
    scaled = inputs.calibration.model(settings.mass)
    if "video" in inputs.calibration.anatomy.standing.known.kind:
        scaled = _sized_in_motion(scaled, inputs)
    return replace(scaled, findings=(*scaled.findings, *findings))


def _sized_in_motion(scaled: ScaledModel, inputs: TrialInputs) -> ScaledModel:
    """One pose from video has its segments some centimetres off, which many poses average out."""
    from ...io.models.osim.draft import Draft
    from ...io.text.xml_draft import parse_draft

    draft = Draft(parse_draft(scaled.text, inputs.trial), (inputs.trial,), ())
    again = scale_subject(draft, None, [inputs.markers], scaled.model.total_mass)
    return replace(scaled, model=again.model, text=again.text)
