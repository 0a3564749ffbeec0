"""A model's feet, found from its structure, and when its motion shows them on the ground."""

from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Flags, Floats, any_along, thinned
from ...base.errors import InputError, suggestion
from ...base.findings import runs
from ...kinematics.poses import center_of_mass, forward_kinematics
from ...model.description import Joint
from ...model.model import Model
from ...numerics.averages import trailing_max
from ...numerics.signals.resampling import bridge_gaps
from ...numerics.transforms import apply, invert

_FOOT_HEIGHT = 0.16  # Of the root's height: a foot's bodies have their joint centres within this of the lowest.
_LEG_SHARE = 0.25  # Of the mass. A leg is about half of a pelvis with one leg, and an arm a tenth of a torso with one.
_SLOW = 0.5  # m/s over the ground
_LOW = 0.05  # m above the floor
_STEP_TIME = 0.2  # s; twice as long as a foot is slow at the top of a jump.


@dataclass(frozen=True, eq=False)
class Foot:
    body: str  # The heaviest of its bodies, to which ground forces are applied.
    bodies: frozenset[str]
    leg: frozenset[str]  # The velocities between it and the root, and its own.
    main: frozenset[str]  # The same, without those beyond `body`, such as the toes'.
    ends: Floats  # (n_frames, 2, 3): the two ends of its sole, in the world
    down: Flags  # (n_frames, 2): each end is on the floor, and moves with it
    still: Flags  # (n_frames,): an end moves with the ground, at whatever height

    @property
    def grounded(self) -> Flags:
        return any_along(self.down, 1)

    def distance(self, points: Floats, rows: slice) -> Floats:
        """From one point a frame to the line of the sole."""
        heel, toe = self.ends[rows, 0], self.ends[rows, 1]
        along = np.sum((points - heel) * (toe - heel), axis=1) / np.maximum(np.sum((toe - heel) ** 2, axis=1), 1e-12)
        return np.linalg.norm(points - heel - np.clip(along, 0, 1)[:, None] * (toe - heel), axis=1)


def with_feet(model: Model, bodies: list[str]) -> Model:
    """The model, with each of these bodies and those beyond it as a foot."""
    for body in bodies:
        if body not in model.body_names:
            raise InputError(f"the setting `feet` names {body!r}, which is no body", suggestion(body, model.body_names))
    return Model(replace(model.structure.description, feet=tuple(bodies)))


def main_joints(feet: list[Foot]) -> frozenset[str]:
    return frozenset().union(*(foot.main for foot in feet))


def up_direction(model: Model) -> Floats:
    return -model.gravity / (np.linalg.norm(model.gravity) or 1.0)


def joint_centre(model: Model, q: Floats, frame: str) -> Floats:
    """(frames, 3), of the joint that carries a frame. A body's origin may lie anywhere, as in a scan's frame."""
    body = model.structure.compiled.frames[model.structure.frame(frame)].body
    joint = next((joint for joint in model.structure.joints if joint.child == body), None)
    return (
        apply(forward_kinematics(model, q, body), joint.in_child[:3, 3])
        if joint
        else forward_kinematics(model, q, frame)[:, :3, 3]
    )


def _joint_centres(model: Model, q: Floats) -> dict[str, Floats]:
    """By moving body, from the root outwards."""
    bodies = (joint.child for joint in model.structure.joints if model.structure.compiled.places[joint.child][0])
    return {body: joint_centre(model, q, body) for body in bodies}


def floor_height(model: Model, q: Floats) -> float:
    """Along the up direction: how low the model's markers and joints usually get. q is (frames, nq), without gaps."""
    q = q[thinned(len(q))]
    origins = np.stack([*_joint_centres(model, q).values()], axis=1)
    points = np.concatenate([origins, model.structure.tree.marker_positions(q)], axis=1)
    return float(np.percentile((points @ up_direction(model)).min(axis=1), 10))


def mass_centre_height(model: Model, q: Floats) -> float:
    """Its mean, above the floor."""
    return abs(float(np.mean(center_of_mass(model, q) @ up_direction(model))) - floor_height(model, q))


def find_feet(model: Model, time: Floats, q: Floats) -> list[Foot]:
    """The limbs of a free body that end lowest: in its default pose if that stands, or else in q. q may hold NaN."""
    moving = [joint for joint in model.structure.joints if model.structure.compiled.places[joint.child][0]]
    if not model.structure.angles.root or not model.gravity.any():
        return []
    up, masses = up_direction(model), {body.name: body.mass for body in model.structure.description.bodies}
    shown, whole = model.default_q[None], q[thinned(len(q))]
    if not _stands(model) and len(whole := whole[np.isfinite(whole).all(axis=1)]):
        shown = whole
    centres = _joint_centres(model, shown)
    poses = {name: forward_kinematics(model, shown, name) for name in centres}
    heights = {name: float(np.percentile(centre @ up, 10)) for name, centre in centres.items()}
    lowest, named = min(heights.values()), model.structure.description.feet
    reach = lowest + _FOOT_HEIGHT * (heights[moving[0].child] - lowest)
    groups: dict[str, list[str]] = {}
    group_of: dict[str, str] = {}
    above: dict[str, list[Joint]] = {}
    for joint in moving:
        above[joint.child] = [*above.get(joint.parent, ()), joint]
        if joint.parent in group_of or (joint.child in named if named else heights[joint.child] <= reach):
            group_of[joint.child] = group_of.get(joint.parent, joint.child)
            groups.setdefault(group_of[joint.child], []).append(joint.child)

    def velocities(bodies: list[str]) -> frozenset[str]:
        names = (name for body in bodies for joint in above[body] for name in joint.velocity_names)
        return frozenset(names) - model.structure.angles.root

    bridged, found = bridge_gaps(time, q), []
    for bodies in groups.values():
        body = max(bodies, key=masses.__getitem__)
        limb = {joint.child for name in bodies for joint in above[name][1:]}
        if (
            not named
            and len(groups) == 1
            and limb
            and sum(map(masses.__getitem__, limb)) < _LEG_SHARE * model.total_mass
        ):
            return []
        markers = [apply(poses[m.body], m.location) for m in model.structure.description.markers if m.body in bodies]
        points = np.stack([*(centres[name] for name in bodies), *markers], axis=1)
        flat = int((points @ up).mean(axis=1).argmin())
        sole = apply(invert(poses[body][flat]), _sole(points[flat], up))
        ends = apply(forward_kinematics(model, bridged, body)[:, None], sole)
        found.append((body, frozenset(bodies), velocities(bodies), velocities([body]), ends))
    down, still = _ground_contact(time, np.array([ends for *_, ends in found]), up)
    return [Foot(*parts, down[n], still[n]) for n, parts in enumerate(found)]


def _stands(model: Model) -> bool:
    """In the default pose the lowest joint lies below the root, within 45 degrees of the vertical."""
    centres, up = np.concatenate([*_joint_centres(model, model.default_q[None]).values()]), up_direction(model)
    offsets = centres - centres[0]
    lowest = offsets[(offsets @ up).argmin()]
    return bool(-lowest @ up > 0.7 * np.linalg.norm(lowest) > 0)


def _sole(points: Floats, up: Floats) -> Floats:
    """The two ends of the foot's long axis, at the level of its lowest point."""
    heights = points @ up
    flat = points - np.outer(heights - heights.min(), up)
    middle = flat.mean(axis=0)
    axis = np.linalg.svd(flat - middle)[2][0]
    along = (flat - middle) @ axis
    return middle + np.outer([along.min(), along.max()], axis)


def _ground_contact(time: Floats, ends: Floats, up: Floats) -> tuple[Flags, Flags]:
    """`down` and `still` of all feet, from their ends, (feet, n_frames, 2, 3).

    The floor is where the feet are lowest, and it moves as they then do, so a treadmill needs no setting. Each foot
    gives its own estimate of both, unless the trial is too short to show it on the ground. Steps may be higher.
    """
    heights = ends @ up
    if np.isnan(heights).all() or len(time) < 2:
        return np.ones(heights.shape, dtype=bool), np.ones(heights.shape[:2], dtype=bool)
    reach = max(round(0.015 / float(np.median(np.diff(time)))), 1)
    before, after = (np.clip(np.arange(len(time)) + shift, 0, len(time) - 1) for shift in (-reach, reach))
    velocity = (ends[:, after] - ends[:, before]) / (time[after] - time[before])[:, None, None]
    lowest = np.nanpercentile(np.fmin.reduce(heights, axis=(0, 2)), 50)
    floors = np.percentile(np.nan_to_num(heights, nan=1e6), 20, axis=1, keepdims=True)
    heights = heights - np.minimum(floors, lowest + 0.03)
    resting = _is_lowest_for_a_while(time, heights) & (np.abs(velocity @ up) < _SLOW / 2)
    if resting.any():
        pooled = np.median(velocity[resting], axis=0)
        for speed, rests in zip(velocity, resting, strict=True):
            belt = np.median(speed[rests], axis=0) if rests.sum() >= 0.3 * resting.sum() else pooled
            speed -= belt if np.linalg.norm(belt - pooled) < 1.0 else pooled  # Split belts differ by less.
    slow = np.linalg.norm(velocity, axis=3) < _SLOW
    return slow & ((heights < _LOW) | _is_on_a_step(time, heights, slow)), any_along(slow, 2)


def _is_lowest_for_a_while(time: Floats, heights: Floats) -> Flags:
    """An end is within 1 cm of its lowest, over the second before or the second after: on stairs only one holds."""
    span, depths = round(1 / float(np.median(np.diff(time)))), -heights.swapaxes(0, 1)
    lowest = -np.minimum(trailing_max(depths, span), trailing_max(depths[::-1], span)[::-1])
    return heights < lowest.swapaxes(0, 1) + 0.01


def _is_on_a_step(time: Floats, heights: Floats, slow: Flags) -> Flags:
    """An end rests, at any height, and for a good part of that time no end rests lower: so it bears the body."""
    bears = slow & (heights < np.where(slow, heights, np.inf).min(axis=(0, 2), keepdims=True) + _LOW)
    steps = np.zeros(slow.shape, dtype=bool)
    for foot, end in np.ndindex(slow.shape[::2]):
        for start, stop in runs(slow[foot, :, end]):
            level = np.median(heights[foot, start:stop, end])
            is_level = np.abs(heights[foot, start:stop, end] - level) < _LOW / 2
            if np.ptp(time[start:stop][bears[foot, start:stop, end] & is_level].tolist() or 0.0) >= _STEP_TIME:
                steps[foot, start:stop, end] = is_level
    return steps


def episodes(time: Floats, flags: Flags, shortest: float = 0.06) -> list[tuple[int, int]]:
    """The runs of `flags`, joined across breaks of under `shortest` seconds, without the runs that are as short."""
    joined: list[tuple[int, int]] = []
    for start, stop in runs(flags):
        if joined and time[start] - time[joined[-1][1]] < shortest:
            start = joined.pop()[0]
        joined.append((start, stop))
    return [(a, b) for a, b in joined if time[b - 1] - time[a] >= shortest or a == 0 or b == len(time)]


def widened(time: Floats, start: int, stop: int, margin: float) -> slice:
    return slice(
        int(np.searchsorted(time, time[start] - margin)), int(np.searchsorted(time, time[stop - 1] + margin, "right"))
    )
