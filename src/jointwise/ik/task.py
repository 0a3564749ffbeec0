"""A goal of the user's own, for differential IK and pose IK."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import Floats, as_floats, require_finite
from ..base.errors import InputError
from ..model.arguments import as_each
from ..model.model import Model

MAX_ROWS = 1000
_STEP = 1e-6  # rad or m. A central difference is then good to about 1e-10.


class Task(ABC):
    """An error e(q) that IK drives to zero, at the cost |weight * e|^2. Subclass it, and define `error`.

    Solvers call its methods afresh at each step, so it may hold a target that moves.

    Attributes:
        weight: One number, or (rows,), in 1 / the error's unit. A frame's weights are 1/m and 1/rad by default.
        tolerance: In the error's unit. `solve_ik` succeeds only if each row that has a weight is within it.
            Infinity asks for the least error that the frames' targets allow.
    """

    weight: ArrayLike = 1.0
    tolerance: float = 1e-6

    @abstractmethod
    def error(self, model: Model, q: Floats) -> ArrayLike:
        """(rows,) or one number, at q, (nq,). It is zero where the task is met, and has the same rows at every q."""

    def jacobian(self, model: Model, q: Floats) -> ArrayLike:
        """(rows, nv): de/dt = jacobian @ v. By default it comes from central differences, at 2 nv calls of `error`."""
        steps, integrate = _STEP * np.eye(model.nv), model.structure.tree.integrate
        ahead, behind = ([np.ravel(self.error(model, near)) for near in integrate(q, s * steps)] for s in (1, -1))
        return np.subtract(ahead, behind).T / (2 * _STEP)


class TaskRows:
    """The rows of several tasks, checked and stacked. Rows of weight 0 are left out.

    Attributes:
        tasks: As given.
        weights: For each task, those of its rows that count.
    """

    def __init__(self, model: Model, tasks: Task | Iterable[Task]) -> None:
        self._model = model
        self.tasks = tuple(tasks) if isinstance(tasks, Iterable) else (tasks,)
        self._counts: list[np.ndarray] = []
        self.weights: list[list[float]] = []
        for task in self.tasks:
            if not isinstance(task, Task):
                raise InputError(f"{task!r} is no task", "Pass an instance of a subclass of jointwise.Task.")
            name, rows = type(task).__name__, np.size(task.error(model, model.default_q))
            if rows > MAX_ROWS:
                raise InputError(f"the error of {name} has {rows} rows, and the limit is {MAX_ROWS}")
            weights = np.array(as_each(task.weight, f"the weight of {name}", rows))
            if not (np.isfinite(weights).all() and (weights >= 0).all() and task.tolerance > 0):
                raise InputError(
                    f"{name} has the weight {task.weight} and the tolerance {task.tolerance}",
                    "Give finite weights from 0, and a tolerance above 0.",
                )
            self._counts.append(weights > 0)
            self.weights.append(weights[weights > 0].tolist())

    def errors(self, q: Floats) -> list[Floats]:
        """For each task, (rows,)."""
        return self._evaluate("error", q, ())

    def jacobian(self, q: Floats) -> Floats:
        """(rows, nv)."""
        return np.concatenate(self._evaluate("jacobian", q, (self._model.nv,)))

    def _evaluate(self, method: str, q: Floats, trailing: tuple[int, ...]) -> list[Floats]:
        blocks = []
        for task, counts in zip(self.tasks, self._counts, strict=True):
            name, shape = f"the {method} of {type(task).__name__}", (len(counts), *trailing)
            block = as_floats(getattr(task, method)(self._model, q.copy()), name)
            if block.shape != shape and (len(counts), block.shape) != (1, trailing):
                raise InputError(f"{name} has the shape {block.shape}", f"Return {shape} at every q.")
            blocks.append(require_finite(block.reshape(shape)[counts], name))
        return blocks
