"""Fits a model to measured markers."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..base.arrays import Flags
from ..base.engine import core
from ..base.errors import InputError, listing
from ..base.findings import warn
from ..base.trial import MarkerData
from ..model.model import Model
from .marker_checks import gimbal_locks, review_fit
from .marker_fit import CoordinateTask, FitStatus, MarkerFit
from .marker_matching import match_markers
from .marker_problem import MarkerProblem

_STATUSES = np.array(list(FitStatus), dtype=object)  # In the core's order, then TOO_FEW_MARKERS.
_DETERMINED, _AMBIGUOUS, _UNOBSERVED = range(3)
_ON_LIMIT = 1e-9


def fit_markers(
    model: Model,
    markers: MarkerData,
    weights: Mapping[str, float] | None = None,
    *,
    tasks: Iterable[CoordinateTask] = (),
    free_heading: bool = True,
) -> MarkerFit:
    """Find, frame by frame, the pose that best matches measured markers.

    Minimises sum_i w_i |p_i(q) - measured_i|^2 / (2 sum_i w_i) over the markers seen in the frame, plus the
    tasks. Limits, locks, prescribed coordinates, couplings and loop closures hold exactly. No start is needed,
    and angles stay continuous through whole turns. Check `converged` before using a frame, and read `findings`.

    Args:
        model: The scaled skeleton.
        markers: Matched to the model's by name.
        weights: By marker name; only their ratios matter. When given, only these markers are used.
        tasks: Targets for single coordinates.
        free_heading: Ignore the limits on the root's turn about the vertical.

    Raises:
        InputError: No marker is in common, a weight or task is wrong, or the markers are not in metres.
        UnsupportedError: The fit needs a joint or a constraint that jointwise does not implement.
    """
    return solve_markers(model, markers, weights, tasks, free_heading=free_heading)


def solve_markers(
    model: Model,
    markers: MarkerData,
    weights: Mapping[str, float] | None,
    tasks: Iterable[CoordinateTask],
    *,
    free_heading: bool,
    blank_gaps: bool = True,
) -> MarkerFit:
    """`fit_markers`, with the further choices that OpenSim's conventions need."""
    if not isinstance(markers, MarkerData):
        raise InputError(f"markers is a {type(markers).__name__}", "Pass a jointwise.MarkerData.")
    model._require_constraints("fitting markers")
    matching = match_markers(model, markers, weights)
    tasks = tasks if isinstance(tasks, Iterable) else [tasks]
    problem = MarkerProblem(model, markers.time, matching, tasks, free_heading)
    solver = problem.build()
    findings = matching.findings + problem.findings

    names = np.array(model.velocity_names, dtype=object)
    at_best = _observe_at_best(model, solver, len(markers.names), problem.targets.shape[1])
    if unobserved := names[at_best == _UNOBSERVED].tolist():
        for name in unobserved:
            problem.hold(name)
        solver = problem.build()
        findings.append(
            warn("unobserved", f"No marker in use moves with {listing(unobserved, 40)}; each stays at its default.")
        )
    # Without the root in place nothing is; but a limb that is always short of markers should not void the rest.
    always_open = (at_best == _AMBIGUOUS) & np.array([n not in model._angles.root for n in names], dtype=bool)
    if always_open.any():
        message = (
            f"The markers in use cannot tell apart the motions of {listing(names[always_open], 40)}, so their "
            "values are arbitrary."
        )
        findings.append(warn("ambiguous", f"{message} Add a marker, lock a coordinate, or give one a task."))

    q, distance, cost, iterations, codes = solver.fit(markers.positions, problem.targets)

    seen = ~np.isnan(distance)
    doubtful = (
        ~seen.all(axis=1) | np.isnan(problem.targets).any(axis=1) | (~always_open & (at_best == _AMBIGUOUS)).any()
    )
    left_open = np.zeros((len(q), model.nv), dtype=bool)
    for start in range(0, len(q), 20_000) if doubtful.any() else ():  # In pieces, since the rows are copied.
        rows = start + np.flatnonzero(doubtful[start : start + 20_000])
        targets = problem.targets[rows] if len(problem.targets) > 1 else problem.targets
        left_open[rows] = (solver.observe(markers.positions[rows], targets, q[rows]) != _DETERMINED) & ~always_open
    codes[left_open.any(axis=1) | ~seen.any(axis=1)] = len(_STATUSES) - 1
    gaps = _for_positions(model, left_open)

    lower, upper = (
        np.array([problem.bounds.get(n, (-math.inf, math.inf)) for n in model.coordinate_names]).reshape(-1, 2).T
    )
    at_limit = ((q < lower + _ON_LIMIT) | (q > upper - _ON_LIMIT)) & (lower < upper) & ~gaps
    if blank_gaps:
        q[gaps] = np.nan
    with np.errstate(invalid="ignore", over="ignore"):
        rms = np.sqrt(np.sum(np.square(distance), axis=1, where=seen) / seen.sum(axis=1))
    locks = gimbal_locks(model, q)
    fit = MarkerFit(
        time=markers.time,
        q=q,
        rms=rms,
        converged=codes == 0,
        status=_STATUSES[codes],
        iterations=iterations,
        cost=cost,
        coordinate_names=model.coordinate_names,
        marker_names=matching.names,
        distance=distance,
        at_limit=at_limit,
        determined=~(gaps | _for_positions(model, at_best != _DETERMINED)),
        near_gimbal_lock=np.any([np.zeros(len(q), dtype=bool), *locks.values()], axis=0),
        findings=(),
    )
    return replace(fit, findings=(*findings, *review_fit(model, fit, gaps, locks)))


def _observe_at_best(model: Model, solver: core.MarkerProblem, columns: int, tasks: int) -> NDArray[np.uint8]:
    """How well each velocity is fixed with every marker in view, in poses chosen to be nothing special."""
    steps = 0.4 * np.sin(np.outer([1.1, 2.3, 3.7, 5.3], np.arange(1, model.nv + 1)) + 0.5)
    steps[:, [model.velocity_names.index(name) for name in model.locked_names]] = 0
    poses = model._tree.integrate(model.default_q, steps)
    positions = np.zeros((len(poses), columns, 3))
    return solver.observe(positions, np.zeros((1, tasks)), poses).min(axis=0)


def _for_positions(model: Model, flags: Flags) -> Flags:
    """From flags on the entries of v to flags on those of q. A quaternion joint is flagged as a whole."""
    if model.nq == model.nv:
        return flags
    result = np.zeros((*flags.shape[:-1], model.nq), dtype=bool)
    v_index = {name: n for n, name in enumerate(model.velocity_names)}
    q_index = {name: n for n, name in enumerate(model.coordinate_names)}
    for joint in model._joints:
        speeds = [v_index[name] for name in joint.velocity_names if name in v_index]
        own = flags[..., speeds].any(axis=-1, keepdims=True) if joint.quaternion_speeds else flags[..., speeds]
        result[..., [q_index[c.name] for c in joint.positions if c.name in q_index]] = own
    return result
