"""Contacts that do not lie under the foot that they are given to. Residuals cannot show these, but distances can."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Flags, Floats, Indices, any_along
from ...base.errors import listing
from ...base.findings import Finding, warn
from ...base.trial import ExternalForce
from ...model.model import Model
from .feet import Foot, episodes, find_feet, up_direction, widened
from .validity import MARGIN, Spoilt, Validity

_SAMPLES = 9  # Of each contact.
_NEARER = 0.05  # m; the line of the sole is only an estimate.
_ON_FOOT = 0.15  # m


@dataclass(frozen=True, eq=False)
class Misplaced:
    """One contact that belongs to another foot, or lies under none."""

    force: int  # Its index.
    rows: slice  # Of the force's samples.
    body: str | None  # The right one.
    from_own: float  # m, from the centre of pressure to the sole of the foot that it is given to
    from_other: float
    is_whole: bool = False  # All of the force's contacts belong to that foot.


def body_of(model: Model, force: ExternalForce) -> str:
    return model.structure.compiled.frames[model.structure.frame(force.body)].body


def is_checked(model: Model, force: ExternalForce, feet: list[Foot]) -> bool:
    """A force that is given in a body's frame, as by an insole, goes wherever that body does."""
    return not (force.force_frame or force.point_frame) and any(body_of(model, force) in foot.bodies for foot in feet)


def find_misplaced(
    model: Model, time: Floats, poses: Callable[[Indices], Floats], forces: list[ExternalForce], threshold: float
) -> tuple[list[Misplaced], dict[int, int]]:
    """Also returns the number of contacts of each force that could be checked.

    Only the middle half of each contact's impulse is used, where a wrong clock still finds the foot on the ground.
    """
    found, counts = [], {}
    for index, force in enumerate(forces):
        size = np.nan_to_num(np.linalg.norm(force.force, axis=1))
        contacts, samples = [], []
        for start, stop in episodes(force.time, size > threshold):
            impulse = np.cumsum(size[start:stop])
            middle = start + np.searchsorted(impulse, np.linspace(0.25, 0.75, _SAMPLES) * impulse[-1])
            if size[start:stop].max() > 5 * threshold and time[0] <= force.time[middle[_SAMPLES // 2]] <= time[-1]:
                contacts.append(widened(force.time, start, stop, 0.03))
                samples.append(middle)
        if not contacts:
            continue
        chosen = np.concatenate(samples)
        rows, back = np.unique(
            np.minimum(np.searchsorted(time, force.time[chosen]), len(time) - 1), return_inverse=True
        )
        feet = [replace(foot, ends=foot.ends[back]) for foot in find_feet(model, time[rows], poses(rows))]
        if not is_checked(model, force, feet):
            continue
        counts[index] = len(contacts)
        given_foot = next(n for n, foot in enumerate(feet) if body_of(model, force) in foot.bodies)
        centres, presses = _centres_of_pressure(force, chosen, up_direction(model))
        distances = np.reshape([f.distance(centres, slice(None)) for f in feet], (len(feet), -1, _SAMPLES))
        is_step = ~any_along(~presses.reshape(-1, _SAMPLES), 1)
        for contact, distance, stands in zip(contacts, distances.swapaxes(0, 1), is_step, strict=True):
            if (known := np.isfinite(distance).all(axis=0)).sum() <= _SAMPLES // 2:
                continue
            mean = distance[:, known].mean(axis=1)
            other = int(mean.argmin())
            always = (distance[other, known] < distance[given_foot, known]).mean() > 0.75
            if always and mean[other] < min(mean[given_foot] - _NEARER, _ON_FOOT):
                found.append(Misplaced(index, contact, feet[other].body, float(mean[given_foot]), float(mean[other])))
            elif stands and mean[given_foot] > _ON_FOOT:
                found.append(Misplaced(index, contact, None, float(mean[given_foot]), float(mean[other])))
    votes = Counter((contact.force, contact.body) for contact in found)
    return [replace(c, is_whole=votes[c.force, c.body] == counts[c.force]) for c in found], counts


def _centres_of_pressure(force: ExternalForce, rows: Indices, up: Floats) -> tuple[Floats, Flags]:
    """At the height of the force's point, which may be any point of reference; and where it mostly pushes up."""
    normal = force.force[rows] @ up
    presses = normal > np.linalg.norm(force.force[rows], axis=1) / np.sqrt(2)
    shift = np.cross(up, np.nan_to_num(force.torque[rows])) / np.where(presses, normal, np.inf)[:, None]
    return force.point[rows] + shift, presses


def spoilt_by(model: Model, forces: list[ExternalForce], misplaced: list[Misplaced]) -> list[Spoilt]:
    """Both the leg that is given a contact, and the one that lacks it."""
    return [
        Spoilt(body, time[0] - MARGIN, time[-1] + MARGIN, Validity.WRONG_FOOT if contact.body else Validity.OFF_FOOT)
        for contact in misplaced
        for time in [forces[contact.force].time[contact.rows]]
        for body in (body_of(model, forces[contact.force]), contact.body)
        if body
    ]


def reassigned(forces: list[ExternalForce], misplaced: list[Misplaced]) -> list[tuple[int, ExternalForce]]:
    """The forces with each contact on its foot, each with the index of the force that it came from."""
    result = []
    for index, force in enumerate(forces):
        moved = [(contact, contact.body) for contact in misplaced if contact.force == index and contact.body]
        if not moved or moved[0][0].is_whole:
            result.append((index, replace(force, body=moved[0][1]) if moved else force))
            continue
        bodies = [force.body, *dict.fromkeys(body for _, body in moved)]
        owner = np.zeros((len(force.time), 1), dtype=int)
        for contact, body in moved:
            owner[contact.rows] = bodies.index(body)
        for n, body in enumerate(bodies):
            push, torque, point = (np.where(owner == n, part, 0.0) for part in (force.force, force.torque, force.point))
            result.append((index, replace(force, body=body, force=push, torque=torque, point=point)))
    return result


def wrong_body_findings(
    forces: list[ExternalForce], misplaced: list[Misplaced], counts: dict[int, int]
) -> Iterator[Finding]:
    for index, body in dict.fromkeys((contact.force, contact.body) for contact in misplaced):
        force, moved = forces[index], [c for c in misplaced if (c.force, c.body) == (index, body)]
        spans = listing((f"{force.time[c.rows][0]:.2f}-{force.time[c.rows][-1]:.2f} s" for c in moved), 4)
        far, near = np.mean([(contact.from_own, contact.from_other) for contact in moved], axis=0) * 100
        if body is None:
            message = (
                f"The force {force.name!r} acts {far:.0f} cm from the sole of {force.body!r} in {len(moved)} of its "
                f"{counts[index]} contacts ({spans}), so that leg has no moments there."
            )
            yield warn("force_off_foot", message, far / 100, "m")
            continue
        message = (
            f"The force {force.name!r} is applied to {force.body!r}, but acts nearer to {body!r} "
            f"in {len(moved)} of its "
            f"{counts[index]} contacts ({spans}): {near:.0f} cm from that sole, and "
            f"{far:.0f} cm from its own. Both legs' moments would be wrong there, and are withheld. Give it to "
            f"{body!r} in the loads file, or with the setting `plates`."
        )
        yield warn("force_on_wrong_body", message, len(moved) / counts[index])
