"""A collision scene, as pose IK asks it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..base.arrays import Flags, Floats
from ..base.errors import InputError
from ..model.arguments import as_finite
from ..model.model import Model

if TYPE_CHECKING:
    from ..collision.scene import CollisionScene


@dataclass(frozen=True)
class Obstacles:
    scene: "CollisionScene"
    margin: float

    def hit(self, q: Floats) -> Flags:
        return np.asarray(self.scene.collides(q, self.margin))

    def describe(self, q: Floats) -> list[str]:
        """For each q, (n, nq), the pair that is nearest."""
        nearest = self.scene.closest(q)
        return [
            f"{first!r} and {second!r} " + (f"overlap by {-gap:.3g} m" if gap < 0 else f"are {gap:.3g} m apart")
            for (first, second), gap in zip(np.asarray(nearest.pair).tolist(), nearest.distance.tolist(), strict=True)
        ]


def obstacles_of(model: Model, scene: "CollisionScene | None", margin: float) -> Obstacles | None:
    from ..collision.scene import CollisionScene

    if scene is None and margin:
        raise InputError("there is a margin, but no scene", "Pass one as scene=.")
    if scene is None:
        return None
    if not isinstance(scene, CollisionScene):
        raise InputError(f"scene is a {type(scene).__name__}", "Pass what jointwise.load_collision_scene returns.")
    if scene.model is not model:
        raise InputError("the scene belongs to another model", "Make the scene after the last edit of the model.")
    return Obstacles(scene, float(as_finite(margin, "margin")))
