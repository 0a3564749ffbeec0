"""States a marker fit for the core: bounds, tasks and loop closures."""

import math
import numbers
from collections.abc import Iterable

import numpy as np

from ..base.arrays import Floats, as_floats
from ..base.engine import core
from ..base.errors import InputError, suggestion
from ..base.findings import Finding, info
from ..kinematics.configuration import all_coordinates
from ..model.expressions import evaluate
from ..model.model import Model
from .marker_fit import CoordinateTask
from .marker_matching import Matching

# A weld is three pairs of points.
_WELD_POINTS = np.array([(0.0, 0.0, 0.0), (0.3, 0.0, 0.0), (0.0, 0.3, 0.0)])


class MarkerProblem:
    def __init__(
        self, model: Model, time: Floats, matching: Matching, tasks: Iterable[CoordinateTask], free_heading: bool
    ) -> None:
        self.findings: list[Finding] = []
        self._model, self._matching = model, matching
        self._tasks: list[tuple[int, float]] = []
        self._targets: list[Floats] = []
        self._pulled: set[str] = set()  # Coordinates for which a whole turn changes the cost.
        self._defaults = all_coordinates(model, model.default_q)
        self.bounds = dict.fromkeys(model.velocity_names, (-math.inf, math.inf))
        for task in tasks:
            self._add_user_task(task, len(time))
        for c in model._layout.positions:
            if c.name not in self.bounds:
                continue
            self.bounds[c.name] = (c.lower, c.upper)
            if c.locked:
                self.hold(c.name)
            elif c.prescribed:
                self._add_task(c.name, math.inf, evaluate(c.prescribed, time))
            elif free_heading and c.name in model._angles.headings and c.upper - c.lower < math.inf:
                self.bounds[c.name] = (-math.inf, math.inf)
                limits = f"{math.degrees(c.lower):.4g} to {math.degrees(c.upper):.4g} degrees"
                message = f"The heading {c.name!r} is freed from its range of {limits}, so the subject may turn round."
                self.findings.append(info("heading_freed", message))
        # (1, tasks), or (frames, tasks) if any target moves.
        self.targets = np.column_stack(np.broadcast_arrays(*self._targets)) if self._targets else np.empty((1, 0))

    def hold(self, name: str) -> None:
        """Keep a velocity's coordinate at its default."""
        names = self._model.coordinate_names
        value = float(self._model.default_q[names.index(name)]) if name in names else 0.0
        self.bounds[name] = (value, value)

    def _add_user_task(self, task: CoordinateTask, frames: int) -> None:
        model = self._model
        if not isinstance(task, CoordinateTask):
            raise InputError(f"tasks holds a {type(task).__name__}", "Pass a list of jointwise.CoordinateTask.")
        name, weight = task.coordinate, task.weight
        if name not in model.all_coordinate_names or name not in model._compiled.nodes:
            scalars = [n for n in model.all_coordinate_names if n in model._compiled.nodes]
            raise InputError(
                f"a task names {name!r}, which is no single coordinate of the model", suggestion(name, scalars)
            )
        if not isinstance(weight, numbers.Real) or not float(weight) >= 0:
            raise InputError(f"the weight of the task on {name!r} is {weight!r}", "Give a number from 0.")
        if weight == math.inf and name in model._layout.followers:
            raise InputError(
                f"{name!r} follows other coordinates, and cannot be held", "Give its task a finite weight."
            )
        default = self._defaults[model.all_coordinate_names.index(name)]
        target = as_floats(default if task.target is None else task.target, f"the target of {name!r}")
        if target.shape not in ((), (frames,)) or np.isinf(target).any():
            raise InputError(
                f"the target of {name!r} is infinite or has shape {target.shape}", f"Give one number, or {frames}."
            )
        if weight > 0 and name not in model.locked_names:
            self._add_task(name, float(weight), target)

    def _add_task(self, name: str, weight: float, target: Floats) -> None:
        self._tasks.append((self._model._compiled.nodes[name], weight))
        self._targets.append(target)
        self._pulled.add(name)

    def build(self) -> core.MarkerProblem:
        model, matching = self._model, self._matching
        angles, compiled = model._angles, model._compiled
        periodic = {n for n in angles.periodic - self._pulled if self.bounds[n][0] < self.bounds[n][1]}
        closures = []
        for closure in model._description.closures:
            points = _WELD_POINTS if closure.is_weld else np.zeros((1, 3))
            closures += [(compiled.point(closure.a, p), compiled.point(closure.b, p)) for p in points]
        nodes = compiled.nodes
        return core.MarkerProblem(
            model._tree,
            list(zip(matching.indices, matching.columns, matching.weights, strict=True)),
            self._tasks,
            closures,
            [(*self.bounds[n], compiled.owners[n], n in angles.turning, n in periodic) for n in model.velocity_names],
            [
                (nodes[g.names[0]], nodes[g.names[1]], nodes[g.names[2]], g.lock)
                for g in angles.gimbals
                if g.flips and periodic.issuperset(g.names)
            ],
            model.default_q.tolist(),
        )
