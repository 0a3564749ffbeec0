"""Where a marker's path breaks, and which side of a break is the wrong one."""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...base.arrays import Flags, Floats
from ...base.findings import runs
from ...numerics.signals.resampling import holes

SMALLEST_JUMP = 0.02  # m; two markers are hardly ever closer than twice this.
_ACCELERATION = 80.0  # m/s^2; of a heel as it strikes. At a low rate, that alone looks like a jump.
_BRIEF = 0.5  # s


def jump_sizes(time: Floats, positions: Floats) -> Floats:
    """(frames, markers), m: how far each marker jumps on its way into each frame; 0 where it only moves.

    A jump is a step that differs from the median of the five around it. The median follows a sudden change of
    velocity, as at an impact, and ignores the two steps of a spike.
    """
    sizes = np.zeros(positions.shape[:2])
    if len(time) < 4:
        return sizes
    steps = np.diff(time)[:, None]
    velocity = np.diff(positions, axis=0) / steps[..., None]
    velocity[holes(time)] = np.nan
    around = np.sort(sliding_window_view(np.pad(velocity, ((2, 2), (0, 0), (0, 0)), "reflect"), 5, axis=0))
    known = np.sum(~np.isnan(around), axis=-1, keepdims=True)
    usual = np.take_along_axis(around, known // 2, axis=-1)[..., 0]
    excess = np.nan_to_num(np.linalg.norm(velocity - usual, axis=2)) * steps
    noise = 4 * np.percentile(excess, 75, axis=0)
    sizes[1:] = np.where(excess > np.maximum(np.maximum(SMALLEST_JUMP, _ACCELERATION * steps**2), noise), excess, 0)
    return sizes


def _length(piece: tuple[int, int]) -> int:
    return piece[1] - piece[0]


def wrong_pieces(
    time: Floats, seen: Flags, jumps: Flags, cuts: Flags, from_usual: Floats, from_model: Floats
) -> list[tuple[int, int]]:
    """The half-open ranges of frames that are on the wrong side of a cut. The `cuts` are some of the `jumps`.

    The wrong side is the one that is clearly farther from where it belongs. Between two long pieces the model says
    where that is; else its usual place does. A pose can follow a stray marker, so that neither side is farther: the
    shorter is then wrong, if it is brief or has a jump at each end, unless the longer already is.
    """
    wrong = set()
    for first, last in runs(seen):
        edges = [first, *(first + 1 + np.flatnonzero(jumps[first + 1 : last])).tolist(), last]
        meetings = [sorted(sides, key=_length) for sides in pairwise(pairwise(edges)) if cuts[sides[1][0]]]
        for short, long in sorted(meetings, key=lambda sides: -_length(sides[1])):
            is_brief = time[short[1] - 1] - time[short[0]] < _BRIEF
            misfit = from_usual if is_brief else from_model
            lead = np.median(misfit[slice(*long)]) - np.median(misfit[slice(*short)])
            if lead > SMALLEST_JUMP:
                wrong.add(long)
            elif lead < -SMALLEST_JUMP or (long not in wrong and (is_brief or (first < short[0] and short[1] < last))):
                wrong.add(short)
    return sorted(wrong)
