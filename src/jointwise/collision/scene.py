"""A model's shapes, its surroundings, and the questions to ask of them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..base.arrays import Flags, Floats, Indices
from ..base.engine import core
from ..base.errors import InputError, listing, suggestion
from ..base.findings import Finding, announce, info
from ..base.trial import as_names
from ..model.arguments import as_finite, as_fixed_pose
from ..model.description import WORLD
from ..model.model import Model, require_model
from .exclusions import Guesses, guess_exclusions
from .parts import Part, Rule, Ruling, Touch, apply_rules, axis_of, compile_scene, moving_pairs, rule_between
from .results import PairNames, Proximity, SegmentCheck
from .shapes import MAX_SIZE, HalfSpace, Shape

MAX_SHAPES = 5000
MAX_PAIRS = 500_000


@dataclass(frozen=True, eq=False)
class Contents:
    """All that defines a scene, beside its model."""

    parts: tuple[Part, ...] = ()
    rules: tuple[Rule, ...] = ()
    skips_adjacent: bool = True  # False where an SRDF or an MJCF has had its say on adjacent links.
    findings: tuple[Finding, ...] = ()  # The reader's.
    holds: tuple[tuple[str, Finding], ...] = ()  # For a held object, what was guessed to hold it.
    guesses: Guesses | None = None  # None until made for the robot's present parts.
    touches: tuple[Touch, ...] = ()


class CollisionScene:
    """Shapes on a model and round it. `load_collision_scene` gives one that has the model's own.

    It is immutable, can be shared between threads, and pickles: each `with_` method returns a new scene. In the
    queries q is (..., nq), and must be finite. Distances are in metres, and negative where shapes overlap.

    Attributes:
        model: The model that it belongs to.
        shape_names: The robot's shapes and the obstacles.
        findings: What was guessed or repaired, such as each pair that is left out.
    """

    model: Model
    shape_names: tuple[str, ...]
    findings: tuple[Finding, ...]

    def __init__(self, model: Model) -> None:
        """A scene with no shapes yet."""
        require_model(model)
        self._build(model, Contents())

    @cached_property
    def pairs(self) -> tuple[tuple[str, str], ...]:
        """The pairs of shapes that are checked, in the order of `distances`."""
        return tuple((self.shape_names[a], self.shape_names[b]) for a, b in self._pairs.tolist())

    def collides(self, q: ArrayLike, margin: float = 0.0) -> bool | Flags:
        """Whether any pair is `margin` apart or less, (...)."""
        return self._core.collides(q, _as_length(margin, "margin"))

    def clearance(self, q: ArrayLike) -> Floats:
        """The least distance of any pair, (...). Infinite if there is no pair."""
        return self._core.clearance(q)[()]

    def distances(self, q: ArrayLike) -> Floats:
        """The distance of each of `pairs`, (..., pairs)."""
        return self._core.distances(q)

    def closest(self, q: ArrayLike) -> Proximity:
        """The pair with the least distance: its names, witness points, normal and gradient."""
        return self._proximity(self._core.closest(q))

    def closer_than(self, q: ArrayLike, cutoff: float) -> Proximity:
        """For one q, (nq,), every pair whose distance is below `cutoff`, along the result's first axis."""
        return self._proximity(self._core.closer_than(q, _as_length(cutoff, "cutoff")))

    def check_segment(self, q0: ArrayLike, q1: ArrayLike, margin: float = 0.0) -> SegmentCheck:
        """Prove that every pair stays more than `margin` apart on the straight way from q0 to q1, or find where not.

        The way is `integrate(model, q0, t * difference(model, q0, q1))` for t from 0 to 1. It is not sampled, so no
        obstacle is too thin. Coming within 1e-5 m of the margin may count as reaching it.
        """
        rows = self._core.sweep(q0, self.model.structure.tree.difference(q0, q1), _as_length(margin, "margin"))
        return SegmentCheck((rows[..., 0] < 0)[()], rows[..., 1][()], self._names_of(rows[..., 0]))

    def with_obstacle(self, name: str, shape: Shape, pose: ArrayLike | None = None) -> "CollisionScene":
        """Add a shape that is fixed in the world, at a 4x4 pose. It is checked against all that moves."""
        return self._with_obstacles([(name, shape, as_fixed_pose(pose, "pose"))])

    def with_shape(self, name: str, shape: Shape, frame: str, pose: ArrayLike | None = None) -> "CollisionScene":
        """Add a shape to the robot, at a pose in one of `model.frame_names`. It shares that link's exclusions."""
        body, placement = self._locate(frame)
        parts = self._parts_and(Part(name, shape, body, placement @ as_fixed_pose(pose, "pose"), is_robot=True))
        scene = self._with(parts=parts, guesses=None)
        announce(finding for finding in scene.findings if finding not in self.findings)
        return scene

    def with_held_object(
        self,
        name: str,
        shape: Shape,
        frame: str,
        pose: ArrayLike | None = None,
        *,
        held_by: Iterable[str] | None = None,
    ) -> "CollisionScene":
        """Add a shape that moves with a frame. It is checked against the world, and the robot but for what holds it.

        Args:
            held_by: The links or shapes that may touch it. By default, the links that are fixed to the frame and
                those beyond them, such as fingers.
        """
        body, placement = self._locate(frame)
        parts = self._parts_and(Part(name, shape, body, placement @ as_fixed_pose(pose, "pose"), is_robot=False))
        holds = self._contents.holds
        if held_by is None:
            holders = self._links_beyond(body)
            if holders:
                message = f"{name!r} is taken to be held by {listing(holders, most=100)}, and is not checked there."
                holds += ((name, info("holding_links_ignored", message)),)
        else:
            holders = [self._known(holder) for holder in as_names(held_by, "held_by")]
        rules = (*self._contents.rules, Rule(frozenset([name]), frozenset(holders)))
        return self._with(parts=parts, rules=rules, holds=holds)

    def with_pose(self, name: str, pose: ArrayLike) -> "CollisionScene":
        """Move an obstacle to a new pose in the world."""
        part = self._part(name)
        if part.body != WORLD:
            raise InputError(f"{name!r} is on the link {part.body!r}", "Remove it with `without`, and add it again.")
        moved = replace(part, pose=as_fixed_pose(pose, "pose"))
        parts = tuple(moved if other is part else other for other in self._contents.parts)
        if part.is_robot:
            return self._with(parts=parts, guesses=None)
        _check_parts(self.model, [moved])
        scene = object.__new__(CollisionScene)  # The pairs stand, and a control loop may call this at each step.
        contents = replace(self._contents, parts=parts)
        compiled = compile_scene(self.model, parts, self._pairs, contents.touches)
        vars(scene).update(vars(self), _contents=contents, _core=compiled)
        return scene

    def without(self, name: str) -> "CollisionScene":
        """Remove one of `shape_names`."""
        part, contents = self._part(name), self._contents
        gone = {name} - {part.body}  # Rules on a link outlast its shape.
        return self._with(
            parts=tuple(other for other in contents.parts if other is not part),
            rules=tuple(
                Rule(rule.first - gone, rule.second - gone, rule.checks)
                for rule in contents.rules
                if rule.first - gone and rule.second - gone
            ),
            holds=tuple(hold for hold in contents.holds if hold[0] != name),
            guesses=None if part.is_robot else contents.guesses,
        )

    def with_ignored(self, first: str, second: str) -> "CollisionScene":
        """Stop checking two shapes against each other. A link's name stands for all of its shapes."""
        return self._with_rule(rule_between(self._known(first), self._known(second)))

    def with_checked(self, first: str, second: str) -> "CollisionScene":
        """Check two shapes or links, whatever a file said or was guessed. Those of one rigid body never are."""
        return self._with_rule(rule_between(self._known(first), self._known(second), checks=True))

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a CollisionScene is immutable: {name!r} cannot be set")

    def __reduce__(self) -> tuple[object, tuple[Model, Contents]]:
        return build_scene, (self.model, self._contents)

    def __repr__(self) -> str:
        return f"<CollisionScene of {self.model.name!r}: {len(self.shape_names)} shapes, {len(self._pairs)} pairs>"

    # What follows is for jointwise's own layers.

    _contents: Contents
    _pairs: Indices
    _core: core.CollisionScene

    def _build(self, model: Model, contents: Contents) -> None:
        parts = contents.parts
        _check_parts(model, parts)
        rulings = apply_rules(parts, contents.rules)
        guesses = contents.guesses
        if guesses is None:
            is_robot = np.array([part.is_robot for part in parts], bool)
            open_pairs = _limited(moving_pairs(model, parts, (rulings == Ruling.OPEN) & is_robot & is_robot[:, None]))
            guesses = guess_exclusions(model, parts, open_pairs, contents.skips_adjacent)
        index = {part.name: i for i, part in enumerate(parts)}
        wanted = rulings != Ruling.IGNORE
        for first, second in guesses.ignored:
            wanted[index[first], index[second]] = False
        pairs = _limited(moving_pairs(model, parts, wanted))
        vars(self).update(
            model=model,
            shape_names=tuple(index),
            findings=(*contents.findings, *guesses.findings, *(finding for _, finding in contents.holds)),
            _contents=replace(contents, guesses=guesses),
            _pairs=pairs,
            _core=compile_scene(model, parts, pairs, contents.touches),
        )

    def _with(self, **changes: Any) -> "CollisionScene":
        return build_scene(self.model, replace(self._contents, **changes))

    def _with_rule(self, rule: Rule) -> "CollisionScene":
        contents = self._contents
        bystanders = {part.name for part in contents.parts if not part.is_robot}
        guesses = contents.guesses if (rule.first | rule.second) & bystanders else None
        return self._with(rules=(*contents.rules, rule), guesses=guesses)

    def _with_obstacles(self, obstacles: Iterable[tuple[str, Shape, Floats]]) -> "CollisionScene":
        added = (Part(name, shape, WORLD, pose, is_robot=False) for name, shape, pose in obstacles)
        return self._with(parts=self._parts_and(*added))

    def _parts_and(self, *added: Part) -> tuple[Part, ...]:
        taken = set(self.shape_names)
        for part in added:
            name = part.name
            if not isinstance(name, str) or not name:
                raise InputError(f"the shape's name is {name!r}", "Give a name first, and then the shape.")
            if name in taken or (name in self.model.body_names and not (part.is_robot and name == part.body)):
                raise InputError(f"a shape or a link is already named {name!r}", "Choose another name.")
            if not isinstance(part.shape, Shape):
                raise InputError(
                    f"the shape of {name!r} is a {type(part.shape).__name__}",
                    "Give a Sphere, Capsule, Cylinder, Box, Ellipsoid, HalfSpace, ConvexHull, Mesh or PointCloud.",
                )
            taken.add(name)
        return (*self._contents.parts, *added)

    def _locate(self, frame: str) -> tuple[str, Floats]:
        found = self.model.structure.compiled.frames[self.model.structure.frame(frame)]
        return found.body, found.pose

    def _part(self, name: str) -> Part:
        if not isinstance(name, str) or name not in self.shape_names:
            raise InputError(f"the scene has no shape {name!r}", suggestion(name, self.shape_names))
        return self._contents.parts[self.shape_names.index(name)]

    def _known(self, name: str) -> str:
        known = (*self.shape_names, *self.model.body_names)
        if not isinstance(name, str) or name not in known:
            raise InputError(f"the scene has no shape or link {name!r}", suggestion(name, known))
        return name

    def _links_beyond(self, body: str) -> list[str]:
        """The links that move against `body` and hang on its rigid body. The world holds nothing in this way."""
        axis = axis_of(self.model, body)
        beyond: list[str] = []
        for joint in self.model.structure.joints if axis else ():
            starts = axis_of(self.model, joint.parent) == axis and joint.velocity_names
            if starts or joint.parent in beyond:
                beyond.append(joint.child)
        return beyond

    @cached_property
    def _apart(self) -> "CollisionScene":
        """Without the pairs that may touch."""
        if not (touches := self._contents.touches):
            return self
        return self._with(rules=(*self._contents.rules, *(Rule(t.first, t.second) for t in touches)), touches=())

    @cached_property
    def _to_obstacles(self) -> core.CollisionScene | None:
        """Of the pairs that have an obstacle, and are to stay apart."""
        parts, pairs = self._contents.parts, self._apart._pairs
        is_obstacle = np.array([not part.is_robot and part.body == WORLD for part in parts])
        return compile_scene(self.model, parts, kept) if len(kept := pairs[is_obstacle[pairs].any(axis=1)]) else None

    @cached_property
    def _name_table(self) -> NDArray[np.str_]:
        """(pairs + 1, 2). Its last row, which the index -1 finds, stands for no pair."""
        return np.array([*self.shape_names, ""])[np.vstack([self._pairs, [-1, -1]])]

    def _names_of(self, pair: Floats) -> PairNames:
        names = self._name_table[pair.astype(np.intp)]
        return names if pair.ndim else tuple(names.tolist())

    def _proximity(self, rows: Floats) -> Proximity:
        points = rows[..., 2:8].reshape(*rows.shape[:-1], 2, 3)
        return Proximity(self._names_of(rows[..., 0]), rows[..., 1][()], points, rows[..., 8:11], rows[..., 11:])


def build_scene(model: Model, contents: Contents) -> CollisionScene:
    scene = object.__new__(CollisionScene)
    scene._build(model, contents)
    return scene


def _as_length(value: float, name: str) -> float:
    if type(value) is float and math.isfinite(value):  # The full check would double the time of a query.
        return value
    return float(as_finite(value, name))


def _check_parts(model: Model, parts: Sequence[Part]) -> None:
    if len(parts) > MAX_SHAPES:
        raise InputError(f"the scene has {len(parts)} shapes, and the limit is {MAX_SHAPES}", "Merge some into hulls.")
    for part in parts:
        if element := model.structure.blocked.get(part.body):
            raise model.structure.refusal(f"placing the shape {part.name!r}", element)
        if isinstance(part.shape, HalfSpace) and axis_of(model, part.body):
            raise InputError(f"the half-space {part.name!r} is on the moving link {part.body!r}", "Use a large box.")
        if np.abs(part.pose).max() > MAX_SIZE:
            raise InputError(f"the shape {part.name!r} lies more than {MAX_SIZE:g} m away", "Give its pose in metres.")


def _limited(pairs: Indices) -> Indices:
    if len(pairs) > MAX_PAIRS:
        raise InputError(f"the scene has {len(pairs)} pairs, and the limit is {MAX_PAIRS}", "Merge shapes into hulls.")
    return pairs
