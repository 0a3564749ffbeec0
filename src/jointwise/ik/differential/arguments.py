"""The arguments of a step of differential IK, brought into the core's form."""

import math
from typing import Any

import numpy as np

from ...base.arrays import Floats, as_floats, broadcast_batches
from ...base.engine import core
from ...base.errors import InputError
from ...model.model import Model

MAX_CONSTRAINTS = 10_000


def as_constraints(constraints: object, nv: int) -> tuple[int, Floats, Floats, Floats]:
    if not isinstance(constraints, tuple | list) or len(constraints) != 3:
        raise InputError("constraints is not (A, lower, upper)", "Give these three, for lower <= A @ v <= upper.")
    matrix = np.atleast_2d(as_floats(constraints[0], "A", (nv,)))
    if (rows := matrix.shape[-2]) > MAX_CONSTRAINTS:
        raise InputError(f"there are {rows} constraints, and the limit is {MAX_CONSTRAINTS}")
    lower, upper = (
        _bounds(bounds, name, rows) for bounds, name in zip(constraints[1:], ("lower", "upper"), strict=True)
    )
    broadcast_batches(lower=lower.shape[:-1], upper=upper.shape[:-1])
    low, high = np.broadcast_arrays(lower, upper)
    if (empty := (low > high) | (low == np.inf) | (high == -np.inf)).any():
        at = np.unravel_index(np.argmax(empty), empty.shape)
        raise InputError(f"constraint {at[-1]} has the empty range {low[at]:g} to {high[at]:g}", "Put the lower first.")
    return rows, matrix, lower, upper


def _bounds(given: Any, name: str, rows: int) -> Floats:
    bounds = as_floats(given, name)
    if np.isnan(bounds).any():
        raise InputError(f"{name} holds NaN", "Give infinity for no limit.")
    return as_floats(bounds, name, (rows,)) if bounds.ndim else np.full(rows, bounds)


def step_batch(solver: core.DifferentialSolver, model: Model, frames: int, given: tuple[Any, ...]) -> tuple[Any, ...]:
    """What `solver.step` finds, with the arguments' batch axes in front."""
    *plain, constraints, tasks = given
    count, *bounded = constraints or (0, None, None, None)
    error, jacobian = tasks or (None, None)
    rows = tasks[0].shape[-1] if tasks else 0
    shapes = {"q": (model.nq,), "v": (model.nv,), "a": (model.nv,), "targets": (frames, 4, 4), "twists": (frames, 6)}
    shapes |= {"center_of_mass": (3,), "posture": (model.nq,), "age": (), "A": (count, model.nv), "lower": (count,)}
    shapes |= {"upper": (count,), "the tasks' errors": (rows,), "the tasks' Jacobians": (rows, model.nv)}
    arrays: dict[str, Floats] = {}
    for (name, shape), value in zip(shapes.items(), [*plain, *bounded, error, jacobian], strict=True):
        if value is not None and name in ("targets", "twists") and frames == 1:
            arrays[name] = _of_one_frame(as_floats(value, name, shape[1:]), shape, np.ndim(plain[0]) - 1)
        elif value is not None:
            arrays[name] = as_floats(value, name, shape)
    batches = {name: array.shape[: array.ndim - len(shapes[name])] for name, array in arrays.items()}
    batch = broadcast_batches(**batches)
    size = math.prod(batch)
    for name in filter(batches.get, batches):
        arrays[name] = np.broadcast_to(arrays[name], batch + shapes[name]).reshape(size, *shapes[name])
    flat = [arrays.get(name) for name in shapes]
    *found, met = solver.step_all((*flat[:8], constraints and (count, *flat[8:11]), flat[11:]), size)
    return *(array.reshape(batch + array.shape[1:]) for array in found), met


def _of_one_frame(array: Floats, shape: tuple[int, ...], batch_axes: int) -> Floats:
    """The axis of frames is taken to be there if it has length 1, and is none of the state's batch axes."""
    before = array.shape[: 1 - len(shape)]
    has_axis = before[-1:] == (1,) and len(before) > batch_axes
    return array if has_axis else array.reshape(before + shape)


class LastStep:
    """Supplies the acceleration that a limit on jerk needs, where the caller leaves it out."""

    def __init__(self) -> None:
        self._rates: tuple[Floats, Floats] = np.empty(0), np.empty(0)

    def keep(self, v: Floats, a: Floats) -> None:
        self._rates = v.copy(), a.copy()

    def acceleration(self, v: Floats) -> Floats:
        last_v, last_a = self._rates
        if last_v.shape != v.shape:
            last_v = last_a = np.zeros_like(v)
        goes_on = (v == last_v).all(axis=-1, keepdims=True)
        if goes_on.all():
            return last_a
        if np.isfinite(v).all() and (v * ~goes_on).any():
            raise InputError(
                "a limit on jerk needs the present acceleration, and v is neither zero nor the last step's",
                "Pass a=step.a, or zeros for a steady velocity.",
            )
        return last_a * goes_on
