"""A person's motion in the terms that any humanoid shares: z up, the floor at zero, and a leg's length as the unit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from ..base.arrays import Flags, Floats
from ..base.errors import InputError
from ..base.findings import Finding, info
from ..numerics.signals.resampling import interpolate
from ..numerics.signals.smoothing import smoothing_spline
from ..numerics.signals.splines import sample_times
from ..numerics.transforms import Z, rotation, z_along
from ..people.lab.axes import AXES
from .person import PersonLimb, Tree, find_limbs
from .skeleton import Skeleton

STILL = 0.4  # Legs a second: a point of a sole that is slower stands.
_FEWEST = 12  # Frames, for the filters.
_UPRIGHT = np.cos(np.radians(35))
_BALL = 0.22  # Of the shank: a joint that is nearer to the ankle lies in the heel.
_FLAT = 0.03  # Legs: with its ankle this near to its lowest, and slow, a foot stands flat.
_HEEL = 0.4  # How far the heel is behind the ankle, as a share of the way to the ball of the foot.
_BENT = np.sin(np.radians(5))  # A joint that bends less, on average, does not show its axis.


@dataclass(frozen=True, eq=False)
class Figure:
    """Limbs are in the order of LIMBS, and feet left first."""

    time: Floats  # (n,), s, even
    limbs: Floats  # (n, 2 or 4, 3, 3): hip, knee and ankle, or shoulder, elbow and wrist
    hinges: Floats  # (n, 2 or 4, 3): the axis about which knee or elbow bends; zero if it never does
    pelvis: Floats  # (n, 2, 3): to the left, and up
    chest: Floats  # (n, 2, 3), likewise
    feet: Floats  # (n, 2, 3, 3): forward, left and up, as columns
    soles: Floats  # (n, 2, 2, 3): under the heel and the ball

    @cached_property
    def directions(self) -> Floats:
        """(n, limbs, 2, 3), of each limb's two bones."""
        return unit(np.diff(self.limbs, axis=2))

    @property
    def hips(self) -> Floats:
        return self.limbs[:, :2, 0].mean(axis=1)

    def slowed(self, factor: float) -> "Figure":
        """At the same rate."""
        step = self.time[1] - self.time[0]
        since = np.arange(int((len(self.time) - 1) * factor + 1e-9) + 1) * step
        parts = (interpolate(self.time, getattr(self, f.name), self.time[0] + since / factor) for f in fields(self)[1:])
        return Figure(self.time[0] + since, *parts)


def unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None], 1e-12)


def frame_of(left: Floats, up: Floats) -> Floats:
    """(..., 3, 3): forward, left and up as columns. `left` is kept."""
    left, forward = unit(left), unit(np.cross(left, up))
    return np.stack([forward, left, np.cross(forward, left)], axis=-1)


def figure_of(
    skeleton: Skeleton, given: Mapping[str, Sequence[str]], up: str | None, cutoff: float
) -> tuple[Figure, dict[str, list[str]], str, list[Finding]]:
    """Also the joints that were matched, and the up axis."""
    if len(skeleton.time) < _FEWEST:
        raise InputError(f"the motion has {len(skeleton.time)} frames", f"Give at least {_FEWEST}.", path=skeleton.path)
    tree, findings, up = Tree(skeleton), [], skeleton.up or up
    limbs, rise = find_limbs(tree, given, np.array(AXES[up], float) if up else None)
    if not up:
        up = max(AXES, key=lambda name: rise @ AXES[name])
        if rise @ AXES[up] < _UPRIGHT * np.linalg.norm(rise) or np.linalg.norm(rise) < 0.5:
            raise InputError(
                "the figure is mostly not upright along any axis", "Give the setting up.", path=skeleton.path
            )
        findings.append(info("up_found", f"The figure stands along {up}, which is taken as up."))
    length = np.mean(
        [tree.distance(leg.upper, leg.lower) + tree.distance(leg.lower, leg.end) for leg in [*limbs.values()][:2]]
    )
    turn = z_along(tuple(map(float, AXES[up])))[:3, :3].T
    figure = _measure(tree, list(limbs.values()), skeleton.places @ turn.T / length, turn @ skeleton.axes)
    names = {key: [skeleton.names[at] for at in limb.joints()] for key, limb in limbs.items()}
    return _placed(_smoothed(figure, cutoff), findings), names, up, findings


def _measure(tree: Tree, limbs: list[PersonLimb], places: Floats, axes: Floats) -> Figure:
    """A segment's own axes may be any. Its anatomical ones are taken from the frames in which the figure stands."""
    points = places[:, [limb.joints() for limb in limbs]]
    hips, bones = points[:, :2, 0].mean(axis=1), unit(np.diff(points, axis=2))

    def carried(joint: int, vectors: Floats, rows: Flags | slice = slice(None)) -> Floats:
        """Their mean over these rows, fixed in the joint's segment."""
        return axes[:, joint] @ np.mean(np.einsum("nij,ni->nj", axes[:, joint], vectors)[rows], axis=0)

    def fork(first: PersonLimb, second: PersonLimb) -> int:
        return next(at for at in tree.above(first.upper) if at in tree.above(second.upper))

    pelvis, left, vertical = fork(*limbs[:2]), points[:, 0, 0] - points[:, 1, 0], np.tile(Z, (len(hips), 1))
    if len(limbs) == 4:
        trunk = unit(points[:, 2:, 0].mean(axis=1) - hips)
        chest = np.stack([unit(carried(fork(*limbs[2:]), points[:, 2, 0] - points[:, 3, 0])), trunk], axis=1)
    else:
        trunk = vertical
    stature = (hips - points[:, :2, 2].mean(axis=1) + trunk / 2)[:, 2]
    standing = stature >= np.percentile(stature, 70)
    frame = frame_of(left, carried(pelvis, trunk, standing))
    if len(limbs) == 2:
        others = [n for n in tree.children[pelvis] if all(n not in tree.above(limb.upper) for limb in limbs)]
        spine = max(others, key=lambda n: tree.distance(pelvis, tree.longest_way(n)[-1]), default=pelvis)
        chest = np.stack([unit(carried(spine, vector, standing)) for vector in (left, vertical)], axis=1)
    hinges = [
        carried(tree.parents[limb.lower], np.cross(bone[:, 0], bone[:, 1]))
        for limb, bone in zip(limbs, bones.swapaxes(0, 1), strict=True)
    ]

    feet, soles = [], []
    for leg in limbs[:2]:
        way, shank = tree.longest_way(leg.end), tree.distance(leg.lower, leg.end)
        ball = next((at for at in way if tree.distance(leg.end, at) > _BALL * shank), way[-1])
        foot = tree.parents[ball]
        ankle, ahead = places[:, leg.end], places[:, ball] - places[:, leg.end]
        speed = np.linalg.norm(np.gradient(ankle, tree.skeleton.time, axis=0), axis=1)
        flat = ankle[:, 2] <= np.percentile(ankle[:, 2], 10) + _FLAT
        flat &= speed <= np.median(speed[flat])
        up = unit(carried(foot, vertical, flat))
        feet.append(frame_of(np.cross(up, ahead), up))
        along = np.sum(ahead * feet[-1][..., 0], axis=1, keepdims=True) * feet[-1][..., 0]
        soles.append(np.stack([places[:, ball] - (1 + _HEEL) * along, places[:, ball]], axis=1))
    shown = np.stack([unit(hinge) * (np.linalg.norm(hinge[0]) > _BENT) for hinge in hinges], axis=1)
    return Figure(
        tree.skeleton.time,
        points,
        shown,
        frame[..., 1:].swapaxes(1, 2),
        chest,
        np.stack(feet, axis=1),
        np.stack(soles, axis=1),
    )


def _smoothed(figure: Figure, cutoff: float) -> Figure:
    clock = sample_times(figure.time)
    step = float(np.median(np.diff(clock)))
    time = np.linspace(clock[0], clock[-1], round(np.ptp(clock) / step) + 1)
    parts = (smoothing_spline(clock, getattr(figure, f.name), min(cutoff, 0.4 / step)) for f in fields(figure)[1:])
    return Figure(time, *(interpolate(clock, part, time) for part in parts))


def _placed(figure: Figure, findings: list[Finding]) -> Figure:
    """On a floor that stands still, from the origin, and facing as nearly along x as quarter turns allow."""
    time, soles = figure.time, figure.soles.reshape(len(figure.time), 4, 3)
    lowest = soles[..., 2].argmin(axis=1)
    heights, speeds = (
        soles[np.arange(len(time)), lowest, 2],
        np.asarray(np.gradient(soles, time, axis=0))[np.arange(len(time)), lowest],
    )
    belt = np.median(speeds[heights <= np.median(heights)], axis=0) * [1, 1, 0]
    if np.linalg.norm(belt) > STILL / 2:
        message = "The planted feet move together, as on a treadmill. The robot covers that ground instead."
        findings.append(info("treadmill", message))
    shift = -np.outer(time - time[0], belt * (np.linalg.norm(belt) > STILL / 2)) - [
        *figure.hips[0, :2],
        np.percentile(heights, 25),
    ]
    x, y, _ = figure.pelvis[0, 0]
    turn = rotation(Z, -np.pi / 2 * round(np.arctan2(-x, y) / (np.pi / 2)))[:3, :3].round()
    moved = {name: (getattr(figure, name) + shift[:, None, None]) @ turn.T for name in ("limbs", "soles")}
    turned = {name: getattr(figure, name) @ turn.T for name in ("hinges", "pelvis", "chest")}
    return replace(figure, feet=turn @ figure.feet, **moved, **turned)
