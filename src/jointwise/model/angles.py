"""What a solver has to know about a model's angles: which repeat, which can lock, and which is the heading."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from ..numerics.transforms import rotation
from .coordinates import Layout
from .description import WORLD, Description, Joint
from .expressions import Variable, as_affine, variables


@dataclass(frozen=True)
class Gimbal:
    """Three angles in a row. The outer two act alike when the middle one is at `lock`, or half a turn from it."""

    names: tuple[str, str, str]
    lock: float
    flips: bool  # Whether (first + pi, 2 lock - middle, last + pi) is exactly the same pose.


@dataclass(frozen=True)
class Angles:
    turning: frozenset[str]  # Velocities that are angles.
    periodic: frozenset[str]  # A whole turn of these changes nothing.
    gimbals: tuple[Gimbal, ...]
    root: frozenset[str]  # The velocities of joints that let a body move about freely, as a pelvis does.
    headings: frozenset[str]  # Those among them that turn it about the vertical.


def find_angles(description: Description, joints: list[Joint], layout: Layout) -> Angles:
    turning: set[str] = set()
    irregular: set[str] = set()
    uses: Counter[str] = Counter()
    for joint in joints:
        turning.update(joint.velocity_names[-3:] if joint.quaternion_speeds else ())
        for axis in joint.axes:
            if isinstance(axis.value, float):
                continue
            names, line = variables(axis.value), as_affine(axis.value, {})
            uses.update(names)
            turning.update(names if axis.turns else ())
            if not (axis.turns and line and line.slope.is_integer()):
                irregular.update(names)
    for expression in description.couplings.values():
        irregular.update(variables(expression))
    irregular.update(description.couplings)
    periodic = frozenset(uses) - irregular
    lone = {name for name in periodic if uses[name] == 1}
    defaults = {coordinate.name: coordinate.default for coordinate in layout.positions}
    gimbals = [gimbal for joint in joints if (gimbal := _gimbal(joint, set(defaults), lone))]

    root: set[str] = set()
    headings: set[str] = set()
    fixed = {WORLD: np.eye(4)}
    for joint in joints:
        if joint.parent not in fixed:
            continue
        pose = fixed[joint.parent] @ joint.in_parent
        if not joint.velocity_names:
            fixed[joint.child] = pose @ np.linalg.inv(joint.in_child)
        slides = {a.value.name for a in joint.axes if not a.turns and isinstance(a.value, Variable)}
        if joint.quaternion_speeds == 6 or len(slides) >= 2:
            root.update(joint.velocity_names)
            headings.update(_vertical_turns(joint, pose[:3, :3].T @ description.gravity, defaults) & periodic)
    return Angles(frozenset(turning), periodic, tuple(gimbals), frozenset(root), frozenset(headings))


def _gimbal(joint: Joint, independent: set[str], lone: set[str]) -> Gimbal | None:
    """The joint's first three turns, if each follows its own coordinate and is about square to the next."""
    turns = [axis for axis in joint.axes if axis.turns]
    start = next((i for i, axis in enumerate(turns) if not isinstance(axis.value, float)), 0)
    turns = turns[start : start + 3]
    lines = [line for a in turns if not isinstance(a.value, float) and (line := as_affine(a.value, {}))]
    names = tuple(line.name for line in lines if abs(line.slope) == 1 and line.name in independent)
    if len(names) != 3 or len(set(names)) != 3:
        return None
    first, middle, last = (np.array(axis.direction) for axis in turns)
    tilt = max(abs(first @ middle), abs(middle @ last))
    if tilt > 0.1:
        return None
    aligned = math.atan2(first @ np.cross(middle, last), first @ last)  # This turn lays `last` along `first`.
    return Gimbal(names, (aligned - lines[1].offset) / lines[1].slope, tilt < 1e-9 and lone.issuperset(names))


def _vertical_turns(joint: Joint, gravity: np.ndarray, defaults: dict[str, float]) -> set[str]:
    found = set()
    for axis in joint.axes:
        if not axis.turns:
            continue
        line = None if isinstance(axis.value, float) else as_affine(axis.value, {})
        if line and abs(gravity @ axis.direction) > 0.8 * np.linalg.norm(gravity):
            found.add(line.name)
        angle = line.slope * defaults.get(line.name, 0.0) + line.offset if line else axis.value
        if isinstance(angle, float):
            gravity = gravity @ rotation(axis.direction, angle)[:3, :3]
    return found
