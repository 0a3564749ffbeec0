"""What residual reduction follows: raw markers, or the coordinates of an earlier fit."""

import numpy as np

from ...base.arrays import Floats
from ...base.trial import MarkerData
from ...ik.markers.coordinate_terms import CoordinateTerms
from ...ik.markers.estimator import Estimator
from ...ik.markers.orientations import with_measured_axes
from ...ik.markers.problem import MarkerProblem, at_rows
from ...ik.markers.result import MarkerFit
from ...model.model import Model
from .fit import Guide

_LEVER = 0.2  # m; where coordinates are followed, an angle counts like the slide of a point this far out.


def marker_guide(model: Model, markers: MarkerData, fit: MarkerFit) -> Guide:
    """The cost that `fit` minimised."""
    time, positions, told, matching = markers.time, markers.positions, fit.statement, fit.statement.matching
    asked = told.tasks, told.free_heading, fit.estimator, told.orientations, told.tracking
    problem = MarkerProblem(model, time, len(markers.names), matching, *asked)
    if told.orientations:
        positions = with_measured_axes(positions, told.orientations, time)
    solver, targets = problem.solver, problem.terms.targets

    def expand(rows: slice, q: Floats) -> tuple[Floats, Floats, Floats]:
        no_loops = np.empty((len(q), 0, 3))
        cost, _, gradient, lower = solver.expand(positions[rows], at_rows(targets, rows), q, no_loops, 0.0, False)
        return cost, gradient, lower + np.tril(lower, -1).swapaxes(1, 2)

    def errors(q: Floats) -> Floats:
        distance = solver.measure(positions, targets, q)[0][:, : len(matching.names)]
        seen = ~np.isnan(distance)
        with np.errstate(invalid="ignore"):
            return np.sqrt(np.sum(distance**2, axis=1, where=seen) / seen.sum(axis=1))

    seen = ~np.isnan(fit.q) & (fit.converged | np.isnan(fit.q).any(axis=1))[:, None]
    q = np.tile(model.default_q, (len(time), 1))
    for column in np.flatnonzero(seen.any(axis=0)):
        known = seen[:, column]
        q[:, column] = np.interp(time, time[known], fit.q[known, column])
    return Guide(q, seen, expand, *_limits(model, problem.terms), errors)


def coordinate_guide(model: Model, time: Floats, q: Floats, weights: Floats) -> Guide:
    """Least squares on q, which has no gaps. `weights`, (nq,), are positive; only their ratios matter.

    Limits give way where q is beyond them. Locked and prescribed coordinates keep to q.
    """
    levers = np.array([_LEVER if name in model.structure.angles.turning else 1.0 for name in model.coordinate_names])
    stiffness = weights / np.median(weights) * levers**2

    def expand(rows: slice, pose: Floats) -> tuple[Floats, Floats, Floats]:
        away = pose - q[rows]
        return away**2 @ stiffness / 2, away * stiffness, np.tile(np.diag(stiffness), (len(pose), 1, 1))

    lower, upper = _limits(model, CoordinateTerms(model, time, (), True, Estimator(), None, 1.0))
    free = lower < upper
    lower[free], upper[free] = np.minimum(lower, q.min(axis=0))[free], np.maximum(upper, q.max(axis=0))[free]
    return Guide(q, np.ones(q.shape, dtype=bool), expand, lower, upper)


def _limits(model: Model, terms: CoordinateTerms) -> tuple[Floats, Floats]:
    lower, upper = np.array([terms.bounds[name] for name in model.velocity_names]).T
    held = [node for node, weight, _ in terms.rows if weight == np.inf]
    lower[held] = upper[held] = 0.0
    return lower, upper
