"""Turns a description into the core's tree of axes.

Every axis there turns about, or slides along, its own z. All that is fixed (joint offsets, constant axes,
welds) is folded into the next moving axis's placement, and each body's mass into the axis that carries it.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from ..base.arrays import Floats
from ..base.engine import core
from ..numerics.transforms import Z, apply, invert, rotation, translation, z_along
from .coordinates import Layout
from .description import WORLD, Axis, Body, Description, Joint
from .expressions import GraphBuilder, Variable, scaled, variables
from .frames import Frame

Place = tuple[int, Floats]  # An axis, and a pose in its frame.


@dataclass(frozen=True, eq=False)
class Compiled:
    graph: core.Graph
    tree: core.Tree
    nodes: dict[str, int]  # The graph's node for each coordinate, dependent ones too.
    owners: dict[str, int]  # The first axis of each coordinate's joint.
    places: dict[str, Place]  # By body.
    frames: list[Frame]  # The tree's: the bodies, the named frames, then the two of each closure.
    markers: list[tuple[int, list[float]]]  # Each as an axis, and a point in its frame.
    fixed_moment: Floats  # Mass times mass centre of what is fixed to the world.

    def point(self, frame: Frame, location: Floats) -> tuple[int, list[float]]:
        axis, pose = self.places[frame.body]
        return axis, apply(pose @ frame.pose, location).tolist()


def compile_model(description: Description, joints: list[Joint], layout: Layout) -> Compiled:
    """`joints` are the description's, in order from the world."""
    builder = GraphBuilder(layout.velocities)
    for name in layout.followers:
        builder.named[name] = builder.node(description.couplings[name])

    axes: list[tuple[int, core.Motion, int, Floats]] = []
    places: dict[str, Place] = {WORLD: (0, translation())}
    owners: dict[str, int] = {}
    for joint in joints:
        owners.update(dict.fromkeys(joint.velocity_names, len(axes) + 1))
        places[joint.child] = _add_joint(joint, places[joint.parent], builder, axes)

    carried: dict[int, list[tuple[Body, Floats]]] = defaultdict(list)
    for body in description.bodies:
        axis, pose = places[body.name]
        carried[axis].append((body, pose))
    frames = [Frame(body.name, body.name) for body in description.bodies] + list(description.frames)
    frames += [frame for closure in description.closures for frame in (closure.a, closure.b)]
    markers = [(places[m.body][0], apply(places[m.body][1], m.location).tolist()) for m in description.markers]
    graph = builder.build()
    tree = core.Tree(
        graph,
        [(*axis[:3], axis[3].ravel().tolist(), lump(carried[k])) for k, axis in enumerate(axes, start=1)],
        [(places[f.body][0], (places[f.body][1] @ f.pose).ravel().tolist()) for f in frames],
        markers,
        description.gravity,
    )
    mass, *center = lump(carried[0])[:4]
    return Compiled(graph, tree, builder.named, owners, places, frames, markers, mass * np.array(center))


def _add_joint(
    joint: Joint, start: Place, builder: GraphBuilder, axes: list[tuple[int, core.Motion, int, Floats]]
) -> Place:
    """Append the joint's moving axes, and return the place of its child."""
    parent, pose = start[0], start[1] @ joint.in_parent
    if joint.quaternion_speeds:
        motion = core.Motion.FREE if joint.quaternion_speeds == 6 else core.Motion.BALL
        for name in joint.velocity_names:
            axes.append((parent, motion, builder.named[name], pose))
            parent, motion, pose = len(axes), core.Motion.NONE, translation()
    # The core places each coordinate in the tree by an axis, so one that moves nothing gets an idle one.
    used = {name for axis in joint.axes if not isinstance(axis.value, float) for name in variables(axis.value)}
    idle = [Axis(False, Z, scaled(Variable(c.name), 0.0)) for c in joint.coordinates if c.name not in used]
    for axis in (*joint.axes, *idle):
        if not isinstance(axis.value, float):
            aligned = z_along(axis.direction)
            motion = core.Motion.TURN if axis.turns else core.Motion.SLIDE
            axes.append((parent, motion, builder.node(axis.value), pose @ aligned))
            parent, pose = len(axes), aligned.T
        elif axis.turns:
            pose = pose @ rotation(axis.direction, axis.value)
        else:
            pose = pose @ translation(np.multiply(axis.direction, axis.value))
    return parent, pose @ invert(joint.in_child)


def lump(bodies: list[tuple[Body, Floats]]) -> list[float]:
    """Mass, mass centre, and the inertia about it as xx yy zz xy xz yz, of bodies at the given poses."""
    mass = sum(body.mass for body, _ in bodies)
    centers = [apply(pose, body.center) for body, pose in bodies]
    center, inertia = np.zeros(3), np.zeros((3, 3))
    for (body, _), middle in zip(bodies, centers, strict=True):
        center += middle * (body.mass / mass if mass else 0.0)
    for (body, pose), middle in zip(bodies, centers, strict=True):
        inertia += pose[:3, :3] @ body.inertia @ pose[:3, :3].T + point_inertia(body.mass, middle - center)
    return [mass, *center.tolist(), *inertia[(0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)].tolist()]


def point_inertia(mass: float, position: Floats) -> Floats:
    return mass * (position @ position * np.eye(3) - np.outer(position, position))
