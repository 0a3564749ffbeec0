"""A robot among its obstacles at one moment of a program: what it holds, and what may touch."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Floats
from ...base.errors import suggestion
from ...collision.parts import PRESS, Part, Touch, axis_of
from ...collision.scene import CollisionScene
from ...kinematics.poses import forward_kinematics
from ...model.description import WORLD
from ...numerics.transforms import apply, invert
from ..setup.robot import Payload, Robot
from .moves import RowError

_RESTS = 0.001  # m: a part this near to something, beyond the clearance, rests on it.


@dataclass(frozen=True, eq=False)
class Cell:
    bare: Robot  # Without what it holds.
    scene: CollisionScene | None
    masses: Mapping[str, float]
    clearance: float
    q: Floats
    touches: tuple[Touch, ...] = ()  # Those that the last grasp or release allows on the way out.

    @property
    def robot(self) -> Robot:
        held = (self._payload(name, mass) for name, mass in self.masses.items() if mass and self.holds(name))
        return self.bare._with(held=loads) if (loads := tuple(held)) else self.bare

    def pieces(self, name: str) -> list[Part]:
        parts = self.scene._contents.parts if self.scene else ()
        return [p for p in parts if not p.is_robot and re.fullmatch(rf"{re.escape(name)}(\[\d+\])?", p.name)]

    def holds(self, name: str) -> bool:
        return any(part.body != WORLD for part in self.pieces(name))

    def require(self, name: str, is_held: bool, row: int) -> None:
        if not self.pieces(name):
            known = [part.name for part in self.scene._contents.parts if not part.is_robot] if self.scene else []
            raise RowError.at(row, f"there is no obstacle {name!r}", suggestion(name, known) if known else "Add it.")
        if not np.isfinite(self.pieces(name)[0].shape._bounds).all() or not self.pieces(name)[0].shape._bounds.any():
            raise RowError.at(row, f"{name!r} is a half-space, which cannot be held", "Name a part.")
        if self.holds(name) != is_held:
            cause, remedy = ("is not held", "Grasp it first.") if is_held else ("is already held", "Release it first.")
            raise RowError.at(row, f"{name!r} {cause}", remedy)

    def allowing(self, *touches: Touch) -> CollisionScene | None:
        if not self.scene or not (touches := (*self.touches, *touches)):
            return self.scene
        return self.scene._with(touches=(*self.scene._contents.touches, *touches))

    def by_gripper(self, name: str) -> Touch:
        assert self.scene
        model, body = self.bare.model, self.scene._locate(self.bare.frame)[0]
        fingers = self.scene._links_beyond(body)
        parts = self.scene._contents.parts
        hand = (
            p.name
            for p in parts
            if p.is_robot and (p.body in fingers or axis_of(model, p.body) == axis_of(model, body))
        )
        return Touch(frozenset(part.name for part in self.pieces(name)), frozenset(hand), self.clearance + PRESS)

    def on_supports(self, name: str, q: Floats) -> Touch:
        """For a held object, with what it rests on at q."""
        assert self.scene
        own = frozenset(part.name for part in self.pieces(name))
        others = {part.name for part in self.scene._contents.parts if not part.is_robot} - own
        near = np.reshape(self.scene.closer_than(q, self.clearance + _RESTS).pair, (-1, 2)).tolist()
        supports = frozenset(other for pair in near if own.intersection(pair) for other in others.intersection(pair))
        return Touch(own, supports, self.clearance + PRESS)

    def grasping(self, name: str) -> "Cell":
        assert self.scene
        scene, X_TW = self.scene, invert(forward_kinematics(self.bare.model, self.q, self.bare.frame))
        for part in self.pieces(name):
            scene = scene.without(part.name).with_held_object(part.name, part.shape, self.bare.frame, X_TW @ part.pose)
        cell = replace(self, scene=scene)
        return replace(cell, touches=(*self.touches, cell.on_supports(name, self.q)))

    def releasing(self, name: str) -> "Cell":
        assert self.scene
        scene = self.scene
        for part in self.pieces(name):
            scene = scene.without(part.name).with_obstacle(part.name, part.shape, self._pose(part))
        return replace(self, scene=scene, touches=(*self.touches, self.by_gripper(name)))

    def _pose(self, part: Part) -> Floats:
        return np.asarray(forward_kinematics(self.bare.model, self.q, part.body) @ part.pose)

    def _payload(self, name: str, mass: float) -> Payload:
        """As a uniform box round it, in its first piece's axes."""
        first = (pieces := self.pieces(name))[0]
        corners = np.vstack([apply(invert(first.pose) @ part.pose, part.shape._bounds) for part in pieces])
        squares, turn = np.ptp(corners, axis=0) ** 2, first.pose[:3, :3]
        centre = apply(first.pose, (corners.min(axis=0) + corners.max(axis=0)) / 2)
        inertia = turn * (mass * (squares.sum() - squares) / 12) @ turn.T
        return Payload(mass, centre, (inertia + inertia.T) / 2, first.body)
