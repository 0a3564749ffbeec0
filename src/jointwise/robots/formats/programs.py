"""The moves of a table of targets."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from ...base.arrays import Floats
from ...base.errors import InputError, suggestion
from ...io.text.columns import Columns
from ...io.text.units import ANGLE, LENGTH, TIME
from ...model.description import Kind
from ...model.model import Model
from ..programs.moves import Move
from .tables import PROGRAM_NUMBERS, PROGRAM_WORDS, Targets

_SPEED = {
    f"{length}/{time}": LENGTH[length] / span for length in ("m", "cm", "mm") for time, span in (("s", 1), ("min", 60))
}


def read_moves(targets: Targets, model: Model, **defaults: Any) -> list[Move]:
    """An empty cell takes the default: that given for `kind` and `blend`, or else `Move`'s."""
    table, names = targets.table, {_key(name): name for name in model.coordinate_names}
    turning = {c.name for c in model.structure.layout.positions if c.kind is Kind.ROTATIONAL}
    joints = {}
    for at, label in enumerate(table.labels):
        if _key(label).startswith("q_") and at not in table.texts:
            if (name := label[2:] if label[2:] in model.coordinate_names else names.get(_key(label[2:]))) is None:
                raise table.error(f"{label!r} names no coordinate", suggestion(label[2:], model.coordinate_names))
            joints[name] = _filled(table, at, ANGLE if name in turning else LENGTH)
    numbers = {
        name: _filled(table, column, units)
        for name, units in zip(PROGRAM_NUMBERS, (_SPEED, LENGTH, TIME), strict=True)
        if (column := table.find(name)) is not None
    }
    words = {name: table.texts[column] for name in PROGRAM_WORDS if (column := table.find(name)) is not None}
    moves = []
    for row, pose in enumerate(targets.poses):
        given: dict[str, Any] = {
            name: float(values[row]) for name, values in numbers.items() if np.isfinite(values[row])
        }
        given |= {name: cell for name, cells in words.items() if (cell := cells[row].strip())}
        if "move" in given:
            given["kind"] = given.pop("move").casefold()
        given["joints"] = {name: values[row] for name, values in joints.items() if np.isfinite(values[row])}
        try:
            moves.append(Move(**given) if np.isnan(pose[0, 0]) else Move(pose, **defaults | given))
        except InputError as error:
            raise table.error(error.cause, error.remedy, row) from None
    return moves


def _key(name: str) -> str:
    return re.sub(r"[- .]", "_", name.casefold())


def _filled(table: Columns, column: int, units: dict[str, float]) -> Floats:
    """NaN in empty cells."""
    values, rows = table.values[:, column].copy(), ~np.isnan(table.values[:, column])
    values[rows] = replace(table, values=table.values[rows], lines=table.lines[rows]).numbers(column, units)
    return values
