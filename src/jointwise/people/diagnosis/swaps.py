"""Three signs that two markers have each other's labels."""

from itertools import combinations

import numpy as np

from ...base.arrays import Flags, Floats
from ...base.findings import runs
from ...ik.markers.checks import OUTLIER
from .jumps import SMALLEST_JUMP, jump_sizes, wrong_pieces
from .marker_probe import MarkerFault, Probe

_MOST_TRIALS, _GROUP = 3, 6  # Bodies that are tried, and markers of each.
_LEFT = 0.25  # Of the squared error. Exchanging a marker with one that it has merely strayed past leaves half.


def _swap(positions: Floats, a: int, b: int, start: int, stop: int, jumps: bool) -> MarkerFault:
    apart = np.linalg.norm(positions[start:stop, a] - positions[start:stop, b], axis=1)
    return MarkerFault((min(a, b), max(a, b)), start, stop, float(np.nanmedian(apart)), jumps)


def swaps_at_jumps(probe: Probe) -> list[MarkerFault]:
    """Two markers jump at once, and each lands on the path of the other."""
    time, positions, used = probe.time, probe.positions, probe.used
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
    distance, faults = np.linalg.norm(probe.from_model, axis=2), []
    for (a, b), flags in cuts.items():
        misfit, seen = distance[:, a] + distance[:, b], ~np.isnan(positions[:, a, 0] + positions[:, b, 0])
        pieces = wrong_pieces(time, seen, jumps[:, a] + jumps[:, b] > 0, flags, misfit, misfit)
        faults += [_swap(positions, a, b, *piece, True) for piece in pieces]
    return faults


def swaps_by_place(positions: Floats, error: Floats) -> list[MarkerFault]:
    """Each of two markers lies where the model has the other, as after a gap or throughout."""
    distance, placed, faults = np.linalg.norm(error, axis=2), positions - error, []
    for a, b in combinations(np.flatnonzero((distance > SMALLEST_JUMP).any(axis=0)).tolist(), 2):
        crossed = sum(np.linalg.norm(positions[:, m] - placed[:, n], axis=1) for m, n in ((a, b), (b, a)))
        as_labelled = distance[:, a] + distance[:, b]
        clear = (crossed < 0.4 * as_labelled) & (np.minimum(distance[:, a], distance[:, b]) > 1.5 * SMALLEST_JUMP)
        faults += [
            _swap(positions, a, b, *run, False)
            for run in runs(crossed < as_labelled)
            if clear[slice(*run)].mean() > 0.3
        ]
    return faults


def swaps_by_trial(probe: Probe) -> list[MarkerFault]:
    """Exchanging two markers of a body takes its error away. A pose can turn the body over to suit the wrong labels."""
    distance, faults = np.nan_to_num(np.linalg.norm(probe.from_model, axis=2)), []
    peaks = dict.fromkeys(probe.bodies.values(), 0.0)
    for column, body in probe.bodies.items():
        peaks[body] = max(peaks[body], distance[:, column].max())
    for body in sorted((body for body in peaks if peaks[body] > OUTLIER), key=lambda body: -peaks[body])[:_MOST_TRIALS]:
        group = sorted((c for c in probe.used if probe.bodies[c] == body), key=lambda c: -distance[:, c].max())[:_GROUP]
        frame, pairs = int(distance[:, group].max(axis=1).argmax()), list(combinations(group, 2))
        tried = np.repeat(probe.positions[frame : frame + 1], 1 + len(pairs), axis=0)
        for errors, (a, b) in zip(tried[1:], pairs, strict=True):
            errors[[a, b]] = errors[[b, a]]
        squares = np.nansum(probe.fit(probe.model, tried, frame=frame)[1] ** 2, axis=2)
        best = int(squares.sum(axis=1).argmin())
        if not best or squares[best, group].sum() > _LEFT * squares[0, group].sum():
            continue
        a, b = pairs[best - 1]
        exchanged = probe.positions.copy()
        exchanged[:, [a, b]] = exchanged[:, [b, a]]
        before, after = (np.sum(probe.fit(probe.model, p)[1] ** 2, axis=2) for p in (probe.positions, exchanged))
        gain = np.nansum(before, axis=1) - np.nansum(after, axis=1)
        gain[np.isnan(before[:, a] + before[:, b])] = 0
        faults += [
            _swap(probe.positions, a, b, *run, False) for run in runs(gain > 0) if gain[slice(*run)].max() > OUTLIER**2
        ]
    return faults
