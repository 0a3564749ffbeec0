"""The contacts on force plates, and the foot that makes each."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ...base.arrays import Flags, Floats, any_along
from ...base.errors import InputError, listing, suggestion
from ...base.findings import Finding, info, runs, warn
from ...base.recording import ForcePlate
from ...base.trial import ExternalForce
from ...model.model import Model
from .feet import Foot, episodes, up_direction, widened
from .plate_readings import centre_of_pressure, is_over, remove_baseline, surface_points
from .validity import MARGIN, Reasons, Validity, all_valid, mark

IGNORE = "ignore"  # As a plate's body, leaves its force out.
_ON_FOOT = 0.15  # m from the line of the sole, within which a centre of pressure belongs to it
_OVER_EDGE = 0.03  # m; the ends of the sole are only estimates.


@dataclass(frozen=True)
class Contact:
    """One spell of load on a force plate, and the body that it was given to.

    Attributes:
        plate: The plate's name.
        start: s.
        end: In s.
        body: None if it is left out.
        distance: m, from the centre of pressure to that foot's sole, averaged by force; NaN if there is no foot.
        is_set: By the user.
    """

    plate: str
    start: float
    end: float
    body: str | None
    distance: float
    is_set: bool

    def later(self, seconds: float) -> "Contact":
        return replace(self, start=self.start + seconds, end=self.end + seconds)


@dataclass(frozen=True, eq=False)
class Assignment:
    forces: list[ExternalForce]
    contacts: list[Contact]
    reasons: dict[str, Reasons]  # By foot: where the plates' edges or another foot spoil its force.
    findings: list[Finding]


def assign_plates(
    model: Model,
    feet: list[Foot],
    time: Floats,
    plates: Iterable[ForcePlate],
    threshold: float,
    overrides: Mapping[str, str],
    remove_baselines: bool,
) -> Assignment:
    """Give each contact to a foot. `overrides` maps "PLATE", or "PLATE@TIME" for one contact, to a body or IGNORE."""
    up, plates = up_direction(model), list(plates)
    result = Assignment([], [], {foot.body: all_valid(len(time)) for foot in feet}, [])
    chosen, unused = _parse_overrides(model, plates, overrides), set(overrides)
    wrenches: dict[str, Floats] = {}  # By body: force, moment, and a point on the surface.
    pressed: dict[str, ForcePlate] = {}  # The plates of a trial share their times.
    for plate in (plate for plate in plates if np.isfinite(plate.surface).all()):
        plate, findings = remove_baseline(plate, up, threshold) if remove_baselines else (plate, [])
        result.findings.extend(findings)
        normal, centre = plate.force @ up, centre_of_pressure(plate, up, threshold)
        nearest = np.clip(np.searchsorted(plate.time, time - 1e-9), 0, len(plate.time) - 1)
        for start, stop in episodes(plate.time, ~(normal <= threshold), 0.03):
            rows = slice(int(np.searchsorted(nearest, start)), int(np.searchsorted(nearest, stop)))
            if rows.start == rows.stop or (normal[start:stop] < 2.5 * threshold).all():
                continue
            span = float(plate.time[start]), float(plate.time[stop - 1])
            keys = [
                key
                for key, (name, at) in chosen.items()
                if name == plate.name and (at is None or span[0] <= at <= span[1])
            ]
            unused -= set(keys)
            override = overrides[max(keys, key=len)] if keys else None
            pieces = _pieces(feet, rows, centre[nearest[rows]], normal[nearest[rows]], override)
            edges = widened(plate.time, start, stop, 0.02)  # The force below the threshold belongs to the contact too.
            cuts = [edges.start, *(int(nearest[piece.start]) for piece, _, _ in pieces[1:]), edges.stop]
            for (piece, body, distance), first, last in zip(pieces, cuts, cuts[1:], strict=False):
                times = float(plate.time[max(first, start)]), float(plate.time[min(last, stop) - 1])
                result.contacts.append(Contact(plate.name, *times, body, distance, override is not None))
                if body:
                    pressed[body] = plate
                    on_body = wrenches.setdefault(body, np.zeros((len(plate.time), 9)))
                    on_body[first:last, :6] += np.hstack([plate.force[first:last], plate.moment[first:last]])
                    on_body[first:last, 6:] = surface_points(plate)[first:last]
                _judge_contact(plate, plates, feet, body, time, piece, centre[nearest[piece]], up, result.reasons)
            if plate.corners is None and len(pieces) > 1:  # The plate passed from foot to foot, so it carried both.
                sharing = [foot for foot in feet if foot.body in {body for _, body, _ in pieces}]
                _mark_shared(
                    sharing, time, rows, np.sum([foot.grounded[rows] for foot in sharing], axis=0) > 1, result.reasons
                )
    if missed := [key for key in unused if (at := chosen[key][1]) is not None and time[0] <= at <= time[-1]]:
        raise InputError(
            f"there is no contact at {listing(sorted(missed))}", "Give a time within one, or leave the time out."
        )
    for body, wrench in wrenches.items():
        result.forces.append(_as_force(body, pressed[body], wrench, up, threshold))
    result.contacts.sort(key=lambda contact: contact.start)
    result.findings.extend(_contact_findings(result.contacts))
    if plates and not result.contacts:
        message = f"No plate carries {2.5 * threshold:g} N during the motion."
        result.findings.append(warn("no_contact", message))
    return result


def _parse_overrides(
    model: Model, plates: list[ForcePlate], overrides: Mapping[str, str]
) -> dict[str, tuple[str, float | None]]:
    names, parsed = [plate.name for plate in plates], {}
    for key, body in overrides.items():
        name, _, moment = key.partition("@")
        if name.strip() not in names:
            raise InputError(f"there is no plate {name!r}", suggestion(name, names))
        if body != IGNORE and body not in model.body_names:
            raise InputError(
                f"plate {key} is given to {body!r}, which is no body", suggestion(body, [*model.body_names, IGNORE])
            )
        try:
            parsed[key] = name.strip(), float(moment) if moment else None
        except ValueError:
            raise InputError(f"{key!r} is no plate and time", f"Write it as {names[0]}@1.25.") from None
    return parsed


def _pieces(
    feet: list[Foot], rows: slice, centre: Floats, normal: Floats, override: str | None
) -> list[tuple[slice, str | None, float]]:
    """The frames of a contact, its body and its distance; in several pieces if the plate passes from foot to foot."""
    distances = np.reshape([foot.distance(centre, rows) for foot in feet], (len(feet), len(centre)))
    # While a foot is hidden, another can still claim a force that acts right under it.
    is_clear = np.isfinite(distances).all(axis=0) | (distances < _ON_FOOT / 2).any(axis=0)
    weights = np.where(is_clear, np.nan_to_num(normal), 0.0)

    def mean(n: int, part: slice) -> float:
        return (
            float(np.nansum(distances[n, part] * weights[part]) / weights[part].sum())
            if weights[part].any()
            else np.nan
        )

    if override is not None or not feet or not weights.any():
        named = [mean(n, slice(None)) for n, foot in enumerate(feet) if override in foot.bodies]
        return [(rows, None if override == IGNORE else override, named[0] if named else np.nan)]
    known = np.flatnonzero(weights)
    nearest = np.nanargmin(distances[:, known], axis=0)[
        np.clip(np.searchsorted(known, np.arange(len(centre))), 0, len(known) - 1)
    ]
    # A change of foot counts only if the new one then clearly carries the load.
    cuts = np.flatnonzero(np.diff(nearest, prepend=-1, append=-1)).tolist()
    firm = [
        (a, int(nearest[a]))
        for a, b in pairwise(cuts)
        if weights[a:b].sum() >= min(0.15 * weights.sum(), 8 * weights.max())
    ]
    firm = [(a, n) for k, (a, n) in enumerate(firm) if k == 0 or n != firm[k - 1][1]] or [
        (0, int(np.bincount(nearest, weights).argmax()))
    ]
    starts = [0, *(a for a, _ in firm[1:]), len(centre)]
    pieces: list[tuple[slice, str | None, float]] = []
    for (_, n), a, b in zip(firm, starts, starts[1:], strict=False):
        distance = mean(n, slice(a, b))
        pieces.append(
            (slice(rows.start + a, rows.start + b), feet[n].body if distance < 2 * _ON_FOOT else None, distance)
        )
    return pieces


def _judge_contact(
    plate: ForcePlate,
    plates: list[ForcePlate],
    feet: list[Foot],
    body: str | None,
    time: Floats,
    rows: slice,
    centre: Floats,
    up: Floats,
    reasons: dict[str, Reasons],
) -> None:
    foot = next((foot for foot in feet if body in foot.bodies), None)
    if foot is None:
        return
    for other in (other for other in feet if other is not foot):
        if plate.corners is None:  # Then only a centre of pressure that strays towards the other foot shows it.
            stray = foot.distance(centre, rows) > _ON_FOOT
            shared = (
                other.grounded[rows]
                & stray
                & (
                    other.distance(centre, rows)
                    < np.linalg.norm(other.ends[rows] - foot.ends[rows], axis=2).max(axis=1)
                )
            )
        else:
            shared = any_along(other.down[rows] & is_over(plate, other.ends[rows], up, -_OVER_EDGE), 1)
        _mark_shared([foot, other], time, rows, shared, reasons)
    if plate.corners is not None:
        covered = np.any([is_over(one, foot.ends[rows], up, _OVER_EDGE) for one in plates], axis=0)
        if (foot.down[rows] & ~covered).any(axis=1).mean() > 0.15:
            mark(reasons[foot.body], widened(time, rows.start, rows.stop, MARGIN), Validity.PARTLY_ON_PLATE)


def _mark_shared(feet: list[Foot], time: Floats, rows: slice, shared: Flags, reasons: dict[str, Reasons]) -> None:
    for start, stop in runs(shared) if len(feet) > 1 else ():
        if time[rows][stop - 1] - time[rows][start] >= 0.02:
            for foot in feet:
                mark(
                    reasons[foot.body],
                    widened(time, rows.start + start, rows.start + stop, MARGIN),
                    Validity.TWO_FEET_ON_PLATE,
                )


def _as_force(body: str, like: ForcePlate, wrench: Floats, up: Floats, threshold: float) -> ExternalForce:
    """At its centre of pressure; or, where that means nothing, at the last or next one that did."""
    force, moment, surface = np.hsplit(wrench, 3)
    point = centre_of_pressure(replace(like, force=force, moment=moment, points=surface), up, threshold)
    known = np.flatnonzero(~np.isnan(point[:, 0]))
    if len(known):
        point = point[known[np.rint(np.interp(np.arange(len(point)), known, np.arange(len(known)))).astype(int)]]
    point = np.nan_to_num(point)
    return ExternalForce(f"ground on {body}", body, like.time, force, moment - np.cross(point, force), point)


def _contact_findings(contacts: list[Contact]) -> list[Finding]:
    def named(chosen: Iterable[Contact]) -> str:
        return listing(
            f"plate {c.plate} from {c.start:.2f} to {c.end:.2f} s" + f" on {c.body}" * bool(c.body) for c in chosen
        )

    assigned = [contact for contact in contacts if contact.body]
    findings = [info("contacts", f"Contacts: {named(assigned)}.", len(assigned), "contacts")] if assigned else []
    if lost := [c for c in contacts if not c.body and not c.is_set]:
        message = f"No foot is near the force on {named(lost)}, so it is left out."
        findings.append(warn("contact_unassigned", message))
    if far := [c for c in contacts if c.body and c.distance > _ON_FOOT]:
        message = f"The centre of pressure is over {_ON_FOOT * 100:.0f} cm from the foot for {named(far)}."
        findings.append(warn("contact_doubtful", message, max(c.distance for c in far), "m"))
    return findings
