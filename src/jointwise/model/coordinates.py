"""Which coordinates are independent, and the limits that their followers put on them."""

from dataclasses import dataclass, replace

from ..base.errors import ModelError
from ..base.findings import Finding, info, warn
from .description import Coordinate, Description, Drive
from .expressions import Affine, as_affine
from .topology import couplings_in_order


@dataclass(frozen=True, eq=False)
class Layout:
    everything: tuple[Coordinate, ...]  # Dependent ones too, as the file has them.
    positions: tuple[Coordinate, ...]  # The entries of q.
    velocities: tuple[str, ...]
    drives: tuple[Drive, ...]  # One for each velocity, with the share of its linear followers.
    # Each dependent coordinate, after those that it follows, with its relation to q if that is a straight line.
    followers: dict[str, Affine | None]
    findings: tuple[Finding, ...]


def lay_out(description: Description) -> Layout:
    everything = {c.name: c for joint in description.joints for c in joint.positions}
    for coordinate in everything.values():
        if coordinate.lower > coordinate.upper or coordinate.lower == float("inf") or coordinate.upper == -float("inf"):
            raise ModelError(
                f"coordinate {coordinate.name!r} has the empty range {coordinate.lower:g} to {coordinate.upper:g}",
                "Put the lower limit first.",
            )
    followers: dict[str, Affine | None] = {}
    for name in couplings_in_order(description):
        followers[name] = as_affine(description.couplings[name], followers)

    findings: list[Finding] = []
    positions = {name: coordinate for name, coordinate in everything.items() if name not in followers}
    velocities = (name for joint in description.joints for name in joint.velocity_names if name not in followers)
    drives = {name: description.drives.get(name, Drive()) for name in velocities}
    for name, relation in followers.items():
        follower = everything[name]
        if follower.locked or follower.prescribed:
            message = f"{name!r} is both coupled and locked or prescribed; it follows its coupling."
            findings.append(warn("follower_lock_ignored", message))
        if relation and relation.slope:
            positions[relation.name] = _narrow(positions[relation.name], follower, relation, findings)
            if name in description.drives:
                drives[relation.name] = _geared(drives[relation.name], description.drives[name], abs(relation.slope))
    return Layout(
        everything=tuple(everything.values()),
        positions=tuple(replace(c, default=min(max(c.default, c.lower), c.upper)) for c in positions.values()),
        velocities=tuple(drives),
        drives=tuple(drives.values()),
        followers=followers,
        findings=tuple(findings),
    )


def _geared(leader: Drive, follower: Drive, ratio: float) -> Drive:
    """The leader's drive when a follower moves `ratio` times as fast: equal energy, and equal power lost."""
    return Drive(
        velocity_limit=min(leader.velocity_limit, follower.velocity_limit / ratio),
        acceleration_limit=min(leader.acceleration_limit, follower.acceleration_limit / ratio),
        effort_limit=leader.effort_limit,
        armature=leader.armature + ratio * ratio * follower.armature,
        damping=leader.damping + ratio * ratio * follower.damping,
        friction=leader.friction + ratio * follower.friction,
    )


def _narrow(leader: Coordinate, follower: Coordinate, relation: Affine, findings: list[Finding]) -> Coordinate:
    low, high = sorted((limit - relation.offset) / relation.slope for limit in (follower.lower, follower.upper))
    lower, upper = max(leader.lower, low), min(leader.upper, high)
    if (lower, upper) == (leader.lower, leader.upper):
        return leader
    limits = f"The limits of {follower.name!r}, {follower.lower:g} to {follower.upper:g},"
    if not upper - lower > 1e-9:
        message = f"{limits} would freeze its leader {leader.name!r}, and are ignored."
        findings.append(warn("follower_limit_ignored", message))
        return leader
    findings.append(info("follower_limit", f"{limits} narrow its leader {leader.name!r} to {lower:g} to {upper:g}."))
    return replace(leader, lower=lower, upper=upper)
