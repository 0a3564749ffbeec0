"""Sets aside the parts of a model that the tool's chain does not move, so that they do not stop a plan."""

from dataclasses import replace

from ...base.errors import listing
from ...base.findings import Finding, info
from ...model.description import WORLD, Joint
from ...model.expressions import variables
from ...model.model import Model
from ...numerics.quaternions import make_pose


def drivers_by_body(model: Model) -> dict[str, frozenset[tuple[str, str]]]:
    """For each body, the joints between it and the world, as pairs of a joint and an independent velocity."""
    couplings = model.structure.description.couplings

    def leaders(name: str) -> set[str]:
        return set().union(*map(leaders, variables(couplings[name]))) if name in couplings else {name}

    above: dict[str, frozenset[tuple[str, str]]] = {WORLD: frozenset()}
    for joint in model.structure.joints:
        links = {(joint.child, leader) for name in joint.velocity_names for leader in leaders(name)}
        above[joint.child] = above[joint.parent] | links
    return above


def without_bystanders(model: Model, frame: str) -> tuple[Model, list[Finding]]:
    """Fix the free and ball joints that do not carry the frame, and drop the loops that its chain does not bend."""
    description, above = model.structure.description, drivers_by_body(model)
    chain = {name for _, name in above[model.structure.compiled.frames[model.structure.frame(frame)].body]}
    loose = [
        joint for joint in description.joints if joint.quaternion_speeds and chain.isdisjoint(joint.velocity_names)
    ]
    idle = [c for c in description.closures if chain.isdisjoint(name for _, name in above[c.a.body] ^ above[c.b.body])]
    findings = []
    if loose:
        message = f"Loose bodies stay where the file puts them: {listing(j.child for j in loose)}."
        findings.append(info("bodies_fixed", message))
    if idle:
        message = f"The arm's joints do not bend these loops, which keep their shape: {listing(c.name for c in idle)}."
        findings.append(info("loops_fixed", message))
    if not findings:
        return model, []
    joints = tuple(_welded(joint) if joint in loose else joint for joint in description.joints)
    closures = tuple(closure for closure in description.closures if not any(closure is other for other in idle))
    return Model(replace(description, joints=joints, closures=closures)), findings


def _welded(joint: Joint) -> Joint:
    pose = make_pose(joint.free_default[:3], joint.free_default[3:])
    return replace(joint, type="fixed", quaternion_speeds=0, in_parent=joint.in_parent @ pose)
