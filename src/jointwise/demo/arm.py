"""`jointwise demo arm`: a six-axis arm that carries a part over a wall.

The Denavit-Hartenberg parameters, link masses, mass centres, and joint ranges, speeds and torques are those that
Universal Robots publishes for the UR5e. The inertias are those of uniform tubes; the shapes and drives are made up.
"""

import math
from dataclasses import dataclass
from pathlib import Path

from ..io.text.files import atomic_writer

FRAME = "tool"
_QUARTER = math.pi / 2
Point = tuple[float, float, float]


@dataclass(frozen=True)
class _Link:
    """Its frame is at its joint, whose axis is z. The next is `d` along z and `a` along x, and turned about x."""

    name: str
    d: float
    a: float
    twist: float
    mass: float
    center: Point  # In the next frame, as published.
    effort: float
    tubes: tuple[tuple[Point, str, float, float], ...]  # Middle, axis, radius and length. The first gives the inertia.


_LINKS = (
    _Link("shoulder", 0.1625, 0, _QUARTER, 3.761, (0, -0.02561, 0.00193), 150, (((0, 0, 0.165), "z", 0.06, 0.13),)),
    _Link(
        "upper_arm", 0, -0.425, 0, 8.058, (0.2125, 0, 0.11336), 150,
        (((-0.2125, 0, 0.138), "x", 0.048, 0.425), ((0, 0, 0.13), "z", 0.06, 0.13),
         ((-0.425, 0, 0.13), "z", 0.058, 0.13)),
    ),
    _Link("forearm", 0, -0.3922, 0, 2.846, (0.15, 0, 0.0265), 150, (((-0.196, 0, 0.007), "x", 0.039, 0.47),)),
    _Link("wrist_1", 0.1333, 0, _QUARTER, 1.37, (0, -0.0018, 0.01634), 28, (((0, 0, 0.11), "z", 0.039, 0.12),)),
    _Link("wrist_2", 0.0997, 0, -_QUARTER, 1.3, (0, 0.0018, 0.01634), 28, (((0, 0, 0.09), "z", 0.039, 0.1),)),
    _Link("wrist_3", 0.0996, 0, 0, 0.365, (0, 0, -0.001159), 28, (((0, 0, 0.07), "z", 0.035, 0.059),)),
)  # fmt: skip

_TARGETS = """\
x,y,z,qx,qy,qz,qw
0.45,-0.35,0.12,1,0,0,0
0.45,-0.35,0.22,1,0,0,0
0.50,0.35,0.22,0.92388,0.38268,0,0
0.50,0.35,0.12,0.92388,0.38268,0,0
"""

_CELL = f"""\
max_acceleration = 8.0  # rad/s^2
max_jerk = 120.0        # rad/s^3
clearance = 0.005       # m

payload = {{ mass = 3.0, center = [0.0, 0.0, 0.04] }}

[drives]  # Made up, but of the usual size.
gear_ratio = 101
rotor_inertia = [1.2e-4, 1.2e-4, 1.2e-4, 2e-5, 2e-5, 2e-5]
friction = [7.0, 7.0, 6.0, 1.8, 1.8, 1.8]
damping = [6.0, 6.0, 5.0, 1.2, 1.2, 1.2]
efficiency = 0.85
torque_constant = [0.13, 0.13, 0.13, 0.09, 0.09, 0.09]
current_limit = [13.0, 13.0, 13.0, 3.5, 3.5, 3.5]
rated_torque = [1.0, 1.0, 1.0, 0.2, 0.2, 0.2]

[[obstacles]]
name = "table"
box = [1.3, 1.4, 0.04]
position = [0.3, 0.0, -0.02]

[[obstacles]]
name = "wall"
box = [0.5, 0.04, 0.36]
position = [0.6, 0.0, 0.18]

[[obstacles]]
name = "part"
box = [0.08, 0.08, 0.08]
position = [0.0, 0.0, 0.04]
frame = "{FRAME}"
"""


@dataclass(frozen=True)
class ArmFiles:
    robot: Path
    targets: Path
    config: Path


def write_arm_task(folder: Path) -> ArmFiles:
    files = ArmFiles(folder / "arm.urdf", folder / "targets.csv", folder / "cell.toml")
    for path, text in ((files.robot, arm_urdf()), (files.targets, _TARGETS), (files.config, _CELL)):
        with atomic_writer(path) as stream:
            stream.write(text)
    return files


def arm_urdf() -> str:
    lines = [
        '<robot name="demo_arm">',
        '  <link name="base">',
        _collision((0, 0, 0.045), "z", 0.075, 0.09),
        "  </link>",
    ]
    parent, origin = "base", "<origin/>"
    for link in _LINKS:
        reach = math.pi if link.name == "forearm" else 2 * math.pi
        lines += [
            f'  <joint name="{"elbow" if link.name == "forearm" else f"{link.name}_joint"}" type="revolute">',
            f'    <parent link="{parent}"/><child link="{link.name}"/>{origin}<axis xyz="0 0 1"/>',
            f'    <limit lower="{-reach}" upper="{reach}" velocity="{math.pi}" effort="{link.effort}"/>',
            "  </joint>",
            f'  <link name="{link.name}">',
            _inertial(link),
            *(_collision(*tube) for tube in link.tubes),
            "  </link>",
        ]
        parent, origin = link.name, f'<origin xyz="{link.a} 0 {link.d}" rpy="{link.twist} 0 0"/>'
    lines += [
        f'  <joint name="flange" type="fixed"><parent link="{parent}"/><child link="{FRAME}"/>{origin}</joint>',
        f'  <link name="{FRAME}"/>',
        "</robot>\n",
    ]
    return "\n".join(lines)


def _inertial(link: _Link) -> str:
    (x, y, z), cos, sin = link.center, math.cos(link.twist), math.sin(link.twist)
    _, axis, radius, length = link.tubes[0]
    along, across = link.mass * radius**2 / 2, link.mass * (3 * radius**2 + length**2) / 12
    moments = " ".join(f'i{letter}{letter}="{along if letter == axis else across:.6g}"' for letter in "xyz")
    return (
        f'    <inertial><origin xyz="{link.a + x:.6g} {cos * y - sin * z:.6g} {link.d + sin * y + cos * z:.6g}"/>'
        f'<mass value="{link.mass}"/><inertia {moments} ixy="0" ixz="0" iyz="0"/></inertial>'
    )


def _collision(middle: Point, axis: str, radius: float, length: float) -> str:
    return (
        f'    <collision><origin xyz="{" ".join(map(str, middle))}" rpy="0 {_QUARTER if axis == "x" else 0} 0"/>'
        f'<geometry><cylinder radius="{radius}" length="{length}"/></geometry></collision>'
    )
