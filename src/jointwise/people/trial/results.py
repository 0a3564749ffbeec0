"""All that `analyze` finds, as its tables and its page take it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...base.arrays import Flags
from ...base.export import data_frame
from ...base.trial import ExternalLoads, MarkerData
from ...ik.markers.result import MarkerFit
from ...model.model import Model
from ...report.summary import Summary
from ..clinic.clinical import ClinicalGait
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
from ..scaling.model import ScaledModel
from ..uncertainty.bands import ErrorBands

MODEL_CORRECTIONS = frozenset({"marker_bias", "mass_mismatch", "mass_centre_offset"})


@dataclass(frozen=True, eq=False)
class Analysis:
    """All that `analyze` found. Read `summary.findings` before using it.

    Attributes:
        model: The subject's.
        scaled: If the model was scaled, or given markers or a mass; before any corrections.
        markers: As fitted: in the model's axes, and with a few frames around those of the results.
        fit: The pose in each frame.
        moments: The smoothed motion and its net moments.
        near_ends: (frames,), where the filter lacks one side.
        contacts: Those on plates, if they had to be assigned to feet.
        gait: Events and cycles.
        diagnosis: Of the data as used: after any corrections.
        estimated_forces: If the moments rest on these, and not on measured ones.
        summary: What summary.json holds: the verdict, all findings, metrics and settings.
        results: What each further step found, by its name. The properties give them with their types.
    """

    model: Model
    scaled: ScaledModel | None
    markers: MarkerData
    fit: MarkerFit
    moments: JointMoments
    near_ends: Flags
    contacts: tuple[Contact, ...]
    gait: Gait
    diagnosis: Diagnosis
    estimated_forces: ExternalLoads | None
    summary: Summary
    results: Mapping[str, Any]

    @property
    def bands(self) -> ErrorBands | None:
        """Unless they are switched off."""
        return self.results.get("bands")

    @property
    def clinical(self) -> ClinicalGait | None:
        """If the model stands on two legs."""
        return self.results.get("clinical")

    @property
    def sensitivity(self) -> Sensitivity:
        """How the moments depend on the smoothing."""
        return self.results["sensitivity"]

    @property
    def residuals(self) -> RootResiduals | None:
        """If a free root has any, under measured forces."""
        return self.results.get("residuals")

    @property
    def reduction(self) -> Reduction | None:
        """If it was asked for, and could be done."""
        return self.results.get("reduction")

    @property
    def muscles(self) -> MuscleForces | None:
        """If asked for; of the reduction, if there is one."""
        return self.results.get("muscles")

    @property
    def control(self) -> MuscleControl | None:
        """Likewise, if it could be solved."""
        return self.results.get("control")

    @property
    def forward(self) -> ForwardCheck | None:
        """Of `control`, else of `muscles`, else of the moments."""
        return self.results.get("forward")

    @property
    def has_corrected_model(self) -> bool:
        return not MODEL_CORRECTIONS.isdisjoint(self.summary.metrics["corrected"])

    @property
    def has_own_model(self) -> bool:
        """`model` is not the one of the input file, and so is written as model.osim."""
        return bool(self.scaled) or self.has_corrected_model

    def to_pandas(self) -> Any:
        """As `JointMoments.to_pandas`, with the fit's unfiltered coordinates and its quality under "fit"."""
        fitted = {("fit", name): column for name, column in self.fit.to_pandas().items()}
        label = {("forces_estimated", ""): np.ones(len(self.fit.time), bool)} if self.estimated_forces else {}
        return data_frame("time", self.fit.time, {**self.moments.to_pandas(), **fitted, **label})
