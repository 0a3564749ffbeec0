"""A way round obstacles in joint space: two random trees that grow towards each other, and then shortcuts."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Flags, Floats, Indices
from ...base.errors import InputError
from ...model.arguments import as_finite
from ...model.model import Model
from .task import ROOM

if TYPE_CHECKING:
    from ...collision.scene import CollisionScene

_ROUNDS, _BATCH = 200, 32
_STRIDE = 0.6  # rad: the longest new branch towards a sample
_SHORTCUT_ROUNDS = 24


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
    if scene.check_segment(ends[0], ends[1], clearance).free:
        return ends
    moving = [at for at, name in enumerate(model.coordinate_names) if name not in model.locked_names]
    search = DetourSearch(scene, clearance, moving, generator(seed), lambda q: np.ones(len(q), bool))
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


class _Tree:
    def __init__(self, roots: Floats) -> None:
        self.q, self.parent = roots, np.full(len(roots), -1)

    def nearest(self, q: Floats) -> Indices:
        from scipy.spatial.distance import cdist

        return cdist(q, self.q, "sqeuclidean").argmin(axis=1)

    def add(self, q: Floats, parent: Indices) -> Indices:
        self.q, self.parent = np.vstack([self.q, q]), np.concatenate([self.parent, parent])
        return np.arange(len(self.q) - len(q), len(self.q))

    def to_root(self, node: int) -> list[int]:
        nodes = [node]
        while self.parent[nodes[-1]] >= 0:
            nodes.append(int(self.parent[nodes[-1]]))
        return nodes


class DetourSearch:
    def __init__(
        self,
        scene: "CollisionScene",
        clearance: float,
        moving: Sequence[int],
        random: np.random.Generator,
        allowed: Callable[[Floats], Flags],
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
        trees = [_Tree(starts), _Tree(goals)]
        for turn in range(_ROUNDS):
            growing, other = trees[turn % 2], trees[1 - turn % 2]
            samples = self._samples(growing, low, high)
            near = growing.nearest(samples)
            step = samples - growing.q[near]
            step *= np.minimum(1, _STRIDE / (np.linalg.norm(step, axis=1, keepdims=True) + 1e-12))
            new = self._grow(growing, near, growing.q[near] + step, margin)[0]
            near = other.nearest(growing.q[new])
            met = np.flatnonzero(self._grow(other, near, growing.q[new], margin)[1])
            if len(met):
                tips = (new[met[0]], near[met[0]])[:: -1 if turn % 2 else 1]
                back, on = (tree.to_root(tip) for tree, tip in zip(trees, tips, strict=True))
                return back[-1], on[-1], self._shorten(np.vstack([trees[0].q[back[::-1]], trees[1].q[on]]), margin)
        return None

    def _samples(self, tree: _Tree, low: Floats, high: Floats) -> Floats:
        """Half lie anywhere, and half near the tree, at several scales, which finds the way out of a pocket."""
        random, half = self.random, _BATCH // 2
        spread = random.normal(size=(half, len(low))) * 0.5 ** random.integers(0, 5, (half, 1))
        near = np.clip(tree.q[random.integers(len(tree.q), size=half)] + spread, low, high)
        return np.vstack([random.uniform(low, high, (half, len(low))), near])

    def _grow(self, tree: _Tree, nodes: Indices, towards: Floats, margin: float) -> tuple[Indices, Flags]:
        """Add what is free of each way. Returns the new nodes, and which ways are free all along."""
        check = self.scene.check_segment(tree.q[nodes], towards, margin)
        step = np.where(check.free, 1, 0.7 * check.fraction)[:, None] * (towards - tree.q[nodes])
        reached = tree.q[nodes] + step
        kept = (np.abs(step).max(axis=1, initial=0) > 0.005) & self.allowed(reached)
        return tree.add(reached[kept], nodes[kept]), check.free

    def _shorten(self, q: Floats, margin: float) -> Floats:
        for _ in range(_SHORTCUT_ROUNDS):
            q = self._without_needless(q, margin)
            along = np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(q, axis=0), axis=1))])
            cuts = np.sort(self.random.uniform(0, along[-1], (_BATCH // 2, 2)), axis=1)
            ends = np.stack([np.interp(cuts, along, column) for column in q.T], axis=-1)
            gain = cuts[:, 1] - cuts[:, 0] - np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
            # A slight gain is not worth another corner.
            for best in np.argsort(-gain)[: np.count_nonzero(gain > 0.02 * along[-1])]:
                if (
                    self.scene.check_segment(ends[best, 0], ends[best, 1], margin).free
                    and self.allowed(ends[best]).all()
                ):
                    q = np.vstack([q[along < cuts[best, 0]], ends[best], q[along > cuts[best, 1]]])
                    break
        return self._without_needless(q, margin)

    def _without_needless(self, q: Floats, margin: float) -> Floats:
        kept = [0]
        while (at := kept[-1]) < len(q) - 1:
            free = np.append(True, self.scene.check_segment(q[at], q[at + 2 :], margin).free)
            kept.append(at + 1 + int(np.flatnonzero(free)[-1]))
        return q[kept]
