"""Fits a model to measured markers."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from ...base.errors import InputError
from ...base.references import OrientationData, Tracking
from ...base.trial import MarkerData
from ...model.model import Model, require_model
from .checks import gimbal_locks, review_fit
from .estimator import Estimator
from .matching import Matching, check_size, match_markers
from .orientations import angle_between, with_measured_axes
from .precision import weak_findings
from .problem import MarkerProblem
from .result import STATUSES, CoordinateTask, FitStatus, MarkerFit, Statement
from .whole_trial import fit_whole_trial


def fit_markers(
    model: Model,
    markers: MarkerData | None,
    weights: Mapping[str, float] | None = None,
    *,
    tasks: Iterable[CoordinateTask] = (),
    free_heading: bool = True,
    estimator: Estimator | None = None,
    orientations: OrientationData | None = None,
    tracking: Tracking | None = None,
) -> MarkerFit:
    """Find, frame by frame, the pose that best matches measured markers.

    Minimises sum_i w_i |p_i(q) - measured_i|^2 / (2 sum_i w_i) over the markers seen in the frame, plus the
    tasks. Limits, locks, prescribed coordinates, couplings and loop closures hold exactly. No start is needed,
    and angles stay continuous through whole turns. Check `converged` before using a frame, and read `findings`.

    Args:
        model: The scaled skeleton.
        markers: Matched to the model's by name. None fits `orientations` or `tracking` alone, at their times.
        weights: By marker name; only their ratios matter. When given, only these markers are used.
        tasks: Targets for single coordinates.
        free_heading: Ignore the limits on the root's travel, and on its turn about the vertical.
        estimator: A robust loss, covariances, soft limits, priors, or a fit of the whole trial.
        orientations: Measured orientations of segments to match as well.
        tracking: Coordinates of an earlier solution to stay close to.

    Raises:
        InputError: No marker is in common, a weight or task is wrong, or the markers are not in metres.
        UnsupportedError: The fit needs a joint or a constraint that jointwise does not implement.
    """
    return solve_markers(
        model,
        markers,
        weights,
        tasks,
        free_heading=free_heading,
        estimator=estimator,
        orientations=orientations,
        tracking=tracking,
    )


def refit(model: Model, markers: MarkerData, fit: MarkerFit, estimator: Estimator | None = None) -> MarkerFit:
    """Fit another model or other frames, with all that `fit` was told."""
    told = fit.statement
    again = fit_markers(
        model,
        markers,
        told.weights,
        tasks=told.tasks,
        free_heading=told.free_heading,
        estimator=estimator or fit.estimator,
        orientations=told.orientations,
        tracking=told.tracking,
    )
    kept = [finding for finding in told.matching.findings if finding not in again.findings]
    return replace(again, findings=(*kept, *again.findings))


def solve_markers(
    model: Model,
    markers: MarkerData | None,
    weights: Mapping[str, float] | None,
    tasks: Iterable[CoordinateTask],
    *,
    free_heading: bool,
    estimator: Estimator | None = None,
    orientations: OrientationData | None = None,
    tracking: Tracking | None = None,
    blank_gaps: bool = True,
) -> MarkerFit:
    """`fit_markers`; or, without `blank_gaps`, with OpenSim's way of leaving numbers in the gaps."""
    require_model(model)
    for value, kind in ((markers, MarkerData), (orientations, OrientationData), (tracking, Tracking)):
        if not isinstance(value, kind | None):
            raise InputError(f"a {type(value).__name__} is given where a jointwise.{kind.__name__} is needed")
    if markers:
        matching = match_markers(model, markers, weights)
        check_size(model, markers, matching)
    elif clock := orientations or (tracking and tracking.table):
        matching, markers = Matching((), [], [], [], []), MarkerData(clock.time, (), np.empty((len(clock.time), 0, 3)))
    else:
        raise InputError("there is nothing to fit", "Give markers, orientations or tracking.")
    time, positions, count = markers.time, markers.positions, len(matching.names)
    tasks = list(tasks) if isinstance(tasks, Iterable) else [tasks]
    problem = MarkerProblem(
        model, time, len(markers.names), matching, tasks, free_heading, estimator, orientations, tracking
    )
    if orientations:
        positions = with_measured_axes(positions, orientations, time)

    solver, targets = problem.solver, problem.terms.targets
    q, cost, iterations, codes = solver.fit(positions, targets)
    status = STATUSES[codes]
    distance, kept = solver.measure(positions, targets, q)
    gaps = still_open = problem.gaps(positions, targets, q, distance)
    if problem.estimator.acceleration_sigma and len(time) > 2:
        cost, converged, still_open = fit_whole_trial(problem, time, positions, q, gaps)
        distance, kept = solver.measure(positions, targets, q)
        status[converged], status[~converged] = FitStatus.CONVERGED, FitStatus.NOT_CONVERGED
        status[converged & gaps.any(axis=1)] = FitStatus.BRIDGED
    status[still_open.any(axis=1)] = FitStatus.TOO_FEW_MARKERS

    weak = weak_findings(problem, time, positions, q, distance, gaps)
    lower, upper = problem.limits()
    at_limit = ((q < lower) | (q > upper)) & ~still_open
    if blank_gaps:
        q[still_open] = np.nan
    seen = ~np.isnan(distance[:, :count])
    with np.errstate(invalid="ignore", over="ignore"):
        rms = np.sqrt(np.sum(np.square(distance[:, :count]), axis=1, where=seen) / seen.sum(axis=1))
    locks = gimbal_locks(model, q)
    fit = MarkerFit(
        time=time,
        q=q,
        rms=rms,
        converged=(status == FitStatus.CONVERGED) | (status == FitStatus.BRIDGED),
        status=status,
        iterations=iterations,
        cost=cost,
        coordinate_names=model.coordinate_names,
        marker_names=matching.names,
        distance=distance[:, :count],
        kept_weight=np.broadcast_to(1.0, seen.shape) if kept is None else kept[:, :count],
        sensor_names=orientations.frames if orientations else (),
        orientation_error=angle_between(distance[:, count:]),
        at_limit=at_limit,
        determined=~(gaps | problem.undetermined),
        ambiguous_names=tuple(
            name for name, flag in zip(model.coordinate_names, problem.ambiguous, strict=True) if flag
        ),
        near_gimbal_lock=np.any([np.zeros(len(q), dtype=bool), *locks.values()], axis=0),
        estimator=problem.estimator,
        findings=(),
        statement=Statement(time, matching, tasks, free_heading, orientations, tracking),
    )
    return replace(fit, findings=(*problem.findings, *weak, *review_fit(model, fit, still_open, locks)))
