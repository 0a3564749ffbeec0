"""`jointwise demo cell`: the demo's arm, with a suction cup, picks a part from a bin and puts it on a shelf."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..io.text.files import write_text
from ..io.text.results_folder import ResultsFolder
from ..robots.jobs.plan import OUTPUTS, plan
from ..robots.results.plan import Plan
from .arm import ArmFiles, arm_urdf

_CUP = """\
  <link name="cup">
    <collision><origin xyz="0 0 -0.06"/><geometry><cylinder radius="0.015" length="0.12"/></geometry></collision>
  </link>
  <joint name="mount" type="fixed"><parent link="tool"/><child link="cup"/><origin xyz="0 0 0.12"/></joint>
</robot>
"""

_PROGRAM = """\
x,y,z,roll (deg),pitch (deg),yaw (deg),move,speed,dwell,grasp,release
0.45,-0.3,0.28,180,0,0,joint,,,,
0.45,-0.3,0.06,180,0,0,linear,0.2,0.3,part,
0.45,-0.3,0.28,180,0,0,linear,0.2,,,
0.40,0.5,0.42,180,0,90,joint,,,,
0.40,0.5,0.31,180,0,90,linear,0.1,0.3,,part
0.40,0.5,0.42,180,0,90,linear,0.2,,,
"""

_CELL = """\
frame = "cup"
start = [2.8, -1.6, 1.6, -1.57, -1.57, 0.0]
max_acceleration = 8.0  # rad/s^2
max_jerk = 120.0        # rad/s^3
clearance = 0.005       # m
drives = { gear_ratio = 101, rotor_inertia = [1.2e-4, 1.2e-4, 1.2e-4, 2e-5, 2e-5, 2e-5] }  # Made up.
obstacles = [
    { name = "table", box = [1.0, 1.4, 0.04], position = [0.3, 0.05, -0.02] },
    { name = "bin", mesh = "bin.obj", position = [0.45, -0.3, 0.0] },
    { name = "shelf", box = [0.4, 0.25, 0.02], position = [0.45, 0.55, 0.25] },
    { name = "post", box = [0.04, 0.25, 0.24], position = [0.45, 0.55, 0.12] },
    { name = "part", box = [0.08, 0.06, 0.05], position = [0.45, -0.3, 0.035], mass = 1.5 },
]
"""


def bin_obj() -> str:
    """One closed surface: four rings of corners, up the outside and down the inside."""
    rings = (0.17, 0.13, 0.0), (0.19, 0.15, 0.12), (0.18, 0.14, 0.12), (0.16, 0.12, 0.01)
    corners = (np.array(rings)[:, None] * [(1, 1, 1), (-1, 1, 1), (-1, -1, 1), (1, -1, 1)]).reshape(-1, 3)
    walls = [(a + n, a + (n + 1) % 4, a + 4 + (n + 1) % 4, a + 4 + n) for a in (1, 5, 9) for n in range(4)]
    lines = [f"v {x:g} {y:g} {z:g}" for x, y, z in corners]
    return (
        "\n".join([*lines, *("f {} {} {} {}".format(*face) for face in [(4, 3, 2, 1), *walls, (13, 14, 15, 16)])])
        + "\n"
    )


def run_cell_demo(out: Path, progress: Callable[[str], None], overwrite: bool) -> tuple[ArmFiles, Plan]:
    ResultsFolder(out, OUTPUTS, overwrite=overwrite)
    texts = {"cup_arm.urdf": arm_urdf().replace("</robot>\n", _CUP), "program.csv": _PROGRAM, "bin_cell.toml": _CELL}
    with ResultsFolder(inputs := out / "inputs", (), overwrite=overwrite, is_run=False).writing() as draft:
        for name, text in (texts | {"bin.obj": bin_obj()}).items():
            write_text(draft / name, text)
    files = ArmFiles(*(inputs / name for name in texts))
    return files, plan(files.robot, files.targets, out=out, config=files.config, progress=progress, overwrite=overwrite)
