"""A trial that has been fitted and diagnosed: what every later step works from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...base.arrays import Flags, Floats
from ...base.trial import ExternalForce, MarkerData
from ...ik.markers.result import MarkerFit
from ...model.model import Model
from ..diagnosis import Diagnosis
from ..lab.feet import Foot
from ..lab.plates import Assignment
from ..landmarks.recognition import MarkerSet, recognise
from ..sensors.footing import ANCHOR


@dataclass(frozen=True, eq=False)
class Trial:
    """All in the model's axes and on the markers' clock. Its arrays have some frames on each side of `rows`.

    Attributes:
        model: The subject's, after any corrections.
        markers: As they were fitted.
        fit: With what it was told, as `fit.statement`.
        q: (frames, nq), rad or m. NaN where the fit is not to be used, and without the error of faulty markers.
        misled: (frames, nq), the entries that had such an error, or are of a leg's joint that no marker shows.
            They keep the filter steady, and are withheld.
        clamped: (frames, nq), the entries that rest on a limit. They serve for the moments, and are withheld as angles.
        feet: Where they are, and when they touch the ground.
        plates: Which contact belongs to which foot.
        forces: Measured and unfiltered; None if the trial has none.
        diagnosis: Of the data as it is here.
        rows: The frames that were asked for.
        cutoff: Hz, for motion and forces.
        smoothing: "butterworth" or "spline".
        force_threshold: N, below which a force counts as unloaded.
    """

    model: Model
    markers: MarkerData
    fit: MarkerFit
    q: Floats
    misled: Flags
    clamped: Flags
    feet: list[Foot]
    plates: Assignment
    forces: list[ExternalForce] | None
    diagnosis: Diagnosis
    rows: slice
    cutoff: float
    smoothing: str
    force_threshold: float

    @property
    def shown(self) -> Floats:
        """`q`, less what is withheld."""
        return np.where(withheld, np.nan, self.q) if (withheld := self.misled | self.clamped).any() else self.q

    @cached_property
    def marker_set(self) -> MarkerSet:
        """As the model's markers show it."""
        return recognise(self.model.marker_names)

    @property
    def has_positions(self) -> bool:
        """False for inertial sensors alone."""
        return ANCHOR not in self.fit.marker_names
