"""What a model lacks, and which jobs that stops."""

import numpy as np

from ..base.errors import ModelError, listing
from ..base.findings import Finding, info, warn
from .description import WORLD, Description, Joint, Role


def blocked_bodies(description: Description, joints: list[Joint]) -> dict[str, str]:
    """The bodies that hang on an unsupported joint, each with the phrase that names it."""
    blocked: dict[str, str] = {}
    for joint in joints:
        if reason := blocked.get(joint.parent) or description.unsupported.joints.get(joint.name):
            blocked[joint.child] = reason
    return blocked


def massless_bodies(description: Description, joints: list[Joint], followers: set[str]) -> list[str]:
    """The bodies behind an independent coordinate that moves no mass at all."""
    loaded = {body.name for body in description.bodies if body.mass or body.inertia.any()} | {WORLD}
    for joint in reversed(joints):
        if joint.child in loaded:
            loaded.add(joint.parent)
    return [j.child for j in joints if j.child not in loaded and not followers.issuperset(j.velocity_names)]


def unweighed_bodies(description: Description, joints: list[Joint]) -> list[str]:
    """The moving bodies whose inertia is unknown."""
    moving: set[str] = set()
    for joint in joints:
        if joint.velocity_names or joint.parent in moving:
            moving.add(joint.child)
    return [body for body in description.unweighed if body in moving]


def inertia_findings(description: Description, massless: list[str]) -> list[Finding]:
    bodies, findings = description.bodies, []
    if negative := [body.name for body in bodies if body.mass < 0]:
        raise ModelError(f"the mass of {listing(negative)} is negative", "Correct it.")
    moments = np.linalg.eigvalsh(np.reshape([body.inertia for body in bodies], (-1, 3, 3)))
    impossible = moments[:, 0] + moments[:, 1] < moments[:, 2] * 0.99 - 1e-12
    if impossible.any():
        names = listing(body.name for body, flag in zip(bodies, impossible, strict=True) if flag)
        message = f"No real body has the inertia of {names}: one principal moment exceeds the sum of the others."
        findings.append(info("impossible_inertia", f"{message} It is used as given."))
    if massless:
        message = f"These moving bodies have no mass: {listing(massless)}. Kinematics is not affected."
        findings.append(info("massless_bodies", message))
    return findings


def unsupported_findings(description: Description) -> list[Finding]:
    unsupported, findings = description.unsupported, []
    passive = [f"{f.type} {f.name!r}" for f in description.forces if f.role is Role.PASSIVE and f.enabled and not f.law]
    for make, elements, effect in (
        (warn, unsupported.joints.values(), "The bodies beyond it cannot be placed, and dynamics is refused."),
        (warn, unsupported.markers.values(), "Such a marker cannot be placed or fitted."),
        (warn, unsupported.constraints, "Inverse kinematics and forward dynamics are refused."),
        (info, [*passive, *unsupported.controllers], "Only an OpenSim setup that leaves it switched on is refused."),
    ):
        if elements:
            findings.append(make("unsupported_element", f"Not supported: {listing(elements, most=40)}. {effect}"))
    return findings
