"""All that a marker fit asks of single coordinates: limits, locks, prescriptions, tasks, priors and tracking."""

import math
import numbers
from collections.abc import Iterable

import numpy as np

from ...base.arrays import Floats, as_floats
from ...base.errors import InputError, suggestion
from ...base.findings import Finding, info, warn
from ...base.references import Tracking
from ...kinematics.configuration import all_coordinates
from ...model.description import Coordinate
from ...model.expressions import Expression, evaluate
from ...model.model import Model
from ...numerics.signals.resampling import neighbours
from .estimator import Estimator, require_positive
from .result import CoordinateTask

_FREE = (-math.inf, math.inf)
_FAR = 1e3  # rad or m; stands in for the open side of a soft limit.


class CoordinateTerms:
    """A term with a standard deviation sigma has the weight `unit` / sigma^2."""

    def __init__(
        self,
        model: Model,
        time: Floats,
        tasks: Iterable[CoordinateTask],
        free_heading: bool,
        estimator: Estimator,
        tracking: Tracking | None,
        unit: float,
    ) -> None:
        self.findings: list[Finding] = []
        self.rows: list[tuple[int, float, float]] = []  # For the core: node, weight, slack.
        self.bounds = dict.fromkeys(model.velocity_names, _FREE)
        self.soft: dict[str, tuple[float, float]] = {}
        self.pulled: set[str] = set()  # Coordinates for which a whole turn changes the cost.
        self.prescribed: dict[int, Expression] = {}  # By row.
        self._model, self._frames = model, len(time)
        self._targets: list[Floats] = []
        self._defaults = all_coordinates(model, model.default_q)

        for task in tasks if isinstance(tasks, Iterable) else [tasks]:
            self._add_task(task)
        for name, (mean, sigma) in estimator.priors.items():
            self._add_task(CoordinateTask(name, mean, unit / sigma**2))
        before_tracking = len(self.rows)
        if tracking:
            table, weight = tracking.table, unit / require_positive(tracking.sigma, "the sigma of the tracking") ** 2
            before, after, share = neighbours(table.time, time)
            if np.isnan(share).all():
                raise InputError(
                    f"the tracked coordinates, from {table.time[0]:g} to {table.time[-1]:g} s, do not cover any frame"
                )
            for name, column in zip(table.names, table.values.T, strict=True):
                self._add_task(CoordinateTask(name, column[before] + share * (column[after] - column[before]), weight))
        self.tracked = slice(before_tracking, len(self.rows))
        for coordinate in model.structure.layout.positions:
            if coordinate.name in self.bounds:
                self._add_own(coordinate, time, free_heading, estimator.limit_sigma and unit / estimator.limit_sigma**2)
        # (1, rows), or (frames, rows) if any target moves.
        self.targets = np.column_stack(np.broadcast_arrays(*self._targets)) if self._targets else np.empty((1, 0))

    def hold(self, name: str) -> None:
        """Keep a velocity's coordinate at its default."""
        names = self._model.coordinate_names
        value = float(self._model.default_q[names.index(name)]) if name in names else 0.0
        self.bounds[name] = (value, value)
        self.soft.pop(name, None)

    def _add_own(self, c: Coordinate, time: Floats, free_heading: bool, limit_weight: float | None) -> None:
        """What the model itself says of a coordinate."""
        if c.locked:
            self.hold(c.name)
        elif c.prescribed:
            self.prescribed[len(self.rows)] = c.prescribed
            self._add(c.name, math.inf, evaluate(c.prescribed, time))
        elif free_heading and c.name in self._model.structure.angles.headings and c.upper - c.lower < math.inf:
            limits = f"{math.degrees(c.lower):.4g} to {math.degrees(c.upper):.4g} degrees"
            message = f"The heading {c.name!r} is freed from its range of {limits}, so the subject may turn round."
            self.findings.append(info("heading_freed", message))
        elif (
            free_heading
            and c.name in self._model.structure.angles.root - self._model.structure.angles.turning
            and c.lower < c.upper
        ):
            pass  # A laboratory's origin may lie anywhere.
        elif limit_weight and (c.lower, c.upper) != _FREE and c.lower < c.upper:
            self.soft[c.name] = (c.lower, c.upper)
            lower, upper = max(c.lower, c.default - _FAR), min(c.upper, c.default + _FAR)
            self._add(c.name, limit_weight, np.array((lower + upper) / 2), (upper - lower) / 2)
            if c.name in self._model.structure.angles.turning and upper - lower < 2 * math.pi:
                # Restarts need a range. This one still holds every pose.
                self.bounds[c.name] = ((lower + upper) / 2 - math.pi, (lower + upper) / 2 + math.pi)
        else:
            self.bounds[c.name] = (c.lower, c.upper)

    def _add_task(self, task: CoordinateTask) -> None:
        model = self._model
        if not isinstance(task, CoordinateTask):
            raise InputError(f"tasks holds a {type(task).__name__}", "Pass a list of jointwise.CoordinateTask.")
        name, weight = task.coordinate, task.weight
        if name not in model.all_coordinate_names or name not in model.structure.compiled.nodes:
            scalars = [n for n in model.all_coordinate_names if n in model.structure.compiled.nodes]
            raise InputError(
                f"a task or prior names {name!r}, which is no single coordinate of the model", suggestion(name, scalars)
            )
        if not isinstance(weight, numbers.Real) or not float(weight) >= 0:
            raise InputError(f"the weight of the task on {name!r} is {weight!r}", "Give a number from 0.")
        if weight == math.inf and name in model.structure.layout.followers:
            raise InputError(
                f"{name!r} follows other coordinates, and cannot be held", "Give its task a finite weight."
            )
        default = self._defaults[model.all_coordinate_names.index(name)]
        target = as_floats(default if task.target is None else task.target, f"the target of {name!r}")
        if target.shape not in ((), (self._frames,)) or np.isinf(target).any():
            raise InputError(
                f"the target of {name!r} is infinite or has shape {target.shape}",
                f"Give one number, or {self._frames}.",
            )
        if name in model.structure.angles.turning and not target.ndim and abs(target - default) > 2 * math.pi:
            message = f"A task or prior pulls {name!r} to {target:g} rad. If that is meant as degrees, give radians."
            self.findings.append(warn("doubtful_unit", message, float(target), "rad"))
        if weight > 0 and name not in model.locked_names and not np.isnan(target).all():
            self._add(name, float(weight), target)

    def _add(self, name: str, weight: float, target: Floats, slack: float = 0.0) -> None:
        self.rows.append((self._model.structure.compiled.nodes[name], weight, slack))
        self._targets.append(target)
        if slack < math.pi:
            self.pulled.add(name)
