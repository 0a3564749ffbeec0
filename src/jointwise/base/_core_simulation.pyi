"""The core's servo loop; see core/bindings/simulation.cpp."""

from collections.abc import Sequence

from ._core_portable import Tree
from .arrays import Floats

def follow_plan(
    tree: Tree,
    plant: tuple[object, ...],
    model: Tree | None,
    stiffness: Sequence[float],
    damping: Sequence[float],
    step: float,
    lost: float,
    plan: Floats,
    /,
) -> Floats: ...
