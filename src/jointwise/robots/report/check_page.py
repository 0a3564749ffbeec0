"""The report of `check`."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...base.arrays import Floats, Indices, thinned
from ...base.findings import runs
from ...kinematics.poses import center_of_mass
from ...model.description import WORLD
from ...numerics.transforms import apply, invert
from ...report.charts import BLUE, COLOURS, GREEN, RED, SKY, Curve
from ...report.page import Fact, Section, write_page
from ...report.viewer import Layer, Scene, Solid
from ..results.check import MotionCheck
from .plan_page import usage_facts
from .plan_sections import feedback_section, limited_chart, margin_section, unit_of
from .plan_view import PALE, bones_of, faces_of, poses_of

_NOT_CERTIFIED = (
    "It does not cover",
    "Safety. No standard is applied, and people, stopping distances and faults are not modelled.",
    "The real robot. Geometry, masses, friction and limits are the files'. Links, gears and the floor are rigid.",
    "What happens between the samples, but for collisions along straight lines in joint space.",
    "The controller. A motion that balances on paper still needs one that keeps it there.",
    "Getting there. The robot must already be in the first frame's state.",
)


def write_check_report(path: Path, title: str, result: MotionCheck) -> None:
    model = result.robot.model
    view = Section("Motion in 3-D", "Drag to turn, and hold Ctrl and scroll to zoom.", scene=motion_scene(result))
    subtitle = f"Robot {model.name}, on {'its feet' if result.loads else 'a fixed base'}; {len(result.time)} frames"
    sections = check_sections(result, view)
    write_page(path, result.summary, title=title, subtitle=subtitle, facts=check_facts(result), sections=sections)


def check_facts(result: MotionCheck) -> list[Fact]:
    factor = result.slow_down
    how = "no slowing mends it" if math.isinf(factor) else f"it needs {factor:.3g} times as long" if factor > 1 else ""
    facts = [Fact("Duration", f"{np.ptp(result.time):.3f} s", how or f"{len(result.time)} frames")]
    if result.loads:
        facts.append(Fact("Feasible", f"{result.loads.feasible.mean():.1%}", "of the frames, in torque and balance"))
    return facts + usage_facts(result.checks, result.feedback)


def check_sections(result: MotionCheck, *first: Section) -> list[Section]:
    """`first` come after the margins."""
    model, time, root = result.robot.model, result.time, result.robot.model.structure.angles.root
    shaded = [(time[a], time[b - 1]) for a, b in runs(~result.loads.feasible)][:200] if result.loads else []
    joints = [at for at, name in enumerate(model.velocity_names) if name in model.coordinate_names and name not in root]
    moving = [at for at in joints if result.v[:, at].any()]

    def by_joint(title: str, unit: str, values: Floats, lower: Floats, upper: Floats, shown: Sequence[int]) -> Section:
        charts = [
            limited_chart(
                model.velocity_names[at], unit_of(model, at, unit), time, [Curve(title, BLUE, values[:, at])],
                (lower[at], upper[at]), shaded=shaded,
            )
            for at in shown
        ]  # fmt: skip
        return Section(title, charts=charts, folded=title != "Torque" or len(shown) > 8)

    columns = [
        model.coordinate_names.index(name) if at in joints else 0 for at, name in enumerate(model.velocity_names)
    ]
    loaded = [at for at in joints if np.nan_to_num(result.tau[:, at]).any()]
    parts = [
        by_joint("Torque", "N m", result.tau, -model.effort_limit, model.effort_limit, loaded),
        by_joint("Velocity", "rad/s", result.v, -model.velocity_limit, model.velocity_limit, moving),
        by_joint("Position", "rad", result.q[:, columns], model.lower[columns], model.upper[columns], moving),
        by_joint("Acceleration", "rad/s²", result.a, -model.acceleration_limit, model.acceleration_limit, moving),
    ]
    caution = "A pass says that this motion keeps the stated limits, on the stated model. Try it slowly first."
    return [
        margin_section(result.checks, "with rates from differences of the samples."),
        *first,
        _floor_section(result, shaded),
        Section("Joints", "Dashed lines are limits.", parts=parts),
        feedback_section(model, result.feedback),
        Section("What a pass does not certify", caution, table=[[line] for line in _NOT_CERTIFIED]),
    ]


def _floor_section(result: MotionCheck, shaded: list[tuple[float, float]]) -> Section:
    support, loads, time = result._support, result.loads, result.time
    if not (support and loads):
        return Section("On the floor")

    def by_foot(values: Floats) -> list[Curve]:
        return [Curve(sole.frame, COLOURS[(n + 1) % 6], values[:, n]) for n, sole in enumerate(support.soles)]

    most = 1000 * support.size
    plots: list[tuple[str, str, list[Curve], list[float]]] = [
        ("Balance margin", "mm", [Curve("All feet", BLUE, np.maximum(1000 * support.balance_margins, -most))], [0]),
        ("Vertical force", "N", by_foot(loads.force[..., 2]), []),
        ("Height of the soles", "mm", by_foot(1000 * support.heights), [1000 * support.near.height]),
        ("Slip on the floor", "mm/s", by_foot(1000 * support.slips), [1000 * support.near.speed]),
    ]
    charts = [
        limited_chart(title, unit, time, curves, limits, shaded=shaded, wide=True)
        for title, unit, curves, limits in plots
        if any(np.isfinite(curve.y).any() for curve in curves)
    ]
    text = (
        "Shaded frames have no solution. The balance margin is how far the zero-moment point is inside the polygon of "
        "the corners that carry load. A corner does so while it is below the dashed height and speed."
    )
    return Section("On the floor", text, charts)


def robot_solids(result: MotionCheck, q: Floats, name: str = "Robot", colour: str = SKY) -> list[Solid]:
    model, middle = result.robot.model, np.zeros(3)
    return [Solid(name, colour, *faces_of(part.shape, middle, 1e3), poses_of(model, q, part)) for part in result._parts]


def motion_scene(result: MotionCheck, rows: Indices | None = None) -> Scene:
    """The robot's shapes or its links, the obstacles, and the floor's forces."""
    model, support = result.robot.model, result._support
    rows = np.arange(len(result.time))[thinned(len(result.time), 300)] if rows is None else rows
    q, floor = result.q[rows], np.array([0, 0, support.floor if support else 0.0])
    bones = bones_of(model, q, result.robot.frame)
    points = bones.reshape(len(q), -1, 3)
    size = max(float(np.ptp(points if support else points.reshape(1, -1, 3), axis=1).max()), 0.1)
    focus = (
        center_of_mass(model, q)
        if support
        else np.tile((points.min(axis=(0, 1)) + points.max(axis=(0, 1))) / 2, (len(q), 1))
    )
    solids, layers = robot_solids(result, q), []
    if len(solids) < 3:
        layers.append(Layer("Robot", SKY, "lines", bones, size=size / 25))
    for part in result.scene._contents.parts if result.scene else ():
        if part not in result._parts:
            poses = poses_of(model, q, part)[: 1 if part.body == WORLD else None]
            kind = ("Robot", SKY) if part.is_robot else ("Obstacles", PALE)
            solids.append(Solid(*kind, *faces_of(part.shape, apply(invert(poses[0]), focus[0]), size), poses))
    if support and result.loads:
        corners = np.concatenate(
            [np.stack([each, np.roll(each, 1, axis=1)], axis=2)[rows] for each in support.corners], axis=1
        )
        layers.append(Layer("Soles", BLUE, "lines", corners, size=size / 150))
        start = np.column_stack([support.zero_moment_point[rows], np.full(len(q), floor[2])])
        start[np.linalg.norm(start - focus, axis=1) > 3 * size] = np.nan
        ends = np.stack([start, start + support.wrench[rows, :3] / (model.total_mass * 9.81) * size / 2], axis=1)
        is_fine = result.loads.feasible[rows, None, None]
        for name, colour, flags in ("The floor's force", GREEN, is_fine), ("A force that cannot be had", RED, ~is_fine):
            layers.append(Layer(name, colour, "arrows", np.where(flags, ends, np.nan)[:, None], size=size / 120))
    up = -model.gravity / np.linalg.norm(model.gravity) if model.gravity.any() else np.array([0.0, 0.0, 1.0])
    return Scene(result.time[rows], up, layers, focus, solids, 0.6 * size).moved(-floor)
