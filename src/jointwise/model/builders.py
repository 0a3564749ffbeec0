"""Serial arms from link lengths, a Denavit-Hartenberg table or screw axes.

Each has the massless bodies "base" and "link1" to "linkN", the coordinates "joint1" to "jointN", and the frame "tool".
"""

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import Floats
from ..base.errors import InputError, require_choice
from ..numerics.lie import se3_adjoint
from ..numerics.transforms import Vector, X, Z, invert, rotation, translation
from .arguments import as_each, as_finite, as_fixed_pose
from .description import GRAVITY, WORLD, Axis, Body, Coordinate, Description, Joint, Kind
from .expressions import Variable, scaled
from .frames import Frame
from .model import Model

_TYPED = 1e-3  # How far from 1 the length of a unit vector may be, when it is typed to a few digits.


class _Link(NamedTuple):
    """X_previous,link = before * (turn about, or slide along, `direction`) * after."""

    before: Floats
    turns: bool
    direction: Vector
    after: Floats
    pitch: float = 0.0  # m/rad


def planar_chain(
    lengths: ArrayLike,
    *,
    joints: str | None = None,
    offsets: ArrayLike = 0.0,
    lower: ArrayLike = -math.inf,
    upper: ArrayLike = math.inf,
    base: ArrayLike | None = None,
    tool: ArrayLike | None = None,
) -> Model:
    """An arm in the x-y plane. Each link lies along its own x and turns about z; the frame "tool" ends the last.

    Args:
        lengths: (n,), m.
        joints: A letter for each joint: R turns, and P slides along its link. All R by default.
        offsets: (n,) or one number, rad or m, added to q.
        lower: (n,) or one number, rad or m: the least q.
        upper: The greatest q.
        base: (4, 4), the pose of the base in the world.
        tool: (4, 4), the pose of the tool at the end of the last link.
    """
    sizes = as_finite(lengths, "lengths", -1).tolist()
    shifts = as_finite(as_each(offsets, "offsets", len(sizes)), "offsets", -1).tolist()
    links = []
    for previous, turns, offset in zip([0.0, *sizes[:-1]], _turning(joints, len(sizes)), shifts, strict=True):
        start = rotation(Z, offset) if turns else translation((offset, 0.0, 0.0))
        links.append(_Link(translation((previous, 0.0, 0.0)) @ start, turns, Z if turns else X, translation()))
    return _chain("planar", links, translation((sizes[-1], 0.0, 0.0)), lower, upper, base, tool)


def dh_chain(
    table: ArrayLike,
    convention: Literal["standard", "modified"] = "standard",
    *,
    joints: str | None = None,
    lower: ArrayLike = -math.inf,
    upper: ArrayLike = math.inf,
    base: ArrayLike | None = None,
    tool: ArrayLike | None = None,
) -> Model:
    """An arm from its Denavit-Hartenberg table. Frame i of the table is "linkI", and "tool" is fixed in the last.

    Args:
        table: (n, 4), a row `a, alpha, d, theta` for each joint, in m and rad. q is added to theta in a joint that
            turns and to d in one that slides, so that entry is the joint's offset.
        convention: A "standard" row is Rz(theta) Tz(d) Tx(a) Rx(alpha). A "modified" row (Craig's) is
            Rx(alpha) Tx(a) Rz(theta) Tz(d), so its a and alpha are those of the link before the joint.
        joints: A letter for each joint: R turns and P slides. All R by default.
        lower: (n,) or one number, rad or m: the least q.
        upper: The greatest q.
        base: (4, 4), the pose of frame 0 in the world.
        tool: (4, 4), the pose of the tool in frame n.
    """
    require_choice(convention, ("standard", "modified"), "convention")
    rows = as_finite(table, "the table", -1, 4)
    if (largest := np.abs(rows[:, 1::2]).max()) > 2 * math.pi + _TYPED:
        raise InputError(
            f"the table holds an angle of {largest:g}, which is more than a turn",
            "Its columns are a, alpha, d, theta, in metres and radians.",
        )
    links = []
    for (a, alpha, d, theta), turns in zip(rows.tolist(), _turning(joints, len(rows)), strict=True):
        on_z, on_x = rotation(Z, theta) @ translation((0.0, 0.0, d)), rotation(X, alpha) @ translation((a, 0.0, 0.0))
        before, after = (on_z, on_x) if convention == "standard" else (on_x @ on_z, translation())
        links.append(_Link(before, turns, Z, after))
    return _chain("dh", links, translation(), lower, upper, base, tool)


def screw_chain(
    screws: ArrayLike,
    home: ArrayLike,
    form: Literal["space", "body"] = "space",
    *,
    offsets: ArrayLike = 0.0,
    lower: ArrayLike = -math.inf,
    upper: ArrayLike = math.inf,
    base: ArrayLike | None = None,
    tool: ArrayLike | None = None,
) -> Model:
    """An arm as a product of exponentials: exp(S1 q1) ... exp(Sn qn) home, or home exp(B1 q1) ... exp(Bn qn).

    Args:
        screws: (n, 6), a row `v, w` for each joint, linear first. A joint that turns about the unit vector w through
            the point p has v = p x w, plus its pitch times w. One that slides along the unit vector v has w = 0.
        home: (4, 4), the pose of the tip in the base when every joint is at zero.
        form: The screws are in the frame of the base ("space") or of the tip at home ("body").
        offsets: (n,) or one number, rad or m, added to q.
        lower: (n,) or one number, rad or m: the least q.
        upper: The greatest q.
        base: (4, 4), the pose of the base in the world.
        tool: (4, 4), the pose of the frame "tool" in the tip.
    """
    require_choice(form, ("space", "body"), "form")
    rows, X_BT = as_finite(screws, "screws", -1, 6), as_fixed_pose(home, "home")
    if form == "body":
        rows = rows @ se3_adjoint(X_BT).T
    shifts = as_finite(as_each(offsets, "offsets", len(rows)), "offsets", -1).tolist()
    links, origin = [], np.zeros(3)  # At home each link has the base's axes, and its origin on its joint's axis.
    for index, (screw, offset) in enumerate(zip(rows, shifts, strict=True)):
        turns = bool(np.abs(screw[3:]).max() > 1e-12)
        length = math.hypot(*(screw[3:] if turns else screw[:3]))
        if abs(length - 1) > _TYPED:
            raise InputError(
                f"the {'angular' if turns else 'linear'} part of screws[{index}] has length {length:g}, not 1",
                "Give unit screws, with the linear part first.",
            )
        v, w = screw.reshape(2, 3) / length
        direction = tuple((w if turns else v).tolist())
        point = np.cross(w, v) if turns else origin
        pitch = float(v @ w) if abs(v @ w) > 1e-12 else 0.0
        start = rotation(direction, offset) @ translation(w * pitch * offset) if turns else translation(v * offset)
        links.append(_Link(translation(point - origin) @ start, turns, direction, translation(), pitch))
        origin = point
    return _chain("screws", links, translation(-origin) @ X_BT, lower, upper, base, tool)


def _turning(joints: str | None, count: int) -> list[bool]:
    letters = "R" * count if joints is None else str(joints).upper()
    if len(letters) != count or letters.strip("RP"):
        raise InputError(f"joints is {joints!r}", f"Give a string of {count} letters, each R (turns) or P (slides).")
    return [letter == "R" for letter in letters]


def _chain(
    name: str,
    links: list[_Link],
    tip: Floats,
    lower: ArrayLike,
    upper: ArrayLike,
    base: ArrayLike | None,
    tool: ArrayLike | None,
) -> Model:
    joints = [Joint("root", "fixed", WORLD, "base", as_fixed_pose(base, "base"))]
    bounds = as_each(lower, "lower", len(links)), as_each(upper, "upper", len(links))
    for number, (link, low, high) in enumerate(zip(links, *bounds, strict=True), start=1):
        variable = Variable(f"joint{number}")
        axes = [Axis(link.turns, link.direction, variable)]
        if link.pitch:
            axes.append(Axis(False, link.direction, scaled(variable, link.pitch)))
        joints.append(
            Joint(
                variable.name,
                "helical" if link.pitch else "revolute" if link.turns else "prismatic",
                joints[-1].child,
                f"link{number}",
                link.before,
                invert(link.after),
                tuple(axes),
                (Coordinate(variable.name, Kind.ROTATIONAL if link.turns else Kind.TRANSLATIONAL, 0.0, low, high),),
            )
        )
    frame = Frame("tool", joints[-1].child, tip @ as_fixed_pose(tool, "tool"))
    return Model(Description(name, GRAVITY, tuple(Body(joint.child) for joint in joints), tuple(joints), (frame,)))
