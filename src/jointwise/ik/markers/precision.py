"""Gaps that leave a coordinate determined, but only just."""

import math

import numpy as np

from ...base.arrays import Flags, Floats, any_along
from ...base.errors import listing
from ...base.findings import Finding, describe_frames, warn
from .problem import MarkerProblem, at_rows

_WEAK = math.radians(10)  # A standard deviation, from the estimator's marker_sigma.
_WORSE = 2.0  # Times what it would be with every marker seen.
_MOST_FRAMES = 2000  # Beyond these, each examined frame speaks for those that follow it.


def weak_findings(
    problem: MarkerProblem, time: Floats, positions: Floats, q: Floats, distance: Floats, gaps: Flags
) -> list[Finding]:
    model, matching = problem.model, problem.matching
    incomplete = np.flatnonzero(np.isnan(distance[:, : len(matching.names)]).any(axis=1))
    if not len(incomplete) or model.nq != model.nv:
        return []
    stride = len(incomplete) // _MOST_FRAMES + 1
    rows = incomplete[::stride]
    seen, complete = positions[rows], positions[rows]
    placed = model.structure.tree.marker_positions(q[rows])[:, matching.indices]
    complete[:, matching.columns] = np.where(np.isnan(seen[:, matching.columns]), placed, seen[:, matching.columns])
    held = np.diag([1e6 * (lower >= upper) + 1e-10 for lower, upper in problem.terms.bounds.values()])

    def sigma(frames: Floats) -> Floats:
        no_force = np.zeros((len(rows), problem.closure_count, 3))
        lower = problem.solver.expand(frames, at_rows(problem.terms.targets, rows), q[rows], no_force, 100.0, False)[3]
        hessian = np.nan_to_num(lower + np.tril(lower, -1).swapaxes(1, 2), posinf=0, neginf=0) + held
        return np.sqrt(problem.unit * np.abs(np.diagonal(np.linalg.pinv(hessian, 1e-30, hermitian=True), 0, 1, 2)))

    now = sigma(seen)
    weak = (now > _WEAK) & (now > _WORSE * sigma(complete)) & ~gaps[rows] & ~problem.undetermined
    if not weak.any():
        return []
    flags = np.zeros(len(time), dtype=bool)
    flags[incomplete] = np.repeat(any_along(weak, 1), stride)[: len(incomplete)]
    names = listing(model.coordinate_names[n] for n in np.flatnonzero(weak.any(axis=0)))
    message = (
        f"In {describe_frames(time, flags)} the markers that are left barely fix {names}, which may be off by tens "
        "of degrees."
    )
    return [warn("weakly_observed", message, float(now[weak].max()), "rad")]
