"""All that `analyze` finds, as its tables and its page take it."""

from dataclasses import dataclass, field

from ...base.arrays import Flags
from ...base.trial import ExternalLoads, MarkerData
from ...ik.markers.result import MarkerFit
from ...model.model import Model
from ...report.summary import Summary
from ..clinic.gait import Gait
from ..control.result import MuscleControl
from ..diagnosis import Diagnosis
from ..forward.result import ForwardCheck
from ..lab.plates import Contact
from ..moments.net import JointMoments
from ..moments.root_residuals import RootResiduals
from ..moments.sensitivity import Sensitivity
from ..muscles.forces import MuscleForces
from ..reduction.result import Reduction
from ..uncertainty.bands import ErrorBands


@dataclass(frozen=True, eq=False)
class TrialResults:
    model: Model  # The subject's.
    markers: MarkerData  # As fitted: in the model's axes, and with a few frames around those of the results.
    fit: MarkerFit
    moments: JointMoments
    near_ends: Flags  # (n_frames,): the filter lacks one side
    contacts: tuple[Contact, ...]  # If they had to be assigned to feet.
    gait: Gait
    bands: ErrorBands | None  # Unless they are switched off.
    sensitivity: Sensitivity
    residuals: RootResiduals | None  # If a free root has any, under measured forces.
    diagnosis: Diagnosis  # Of the data as used: after any corrections.
    reduction: Reduction | None  # If it was asked for, and could be done.
    estimated_forces: ExternalLoads | None  # If the moments rest on these, and not on measured ones.
    summary: Summary  # What summary.json holds: the verdict, all findings, metrics and settings.
    muscles: MuscleForces | None = field(default=None, kw_only=True)  # If asked for; of the reduction, if there is one.
    control: MuscleControl | None = field(default=None, kw_only=True)  # Likewise, if it could be solved.
    forward: ForwardCheck | None = field(default=None, kw_only=True)  # Of `control`, else `muscles`, else the moments.
