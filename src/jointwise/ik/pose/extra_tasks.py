"""Serves the user's tasks with the joints that a frame's target leaves free.

Each step is damped Gauss-Newton on |W e|^2 within the null space of the frames and the joint limits. The core's solver
then brings the frames back onto their targets.
"""

from collections.abc import Callable

import numpy as np

from ...base.arrays import Floats
from ...base.engine import core
from ...base.errors import UnsupportedError
from ...kinematics.chains import Chain
from ..task import TaskRows

_MOST_STEPS = 100
_LONGEST_STEP = 0.5  # rad or m
_HOLD = 1e8  # The weight of the frames' rows over the tasks', which makes them equations.


class TaskDescent:
    def __init__(self, chain: Chain, rows: TaskRows, keeps_limits: bool) -> None:
        model = chain.model
        if len(chain.closures) < len(model.structure.description.closures):
            raise UnsupportedError(
                "a task might open a loop that does not carry the frame",
                "Name a frame of each loop as well.",
                path=model.structure.path,
            )
        self._chain, self._rows = chain, rows
        self._weights = np.concatenate(rows.weights)
        self._tolerances = np.repeat([task.tolerance for task in rows.tasks], [len(w) for w in rows.weights])
        index = {name: at for at, name in enumerate(model.coordinate_names)}
        self._scalars = [v for v, name in enumerate(model.velocity_names) if name in index and keeps_limits]
        self._positions = [index[model.velocity_names[v]] for v in self._scalars]
        self._held = [name in chain.held for name in model.velocity_names]

    def descend(self, q: Floats, restore: Callable[[Floats], Floats | None]) -> tuple[Floats, float, bool]:
        """From a q that meets the target: the best q, its cost, and whether the tasks are within their tolerances.

        `restore` gives the nearest allowed q that meets the target, or None.
        """
        error, damping = np.concatenate(self._rows.errors(q)), 1e-2
        for _ in range(_MOST_STEPS):
            if (np.abs(error) <= np.minimum(self._tolerances, 1e-6) / 2).all() or damping > 1e6:
                break
            step = self._step(q, error, damping)
            if np.abs(step).max() < 1e-9:
                break
            moved = restore(self._chain.model.structure.tree.integrate(q, step))
            left = error if moved is None else np.concatenate(self._rows.errors(moved))
            if moved is not None and self._cost(left) < self._cost(error):
                q, error, damping = moved, left, max(damping / 10, 1e-6)
            else:
                damping *= 10
        return q, self._cost(error), bool((np.abs(error) <= self._tolerances).all())

    def _cost(self, error: Floats) -> float:
        return float(np.sum((self._weights * error) ** 2))

    def _step(self, q: Floats, error: Floats, damping: float) -> Floats:
        chain, model = self._chain, self._chain.model
        jacobian = self._weights[:, None] * self._rows.jacobian(q)
        size = np.square(jacobian).sum(axis=0).max() or 1.0
        hessian, frames = jacobian.T @ jacobian / size + damping * np.eye(model.nv), chain.jacobian(q)
        hessian[np.ix_(chain.moving, chain.moving)] += _HOLD * frames.T @ frames
        lower, upper = np.full(model.nv, -_LONGEST_STEP), np.full(model.nv, _LONGEST_STEP)
        lower[self._scalars] = np.clip((model.lower - q)[self._positions], -_LONGEST_STEP, 0)
        upper[self._scalars] = np.clip((model.upper - q)[self._positions], 0, _LONGEST_STEP)
        lower[self._held] = upper[self._held] = 0
        pull, no_rows = -jacobian.T @ (self._weights * error) / size, np.empty((0, model.nv))
        step = core.solve_quadratic_program(hessian, pull, no_rows, lower.tolist(), upper.tolist())
        return np.zeros(model.nv) if step is None else np.clip(step, lower, upper)
