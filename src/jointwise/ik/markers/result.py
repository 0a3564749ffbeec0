"""What goes into a marker fit beside the markers, and what comes out."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...base.arrays import Flags, Floats, InArrays, freeze
from ...base.export import data_frame
from ...base.findings import Finding
from ...base.references import OrientationData, Tracking
from .estimator import Estimator
from .matching import Matching


@dataclass(frozen=True, eq=False)
class CoordinateTask:
    """Adds weight * (coordinate - target)^2 / 2 to the cost of each frame.

    Attributes:
        coordinate: One of `model.all_coordinate_names`.
        target: rad or m; one number, or one a frame, where NaN switches the task off. None is the default value.
        weight: Against marker weights that add up to 1, so in m^2/rad^2 for an angle. Infinity holds an
            independent coordinate at the target.
    """

    coordinate: str
    target: ArrayLike | None = None
    weight: float = 1.0


@dataclass(frozen=True, eq=False)
class Statement:
    """What was asked of a fit, so that its problem can be stated again."""

    time: Floats
    matching: Matching
    tasks: list[CoordinateTask]
    free_heading: bool
    orientations: OrientationData | None
    tracking: Tracking | None

    @property
    def weights(self) -> dict[str, float]:
        return dict(zip(self.matching.names, self.matching.weights, strict=True))


class FitStatus(StrEnum, metaclass=InArrays):
    """How a frame's fit ended.

    Attributes:
        LOOP_OPEN: No pose within the limits closes the model's loops.
        TOO_FEW_MARKERS: The markers seen leave some coordinates open.
        BRIDGED: So they do, but the whole-trial fit has filled them in from the frames around.
    """

    CONVERGED = "converged"
    NOT_CONVERGED = "not_converged"
    LOOP_OPEN = "loop_open"
    TOO_FEW_MARKERS = "too_few_markers"
    BRIDGED = "bridged"


STATUSES = np.array(list(FitStatus), dtype=object)  # The core's codes index it.


@dataclass(frozen=True, eq=False)
class MarkerFit:
    """A pose for each frame. Check `converged` before using one. The arrays are read-only.

    Attributes:
        time: (n_frames,), s.
        q: (n_frames, nq), rad or m; NaN for a coordinate that a gap leaves open.
        rms: (n_frames,), m, unweighted, over the markers in use that are seen; NaN if there is none.
        converged: (n_frames,): the status is converged or bridged.
        status: (n_frames,), FitStatus.
        iterations: (n_frames,), of the descent that gave the pose.
        cost: (n_frames,), m^2: the quantity that was minimised.
        coordinate_names: In the order of the columns.
        marker_names: Those in use.
        distance: (n_frames, len(marker_names)), m, model to measured; NaN if unseen.
        kept_weight: Like `distance`: the share of its weight that a robust loss leaves a marker.
        sensor_names: The frames whose orientations were given.
        orientation_error: (n_frames, n_sensors), rad, if orientations were given.
        at_limit: (n_frames, nq): the coordinate rests on a limit, or is past a soft one.
        determined: (n_frames, nq): markers, tasks or constraints fix the coordinate.
        ambiguous_names: Coordinates that the markers in use never fix: their values are arbitrary.
        near_gimbal_lock: (n_frames,): some joint is within 5 degrees of it.
        estimator: The loss, priors and smoothing that it used.
        findings: What was guessed, repaired or doubted.
        statement: What the fit was told, for the steps that fit again.
    """

    time: Floats
    q: Floats
    rms: Floats
    converged: Flags
    status: NDArray[np.object_]
    iterations: NDArray[np.int32]
    cost: Floats
    coordinate_names: tuple[str, ...]
    marker_names: tuple[str, ...]
    distance: Floats
    kept_weight: Floats
    sensor_names: tuple[str, ...]
    orientation_error: Floats
    at_limit: Flags
    determined: Flags
    ambiguous_names: tuple[str, ...]
    near_gimbal_lock: Flags
    estimator: Estimator
    findings: tuple[Finding, ...]
    statement: Statement = field(repr=False)

    def __post_init__(self) -> None:
        freeze(self)

    def to_pandas(self) -> Any:
        """A DataFrame over time: a column for each coordinate, in rad or m, then rms, status and iterations."""
        quality = {"fit_rms": self.rms, "fit_status": self.status.astype(str), "fit_iterations": self.iterations}
        return data_frame("time", self.time, {**dict(zip(self.coordinate_names, self.q.T, strict=True)), **quality})

    @property
    def success(self) -> Flags:
        """(n_frames,): the same as `converged`."""
        return self.converged


def unsolved(fit: MarkerFit) -> Flags:
    """The frames that have a pose, but not one to be used."""
    return ~fit.converged & np.isfinite(fit.q).all(axis=1)
