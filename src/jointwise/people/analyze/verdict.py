"""Which findings of an analysis are warnings: those by which a main result may be wrong.

The main results are the angles and moments of the root and the legs; or of all coordinates, in a model without legs.
"""

from dataclasses import replace

import numpy as np

from ...base.findings import Finding, Severity
from ..lab.feet import main_joints
from ..lab.validity import Validity
from ..moments.net import JointMoments
from ..trial.trial import Trial

# What these spoil is withheld, so what is left is sound.
_UNMEASURED_STEPS = (Validity.OFF_PLATES, Validity.PARTLY_ON_PLATE, Validity.TWO_FEET_ON_PLATE)
# Scaling has dealt with these; the marker error tells how well.
_SETTLED = ("scaling_strays", "large_marker_move")


def weighed(findings: list[Finding], trial: Trial, moments: JointMoments) -> list[Finding]:
    """What is ordinary becomes a note. Steps beside the plates are, unless no step is on them."""
    model = trial.model
    main = model.structure.angles.root | main_joints(trial.feet) if trial.feet else frozenset(model.velocity_names)
    loaded = any(
        np.abs(np.asarray(load.force)[moments.valid]).max(initial=0) > trial.force_threshold for load in moments.loads
    )

    def is_ordinary(finding: Finding) -> bool:
        is_minor = bool(finding.about) and main.isdisjoint(finding.about)
        is_other_leg = finding.code == "contact_unassigned" and len(trial.feet) == 1 and loaded
        return is_minor or is_other_leg or finding.code in _SETTLED or (loaded and finding.code in _UNMEASURED_STEPS)

    return [
        replace(f, severity=Severity.INFO) if f.severity is Severity.WARN and is_ordinary(f) else f for f in findings
    ]
