"""Swapped and stray markers in one stretch of a trial.

A least-squares pose spreads one marker's error over its neighbours, and a robust one can side with the wrong marker.
So the markers' own paths are asked first, and the model only about what is left once those faults are mended.
"""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from ...base.arrays import Flags, Floats, Indices
from ...base.findings import runs
from ...ik.estimator import Estimator
from ...ik.marker_checks import OUTLIER
from ...ik.marker_matching import Matching
from ...ik.marker_problem import MarkerProblem
from ...model.model import Model
from ..marker_placement import misplacement
from .jumps import jump_sizes, wrong_pieces

_UNUSUAL = 5.0  # Times a marker's median distance from its usual place.
_AT_ONCE = 0.03  # s
_FARTHEST_BEND = 0.12  # m


@dataclass(frozen=True, eq=False)
class MarkerFault:
    """Two markers that are swapped, or one that is off, in the frames from `start` up to `stop`."""

    columns: tuple[int, ...]  # In the trial.
    start: int
    stop: int
    size: float  # m
    jumps: bool  # Whether the paths break there; or else only the model shows it.
    expected: Floats | None = None  # (stop - start, 3): where the other markers put one that is off


@dataclass(frozen=True, eq=False)
class Stretch:
    """What one stretch shows. Its arrays are by marker in use, with the faults mended."""

    faults: list[MarkerFault]
    bends: list[MarkerFault]  # Slow departures, which are not mended.
    bias: Floats  # (markers, 3), m, in the axes of each one's body: from the model's place to its usual one
    scatter: Floats  # (markers,), m: its median distance from that usual place
    centred: Model  # With each marker at its usual place.
    q: Floats  # (frames, nq), of that model
    error: Floats  # (frames, markers, 3), m, in the world, from that model; NaN where unseen or off


def moved_markers(model: Model, moves: dict[str, Floats]) -> Model:
    markers = tuple(
        replace(marker, location=tuple((marker.location + moves[marker.name]).tolist()))
        if marker.name in moves
        else marker
        for marker in model._description.markers
    )
    return Model(replace(model._description, markers=markers))


def median_seen(values: Floats) -> Floats:
    """The median along axis 0, without the NaN; NaN where there is nothing else."""
    return np.ma.median(np.ma.masked_invalid(values), axis=0).filled(np.nan)


def examine_stretch(model: Model, matching: Matching, time: Floats, measured: Floats) -> Stretch:
    """`measured`, (frames, columns, 3), has all the trial's markers: one in use may be swapped with any other."""
    positions, used = measured.copy(), matching.columns

    def fit(model: Model) -> tuple[Floats, Floats]:
        """A robust pose, and the error of each column: zero for those that are not in use."""
        alike = replace(matching, weights=[1.0] * len(used))
        problem = MarkerProblem(model, time, positions.shape[1], alike, (), True, Estimator("cauchy"))
        q = problem.solver.fit(positions, problem.terms.targets)[0]
        error = np.zeros(positions.shape)
        error[:, used] = positions[:, used] - model._tree.marker_positions(q)[:, matching.indices]
        return q, error

    def usual_places(q: Floats) -> tuple[Floats, Model]:
        pairs = zip(matching.names, used, strict=True)
        bias = median_seen(np.stack([misplacement(model, q, name, positions[:, n]) for name, n in pairs], axis=1))
        return bias, moved_markers(model, dict(zip(matching.names, np.nan_to_num(bias), strict=True)))

    faults: list[MarkerFault] = []
    q, raw = fit(model)
    for find in (_swaps_at_jumps, _swaps_by_model):
        if swaps := find(time, positions, raw, used):
            mend(positions, swaps)
            faults += swaps
            q, raw = fit(model)

    bias, centred = usual_places(q)
    q, error = fit(centred)
    if strays := _strays_at_jumps(time, positions, error, raw, used):
        mend(positions, strays)
        bias, centred = usual_places(fit(model)[0])
        q, error = fit(centred)
    scatter = median_seen(np.linalg.norm(error, axis=2))
    drifts, bends = _strays_by_model(time, error, scatter)
    if drifts:
        mend(positions, drifts)
        q, error = fit(centred)
    expected = centred._tree.marker_positions(q)[:, matching.indices]
    faults += [replace(f, expected=expected[f.start : f.stop, used.index(f.columns[0])]) for f in strays + drifts]
    return Stretch(faults, bends, bias, scatter[used], centred, q, error[:, used])


def mend(positions: Floats, faults: list[MarkerFault], rows: Indices | None = None, fill: bool = False) -> None:
    """Undo swaps and blank strays, or `fill` in where they are expected. `positions` may hold only some `rows`."""
    rows = np.arange(len(positions)) if rows is None else rows
    for fault in faults:
        own, columns = slice(*np.searchsorted(rows, [fault.start, fault.stop])), list(fault.columns)
        if len(columns) == 2:
            positions[own, columns] = positions[own, columns[::-1]]
        elif fill and fault.expected is not None:
            positions[own, columns[0]] = fault.expected[rows[own] - fault.start]
        else:
            positions[own, columns] = np.nan


def _swap(positions: Floats, a: int, b: int, start: int, stop: int, jumps: bool) -> MarkerFault:
    apart = np.linalg.norm(positions[start:stop, a] - positions[start:stop, b], axis=1)
    return MarkerFault((min(a, b), max(a, b)), start, stop, float(np.nanmedian(apart)), jumps)


def _swaps_at_jumps(time: Floats, positions: Floats, error: Floats, used: list[int]) -> list[MarkerFault]:
    """Two markers jump at once, and each lands on the path of the other."""
    jumps = jump_sizes(time, positions)
    cuts: dict[tuple[int, int], Flags] = {}
    for frame in np.flatnonzero(np.count_nonzero(jumps, axis=1) > 1).tolist():
        near = slice(max(frame - 3, 0), frame + 3)
        for a, b in combinations(np.flatnonzero(jumps[frame]).tolist(), 2):
            # A swap reverses the line from one to the other, and leaves the path of their middle unbroken.
            before, after = positions[frame - 1 : frame + 1, a] - positions[frame - 1 : frame + 1, b]
            if before @ after >= 0 or not (a in used or b in used):
                continue
            steps = np.diff(positions[near, a] + positions[near, b], axis=0)
            broken = np.linalg.norm(steps[frame - 1 - near.start] - np.nanmedian(steps, axis=0))
            if broken < 0.7 * min(jumps[frame, a], jumps[frame, b]):
                cuts.setdefault((a, b), np.zeros(len(time), dtype=bool))[frame] = True
    distance, faults = np.linalg.norm(error, axis=2), []
    for (a, b), flags in cuts.items():
        misfit, seen = distance[:, a] + distance[:, b], ~np.isnan(positions[:, [a, b], 0]).any(axis=1)
        faults += [_swap(positions, a, b, *piece, True) for piece in wrong_pieces(time, seen, flags, misfit, misfit)]
    return faults


def _swaps_by_model(time: Floats, positions: Floats, error: Floats, used: list[int]) -> list[MarkerFault]:
    """Each of two markers lies where the model has the other, as after a gap or throughout."""
    distance, placed, faults = np.linalg.norm(error, axis=2), positions - error, []
    for a, b in combinations(np.flatnonzero((distance > OUTLIER).any(axis=0)).tolist(), 2):
        crossed = sum(np.linalg.norm(positions[:, m] - placed[:, n], axis=1) for m, n in ((a, b), (b, a)))
        own = distance[:, a] + distance[:, b]
        clear = (crossed < 0.4 * own) & (np.minimum(distance[:, a], distance[:, b]) > OUTLIER)
        faults += [
            _swap(positions, a, b, *run, False) for run in runs(crossed < own) if clear[slice(*run)].mean() > 0.3
        ]
    return faults


def _strays_at_jumps(
    time: Floats, positions: Floats, from_usual: Floats, from_model: Floats, used: list[int]
) -> list[MarkerFault]:
    jumps, faults = jump_sizes(time, positions), []
    for column in (column for column in used if jumps[:, column].any()):
        own, seen = jumps[:, column], ~np.isnan(positions[:, column, 0])
        misfits = (np.linalg.norm(error[:, column], axis=1) for error in (from_usual, from_model))
        for start, stop in wrong_pieces(time, seen, own > 0, *misfits):
            ends = own[start : stop + 1]
            faults.append(MarkerFault((column,), start, stop, float(ends[ends > 0].mean()), True))
    return faults


def _strays_by_model(time: Floats, error: Floats, scatter: Floats) -> tuple[list[MarkerFault], list[MarkerFault]]:
    """Markers that leave their usual places without a jump: those that are off, and those that may well be right.

    A body bends where its model does not, as at the neck or the toes; but not at once, and not very far.
    """
    distance, unseen = np.nan_to_num(np.linalg.norm(error, axis=2)), np.isnan(error[..., 0])
    limit = np.fmax(OUTLIER, _UNUSUAL * scatter)
    worst = (distance > limit) & (distance > 0.7 * distance.max(axis=1, keepdims=True))
    change = np.abs(distance - distance[np.maximum(np.searchsorted(time, time - _AT_ONCE, "right") - 1, 0)])
    strays: list[MarkerFault] = []
    bends: list[MarkerFault] = []
    for column in np.flatnonzero(worst.any(axis=0)).tolist():
        for start, stop in runs(distance[:, column] > limit[column] / 2):
            if worst[start:stop, column].any():
                size, around = float(distance[start:stop, column].max()), slice(max(start - 1, 0), stop + 1)
                sudden = change[around, column].max() > size / 2 or unseen[around, column].any()
                (strays if sudden or size > _FARTHEST_BEND else bends).append(
                    MarkerFault((column,), start, stop, size, False)
                )
    return strays, bends
