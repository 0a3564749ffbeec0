"""A trajectory as controllers take it. Neither form has been run on hardware."""

import math
import re
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from ...base.errors import InputError, require_extra
from ...io.text.files import write_text
from ...kinematics.chains import Chain, chain_of
from ..setup.robot import Robot
from ..timing.trajectory import Trajectory

EXPORTS = {
    "ros": ("trajectory_bag/metadata.yaml", "trajectory_bag/trajectory_bag.db3"),
    "urscript": ("trajectory.script",),
}
_ROS_RATE = 100.0  # Hz. The controller joins the points by quintics.
_SERVO_STEP = 0.008  # s, which controllers of 125 Hz and of 500 Hz both keep
_AT_START = 0.005  # rad
_MOST_POINTS = 100_000


def require_exports(formats: Collection[str], robot: Robot, moving: Collection[int], is_moving: bool) -> None:
    """`moving` are the coordinates that the plan may move, but for a gripper's."""
    if "ros" in formats:
        require_extra("the export to ROS", "ros", "rosbags")
    if "urscript" in formats and (len(_arm(robot).turning) != 6 or len(moving) != 6 or is_moving):
        raise InputError("URScript is for one arm of six turning joints that starts at rest", "Export to ros.")


def write_exports(folder: Path, formats: Collection[str], trajectory: Trajectory, notes: Mapping[float, str]) -> None:
    """`notes` say what else happens, by time."""
    if formats and trajectory.duration / _SERVO_STEP > _MOST_POINTS:
        raise InputError(f"{trajectory.duration:.0f} s are too long to export", "Split the task.")
    if "ros" in formats:
        _write_bag(folder / "trajectory_bag", trajectory)
    if "urscript" in formats:
        write_text(folder / "trajectory.script", _script(trajectory, notes))


def _arm(robot: Robot) -> Chain:
    return chain_of(robot.model, robot.frame, "pose", "z")


def _write_bag(path: Path, trajectory: Trajectory) -> None:
    """One message, of the arm's joints and any others that move."""
    from rosbags.rosbag2 import Writer
    from rosbags.typesys import Stores, get_typestore

    store, motion = get_typestore(Stores.ROS2_HUMBLE), trajectory.sample(_ROS_RATE)
    columns = sorted({*_arm(trajectory.robot).moving, *np.flatnonzero(np.ptp(motion.q, axis=0) > 1e-9).tolist()})
    kind, types = "trajectory_msgs/msg/JointTrajectory", store.types
    points = [
        types[f"{kind}Point"](
            *(np.ascontiguousarray(x[n, columns]) for x in (motion.q, motion.v, motion.a)),
            np.empty(0),
            types["builtin_interfaces/msg/Duration"](*divmod(round(time * 1e9), 10**9)),
        )
        for n, time in enumerate(motion.time)
    ]
    header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](0, 0), "")  # 0 means: start at once.
    message = types[kind](header, [trajectory.robot.model.coordinate_names[at] for at in columns], points)
    with Writer(path, version=8) as bag:
        bag.write(bag.add_connection("/joint_trajectory", kind, typestore=store), 0, store.serialize_cdr(message, kind))


def _script(trajectory: Trajectory, notes: Mapping[float, str]) -> str:
    """It does not move to the start, since that way is not checked."""
    q = trajectory.sample(1 / _SERVO_STEP).q[:, sorted(_arm(trajectory.robot).moving)]
    rows = ["[" + ", ".join(f"{value:.7f}" for value in row) + "]" for row in q]
    steps = [f"  servoj({row}, t={_SERVO_STEP}, lookahead_time=0.03, gain=1000)" for row in rows]
    for time, note in notes.items():
        steps[min(math.ceil(time / _SERVO_STEP), len(steps) - 1)] += "\n  # " + re.sub(
            r"[^\w .,=-]", "_", note, flags=re.ASCII
        )
    return f"""def jointwise_trajectory():
  start = {rows[0]}
  here = get_actual_joint_positions()
  joint = 0
  while joint < 6:
    if norm(here[joint] - start[joint]) > {_AT_START}:
      popup("The arm is not at the start of the trajectory.", "jointwise", error=True)
      halt
    end
    joint = joint + 1
  end
{chr(10).join(steps)}
  stopj(2.0)
end
"""
