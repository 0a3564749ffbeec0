"""Smooth positions, speeds and accelerations from logged positions, and the cut-off that they ask for."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ...base.arrays import Flags, Floats
from ...base.errors import InputError
from ...numerics.signals.filters import as_cutoff, lowpass
from ...numerics.signals.resampling import holes, interpolate
from ...numerics.signals.splines import differentiate, sample_times

ORDER = 4  # Of each of the Butterworth filter's two passes.
FEWEST = 20  # Samples in a row that can be filtered.
_EXCERPT = 30_000  # Samples that are enough to choose a cut-off.
_STEP = 2 ** (1 / 3)  # Between the cut-offs that are tried.


def _stretches(time: Floats) -> Iterator[slice]:
    edges = [0, *(np.flatnonzero(holes(time)) + 1).tolist(), len(time)]
    return (slice(start, stop) for start, stop in pairwise(edges) if stop - start >= FEWEST)


def at_times(time: Floats, values: Floats, at: Floats) -> Floats:
    """Each column at other times, from the samples that it has. NaN beyond its ends and in its holes."""
    table = values.reshape(len(time), -1)
    result = np.full((len(at), table.shape[1]), np.nan)
    seen = ~np.isnan(table)
    for columns in [slice(None)] if (seen == seen[:, :1]).all() else [slice(c, c + 1) for c in range(seen.shape[1])]:
        rows = seen[:, columns][:, 0]
        if rows.any():
            stamps = time[rows]
            after = np.clip(np.searchsorted(stamps, at - 1e-9), 0, len(stamps) - 1)
            known = (np.abs(stamps[after] - at) < 2e-9) | (
                (stamps[after] > at) & ~np.append(True, holes(stamps))[after]
            )
            result[known, columns] = interpolate(stamps, table[rows, columns], at[known])
    return result.reshape(len(at), *values.shape[1:])


def _even_grids(time: Floats, q: Floats) -> list[tuple[Floats, Floats]]:
    """Each stretch without a hole, on an even clock of its own."""
    seen = ~np.isnan(q).all(axis=1)
    time, q = time[seen], q[seen]
    if np.isnan(q).any():
        q = at_times(time, q, time)
        time, q = time[~np.isnan(q).any(axis=1)], q[~np.isnan(q).any(axis=1)]
    grids = []
    for rows in _stretches(time):
        stamps = sample_times(time[rows])
        steps = np.diff(stamps)
        step = max(float(np.median(steps)), steps.mean() / 2)
        apart = np.append(True, steps > step / 4)  # A cubic through stamps that nearly coincide would magnify noise.
        grid = np.linspace(stamps[0], stamps[-1], max(round(np.ptp(stamps) / step) + 1, FEWEST))
        grids.append((grid, interpolate(stamps[apart], q[rows][apart], grid)))
    if not grids:
        raise InputError(f"the log has no {FEWEST} joint positions in a row", "Record for longer, or at a higher rate.")
    return grids


def _smoothed(grid: Floats, q: Floats, cutoff: float) -> Floats:
    """The filter takes the acceleration to zero at the ends, so a cubic with the ends' accelerations goes round it."""
    time = grid - grid[0]
    reach = int(np.clip(1 / (cutoff * time[1]), 8, len(time)))
    x, span = time[:reach] / time[reach - 1], time[-1]
    first, last = (2 * np.polyfit(x, end[:reach], 5)[-3] / time[reach - 1] ** 2 for end in (q, q[::-1]))
    cubic = np.outer(time**2 / 2, first) + np.outer(time**3 / (6 * span), last - first)
    cubic -= np.outer(time / span, cubic[-1])
    return lowpass(time, q - cubic, min(cutoff, 0.45 / time[1]), order=ORDER) + cubic


def _choose_cutoff(grid: Floats, q: Floats) -> float:
    """Where the accelerations depend least on the cut-off: above the motion, and below the noise.

    A second such valley at higher frequencies goes first, since a small, fast motion may ride on a slow one.
    """
    if len(grid) > _EXCERPT:
        travel = np.cumsum(np.abs(np.diff(q[::100], axis=0, prepend=q[:1])).sum(axis=1))
        start = 100 * int(np.argmax(travel[_EXCERPT // 100 :] - travel[: -_EXCERPT // 100]))
        grid, q = grid[start : start + _EXCERPT], q[start : start + _EXCERPT]
    rate = 1 / (grid[1] - grid[0])
    highest = 0.3 * rate
    lowest = min(max(0.5, 8 * rate / len(grid)), highest / _STEP**2)
    cutoffs = highest / _STEP ** np.arange(np.log(highest / lowest) // np.log(_STEP) + 1)[::-1]
    inner = slice(len(grid) // 10, -len(grid) // 10)
    bends = [np.diff(_smoothed(grid, q, cutoff), 2, axis=0)[inner] for cutoff in cutoffs]
    sizes = np.array([np.linalg.norm(bend) for bend in bends[1:]])
    changes = np.array([np.linalg.norm(b - a) for a, b in pairwise(bends)]) / (sizes + 1e-300)
    changes = np.maximum(changes, 1e-5)
    best = int(np.argmin(changes))
    ridges = np.maximum.accumulate(changes[best:])
    beyond = (changes[best:] < 0.1) & (ridges > np.maximum(2 * changes[best:], 0.04))
    best += int(np.argmin(np.where(beyond, changes[best:], np.inf)))
    return float(f"{cutoffs[best + 1]:.2g}")  # Of two that agree, the one that takes less from the motion.


class Motion:
    """Logged positions, filtered without lag. `cutoff` is in Hz, and None leaves it to the data."""

    def __init__(self, time: Floats, q: Floats, cutoff: float | None = None) -> None:
        grids = _even_grids(time, q)
        longest = max(grids, key=lambda pair: len(pair[0]))
        self.step = float(longest[0][1] - longest[0][0])
        self.cutoff = _choose_cutoff(*longest) if cutoff is None else as_cutoff(cutoff)
        if self.cutoff * self.step >= 0.5:
            raise InputError(
                f"the cut-off of {self.cutoff:g} Hz is not below half the sample rate of {1 / self.step:.4g} Hz",
                "Choose a lower one.",
            )
        self._pieces = []
        for grid, even in grids:
            smooth = _smoothed(grid, even, self.cutoff)
            self._pieces.append((grid, np.stack([smooth, *differentiate(grid - grid[0], smooth)], axis=1)))

    def at(self, time: Floats, slack: float = 0.0) -> tuple[Floats, Floats, Floats]:
        """q, v and a at increasing times. NaN outside the logged stretches, whose ends hold for `slack` seconds."""
        states = np.full((len(time), *self._pieces[0][1].shape[1:]), np.nan)
        for grid, piece in self._pieces:
            rows = slice(*np.searchsorted(time, [grid[0] - slack - self.step, grid[-1] + slack + self.step]))
            for order in range(3):  # One at a time, which takes a third of the memory.
                states[rows, order] = interpolate(grid, piece[:, order], time[rows])
        return states[:, 0], states[:, 1], states[:, 2]

    def settled(self, time: Floats) -> Flags:
        """Which times are far enough from a stretch's ends for the filter to be exact. At rest, it is so at once."""
        flags = np.zeros(len(time), dtype=bool)
        for grid, piece in self._pieces:
            rates = np.abs(piece[:, 1:]).max(axis=2)
            moving = (rates[[0, -1]] > 0.05 * rates.max(axis=0)).any(axis=1)
            first, last = moving * min(1 / self.cutoff, np.ptp(grid) / 10)
            flags[slice(*np.searchsorted(time, [grid[0] + first, grid[-1] - last]))] = True
        return flags

    def filtered(self, time: Floats, values: Floats) -> Floats:
        """Other (n, m) signals through the same filter. It passes straight over NaN, which stays in place."""
        result = np.full(values.shape, np.nan)
        for grid, _ in self._pieces:
            rows = slice(*np.searchsorted(time, [grid[0] - self.step, grid[-1] + self.step]))
            for signal, out in zip(values[rows].T, result[rows].T, strict=True):
                if (seen := ~np.isnan(signal)).any():
                    stamps = time[rows][seen]
                    even = np.interp(grid, stamps, signal[seen])
                    smooth = lowpass(grid - grid[0], even, min(self.cutoff, 0.45 / (grid[1] - grid[0])), order=ORDER)
                    out[seen] = np.interp(stamps, grid, smooth)
        return result
