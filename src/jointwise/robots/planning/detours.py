"""A way round obstacles in joint space. The core searches for it."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Flags, Floats
from ...base.errors import InputError
from ...model.arguments import as_finite
from ...model.model import Model
from .task import ROOM

if TYPE_CHECKING:
    from ...collision.scene import CollisionScene

_ATTEMPTS = {True: 5000, False: 20_000}  # To grow a tree: for a way with room, and for any.


def find_detour(
    scene: "CollisionScene", start: ArrayLike, goal: ArrayLike, *, clearance: float = 0.0, seed: int = 0
) -> Floats | None:
    """Waypoints, (n, nq), from start to goal, between which the straight ways are proved free; None if none is found.

    The search is random, and the same seed gives the same answer. None is no proof that there is no way.

    Args:
        clearance: m, between any two shapes. The way keeps up to 1 cm more, where it can.

    Raises:
        InputError: An end collides, or is outside the joint limits.
    """
    from ...collision.scene import CollisionScene

    if not isinstance(scene, CollisionScene):
        raise InputError(f"scene is a {type(scene).__name__}", "Pass what jointwise.load_collision_scene returns.")
    model = require_plain(scene.model)
    ends = np.array([as_finite(start, "start", model.nq), as_finite(goal, "goal", model.nq)])
    for name, q in zip(("start", "goal"), ends, strict=True):
        if (q < model.lower).any() or (q > model.upper).any():
            raise InputError(f"the {name} is outside the joint limits")
        if scene.collides(q, clearance):
            raise InputError(f"the {name} collides: {' and '.join(map(repr, scene.closest(q).pair))}")
    is_blocked = np.any(scene.collides(np.array([[0.5, 0.5], [0.2, 0.8], [0.05, 0.95]]) @ ends, clearance))
    if not is_blocked and scene.check_segment(ends[0], ends[1], clearance).free:
        return ends
    moving = [at for at, name in enumerate(model.coordinate_names) if name not in model.locked_names]
    search = DetourSearch(scene, clearance, moving, generator(seed))
    found = search.run(ends[:1], ends[1:], roomy=True) or search.run(ends[:1], ends[1:])
    return found[2] if found else None


def require_plain(model: Model) -> Model:
    if model.nq != model.nv or model.structure.description.closures:
        raise InputError(
            "paths are planned for robots without free joints, ball joints or closed loops",
            "Fix the base, or plan for the arm alone.",
            path=model.structure.path,
        )
    return model


def generator(seed: int) -> np.random.Generator:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"the seed is {seed!r}", "Give a whole number from 0.")
    return np.random.default_rng(seed)


class DetourSearch:
    def __init__(
        self,
        scene: "CollisionScene",
        clearance: float,
        moving: Sequence[int],
        random: np.random.Generator,
        allowed: Callable[[Floats], Flags] | None = None,
    ) -> None:
        """`allowed` tells at which configurations a way may turn."""
        self.scene, self.clearance, self.moving, self.random, self.allowed = scene, clearance, moving, random, allowed

    def run(self, starts: Floats, goals: Floats, *, roomy: bool = False) -> tuple[int, int, Floats] | None:
        """A way from any start to any goal: the index of each, and the waypoints."""
        ends, model = np.vstack([starts, goals]), self.scene.model
        margin = self.clearance
        if roomy:
            margin += min(ROOM, 0.7 * (float(self.scene.clearance(ends).min()) - margin))
        low, high = ends.min(axis=0), ends.max(axis=0)
        low[self.moving] = np.maximum(model.lower, low - np.pi)[self.moving]
        high[self.moving] = np.minimum(model.upper, high + np.pi)[self.moving]
        allowed, seed = self.allowed, int(self.random.integers(2**63))
        allows = None if allowed is None else lambda q: bool(allowed(np.array([q]))[0])
        box = low.tolist(), high.tolist()
        found = self.scene._core.detour(starts.tolist(), goals.tolist(), *box, margin, _ATTEMPTS[roomy], seed, allows)
        return found and (found[0], found[1], np.array(found[2]))
