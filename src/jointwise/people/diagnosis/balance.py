"""The two sides of the whole body's balance: the wrench that its motion needs, and those that were measured.

Wrenches are in the world's axes, force first, with moments about the mass centre.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Flags, Floats
from ...base.trial import ExternalForce
from ...dynamics.inverse import inverse_dynamics
from ...dynamics.loads import Load
from ...kinematics.poses import center_of_mass, forward_kinematics, jacobian
from ...model.model import Model
from ...numerics.signals.filters import lowpass
from ...numerics.signals.resampling import LONGEST_BRIDGE, bridge_gaps, interpolate, mark_holes
from ...numerics.signals.splines import differentiate
from ..lab.clock import FINE_DELAY
from ..lab.feet import episodes, find_feet, widened
from ..lab.plates import Contact
from ..lab.validity import MARGIN, loaded_frames
from ..moments.measured_loads import smooth_load
from ..moments.residuals import RIGID_CUTOFF
from .model_error import mass_effects, trunk_of


@dataclass(frozen=True, eq=False)
class Balance:
    """One stretch of a trial."""

    time: Floats  # (n,), s
    centre: Floats  # (n, 3)
    needed: Floats  # (n, 6); NaN where the motion is unknown, or next to an end
    by_trunk: Floats  # (n, 6, 3): its change with the trunk's mass centre, in the trunk's axes
    by_model: Floats  # (n, 6, k): its change with each error that a model's masses have, of one standard deviation
    trunk_axes: Floats  # (n, 3, 3)
    visible: Floats  # (n, 6, 6): projects onto what the root's coordinates feel, which for a planar model is not all
    stance: Flags  # (n,): a foot is on the ground without a measured force
    force_time: Floats  # (k,), s; longer than `time` by the longest delay at each end
    total: Floats  # (k, 6): all measured loads, about the world's origin
    by_plate: Floats  # (k, plates, 3): the forces of the plates

    def measured(self, delay: float) -> tuple[Floats, Floats]:
        """The total about the mass centre, and each plate's force, if the forces are late by `delay`."""
        total, by_plate = (
            interpolate(self.force_time, part, self.time + delay) for part in (self.total, self.by_plate)
        )
        total[:, 3:] -= np.cross(self.centre, total[:, :3])
        return total, by_plate


def plate_shares(force: ExternalForce, time: Floats, contacts: Iterable[Contact]) -> dict[str, Floats]:
    """The share of each plate in a force, at some of its times. Without contacts, a force is a plate of its own."""
    if force.point_frame or force.force_frame:
        return {}
    if not (on_body := [contact for contact in contacts if contact.body == force.body]):
        return {force.name: np.ones(len(time))}
    shares = {plate: np.zeros(len(time)) for plate in dict.fromkeys(contact.plate for contact in on_body)}
    for contact in on_body:
        shares[contact.plate][slice(*np.searchsorted(time, [contact.start - 0.03, contact.end + 0.03]))] = 1
    count = np.maximum(np.sum(list(shares.values()), axis=0), 1)
    return {plate: share / count for plate, share in shares.items()}


def cropped(force: ExternalForce, start: float, end: float) -> ExternalForce:
    first, stop = np.searchsorted(force.time, [start, end]).tolist()
    rows = slice(max(first - 2, 0), stop + 2)
    return replace(force, **{part: getattr(force, part)[rows] for part in ("time", "force", "torque", "point")})


def weigh_up(
    model: Model,
    time: Floats,
    q: Floats,
    forces: list[tuple[ExternalForce, dict[str, Floats]]],
    plates: list[str],
    threshold: float,
    no_contact: bool,
) -> Balance:
    """`forces` come with their `plate_shares`. The model has a free root, and no quaternions."""
    step = float(np.median(np.diff(time)))
    cutoff = min(RIGID_CUTOFF, 0.25 / step)
    marked, smooth, given = mark_holes(time, q)
    smooth = lowpass(marked, bridge_gaps(marked, smooth), cutoff)
    smooth, v, a = (values[given] for values in (smooth, *differentiate(marked, smooth)))
    reach = round(0.5 / cutoff / step)  # Where the filter lacks one side.
    breaks = np.isnan(a).any(axis=1) | (np.diff(time, prepend=time[0]) > LONGEST_BRIDGE + step)
    a[np.convolve(np.pad(breaks, reach, constant_values=True), np.ones(2 * reach + 1), "valid") > 0] = np.nan

    root = [name in model.structure.angles.root for name in model.velocity_names]
    base = next(
        joint.child for joint in model.structure.joints if model.structure.angles.root & set(joint.velocity_names)
    )
    centre, twist = center_of_mass(model, smooth), jacobian(model, smooth, base, "spatial")[..., root]
    twist[:, :3] += np.cross(twist[:, 3:], centre[..., None], axis=1)
    transposed = np.nan_to_num(twist).swapaxes(1, 2)
    to_wrench = np.linalg.pinv(transposed)
    needed = (to_wrench @ inverse_dynamics(model, smooth, v, a)[:, root, None])[..., 0]

    extra = np.arange(1, int(FINE_DELAY / step) + 5) * step
    force_time = np.concatenate([time[0] - extra[::-1], time, time[-1] + extra])
    held = np.pad(smooth, ((len(extra), len(extra)), (0, 0)), "edge")
    total, by_plate = np.zeros((len(force_time), 6)), np.zeros((len(force_time), len(plates), 3))
    for force, shares in forces:
        whole = _wrench(smooth_load(model, force, force_time, held, cutoff, threshold)[0])
        inside = (force_time >= force.time[0] + 0.25 / cutoff) & (force_time <= force.time[-1] - 0.25 / cutoff)
        total += np.where(inside[:, None], whole, np.nan)
        pushed = np.flatnonzero(sum(shares.values()))
        for plate, share in shares.items():
            if share.any():  # The filter spreads each contact beyond its ends, so the shares are spread too.
                fraction = np.interp(force_time, force.time[pushed], share[pushed])
                by_plate[:, plates.index(plate)] += fraction[:, None] * whole[:, :3]

    stance = np.zeros(len(time), dtype=bool)
    for foot in [] if no_contact else find_feet(model, time, q):
        loaded = loaded_frames(model, foot, [force for force, _ in forces], time, threshold)
        for start, stop in episodes(time, foot.grounded):
            if not loaded[start:stop].any():
                stance[widened(time, start, stop, MARGIN)] = True
    by_trunk, by_model = mass_effects(model, time, smooth, centre)
    axes, visible = forward_kinematics(model, smooth, trunk_of(model).name)[:, :3, :3], to_wrench @ transposed
    return Balance(time, centre, needed, by_trunk, by_model, axes, visible, stance, force_time, total, by_plate)


def _wrench(load: Load) -> Floats:
    return np.hstack([np.asarray(load.force), np.asarray(load.torque)])
