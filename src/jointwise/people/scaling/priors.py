"""What is known of a body's proportions before it is measured, as linear residuals in the scale factors."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from ...base.arrays import Floats
from ...model.description import WORLD
from ...model.model import Model

# Standard deviations, as shares of the overall size. A body's size is the mean of its three factors.
ISOTROPY = 0.05  # One factor, from its body's size.
OVERALL = 0.10  # A body's size, from that of the whole.
NEIGHBOUR = 0.12  # A body's size, from its parent's.
FOLLOWER = 0.01  # The size of a small body without markers, from the mean of its neighbours'.
SYMMETRY = 0.02  # One factor, from the same on the other side.
GENERIC = 1.0  # The overall size, from 1. This only matters if no marker tells it.
_SMALL = 0.25  # Of the longest distance between two joints of one body.
_RIGHT = re.compile(r"(?<![a-zA-Z])[rR](?![a-z])|(?<=[a-z])R(?![a-z])|[rR]ight|RIGHT")
_LEFT = {"r": "l", "R": "L", "right": "left", "Right": "Left", "RIGHT": "LEFT"}


def mirror_pairs(model: Model) -> list[tuple[str, str]]:
    """Right and left bodies: by name, or else as the only two of equal mass on one parent or on a mirrored pair."""
    twin = {}
    for name in model.body_names:
        for match in _RIGHT.finditer(name):
            if (other := name[: match.start()] + _LEFT[match[0]] + name[match.end() :]) in model.body_names:
                twin.update({name: other, other: name})
    masses = {body.name: body.mass for body in model.structure.description.bodies}
    for joint in model.structure.joints:
        parent = twin.get(joint.parent, joint.parent)
        alike = [
            other.child
            for other in model.structure.joints
            if other is not joint and other.parent == parent and masses[other.child] == masses[joint.child] > 0
        ]
        if len(alike) == 1 and not twin.keys() & {joint.child, alike[0]}:
            twin.update({joint.child: alike[0], alike[0]: joint.child})
    return [(a, b) for a, b in twin.items() if a < b]


def prior_rows(model: Model, marked: set[str]) -> Floats:
    """A, (rows, 3 bodies), such that A (factors - 1) / size has unit variance. `marked` bodies carry markers in use."""
    return np.array(list(_rows(model, marked)))


def _rows(model: Model, marked: set[str]) -> Iterator[Floats]:
    count = len(model.body_names)
    axes = dict(zip(model.body_names, np.eye(3 * count).reshape(count, 3, -1), strict=True))
    size = {name: rows.mean(axis=0) for name, rows in axes.items()}
    neighbours, centres = defaultdict(list), defaultdict(list)
    for joint in model.structure.joints:
        if joint.parent != WORLD:
            neighbours[joint.parent].append(joint.child)
            neighbours[joint.child].append(joint.parent)
        centres[joint.child].append(joint.in_child[:3, 3])
        slides = model.structure.tree.pose(model.default_q, model.structure.frame(joint.child)) @ joint.in_child
        if joint.parent != WORLD:  # Where the joint is in the default pose: a knee may hold the thigh's length.
            parent = model.structure.tree.pose(model.default_q, model.structure.frame(joint.parent))
            centres[joint.parent].append((slides[:3, 3] - parent[:3, 3]) @ parent[:3, :3])
    spans = {n: max((np.linalg.norm(a - b) for a, b in combinations(centres[n], 2)), default=0) for n in size}
    followers = {n for n in size if n not in marked and neighbours[n] and spans[n] <= _SMALL * max(spans.values())}
    overall = np.mean([size[name] for name in size if name in marked] or list(size.values()), axis=0)

    yield overall / GENERIC
    for name in size:
        yield from (axes[name] - size[name]) / (FOLLOWER if name in followers else ISOTROPY)
        if name in followers:
            yield (size[name] - np.mean([size[other] for other in neighbours[name]], axis=0)) / FOLLOWER
        else:
            yield (size[name] - overall) / OVERALL
    for joint in model.structure.joints:
        if joint.parent != WORLD:
            yield (size[joint.child] - size[joint.parent]) / NEIGHBOUR
    for right, left in mirror_pairs(model):
        yield from (axes[right] - axes[left]) / SYMMETRY
