"""Checks that a description is a tree, and puts its joints and couplings in working order."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter

from ..base.errors import ModelError, listing, suggestion
from ..base.limits import limit_model
from .description import WORLD, Description, Joint
from .expressions import variables


def check_names(description: Description) -> None:
    joints = description.joints
    positions = [coordinate.name for joint in joints for coordinate in joint.positions]
    speeds = [name for joint in joints if joint.quaternion_speeds for name in joint.velocity_names]
    limit_model(bodies=len(description.bodies), coordinates=len(positions))
    limit_model(frames=len(description.frames), markers=len(description.markers))
    _require_unique("bodies", (body.name for body in description.bodies))
    _require_unique("coordinates", positions + speeds)
    _require_unique("markers", (marker.name for marker in description.markers))


def _require_unique(kind: str, names: Iterable[str]) -> None:
    counts = Counter(names)
    if "" in counts:
        raise ModelError(f"one of the {kind} has no name", "Name it.")
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise ModelError(f"several {kind} share a name: {listing(repeated)}", "Give each its own.")


def joints_from_world(description: Description) -> list[Joint]:
    """The joints, each after the one that carries it, and turned round where the file has them backwards."""
    touching: dict[str, list[Joint]] = defaultdict(list)
    for joint in description.joints:
        touching[joint.parent].append(joint)
        touching[joint.child].append(joint)
    reached: dict[str, Joint | None] = {WORLD: None}
    pending = [(WORLD, joint) for joint in reversed(touching[WORLD])]
    while pending:
        body, stated = pending.pop()
        joint = stated if stated.parent == body else stated.reversed()
        if joint.child in reached:
            raise cycle_error(_cycle_through(joint, reached))
        reached[joint.child] = joint
        pending += [(joint.child, other) for other in reversed(touching[joint.child]) if other is not stated]
    if loose := [body.name for body in description.bodies if body.name not in reached]:
        try:
            TopologicalSorter({joint.child: [joint.parent] for joint in description.joints}).prepare()
        except CycleError as error:
            raise cycle_error(error.args[1][1:]) from None
        raise ModelError(f"no joints connect {listing(loose)} to the ground", "Add a joint for each such body.")
    return [joint for joint in reached.values() if joint]


def _cycle_through(closing: Joint, reached: dict[str, Joint | None]) -> list[str]:
    sides = [[closing.parent], [closing.child]]
    for side in sides:
        while joint := reached[side[-1]]:
            side.append(joint.parent)
    shared = sum(body in sides[1] for body in sides[0])
    return sides[0][: len(sides[0]) - shared + 1] + sides[1][: len(sides[1]) - shared][::-1]


def cycle_error(bodies: Iterable[str]) -> ModelError:
    return ModelError(
        f"the joints form a kinematic cycle through {listing(body or 'the ground' for body in bodies)}",
        "Joints must form a tree: remove one, or close the loop with a constraint.",
    )


def couplings_in_order(description: Description) -> list[str]:
    """The dependent coordinates, each after those that it follows."""
    known = [coordinate.name for joint in description.joints for coordinate in joint.coordinates]
    leaders = {name: sorted(variables(expression)) for name, expression in description.couplings.items()}
    for name, group in leaders.items():
        for member in (name, *group):
            if member not in known:
                raise ModelError(
                    f"the coupling of {name!r} names {member!r}, which is no coordinate", suggestion(member, known)
                )
    try:
        return [name for name in TopologicalSorter(leaders).static_order() if name in leaders]
    except CycleError as error:
        raise ModelError(
            f"coordinates follow each other in a cycle: {listing(error.args[1])}", "Let one of them lead."
        ) from None
