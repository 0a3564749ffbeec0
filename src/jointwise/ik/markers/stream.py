"""Fits markers as they arrive."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Flags, Floats, as_floats
from ...base.engine import core
from ...base.errors import InputError
from ...base.trial import MarkerData, as_names
from ...model.expressions import evaluate
from ...model.model import Model, require_model
from .estimator import Estimator
from .matching import check_size, match_markers
from .problem import MarkerProblem
from .result import STATUSES, CoordinateTask, FitStatus


@dataclass(frozen=True, eq=False)
class StreamedPose:
    """One frame of what `MarkerFit` has for a trial.

    Attributes:
        q: (nq,); NaN for a coordinate that a gap leaves open.
        status: How its fit ended.
        rms: m; NaN if no marker is seen.
        iterations: Of its descent.
        distance: (len(stream.marker_names),), m.
        kept_weight: The share of each marker's weight that a robust loss leaves it.
        at_limit: (nq,).
    """

    q: Floats
    status: FitStatus
    rms: float
    iterations: int
    distance: Floats
    kept_weight: Floats
    at_limit: Flags

    @property
    def converged(self) -> bool:
        return self.status is FitStatus.CONVERGED

    @property
    def success(self) -> bool:
        """The same as `converged`."""
        return self.converged


class MarkerStream:
    """One frame in, one pose out, in constant memory. Each frame starts from the last, and needs no start itself.

    Args:
        model: The scaled skeleton.
        names: The markers, in the order in which each frame lists them.
        weights: As for `fit_markers`. A stream cannot look ahead, so there is no
        tasks: See `weights`.
        free_heading: See `weights`.
        estimator: See `weights`.
            whole-trial fit.

    Attributes:
        marker_names: The markers in use.
        findings: What is known before the first frame, such as coordinates that no marker observes.
    """

    def __init__(
        self,
        model: Model,
        names: Iterable[str],
        weights: Mapping[str, float] | None = None,
        *,
        tasks: Iterable[CoordinateTask] = (),
        free_heading: bool = True,
        estimator: Estimator | None = None,
    ) -> None:
        require_model(model)
        self._names = names = as_names(names, "marker")
        self._matching = match_markers(model, MarkerData([0.0], names, np.zeros((1, len(names), 3))), weights)
        self._problem = MarkerProblem(model, np.zeros(1), len(names), self._matching, tasks, free_heading, estimator)
        if self._problem.estimator.acceleration_sigma:
            raise InputError("a stream cannot fit the whole trial", "Leave acceleration_sigma out.")
        self.marker_names, self.findings = self._matching.names, tuple(self._problem.findings)
        self._lower, self._upper = self._problem.limits()
        self.reset()

    def reset(self) -> None:
        """Forget the frames so far, as between trials."""
        self._stream, self._size_is_checked = core.MarkerStream(self._problem.solver), False

    def step(self, positions: ArrayLike, time: float | None = None) -> StreamedPose:
        """Fit one frame: (len(names), 3), m, NaN where unseen. `time` is needed only for prescribed coordinates."""
        problem, frame = self._problem, as_floats(positions, "positions")
        if frame.shape != (len(self._names), 3):
            raise InputError(f"positions has shape {frame.shape}, where {(len(self._names), 3)} is needed")
        if not self._size_is_checked or not np.isfinite(frame).all():
            checked = MarkerData([0.0], self._names, frame[None])
            self._size_is_checked = self._size_is_checked or check_size(problem.model, checked, self._matching)
            frame = checked.positions[0]
        targets = problem.terms.targets
        if problem.terms.prescribed:
            if time is None:
                raise InputError("the model has prescribed coordinates", "Pass each frame's time.")
            targets = targets.copy()
            for row, law in problem.terms.prescribed.items():
                targets[0, row] = evaluate(law, time)
        q, distance, kept_weight, iterations, code = self._stream.step(frame[None], targets)
        status, seen = STATUSES[code], distance[~np.isnan(distance)]
        if len(seen) < len(distance) or problem.never_complete:
            gaps = problem.gaps(frame[None], targets, q[None], distance[None])[0]
            q[gaps] = np.nan
            status = FitStatus.TOO_FEW_MARKERS if gaps.any() else status
        rms = float(np.sqrt(seen @ seen / len(seen))) if len(seen) else np.nan
        return StreamedPose(q, status, rms, iterations, distance, kept_weight, (q < self._lower) | (q > self._upper))
