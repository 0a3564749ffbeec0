"""Which findings of an analysis are warnings: those by which a main result may be wrong.

The main results are the angles and moments of the root and the legs; or of all coordinates, in a model without legs.
"""

from dataclasses import replace

import numpy as np

from ...base.findings import Finding, Severity
from ...ik.markers.checks import LARGE_RMS
from ...numerics.averages import rms
from ...numerics.signals.splines import sample_times
from ..lab.feet import main_joints
from ..lab.validity import Validity
from ..moments.net import JointMoments
from ..trial.trial import Trial
from ..uncertainty.error_sources import PLACEMENT

# What these spoil is withheld, so what is left is sound.
_UNMEASURED_STEPS = (Validity.OFF_PLATES, Validity.PARTLY_ON_PLATE, Validity.TWO_FEET_ON_PLATE)
# Scaling has dealt with these; the marker error tells how well.
_SETTLED = ("scaling_strays", "large_marker_move")


def weighed(findings: list[Finding], trial: Trial, moments: JointMoments) -> list[Finding]:
    """What is ordinary becomes a note. Steps beside the plates and a seat are, unless no foot is ever measured."""
    model = trial.model
    main = model.structure.angles.root | main_joints(trial.feet) if trial.feet else frozenset(model.velocity_names)
    is_measured = np.isin(moments.validity.astype(str), [Validity.VALID, Validity.LARGE_RESIDUAL, Validity.POSE_GAP])
    ordinary = {*_SETTLED}
    if any(
        np.abs(np.asarray(load.force)[is_measured]).max(initial=0) > trial.force_threshold for load in moments.loads
    ):
        ordinary |= {*_UNMEASURED_STEPS}
        if len(trial.feet) == 1:  # The other leg's.
            ordinary.add("contact_unassigned")
        lacking = np.interp(trial.diagnosis.unmeasured, sample_times(moments.time), is_measured)
        if lacking.sum() < 0.1 * len(lacking):
            ordinary.add("missing_force")

    bodies = {marker.name: marker.body for marker in model.structure.description.markers}
    lower = {j.child for j in model.structure.joints if main & {*j.velocity_names}}
    if (
        trial.feet
        and rms(trial.fit.distance[:, [bodies[name] in lower for name in trial.fit.marker_names]], None) < LARGE_RMS / 2
    ):
        ordinary.add("large_marker_error")  # It is in the trunk, the head or the arms.

    def is_ordinary(finding: Finding) -> bool:
        if finding.code == "marker_bias" and (finding.value or 0) < 4 * PLACEMENT[trial.marker_set.kind]:
            return True  # The bands allow for that much in points from video.
        return finding.code in ordinary or (bool(finding.about) and main.isdisjoint(finding.about))

    notes = {f.code for f in findings if is_ordinary(f)} - {f.code for f in findings if not is_ordinary(f)}
    findings = [replace(f, cause=None) if f.cause in notes and not is_ordinary(f) else f for f in findings]
    return [
        replace(f, severity=Severity.INFO) if f.severity is Severity.WARN and is_ordinary(f) else f for f in findings
    ]
