"""Known external loads."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import Floats, as_floats
from ..base.errors import InputError
from ..model.model import Model

Sites = list[tuple[int, bool, bool]]


@dataclass(frozen=True, eq=False)
class Load:
    """A force and a torque that the surroundings exert on a body. Each vector is (..., 3).

    Attributes:
        frame: One of `model.frame_names`; the load acts on the body that carries it.
        force: N.
        torque: N m, a pure couple beside the force; none by default.
        point: m, where the force acts; by default at the frame's origin.
        axes: "world" if force, torque and point are given in the world frame; "body" if in `frame`.
    """

    frame: str
    force: ArrayLike
    torque: ArrayLike | None = None
    point: ArrayLike | None = None
    axes: Literal["world", "body"] = "world"

    def __post_init__(self) -> None:
        if not isinstance(self.axes, str) or self.axes not in ("world", "body"):
            raise InputError(f"the axes of the load on {self.frame!r} are {self.axes!r}", 'Use "world" or "body".')


def pack_loads(model: Model, loads: Iterable[Load] | Load) -> tuple[Sites, Floats]:
    """Where the loads act, and their numbers side by side, (..., 9 * loads), as the core takes them."""
    sites: Sites = []
    vectors = []
    for load in loads if isinstance(loads, Iterable) else (loads,):
        if not isinstance(load, Load):
            raise InputError(f"loads holds a {type(load).__name__}", "Pass a list of jointwise.Load.")
        sites.append(
            (model.structure.frame(load.frame), load.axes == "body", load.axes == "body" or load.point is None)
        )
        for part, value in (("force", load.force), ("torque", load.torque), ("point", load.point)):
            absent = value is None and part != "force"
            vectors.append(np.zeros(3) if absent else as_floats(value, f"the {part} on {load.frame!r}", (3,)))  # type: ignore[arg-type]
    try:
        return sites, np.concatenate(np.broadcast_arrays(*vectors), axis=-1) if vectors else np.empty(0)
    except ValueError:
        shapes = ", ".join(str(vector.shape) for vector in vectors if vector.ndim > 1)
        raise InputError(f"the batch axes of the loads do not match: {shapes}") from None
