"""Finds a skeleton's legs and arms from its tree and its motion. Names and the rest pose play no part."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

from ..base.arrays import Floats, thinned
from ..base.errors import InputError, listing, suggestion
from .settings import LIMBS
from .skeleton import Skeleton

_MIRRORED = 0.15  # The most by which the bones of a left and a right limb differ, as a share of their length.
_SHORT = 0.15  # Of a limb's longest bone: a shorter one is part of a joint.
_STRAIGHT = np.cos(np.radians(1))  # A joint that never bends more only twists.
_HOW = "Name them in the setting person_limbs, as in left_leg = [THIGH, SHANK, FOOT]."


@dataclass(frozen=True)
class PersonLimb:
    """Indices of the skeleton's joints."""

    upper: int  # The hip or the shoulder.
    lower: int
    end: int

    def joints(self) -> list[int]:
        return [self.upper, self.lower, self.end]


class Tree:
    def __init__(self, skeleton: Skeleton) -> None:
        self.skeleton, self.parents = skeleton, skeleton.parents
        self.places = skeleton.places[thinned(len(skeleton.time))]
        self.children = [
            [n for n, parent in enumerate(self.parents) if parent == at] for at in range(len(self.parents))
        ]
        self._longest: dict[int, tuple[float, list[int]]] = {}
        for at in reversed(range(len(self.parents))):
            ways = [(self.distance(at, n) + self._longest[n][0], self._longest[n][1]) for n in self.children[at]]
            length, way = max(ways, default=(0.0, []))
            self._longest[at] = length, [at, *way]

    def distance(self, first: int, second: int) -> float:
        return float(np.median(np.linalg.norm(self.places[:, first] - self.places[:, second], axis=1)))

    def longest_way(self, start: int) -> list[int]:
        return self._longest[start][1]

    def above(self, at: int) -> list[int]:
        """It, and those between it and the root."""
        found = [at]
        while self.parents[found[-1]] >= 0:
            found.append(self.parents[found[-1]])
        return found

    def bones(self, way: list[int]) -> list[int]:
        """The joints of a way that count: the first of each cluster, and none that only twists."""
        lengths = [self.distance(*pair) for pair in pairwise(way)]
        is_long = [length > _SHORT * max(lengths) for length in lengths]
        kept = [at for at, starts in zip(way, [True, *is_long], strict=True) if starts]
        spans = np.diff(self.places[:, kept], axis=1)
        spans /= np.linalg.norm(spans, axis=-1, keepdims=True) + 1e-300
        is_straight = (np.sum(spans[:, 1:] * spans[:, :-1], axis=-1) > _STRAIGHT).all(axis=0)
        bent = [at for at, straight in zip(kept, [False, *is_straight, False], strict=False) if not straight]
        return bent if len(bent) >= 5 else kept


def find_limbs(
    tree: Tree, given: Mapping[str, Sequence[str]], up: Floats | None
) -> tuple[dict[str, PersonLimb], Floats]:
    """By the names of LIMBS; the arms may be missing. Also the way from the ankles to the hips or shoulders."""
    names, path = tree.skeleton.names, tree.skeleton.path
    for name in (name for limb in given.values() for name in limb if name not in names):
        raise InputError(
            f"the setting person_limbs names {name!r}, which the skeleton lacks", suggestion(name, names), path=path
        )
    limbs = {key: PersonLimb(*map(names.index, limb)) for key, limb in given.items()}
    for key, limb in limbs.items():
        if limb.upper not in tree.above(limb.lower)[1:] or limb.lower not in tree.above(limb.end)[1:]:
            raise InputError(
                f"the joints of person_limbs.{key} do not follow one another", "List them outwards.", path=path
            )
    pairs = _mirrored_pairs(tree)
    if {*LIMBS[:2]} <= limbs.keys():
        legs = limbs[LIMBS[0]], limbs[LIMBS[1]]
        pairs = [
            legs,
            *[pair for pair in pairs if not {pair[0].lower, pair[1].lower} & {leg.lower for leg in legs}][:1],
        ]
    if len(pairs) not in (1, 2):
        found = listing(f"{names[a.upper]} with {names[b.upper]}" for a, b in pairs) or f"none among {listing(names)}"
        raise InputError(
            f"the skeleton needs one pair of legs and at most one of arms, and its pairs of limbs are: {found}",
            _HOW,
            path=path,
        )
    places, legs = tree.places, pairs[0]
    if any(not tree.children[leg.end] for leg in legs):
        raise InputError(f"the leg that ends in {names[legs[0].end]} has no foot", _HOW, path=path)
    body = sum(places[:, limb.upper] for limb in pairs[-1]) - sum(places[:, leg.end] for leg in legs)
    rise = np.mean(body / np.linalg.norm(body, axis=1, keepdims=True), axis=0)
    toes = sum(places[:, tree.longest_way(leg.end)[-1]] - places[:, leg.end] for leg in legs)
    across = places[:, legs[0].upper] - places[:, legs[1].upper]
    left = across * np.sign(np.sum(np.cross(across, rise if up is None else up) * toes) or 1)
    for (first, second), keys in zip(pairs, (LIMBS[:2], LIMBS[2:]), strict=False):
        is_left = np.sum((places[:, first.upper] - places[:, second.upper]) * left) > 0
        limbs = dict(zip(keys, (first, second) if is_left else (second, first), strict=True)) | limbs
    if (LIMBS[2] in limbs) != (LIMBS[3] in limbs) or len({limb.lower for limb in limbs.values()}) < len(limbs):
        raise InputError(
            "the setting person_limbs leaves one side of a pair without a limb of its own",
            "Give both sides.",
            path=path,
        )
    return {key: limbs[key] for key in LIMBS if key in limbs}, rise


def _mirrored_pairs(tree: Tree) -> list[tuple[PersonLimb, PersonLimb]]:
    """The longest first. Fingers, which hang from a limb, and eyes, which are short, do not count."""
    found: list[tuple[float, PersonLimb, PersonLimb]] = []
    for fork, children in enumerate(tree.children):
        if len(children) < 2 or any(limb.upper in tree.above(fork) for _, *pair in found for limb in pair):
            continue
        ways = [tree.bones([fork, *tree.longest_way(child)]) for child in children]
        lengths = [np.array([tree.distance(*pair) for pair in pairwise(way)]) for way in ways]
        for a, b in combinations(range(len(ways)), 2):
            count = min(len(lengths[a]), len(lengths[b]))
            if count < 3 or np.abs(lengths[a][:count] - lengths[b][:count]).sum() > _MIRRORED * lengths[a].sum():
                continue
            # The first bone attaches the limb. Its two long ones come next, or after a collar bone.
            spans = lengths[a][1 : count - 1] + lengths[a][2:count]
            first = 1 + int(spans.argmax())
            if spans.max() > 0 and lengths[a][0] < spans.max():
                found.append((float(spans.max()), *(PersonLimb(*ways[n][first : first + 3]) for n in (a, b))))  # type: ignore[arg-type]
    found.sort(key=lambda entry: -entry[0])
    return [(a, b) for length, a, b in found if length > 0.3 * found[0][0]]
