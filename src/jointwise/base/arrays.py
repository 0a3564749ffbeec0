"""Turning what callers pass into checked arrays."""

import math
from collections.abc import Callable
from enum import EnumType
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]


def as_floats(value: ArrayLike, name: str, trailing: tuple[int, ...] = ()) -> Floats:
    """`value` as float64, without a copy where possible. Its shape must end in `trailing`."""
    try:
        array = np.asarray(value).astype(np.float64, casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of real numbers ({error})") from error
    if array.shape[max(array.ndim - len(trailing), 0) :] != trailing:
        expected = ", ".join(["...", *map(str, trailing)])
        raise InputError(f"{name} has shape {array.shape}, where ({expected}) is needed")
    return array


def require_increasing(time: Floats, error_at: Callable[[int, str, str], Exception]) -> None:
    """`error_at` makes the error from the index at fault, the cause and the remedy."""
    if not (rising := time[1:] > time[:-1]).all():
        at = int(rising.argmin()) + 1
        cause = f"time does not increase ({time[at - 1]:.15g} s, then {time[at]:.15g} s)"
        raise error_at(at, cause, "Put the times in order, and remove repeated ones.")


def as_time(value: ArrayLike) -> Floats:
    """Time stamps: one axis, not empty, finite and increasing."""
    time = as_floats(value, "time")
    if time.ndim != 1 or not time.size:
        raise InputError(f"time has shape {time.shape}, where one stamp a frame is needed")
    if not np.isfinite(time).all():
        raise InputError(f"time[{np.argmin(np.isfinite(time))}] is not finite")
    require_increasing(time, lambda at, cause, remedy: InputError(f"{cause} at frame {at}", remedy))
    return time


def any_along(flags: Flags, axis: int) -> Flags:
    """`flags.any(axis)`, which NumPy's annotations cannot tell from a single flag."""
    return np.asarray(flags.any(axis=axis))


def read_only(array: NDArray[np.generic]) -> None:
    array.flags.writeable = False


def freeze(result: object) -> None:
    """Make the arrays that a result object owns read-only."""
    for value in vars(result).values():
        if isinstance(value, np.ndarray):
            read_only(value)


def require_finite(array: Floats, name: str) -> Floats:
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinity", "Give finite numbers.")
    return array


def broadcast_batches(**shapes: tuple[int, ...]) -> tuple[int, ...]:
    """The common shape of the named arguments' batch axes."""
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        named = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
        raise InputError(f"the batch axes do not match: {named}") from None


def thinned(length: int, most: int = 200) -> slice:
    """Evenly spaced rows, for a check whose cost must not grow with the trial."""
    return slice(None, None, length // most + 1)


def in_pieces(function: Callable[[slice], Floats], length: int, size: int = 4096) -> Floats:
    """function(slice(None)), where each row stands alone; with temporaries that do not grow with the trial."""
    first = function(slice(0, size))
    if length <= size:
        return first
    whole = np.empty((length, *first.shape[1:]), first.dtype, order="F" if first.flags.f_contiguous else "C")
    for start in range(0, length, size):
        whole[start : start + size] = function(slice(start, start + size)) if start else first
    return whole


def times(stack: Floats, matrix: Floats) -> Floats:
    """`stack @ matrix`, as one product; NumPy would make one for each of the stack."""
    return (stack.reshape(math.prod(stack.shape[:-1]), len(matrix)) @ matrix).reshape(
        *stack.shape[:-1], matrix.shape[1]
    )


class InArrays(EnumType):
    """The metaclass of an enumeration whose members stand in arrays.

    NumPy looks for its protocols on an operand's class, and drops any exception from that. Python 3.11 answers for an
    enumeration in Python code, so a Ctrl-C that came just then would be lost. This answers in compiled code.
    """

    if not TYPE_CHECKING:
        __getattr__ = type.__getattribute__
