"""What a scene is made of: shapes in their places, and rules on which pairs of them count."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from ..base.arrays import Floats, InArrays, Indices
from ..base.engine import core
from ..model.model import Model
from .shapes import Shape

PRESS = 8e-5  # m: how far one of two shapes that may touch can be in the other.


@dataclass(frozen=True, eq=False)
class Part:
    name: str
    shape: Shape
    body: str  # The link that carries it, or WORLD.
    pose: Floats  # In that link's frame.
    is_robot: bool = True  # False for obstacles and held objects, whose contacts are never guessed to be harmless.
    whole: str = ""  # Shared by the pieces of one mesh, whose contacts are judged together.


@dataclass(frozen=True)
class Rule:
    """Check, or ignore, all of `first` against all of `second`. A name is a part's, or a link's for its own parts."""

    first: frozenset[str]
    second: frozenset[str]
    checks: bool = False


@dataclass(frozen=True)
class Touch:
    """The parts of `first` may touch those of `second`: their distances count as larger by the allowance, m."""

    first: frozenset[str]
    second: frozenset[str]
    allowance: float


def rule_between(first: str, second: str, checks: bool = False) -> Rule:
    return Rule(frozenset([first]), frozenset([second]), checks)


class Ruling(IntEnum, metaclass=InArrays):
    OPEN = 0
    CHECK = 1
    IGNORE = 2


def apply_rules(parts: Sequence[Part], rules: Iterable[Rule]) -> NDArray[np.int8]:
    """The Ruling on each two parts, as a symmetric matrix. A later rule overrides an earlier one."""
    members: dict[str, list[int]] = defaultdict(list)
    for index, part in enumerate(parts):
        for name in {part.name, part.body if part.is_robot else part.name}:
            members[name].append(index)
    rulings = np.full((len(parts), len(parts)), Ruling.OPEN, np.int8)
    for rule in rules:
        first, second = ([index for name in side for index in members[name]] for side in (rule.first, rule.second))
        if first and second:
            rows = np.array(first)[:, None]
            rulings[rows, second] = rulings[second, rows] = Ruling.CHECK if rule.checks else Ruling.IGNORE
    return rulings


def axis_of(model: Model, body: str) -> int:
    """Links with the same axis are one rigid body."""
    return model.structure.compiled.places[body][0]


def moving_pairs(model: Model, parts: Sequence[Part], wanted: NDArray[np.bool_]) -> Indices:
    """(n, 2): the wanted pairs whose two parts can move against each other."""
    axes = np.array([axis_of(model, part.body) for part in parts])
    return np.argwhere(np.triu(wanted & (axes[:, None] != axes)))


def compile_scene(
    model: Model, parts: Sequence[Part], pairs: Indices, touches: Sequence[Touch] = ()
) -> core.CollisionScene:
    solids = []
    for part in parts:
        axis, pose = model.structure.compiled.places[part.body]
        solids.append((part.shape._convex, axis, (pose @ part.pose).ravel().tolist()))
    allowances = [
        (n, touch.allowance)
        for touch in touches
        for n, (a, b) in enumerate(pairs.tolist())
        if (names := {parts[a].name, parts[b].name}) & touch.first and names & touch.second
    ]
    return core.CollisionScene(model.structure.tree, solids, pairs.tolist(), allowances)


def name_parts(bodies: Sequence[str]) -> list[str]:
    """Names for the parts on these links: a link's own name, or `link[0]`, `link[1]` where it has several."""
    indices: dict[str, list[int]] = defaultdict(list)
    for index, body in enumerate(bodies):
        indices[body].append(index)
    names = list(bodies)
    for body, group in indices.items():
        for number, index in enumerate(group):
            names[index] = f"{body or 'world'}[{number}]" if len(group) > 1 or not body else body
    return names
