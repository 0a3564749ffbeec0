"""Which of a model's bodies are the pelvis, thighs, shanks and feet, and which way their anatomical axes point."""

from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Floats
from ...kinematics.poses import forward_kinematics
from ...model.description import Joint
from ...model.model import Model
from ...numerics.transforms import apply
from ..lab.feet import find_feet, joint_centre, up_direction
from ..landmarks.pelvis import axes_from
from ..landmarks.recognition import recognise

_STRAIGHT = np.cos(np.radians(25))


@dataclass(frozen=True, eq=False)
class Part:
    body: str
    joint: Joint  # The one above it; of a foot, the ankle.
    axes: Floats  # (3, 3), in the body: forward, up and to the right
    length: float  # m, to the next part's joint


def find_parts(model: Model) -> dict[str, Part]:
    """Named as by `Site.segment`; with trunk and arms, if it has any. Empty unless it stands on two legs.

    The axes are the world's in the pose in which all angles are zero. Those of a pelvis follow its landmarks.
    """
    feet, structure = find_feet(model, np.zeros(1), model.default_q[None]), model.structure
    if len(feet) != 2 or model.nq != model.nv:
        return {}
    above = {joint.child: joint for joint in structure.joints}
    zero = np.where([name in structure.angles.turning for name in model.coordinate_names], 0, model.default_q)[None]
    centres, up = {body: joint_centre(model, zero, body)[0] for body in above}, up_direction(model)

    def chain(body: str) -> list[str]:
        return [*chain(above[body].parent), body] if body in above else []

    def limb(bodies: list[str], ends: list[Floats]) -> list[tuple[str, float]]:
        """The two bodies that span farthest, in order, with their lengths."""
        spans = np.linalg.norm(np.diff(ends, axis=0), axis=1)
        return [(bodies[n], float(spans[n])) for n in sorted(np.argsort(spans)[-2:])]

    chains = [chain(foot.body) for foot in feet]
    shared = [body for body in chains[0] if body in chains[1]]
    legs = [bodies[len(shared) :] for bodies in chains]
    if not shared or min(map(len, legs)) < 3:
        return {}
    found, masses = {}, {body.name: body for body in structure.description.bodies}
    bones = [limb(leg, [centres[body] for body in leg]) for leg in legs]
    ankles = [leg[leg.index(pair[1][0]) + 1] for leg, pair in zip(legs, bones, strict=True)]
    across = centres[bones[0][0][0]] - centres[bones[1][0][0]]
    ahead = sum(
        apply(forward_kinematics(model, zero[0], foot.body), masses[foot.body].center) - centres[ankle]
        for foot, ankle in zip(feet, ankles, strict=True)
    )
    is_right = bool(np.cross(ahead, up) @ across >= 0) if np.linalg.norm(np.cross(ahead, up)) > 1e-3 else across[2] > 0
    right = (across - up * (across @ up)) * (1 if is_right else -1)
    if np.linalg.norm(right) < 1e-3:
        return {}
    world = axes_from(right, np.cross(up, right))

    def part(body: str, joint: str, length: float) -> Part:
        return Part(body, above[joint], forward_kinematics(model, zero[0], body)[:3, :3].T @ world, length)

    found["pelvis"] = part(shared[-1], shared[-1], float(np.linalg.norm(across)))
    for side, foot, ankle, (thigh, shank) in zip("rl" if is_right else "lr", feet, ankles, bones, strict=True):
        if (centres[thigh[0]] - centres[ankle]) @ up < _STRAIGHT * (thigh[1] + shank[1]):
            return {}
        found |= {f"thigh_{side}": part(thigh[0], *thigh), f"shank_{side}": part(shank[0], *shank)}
        found[f"foot_{side}"] = _along_its_markers(model, part(foot.body, ankle, 0.0), side)
    if (axes := _landmark_axes(model, shared[-1])) is not None:
        found["pelvis"] = Part(shared[-1], above[shared[-1]], axes, found["pelvis"].length)

    rest = [body for body in above if shared[-1] in chain(body)[:-1] and not {legs[0][0], legs[1][0]} & {*chain(body)}]
    if rest:
        trunk = max(rest, key=lambda body: masses[body].mass)
        found["trunk"] = part(trunk, trunk, 0.0)
        for side, sign in ("r", 1), ("l", -1):
            arms = [chain(body)[len(chain(trunk)) :] for body in rest if trunk in chain(body)[:-1]]
            arm = max(
                (
                    a
                    for a in arms
                    if sign * (centres[a[-1]] - centres[trunk]) @ world[:, 2] > found["pelvis"].length / 2
                ),
                key=len,
                default=[],
            )
            if len(arm) >= 3:
                upper, lower = limb(arm, [centres[body] for body in arm])
                found |= {f"upper_arm_{side}": part(upper[0], *upper), f"forearm_{side}": part(lower[0], *lower)}
    return found


def _along_its_markers(model: Model, foot: Part, side: str) -> Part:
    """Seen from above, a foot points from its heel's marker to its second toe's."""
    known, markers = recognise(model.marker_names), model.structure.description.markers
    ends = [
        m.location
        for site in ("toe", "heel")
        for m in markers
        if (m.name, m.body) == (known.label(site, side), foot.body)
    ]
    if len(ends) < 2 or (forward := np.subtract(ends[0], ends[1])) @ foot.axes[:, 0] <= 0:
        return foot
    return replace(
        foot,
        axes=axes_from(np.cross(forward, foot.axes[:, 1]), forward - foot.axes[:, 1] * (forward @ foot.axes[:, 1])),
    )


def _landmark_axes(model: Model, pelvis: str) -> Floats | None:
    known, at = (
        recognise(model.marker_names),
        {m.name: m for m in model.structure.description.markers if m.body == pelvis},
    )
    front, back = ([at.get(known.label(site, side) or "") for side in "rl"] for site in ("asis", "psis"))
    markers = [*front, *(back if all(back) else [at.get(known.label("sacrum") or "")])]
    if len(points := np.array([marker.location for marker in markers if marker])) < len(markers):
        return None
    with np.errstate(all="ignore"):
        axes = axes_from(points[0] - points[1], points[:2].mean(axis=0) - points[2:].mean(axis=0))
    return axes if np.isfinite(axes).all() else None


def has_pelvis_landmarks(model: Model, parts: dict[str, Part]) -> bool:
    return _landmark_axes(model, parts["pelvis"].body) is not None
