"""The coordinates that move some frames, and the rows of the frames' motion that a task asks for."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal, TypeVar, get_args

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import Floats, as_floats
from ..base.errors import InputError, require_choice
from ..model.model import Model, require_model
from ..numerics.transforms import unit, z_along
from .closures import closure_jacobian

Match = Literal["pose", "position", "orientation", "position_axis", "axis"]
_AXES = ("x", "y", "z")
_PROBES = 16
_WIDEST_SLIDE = 100.0  # m: limits further apart stand for none.
_Job = TypeVar("_Job")


@dataclass(frozen=True)
class FrameTask:
    frame: int
    match: Match
    axis: tuple[float, ...]  # A unit vector in the frame, for the matches that align one.

    @property
    def has_position(self) -> bool:
        return self.match in ("pose", "position", "position_axis")

    @property
    def basis(self) -> Floats:
        return z_along(self.axis)[:3, :3]

    def rows(self, model: Model, q: ArrayLike) -> Floats:
        """The part of the world-aligned Jacobian that it sets. Turning about a free axis is projected out."""
        jacobian = model.structure.tree.jacobian(q, self.frame, 0)
        if self.match.endswith("axis"):
            axis = model.structure.tree.pose(q, self.frame)[..., :3, :3] @ np.array(self.axis)[:, None]
            jacobian[..., 3:, :] -= axis @ (axis.swapaxes(-1, -2) @ jacobian[..., 3:, :])
        return jacobian[..., 0 if self.has_position else 3 : 3 if self.match == "position" else 6, :]


@dataclass(frozen=True, eq=False)
class Chain:
    """Get one from `chain_of`, which keeps it with the model."""

    model: Model
    tasks: tuple[FrameTask, ...]
    held: frozenset[str]  # Coordinates that may not move.

    def holding(self, name: str) -> "Chain":
        return replace(self, held=self.held | {name})

    @cached_property
    def probes(self) -> Floats:
        """Configurations in general position, within the limits, from which the chain's structure is read."""
        model, random = self.model, np.random.default_rng(0)
        low, high = np.maximum(model.lower, model.default_q - np.pi), np.minimum(model.upper, model.default_q + np.pi)
        return model.structure.tree.integrate(random.uniform(low, high, (_PROBES, model.nq)), np.zeros(model.nv))

    @cached_property
    def closures(self) -> list[int]:
        """The loops that share a coordinate with the frames, directly or through other loops."""
        loops = [self._loop(n) for n in range(len(self.model.structure.description.closures))]
        reached, joined = set().union(*(self._movers(task.frame) for task in self.tasks)), set[int]()
        while news := [n for n, loop in enumerate(loops) if n not in joined and loop & reached]:
            joined.update(news)
            reached.update(*(loops[n] for n in news))
        return sorted(joined)

    @cached_property
    def moving(self) -> list[int]:
        """Indices into v, from the base outwards."""
        names = self.model.velocity_names
        found = set().union(*(self._movers(task.frame) for task in self.tasks))
        found.update(*map(self._loop, self.closures))
        return sorted(found, key=lambda index: (self.model.structure.compiled.owners[names[index]], index))

    @cached_property
    def positions(self) -> list[int | None]:
        """For each of `moving`, its index in q; None in a ball or free joint."""
        index = {name: at for at, name in enumerate(self.model.coordinate_names)}
        return [index.get(self.model.velocity_names[v]) for v in self.moving]

    def jacobian(self, q: ArrayLike) -> Floats:
        """(..., rows, moving): the tasks' rows, and then those that keep loops closed."""
        blocks = [task.rows(self.model, q) for task in self.tasks]
        if self.closures:
            blocks.append(closure_jacobian(self.model, q))
        return np.concatenate(blocks, axis=-2)[..., self.moving]

    @cached_property
    def rank(self) -> int:
        """Of that Jacobian, away from singularities. What rounded angles in a file add to it does not count."""
        values = np.linalg.svd(self.jacobian(self.probes), compute_uv=False).max(axis=0)
        return int((values > 1e-4 * values.max(initial=0)).sum())

    @cached_property
    def length(self) -> float:
        """About the longest lever that a turning joint has on a frame, m; 1 if there is none."""
        jacobians = np.stack([self.model.structure.tree.jacobian(self.probes, task.frame, 0) for task in self.tasks])
        columns = jacobians[..., self.moving]
        levers = np.linalg.norm(columns[..., :3, :], axis=-2)[np.linalg.norm(columns[..., 3:, :], axis=-2) > 0.5]
        return float(levers.max()) if levers.max(initial=0) > 1e-6 else 1.0

    @cached_property
    def turning(self) -> list[int]:
        """The indices in q of those among `moving` that a whole turn leaves as they were."""
        periodic, names = self.model.structure.angles.periodic, self.model.coordinate_names
        return [at for at in self.positions if at is not None and names[at] in periodic]

    def turn_range(self, q: Floats) -> tuple[Floats, Floats]:
        """The fewest and the most whole turns, each (..., turning), that can be added to q within the limits."""
        at = self.turning
        below, above = self.model.lower[at] - q[..., at], self.model.upper[at] - q[..., at]
        return np.ceil(below / math.tau), np.floor(above / math.tau)

    def nearest_turns(self, q: Floats, near: Floats) -> Floats:
        """q, which is within the limits, with each angle at its legal turn nearest `near`."""
        moved, at = q.copy(), self.turning
        moved[..., at] += math.tau * np.clip(np.round((near[..., at] - q[..., at]) / math.tau), *self.turn_range(q))
        return moved

    @cached_property
    def spreads(self) -> list[float]:
        """For each of `moving`, how far from its start a random one may lie."""
        model, spreads = self.model, []
        for v, at in zip(self.moving, self.positions, strict=True):
            name, span = model.velocity_names[v], math.inf if at is None else float(model.upper[at] - model.lower[at])
            if name in model.structure.angles.turning:
                spreads.append(span if span < math.tau else math.pi)
            else:  # A free base finds its place from any start.
                spreads.append(
                    span if span < _WIDEST_SLIDE else 0.0 if name in model.structure.angles.root else self.length
                )
        return spreads

    def scatter(self, starts: Floats, random: np.random.Generator, count: int) -> Floats:
        """Random configurations, (n, count, nq), that differ from the starts, (n, nq), only along the chain."""
        model = self.model
        low, high = (np.zeros((len(starts), 1, model.nv)) for _ in range(2))
        for v, at, spread in zip(self.moving, self.positions, self.spreads, strict=True):
            low[..., v] = -spread if at is None else np.maximum(model.lower[at] - starts[:, at, None], -spread)
            high[..., v] = spread if at is None else np.minimum(model.upper[at] - starts[:, at, None], spread)
        return model.structure.tree.integrate(starts[:, None], low + (high - low) * random.random((count, model.nv)))

    def _loop(self, closure: int) -> set[int]:
        """What moves one end of a closure and not the other. The ends follow the named frames, in pairs."""
        end = len(self.model.frame_names) + 2 * closure
        return self._movers(end) ^ self._movers(end + 1)

    def _movers(self, frame: int) -> set[int]:
        moves = self.model.structure.tree.jacobian(self.probes, frame, 1).any(axis=(0, 1))
        return {int(v) for v in np.flatnonzero(moves) if self.model.velocity_names[v] not in self.held}


def chain_of(model: Model, frames: str | Sequence[str], match: str | Sequence[str], axis: str | ArrayLike) -> Chain:
    require_model(model)
    names: list[Any] = list(frames) if isinstance(frames, list | tuple) else [frames]
    matches = list(match) if isinstance(match, list | tuple) else [match] * len(names)
    if not names or len(matches) != len(names):
        cause = f"there are {len(names)} frames and {len(matches)} matches"
        raise InputError(cause, "Give one match, or one for each frame.")
    kinds, direction = get_args(Match), _direction(axis)
    tasks = tuple(
        FrameTask(model.structure.frame(name), kinds[require_choice(kind, kinds, "match")], direction)
        for name, kind in zip(names, matches, strict=True)
    )
    fixed = frozenset(c.name for c in model.structure.layout.positions if c.locked or c.prescribed)
    return model.structure.remember(tasks, lambda: Chain(model, tasks, fixed))


def recall(model: Model, build: Callable[..., _Job], frames: Any, match: Any, axis: Any) -> _Job:
    """build(model, frames, match, axis), kept with the model. It is quickest where all three are plain names."""
    try:
        return model.structure.remembered[build, frames, match, axis]
    except (KeyError, TypeError, AttributeError):
        tasks = chain_of(model, frames, match, axis).tasks
    are_names = isinstance(frames, str) and isinstance(match, str) and isinstance(axis, str)
    key = (frames, match, axis) if are_names else (tasks, isinstance(frames, str))
    return model.structure.remember((build, *key), partial(build, model, frames, match, axis))


def _direction(axis: str | ArrayLike) -> tuple[float, ...]:
    if isinstance(axis, str):
        return tuple(np.eye(3)[require_choice(axis, _AXES, "axis")].tolist())
    vector = as_floats(axis, "axis", (3,))
    if vector.ndim > 1 or not (direction := unit(vector.tolist())):
        raise InputError(f"the axis {vector.tolist()} is no direction", 'Give "x", "y", "z" or three numbers.')
    return direction
