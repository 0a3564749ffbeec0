"""Measured data, in SI units."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Floats, as_floats, as_time, freeze
from .errors import InputError, listing, suggestion
from .export import data_frame
from .findings import Finding


def as_names(names: Iterable[str], kind: str) -> tuple[str, ...]:
    listed = tuple(names) if isinstance(names, Iterable) and not isinstance(names, str) else None
    if listed is None or not all(isinstance(name, str) for name in listed):
        raise InputError(f"the {kind} names are not a list of strings")
    return tuple(map(str, listed))


@dataclass(frozen=True, eq=False, init=False)
class MarkerData:
    """Marker trajectories. The arrays are copied, and read-only.

    Attributes:
        time: (n_frames,), s, increasing.
        names: One for each column.
        positions: (n_frames, n_markers, 3), m, in the world; NaN where unseen.
        findings: What the reader guessed or repaired.
    """

    time: Floats
    names: tuple[str, ...]
    positions: Floats
    findings: tuple[Finding, ...]

    def __init__(
        self, time: ArrayLike, names: Iterable[str], positions: ArrayLike, findings: Iterable[Finding] = ()
    ) -> None:
        time, names = as_time(time).copy(), as_names(names, "marker")
        positions = np.array(as_floats(positions, "positions"), order="C")
        if positions.shape != (len(time), len(names), 3):
            raise InputError(
                f"positions has shape {positions.shape}, but {len(time)} frames of {len(names)} markers "
                f"need {(len(time), len(names), 3)}"
            )
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"marker names repeat: {listing(repeated)}", "Give each marker its own name.")
        if not np.isfinite(positions).all():
            if np.isinf(positions).any():
                frame, marker, _ = np.argwhere(np.isinf(positions))[0]
                raise InputError(f"marker {names[marker]!r} is infinite at {time[frame]:g} s", "Use NaN to mark a gap.")
            positions[np.isnan(positions).any(axis=2)] = np.nan
        vars(self).update(time=time, names=names, positions=positions, findings=tuple(findings))
        freeze(self)

    def to_pandas(self) -> Any:
        """A DataFrame over time, with a column for each (marker, axis)."""
        columns = {
            (name, axis): self.positions[:, n, k] for n, name in enumerate(self.names) for k, axis in enumerate("xyz")
        }
        return data_frame("time", self.time, columns)


def require_marker_data(markers: object) -> None:
    if not isinstance(markers, MarkerData):
        raise InputError(f"the markers are a {type(markers).__name__}", "Pass what jointwise.read_markers returns.")


@dataclass(frozen=True, eq=False, init=False)
class Table:
    """Named columns over time, as in a MOT or STO file. Values are as the file has them.

    Attributes:
        time: (n_frames,), s, increasing.
        names: May repeat: old force files give both feet the same labels.
        values: (n_frames, n_columns).
        in_degrees: Whether rotational coordinates are in degrees; None if not stated.
        degrees_by_default: What OpenSim assumes of this file if it is not.
        findings: What the reader guessed or repaired.
    """

    time: Floats
    names: tuple[str, ...]
    values: Floats
    in_degrees: bool | None
    degrees_by_default: bool
    findings: tuple[Finding, ...]

    def __init__(
        self,
        time: ArrayLike,
        names: Iterable[str],
        values: ArrayLike,
        in_degrees: bool | None = None,
        findings: Iterable[Finding] = (),
        *,
        degrees_by_default: bool = False,
    ) -> None:
        time, names = as_time(time).copy(), as_names(names, "column")
        values = as_floats(values, "values").copy()
        if values.shape != (len(time), len(names)):
            raise InputError(f"values has shape {values.shape}, where {(len(time), len(names))} is needed")
        vars(self).update(time=time, names=names, values=values, findings=tuple(findings))
        vars(self).update(in_degrees=in_degrees, degrees_by_default=degrees_by_default)
        freeze(self)

    def to_pandas(self) -> Any:
        """A DataFrame over time."""
        return data_frame("time", self.time, dict(enumerate(self.values.T))).set_axis(list(self.names), axis="columns")

    def __getitem__(self, name: str) -> Floats:
        """The column of that name, (n_frames,)."""
        if name not in self.names:
            raise InputError(f"there is no column {name!r}", suggestion(name, self.names))
        if self.names.count(name) > 1:
            raise InputError(f"several columns are named {name!r}", "Take them from `values` by position.")
        return self.values[:, self.names.index(name)]


@dataclass(frozen=True, eq=False)
class ExternalForce:
    """One measured load on one body. NaN stands where the file has it, as for a swing-phase point.

    Attributes:
        name: For messages and tables.
        body: The body that it acts on.
        time: (n,), s.
        force: (n, 3), N, in the axes of `force_frame`.
        torque: (n, 3), N m, in the axes of `force_frame`.
        point: (n, 3), m, in `point_frame`.
        force_frame: None is the world.
        point_frame: The frame of the point; None is the world.
    """

    name: str
    body: str
    time: Floats
    force: Floats
    torque: Floats
    point: Floats
    force_frame: str | None = None
    point_frame: str | None = None

    def __post_init__(self) -> None:
        vars(self)["time"] = as_time(self.time).view()
        for part in ("force", "torque", "point"):
            values = vars(self)[part] = as_floats(getattr(self, part), f"the {part} of {self.name!r}").view()
            if values.shape != (len(self.time), 3) or np.isinf(values).any():
                raise InputError(
                    f"the {part} of {self.name!r} is infinite, or has shape {values.shape} where "
                    f"{(len(self.time), 3)} is needed"
                )
        freeze(self)


@dataclass(frozen=True, eq=False)
class ExternalLoads:
    """The measured loads of a trial.

    Attributes:
        forces: Those that are enabled.
        paths: Every file that was read.
        findings: What the reader guessed or repaired.
    """

    forces: tuple[ExternalForce, ...]
    paths: tuple[Path, ...] = ()
    findings: tuple[Finding, ...] = ()
