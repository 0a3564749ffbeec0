"""Swapped and stray markers in one stretch of a trial.

A least-squares pose spreads one marker's error over its neighbours, and a robust one can side with the wrong marker.
So the markers' own paths are asked first, and the model only about what is left once those faults are mended.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Flags, Floats
from ...base.findings import runs
from ...ik.markers.checks import OUTLIER
from ...ik.markers.matching import Matching
from ...model.model import Model
from .joint_freedom import StiffJoint, stiff_joints
from .jumps import jump_sizes, wrong_pieces
from .marker_bias import BIAS, hidden_biases
from .marker_probe import MarkerFault, Probe, median_seen
from .swaps import swaps_at_jumps, swaps_by_place, swaps_by_trial

_UNUSUAL = 5.0  # Times a marker's median distance from its usual place.
_SMALLEST = 0.03  # m; of a jump that makes an outlier. Sound markers jump by less as cameras lose sight of them.
_AT_ONCE = 0.03  # s
_FARTHEST_BEND = 0.12  # m


@dataclass(frozen=True, eq=False)
class Stretch:
    """What one stretch shows. Its arrays are by marker in use."""

    faults: list[MarkerFault]
    bends: list[MarkerFault]  # Slow departures, which are not mended.
    bias: Floats  # (markers, 3), m, in the axes of each one's body: from the model's place to its usual one
    scatter: Floats  # (markers,), m: its median distance from that usual place
    stiff: list[StiffJoint]


def examine_stretch(model: Model, matching: Matching, time: Floats, positions: Floats) -> Stretch:
    probe, used = Probe(model, matching, time, positions), matching.columns
    probe.mend(swaps_at_jumps(probe))
    probe.mend(swaps_by_place(probe.positions, probe.from_model))
    probe.mend(swaps_by_place(probe.positions, probe.from_usual))
    probe.mend(_strays_at_jumps(probe))
    probe.mend(swaps_by_trial(probe))

    q, plain = probe.fit(probe.centred, probe.positions)
    stiff = stiff_joints(probe.centred, matching, q, plain[:, used])
    limb = stiff[0].bodies if stiff and stiff[0].is_strong else frozenset()
    scatter = median_seen(np.linalg.norm(probe.from_usual, axis=2))
    limb |= {probe.bodies[fault.columns[0]] for fault in probe.faults if len(fault.columns) == 1}
    shaky, unseen = {column for column in used if probe.bodies[column] in limb}, np.isnan(positions[..., 0])
    strays, bends = _strays_by_model(time, probe.from_usual, unseen, scatter, shaky)
    probe.mend(strays)

    expected = probe.centred.structure.tree.marker_positions(probe.q)[:, matching.indices]
    faults = [
        replace(f, expected=expected[f.start : f.stop, used.index(f.columns[0])].copy()) if len(f.columns) == 1 else f
        for f in probe.faults
    ]
    bias = probe.bias.copy()
    evident = {n: move for n, move in enumerate(bias) if np.linalg.norm(move) > BIAS}
    error = probe.positions[:, used] - model.structure.tree.marker_positions(probe.q)[:, matching.indices]
    for n, move in hidden_biases(model, matching, probe.q, error, evident).items():
        bias[n] = move
    return Stretch(faults, bends, bias, scatter[used], stiff)


def _strays_at_jumps(probe: Probe) -> list[MarkerFault]:
    jumps, faults = jump_sizes(probe.time, probe.positions), []
    for column in (column for column in probe.used if jumps[:, column].any()):
        marker_jumps, seen = jumps[:, column], ~np.isnan(probe.positions[:, column, 0])
        misfits = (np.linalg.norm(error[:, column], axis=1) for error in (probe.from_usual, probe.from_model))
        for start, stop in wrong_pieces(probe.time, seen, marker_jumps > 0, marker_jumps > _SMALLEST, *misfits):
            ends = marker_jumps[start : stop + 1]
            faults.append(MarkerFault((column,), start, stop, float(ends[ends > 0].mean()), True))
    return faults


def _strays_by_model(
    time: Floats, error: Floats, unseen: Flags, scatter: Floats, shaky: set[int]
) -> tuple[list[MarkerFault], list[MarkerFault]]:
    """Markers that leave their usual places without a jump: those that are off, and those that may well be right.

    A body bends where its model does not, as at the neck or the toes; but not at once, and not very far. The
    `shaky` markers may seem to do both, since a robust pose leaps between them: those of a limb with a stiff joint,
    and of a body that has lost a marker.
    """
    distance = np.linalg.norm(error, axis=2)
    earlier = distance[np.maximum(np.searchsorted(time, time - _AT_ONCE, "right") - 1, 0)]
    distance, change = np.nan_to_num(distance), np.nan_to_num(np.abs(distance - earlier))
    limit = np.fmax(OUTLIER, _UNUSUAL * scatter)
    worst = (distance > limit) & (distance > 0.7 * distance.max(axis=1, keepdims=True))
    strays: list[MarkerFault] = []
    bends: list[MarkerFault] = []
    for column in np.flatnonzero(worst.any(axis=0)).tolist():
        for start, stop in runs(distance[:, column] > limit[column] / 2):
            if worst[start:stop, column].any():
                size, around = float(distance[start:stop, column].max()), slice(max(start - 1, 0), stop + 1)
                is_rash = column not in shaky and (change[around, column].max() > size / 2 or size > _FARTHEST_BEND)
                kind = strays if is_rash or unseen[around, column].any() else bends
                kind.append(MarkerFault((column,), start, stop, size, False))
    return strays, bends
