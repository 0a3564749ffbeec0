"""A stretch of markers that is fitted again whenever one of its faults is mended."""

from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Floats, Indices, any_along
from ...ik.markers.estimator import Estimator
from ...ik.markers.matching import Matching
from ...ik.markers.problem import MarkerProblem
from ...model.model import Model
from ..lab.marker_placement import misplacement


@dataclass(frozen=True, eq=False)
class MarkerFault:
    """Two markers that are swapped, or one that is off, in the frames from `start` up to `stop`."""

    columns: tuple[int, ...]  # In the trial.
    start: int
    stop: int
    size: float  # m
    jumps: bool  # Whether the paths break there; or else only the model shows it.
    expected: Floats | None = None  # (stop - start, 3): where the other markers put one that is off


def mend(positions: Floats, faults: list[MarkerFault], rows: Indices | None = None, fill: bool = False) -> None:
    """Undo swaps and blank strays, or `fill` in where they are expected. `positions` may hold only some `rows`."""
    rows = np.arange(len(positions)) if rows is None else rows
    for fault in faults:
        span, columns = slice(*np.searchsorted(rows, [fault.start, fault.stop])), list(fault.columns)
        if len(columns) == 2:
            positions[span, columns] = positions[span, columns[::-1]]
        elif fill and fault.expected is not None:
            positions[span, columns[0]] = fault.expected[rows[span] - fault.start]
        else:
            positions[span, columns] = np.nan


def moved_markers(model: Model, moves: dict[str, Floats]) -> Model:
    markers = tuple(
        replace(marker, location=tuple((marker.location + moves[marker.name]).tolist()))
        if marker.name in moves
        else marker
        for marker in model.structure.description.markers
    )
    return Model(replace(model.structure.description, markers=markers))


def median_seen(values: Floats) -> Floats:
    """The median along axis 0, without the NaN; NaN where there is nothing else."""
    seen = any_along(~np.isnan(values), 0)
    return np.where(seen, np.nanmedian(np.where(seen, values, 0.0), axis=0), np.nan)


class Probe:
    """Its fits weigh all markers in use alike. Errors are (frames, columns, 3), and zero for those not in use."""

    positions: Floats  # (frames, columns, 3), of all the trial's markers: one in use may be swapped with any other.
    faults: list[MarkerFault]  # That have been mended in `positions`.
    from_model: Floats  # The errors of a robust fit.
    bias: Floats  # (markers in use, 3), m, in the axes of each one's body: from the model's place to its usual one
    centred: Model  # With each marker at its usual place.
    q: Floats  # Its robust fit,
    from_usual: Floats  # and the errors of that.

    def __init__(self, model: Model, matching: Matching, time: Floats, positions: Floats) -> None:
        self.model, self.matching, self.time = model, replace(matching, weights=[1.0] * len(matching.names)), time
        self.used, self.positions, self.faults = matching.columns, positions.copy(), []
        markers = model.structure.description.markers
        self.bodies = {column: markers[index].body for column, index in zip(self.used, matching.indices, strict=True)}
        self._settle()

    def fit(
        self, model: Model, positions: Floats, robust: bool = False, frame: int | None = None
    ) -> tuple[Floats, Floats]:
        """The poses, and the errors. `positions` are those of the stretch, or variants of one `frame`."""
        time = self.time if frame is None else np.full(len(positions), self.time[frame])
        estimator = Estimator("cauchy") if robust else None
        problem = MarkerProblem(model, time, positions.shape[1], self.matching, (), True, estimator)
        q, error = problem.solver.fit(positions, problem.terms.targets)[0], np.zeros(positions.shape)
        error[:, self.used] = (
            positions[:, self.used] - model.structure.tree.marker_positions(q)[:, self.matching.indices]
        )
        return q, error

    def mend(self, faults: list[MarkerFault]) -> None:
        if faults:
            mend(self.positions, faults)
            self.faults += faults
            self._settle()

    def _settle(self) -> None:
        q, self.from_model = self.fit(self.model, self.positions, robust=True)
        names = self.matching.names
        moves = [misplacement(self.model, q, n, self.positions[:, c]) for n, c in zip(names, self.used, strict=True)]
        self.bias = median_seen(np.stack(moves, axis=1))
        self.centred = moved_markers(self.model, dict(zip(names, np.nan_to_num(self.bias), strict=True)))
        self.q, self.from_usual = self.fit(self.centred, self.positions, robust=True)
