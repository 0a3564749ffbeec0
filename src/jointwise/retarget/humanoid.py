"""Finds a robot's legs and arms from its tree and its default pose. Names play no part."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..base.arrays import Floats
from ..base.errors import InputError, ModelError, listing, suggestion
from ..collision.parts import axis_of
from ..kinematics.poses import forward_kinematics, jacobian
from ..model.description import WORLD
from ..model.model import Model
from ..numerics.transforms import Z, apply
from ..robots.motions.soles import upright_pose
from .figure import frame_of, unit
from .settings import LIMBS

_ACROSS = 0.7  # A joint whose axis has less than this along its limb bends it. The others twist it.
_BONE = 0.2  # Of a limb's length: the least from its first joints to its knee or elbow, and on to its ankle or wrist.
_HOW = "Name them in the setting robot_limbs, as in left_leg = [THIGH, SHANK, FOOT]."


@dataclass(frozen=True, eq=False)
class Limb:
    """In the world, at the upright pose."""

    links: tuple[str, str, str]  # Thigh, shank and foot; or upper arm, forearm and hand.
    points: Floats  # (3, 3): hip, knee and ankle; or shoulder, elbow and wrist
    hinge: Floats  # (3,): about which the knee or elbow flexes; zero if its range does not tell
    joint: int  # Its place in v.
    straight: float  # Its position when the limb is.
    flexes: float  # 1 or -1: the way that it then bends.

    @property
    def lengths(self) -> Floats:
        return np.linalg.norm(np.diff(self.points, axis=0), axis=1)


@dataclass(frozen=True, eq=False)
class Humanoid:
    model: Model
    limbs: list[Limb]  # In the order of LIMBS.
    pelvis: str
    chest: str
    axes: Floats  # (3, 3): forward, left and up, in the world at the upright pose
    moving: list[int]  # The velocities that follow the person. The wrists, the head and the fingers stay.

    @property
    def leg_length(self) -> float:
        return float(self.limbs[0].lengths.sum() + self.limbs[1].lengths.sum()) / 2

    def centre(self, first: int) -> Floats:
        """Between the hips for 0, and between the shoulders for 2."""
        return (self.limbs[first].points[0] + self.limbs[first + 1].points[0]) / 2


@dataclass(frozen=True, eq=False)
class _Hinge:
    link: str  # The one that it turns.
    parent: str
    at: int  # In v.
    point: Floats
    axis: Floats


class _Robot:
    def __init__(self, model: Model) -> None:
        self.model, self.q, structure = model, upright_pose(model), model.structure
        self.above = {joint.child: joint for joint in structure.joints}
        self.hinges: dict[str, list[_Hinge]] = {WORLD: []}  # By link: those from the base to it.
        for joint in structure.joints:
            self.hinges[joint.child] = list(self.hinges[joint.parent])
            for name in {*joint.velocity_names} & structure.angles.turning & {*model.coordinate_names}:
                at, point = model.velocity_names.index(name), (self.pose(joint.child) @ joint.in_child)[:3, 3]
                axis = unit(jacobian(model, self.q, joint.child)[3:, at])
                self.hinges[joint.child].append(_Hinge(joint.child, joint.parent, at, point, axis))
            self.hinges[joint.child].sort(key=lambda hinge: hinge.at)

    def pose(self, frame: str) -> Floats:
        return forward_kinematics(self.model, self.q, frame)

    def tip(self, link: str) -> Floats:
        """Twice as far from the link's joint as the mass centre of all that is fixed to it."""
        axis = axis_of(self.model, link)
        bodies = [body for body in self.model.structure.description.bodies if axis_of(self.model, body.name) == axis]
        centres = [apply(self.pose(body.name), body.center) for body in bodies]
        return 2 * np.average(centres, 0, [body.mass + 1e-12 for body in bodies]) - self.hinges[link][-1].point

    def branches(self) -> list[list[_Hinge]]:
        """The longest chain of each limb: from a fork, at least three joints without another such fork."""
        chains = {tuple(hinge.at for hinge in chain): chain for chain in self.hinges.values() if chain}
        ends = [key for key in chains if not any(other[: len(key)] == key != other for other in chains)]

        def reach(chain: list[_Hinge]) -> float:
            return float(np.linalg.norm(self.tip(chain[-1].link) - chain[0].point))

        longest = max((reach(chains[end]) for end in ends), default=0.0)

        def limbs(start: tuple[int, ...], first: int) -> list[list[_Hinge]]:
            """Of all that begins so. `first` is the place of the limb's own first joint."""
            nexts = sorted({end[: len(start) + 1] for end in ends if end[: len(start)] == start != end})
            below = {key: [chains[end][len(start) :] for end in ends if end[: len(key)] == key] for key in nexts}
            long = [key for key in nexts if any(len(c) >= 3 and reach(c) > 0.3 * longest for c in below[key])]
            if len(long) > 1 or not start:
                return [limb for key in long for limb in limbs(key, len(start))]
            if long:
                return limbs(long[0], first)
            return [max((chains[end][first:] for end in ends if end[: len(start)] == start), key=reach)]

        return limbs((), 0)

    def links_of(self, chain: list[_Hinge]) -> tuple[str, str, str] | None:
        """Above the knee or elbow, below it, and at the end."""
        start, tip = chain[1].point, self.tip(chain[-1].link)
        length = float(np.linalg.norm(np.diff([*(hinge.point for hinge in chain[1:]), tip], axis=0), axis=1).sum())

        def next_bend(point: Floats, hinges: list[_Hinge], least: float) -> _Hinge | None:
            far = (hinge for hinge in hinges if np.linalg.norm(hinge.point - point) > least * length)
            return next((hinge for hinge in far if abs(unit(hinge.point - point) @ hinge.axis) < _ACROSS), None)

        if not (knee := next_bend(start, chain[2:], _BONE)):
            return None
        ankle = next_bend(knee.point, beyond := chain[chain.index(knee) + 1 :], _BONE) or chain[-1]
        cluster = [hinge for hinge in beyond if np.linalg.norm(hinge.point - ankle.point) < _BONE * length / 2]
        return knee.parent, knee.link, (cluster or [ankle])[-1].link

    def limb(self, links: Sequence[str], fork: int) -> Limb:
        """`fork` is the number of joints that it shares with its other side."""
        upper, lower, end = (self.hinges[link][fork:] for link in links)
        knee = lower[len(upper)]
        reach = np.linalg.norm(knee.point - upper[0].point)
        beyond = [hinge for hinge in end[len(lower) :] if np.linalg.norm(hinge.point - knee.point) > _BONE * reach]
        wrists = [hinge for hinge in beyond if abs(hinge.axis @ unit(hinge.point - knee.point)) < _ACROSS] or beyond[
            -1:
        ]
        far = wrists[0].point if wrists else self.tip(links[2])
        # The point nearest to all axes of the hip, and both ends in the plane in which the knee bends.
        across = [np.eye(3) - np.outer(hinge.axis, hinge.axis) + 1e-3 * np.eye(3) for hinge in upper[-3:]]
        near = np.linalg.solve(sum(across), sum(a @ hinge.point for a, hinge in zip(across, upper[-3:], strict=True)))
        points = np.array([near, knee.point, far])
        points -= np.outer((points - knee.point) @ knee.axis, knee.axis)
        first, second = unit(np.diff(points, axis=0))
        at = self.model.coordinate_names.index(self.model.velocity_names[knee.at])
        straight = self.q[at] - np.arctan2(np.cross(first, second) @ knee.axis, first @ second)
        ranges = min(self.model.upper[at] - straight, np.pi), min(straight - self.model.lower[at], np.pi)
        flexes = float(np.sign(ranges[0] - ranges[1]) * (abs(ranges[0] - ranges[1]) > 0.3))
        return Limb((links[0], links[1], links[2]), points, flexes * knee.axis, knee.at, float(straight), flexes or 1.0)


def find_humanoid(model: Model, given: Mapping[str, Sequence[str]]) -> Humanoid:
    robot = _Robot(model)
    for key, links in given.items():
        for link in (link for link in links if link not in model.body_names):
            raise InputError(
                f"the setting robot_limbs names {link!r}, which is no link", suggestion(link, model.body_names)
            )
        upper, lower, end = (robot.hinges[link] for link in links)
        if not upper or len(lower) <= len(upper) or lower[: len(upper)] != upper or end[: len(lower)] != lower:
            raise InputError(f"the links of robot_limbs.{key} do not follow one another", "List them outwards.")
    pairs = [[given.get(key) for key in keys] for keys in (LIMBS[:2], LIMBS[2:])]
    is_sided = [all(pair) for pair in pairs]
    if not all(is_sided):
        pairs = [pair if known else found for pair, found, known in zip(pairs, _pairs(robot), is_sided, strict=True)]  # type: ignore[misc]

    limbs, forks = [], []
    for pair in pairs:
        first, second = (robot.hinges[links[0]] for links in pair if links)
        shared = sum(a is b for a, b in zip(first, second, strict=False))
        if shared >= min(len(first), len(second)):
            raise InputError("the two limbs of a pair in robot_limbs are one", "Name a left and a right one.")
        forks.append(first[shared].parent)
        limbs += [robot.limb(links, shared) for links in pair if links]
    across, knees = limbs[0].points[0] - limbs[1].points[0], limbs[0].hinge + limbs[1].hinge
    toes = sum(robot.tip(leg.links[2]) - leg.points[2] for leg in limbs[:2])
    side = 1.0 if is_sided[0] else np.sign(across @ knees or np.cross(across, Z) @ np.add(toes, [1e-3, 0, 0]) or 1)
    left = side * across * [1, 1, 0]
    for first_of_pair, known in zip((0, 2), is_sided, strict=True):
        pair_of = limbs[first_of_pair : first_of_pair + 2]
        if not known:
            limbs[first_of_pair : first_of_pair + 2] = sorted(pair_of, key=lambda limb: -limb.points[0] @ left)
    for n, key in enumerate(LIMBS):
        if key in given and not is_sided[n // 2]:
            limbs[n] = robot.limb(given[key], len(robot.hinges[forks[n // 2]]))
    followed = [link for n, limb in enumerate(limbs) for link in limb.links[: 3 if n < 2 else 2]]
    moving = {hinge.at for link in followed for hinge in robot.hinges[link]}
    moving |= {model.velocity_names.index(name) for name in model.structure.angles.root}
    moving -= {model.velocity_names.index(name) for name in model.locked_names}
    return Humanoid(model, limbs, forks[0], forks[1], frame_of(left, np.array(Z)), sorted(moving))


def _pairs(robot: _Robot) -> list[list[tuple[str, str, str]]]:
    """Two legs, which reach down to the lowest level, and two arms, which start above them."""
    found = [(chain, links) for chain in robot.branches() if (links := robot.links_of(chain))]
    starts, ends = ([point[2] for point in points] for points in (
        [chain[0].point for chain, _ in found], [robot.pose(links[2])[:3, 3] for _, links in found]
    ))  # fmt: skip
    lowest = min(ends, default=0.0)
    legs = [n for n in range(len(found)) if ends[n] - lowest < 0.1 * (starts[n] - lowest)]
    arms = [
        n
        for n in range(len(found))
        if n not in legs and starts[n] > max((starts[leg] for leg in legs), default=-np.inf)
    ]
    if len(arms) == 3:  # One is the neck, which starts between the others.
        hips = found[legs[0]][0][0].point - found[legs[-1]][0][0].point if legs else np.zeros(3)
        arms = sorted(arms, key=lambda n: found[n][0][0].point @ hips)[:: 2 if len(legs) == 2 else 1]
    if len(legs) != 2 or len(arms) != 2:
        kinds = ((kind, [found[n][1][2] for n in chosen]) for kind, chosen in (("leg", legs), ("arm", arms)))
        words = " and ".join(
            f"{len(tips)} {kind}{'s' * (len(tips) != 1)}" + f" (to {listing(tips)})" * bool(tips)
            for kind, tips in kinds
        )
        cause = f"the robot is no humanoid: standing along z in its default pose, it has {words}"
        raise ModelError(cause, f"It needs two of each. {_HOW}", path=robot.model.structure.path)
    return [[found[n][1] for n in chosen] for chosen in (legs, arms)]
