"""What `plan` refuses because it could not vouch for the result, unless the check is waived by name."""

import numpy as np

from ...base.errors import ModelError, listing
from ...base.findings import Finding, warn
from ..formats.tables import Targets
from ..setup.robot import Robot
from .plan_settings import PlanSettings
from .robot_setup import RobotSetup


def require_checks(setup: RobotSetup, moving: list[int], read: Targets, settings: PlanSettings) -> list[Finding]:
    """`moving` are the joints that move the tool. Returns a warning for what is waived and has none of its own."""
    robot, waived = setup.robot, settings.waive
    if setup.doubts and "model" not in waived:
        raise ModelError(
            f"compare found that this model is not to be used: {' '.join(setup.doubts).rstrip('.')}",
            "Mend the log and fit it again. --waive model plans with it anyway.",
            path=setup.inputs[0],
        )
    is_loaded = (robot.payload and robot.payload.mass) or robot.loads or any(entry.mass for entry in settings.obstacles)
    if is_loaded and "torque" not in waived and (lack := _torque_lack(robot, moving)):
        raise ModelError(
            f"nothing shows that the arm can carry the load, since {lack}",
            "State what is missing, in the robot's file or the settings. --waive torque plans without this check.",
            path=setup.description,
        )
    if any(entry.mass for entry in settings.obstacles) and settings.skips_collisions:
        raise ModelError("an obstacle's mass needs its shape, and collisions are waived", "Give the mass as payload.")
    if not read.instructions:
        return []
    cause = f"the column {listing(map(repr, read.instructions))} is not read, so the motion would not keep to it"
    if "columns" not in waived:
        remedy = (
            "Delete it, or use the columns move, speed, blend, dwell, grasp, release, q_NAME and time. "
            "--waive columns ignores it."
        )
        raise read.table.error(cause, remedy)
    return [warn("columns_ignored", f"In {read.table.path.name}, {cause}.")]


def _torque_lack(robot: Robot, moving: list[int]) -> str:
    """Why the torques of these joints cannot be checked; nothing if they can."""
    model, drives = robot.model, robot.drives
    names = {model.velocity_names[at] for at in moving}
    massless = [
        j.child for j in model.structure.joints if j.child in model.structure.massless and names & set(j.velocity_names)
    ]
    if weightless := model.structure.unweighed or massless:
        return f"the model gives no inertia for {listing(weightless)}"
    if unknown := model.structure.description.passive.lacking:
        return f"its torques leave out {listing(unknown)}"
    is_limited = np.isfinite(model.effort_limit) | np.isfinite(drives.current_limit * drives.torque_constant)
    unlimited = [model.velocity_names[at] for at in moving if not is_limited[at]]
    return f"no effort limit is stated for {listing(unlimited)}" if unlimited else ""
