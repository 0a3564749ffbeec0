"""Guesses at the pairs of a robot's own shapes whose contact is by design.

A guess can hide a real collision, so each is narrow and is reported. That two shapes never met in the samples is
no reason to drop them: it would save only time.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..base.arrays import Flags, Floats, Indices
from ..base.errors import listing
from ..base.findings import Finding, info, warn
from ..model.description import WORLD, Joint
from ..model.expressions import variables
from ..model.model import Model
from .parts import Part, compile_scene

_SAMPLES = 400
_TOUCHING = 1e-6  # m
_ALWAYS, _NEARLY_ALWAYS, _MOSTLY, _OFTEN = 0.99, 0.9, 0.5, 0.2  # Shares of the samples.
_NEIGHBOURS = 3  # The most moving joints between two links of one wrist or hip.


@dataclass(frozen=True, eq=False)
class Guesses:
    ignored: frozenset[tuple[str, str]] = frozenset()  # Names of parts, in the scene's order.
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class _Relation:
    """How two links are joined."""

    is_adjacent: bool  # By one moving joint or a loop closure, with no other link's shapes in between.
    joints: int  # That move; 0 if one of the two is the world.
    is_near: bool  # Of one wrist or hip.
    is_limited: bool  # Every joint between them has limits within one turn.
    are_jaws: bool  # On two branches that one coordinate drives, or that only slide.


def guess_exclusions(model: Model, parts: Sequence[Part], pairs: Indices, skip_adjacent: bool) -> Guesses:
    """Judge `pairs`, (n, 2), of the robot's parts."""
    chains = _Chains(model, {part.body for part in parts if part.is_robot})
    links = [(parts[a].body, parts[b].body) for a, b in pairs.tolist()]
    known = {link: chains.relate(*link) for link in set(links)}
    relations = [known[link] for link in links]
    names = [(parts[a].name, parts[b].name) for a, b in pairs.tolist()]
    adjacent = np.array([skip_adjacent and relation.is_adjacent for relation in relations], bool)
    near = np.array([relation.is_near for relation in relations], bool)
    sampled = ~adjacent
    touches = np.zeros((_SAMPLES, len(pairs)), bool)
    if sampled.any():
        scene, columns = compile_scene(model, parts, pairs[sampled]), np.flatnonzero(sampled)
        for row, q in zip(touches, sample_poses(model), strict=True):
            row[columns[scene.closer_than(q, _TOUCHING)[:, 0].astype(int)]] = True
    touches = _as_wholes(touches, [(parts[a].whole or a, parts[b].whole or b) for a, b in pairs.tolist()])
    share, at_rest = touches.mean(axis=0), touches[0]
    always = near & (share >= _ALWAYS)
    jaws = ~always & (share > 0) & np.array([relation.are_jaws for relation in relations], bool)
    # Joint limits are set so that links do not hit each other in most of the range. Shapes that do are too coarse.
    limited = np.array([relation.is_limited for relation in relations], bool)
    mostly = ~always & ~jaws & (share > _MOSTLY) & near & (at_rest | limited)
    hinged = np.array([relation.joints == 1 for relation in relations], bool) & limited & (share > _OFTEN)
    mostly |= ~always & ~jaws & (hinged | _is_unavoidable(share, links, len(chains.shaped)))
    ignored = adjacent | always | jaws | mostly

    def named(flags: Flags, by: Sequence[tuple[str, str]] = names, shares: bool = False) -> str:
        chosen = sorted(np.flatnonzero(flags).tolist(), key=lambda i: -share[i] * shares)
        return listing(dict.fromkeys(" and ".join(by[i]) + f" ({share[i]:.0%})" * shares for i in chosen), most=100)

    findings = []
    if adjacent.any():
        message = f"Links that a joint connects are not checked against each other: {named(adjacent, links)}."
        findings.append(info("adjacent_links_ignored", message))
    if always.any():
        message = f"These shapes overlap wherever the joints are, and are not checked: {named(always)}."
        findings.append(info("permanent_contact_ignored", message))
    if jaws.any():
        message = f"These shapes close on each other as a gripper's jaws do, and are not checked: {named(jaws)}."
        findings.append(info("jaws_ignored", message))
    if mostly.any():
        message = (
            "These shapes overlap in too many poses to be true to the robot, and are not checked: "
            f"{named(mostly, shares=True)}."
        )
        findings.append(warn("frequent_contact_ignored", message))
    if (doubtful := ~ignored & (at_rest | (share > _OFTEN))).any():
        message = (
            "These shapes touch at the default pose or in a large share of random ones, and are still checked: "
            f"{named(doubtful, shares=True)}. If that is harmless, use `with_ignored`, or the setting may_touch."
        )
        findings.append(info("frequent_contact", message))
    return Guesses(frozenset(names[i] for i in np.flatnonzero(ignored)), tuple(findings))


def _as_wholes(touches: Flags, wholes: list[tuple[object, object]]) -> Flags:
    """Two meshes touch when any of their pieces do."""
    numbers = {whole: n for n, whole in enumerate(dict.fromkeys(wholes))}
    owners, merged = [numbers[whole] for whole in wholes], np.zeros((len(numbers), len(touches)), bool)
    np.logical_or.at(merged, owners, touches.T)
    return merged[owners].T


def _is_unavoidable(share: Floats, links: list[tuple[str, str]], count: int) -> Flags:
    """Pairs that leave hardly a pose free. A link that overlaps most others has a wrong size, which must show."""
    flags = (share >= _NEARLY_ALWAYS) & np.array([WORLD not in pair for pair in links], bool)
    partners = Counter(link for pair in {links[n] for n in np.flatnonzero(flags)} for link in pair)
    return flags & np.array([max(partners[a], partners[b]) < count / 2 for a, b in links], bool)


def sample_poses(model: Model) -> Floats:
    """The default pose, the two ends of the ranges, then random poses. Free joints are not moved."""
    lower, upper = model.default_q.copy(), model.default_q.copy()
    column = {name: index for index, name in enumerate(model.coordinate_names)}
    for joint in model.structure.joints:
        for coordinate in joint.positions:
            if joint.quaternion_speeds != 6 and (i := column.get(coordinate.name)) is not None:
                # Half a turn, as many metres, or for a ball joint any quaternion.
                lower[i] = model.lower[i] if np.isfinite(model.lower[i]) else min(model.upper[i], lower[i]) - np.pi
                upper[i] = model.upper[i] if np.isfinite(model.upper[i]) else max(model.lower[i], upper[i]) + np.pi
    lower, upper = np.clip([lower, upper], -1e3, 1e3)  # Some files spell "unbounded" as 1e16.
    random = np.random.default_rng(0).uniform(lower, upper, (_SAMPLES - 3, model.nq))
    return np.vstack([model.default_q, lower, upper, random])


class _Chains:
    """The joints from the world to each link."""

    def __init__(self, model: Model, shaped: set[str]) -> None:
        self.shaped = shaped
        self._couplings = model.structure.description.couplings
        self._closed = {frozenset((c.a.body, c.b.body)) for c in model.structure.description.closures}
        self._above: dict[str, tuple[Joint, ...]] = {WORLD: ()}
        for joint in model.structure.joints:
            self._above[joint.child] = (*self._above[joint.parent], joint)

    def relate(self, first: str, second: str) -> _Relation:
        a, b = self._above[first], self._above[second]
        shared = sum(x is y for x, y in zip(a, b, strict=False))
        sides = [[joint for joint in chain[shared:] if joint.velocity_names] for chain in (a, b)]
        moving = sides[0] + sides[1]
        between = {link for joint in a[shared:] + b[shared:] for link in (joint.parent, joint.child)} - {first, second}
        is_loose = any(joint.quaternion_speeds == 6 for joint in moving)
        is_joined = len(moving) == 1 and not is_loose and not between & self.shaped and WORLD not in (first, second)
        drivers = self._drivers(name for joint in moving for name in joint.velocity_names)
        slides = all(len(joint.axes) == 1 and not joint.axes[0].turns for joint in moving)
        return _Relation(
            is_adjacent=is_joined or frozenset((first, second)) in self._closed,
            joints=len(moving) * (WORLD not in (first, second)),
            is_near=len(moving) <= (1 if WORLD in (first, second) else _NEIGHBOURS) and not is_loose,
            is_limited=all(c.upper - c.lower < 2 * np.pi for joint in moving for c in joint.positions),
            are_jaws=all(sides) and (len(drivers) == 1 or (slides and len(moving) == 2 and _is_gripper(moving))),
        )

    def _drivers(self, names: Iterable[str]) -> set[str]:
        """The independent coordinates behind these."""
        laws = self._couplings
        return {d for name in names for d in (self._drivers(variables(laws[name])) if name in laws else [name])}


def _is_gripper(slides: Iterable[Joint]) -> bool:
    """Tells fingers from two carriages on one rail, whose meeting is a real collision."""
    return all(c.upper - c.lower <= 0.15 for joint in slides for c in joint.coordinates)
