"""The core's servo loop and activation dynamics; see core/bindings/simulation.cpp."""

from collections.abc import Sequence

from ._core_muscles import MuscleSet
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
def activate(muscles: MuscleSet, activation: Floats, excitation: Floats, duration: float, /) -> Floats: ...
def excitations_for(
    muscles: MuscleSet, activation: Floats, wanted: Floats, duration: float, lower: Floats, upper: Floats, /
) -> Floats: ...
