"""The part of `plan` that is for programs: targets with moves of their own, a work frame, or a moving start."""

from dataclasses import replace

import numpy as np

from ...base.arrays import Floats
from ...base.errors import InputError, suggestion
from ...collision.scene import CollisionScene
from ...kinematics.chains import Chain
from ...kinematics.poses import forward_kinematics
from ..formats.programs import read_moves
from ..formats.tables import Targets
from ..programs.cell import Cell
from ..programs.moves import Move, RowError
from ..programs.program import ProgramPlan, plan_program
from ..setup.robot import Robot
from ..timing.limits import MotionLimits
from .plan_settings import PlanSettings, Workspace
from .robot_setup import pose_of


def in_work_frame(read: Targets, robot: Robot, settings: PlanSettings) -> tuple[Targets, list[Move]]:
    """The targets in the frame that carries the work; and their moves, if they are to be planned as a program."""
    if work := settings.work_frame:
        read = replace(read, poses=pose_of(work.given()) @ read.poses)
    if not (read.is_program or (work and work.frame) or settings.start_velocity or settings.start_acceleration):
        return read, []
    if read.time is not None and settings.times != "ignore":
        remedy = 'Use speed and dwell, or set times = "ignore".'
        raise read.table.error("a program, a moving work frame or a moving start cannot keep given times", remedy)
    return read, read_moves(read, robot.model, kind="linear" if settings.linear else "joint", blend=settings.blend)


def start_rates(chain: Chain, settings: PlanSettings) -> Floats:
    """(2, nv): the velocity and the acceleration."""
    rates, names = np.zeros((2, chain.model.nv)), chain.model.coordinate_names
    for row, given in zip(rates, (settings.start_velocity, settings.start_acceleration), strict=True):
        if isinstance(given, list):
            if len(given) not in (len(chain.moving), len(names)):
                raise InputError(
                    f"the start's motion has {len(given)} numbers", "Give one for each of the arm's joints."
                )
            row[slice(None) if len(given) == len(names) else sorted(chain.moving)] = given
        for name, value in given.items() if isinstance(given, dict) else ():
            if name not in names:
                raise InputError(f"the start's motion names {name!r}, which is no coordinate", suggestion(name, names))
            row[names.index(name)] = value
    return rates


def _masses(settings: PlanSettings) -> dict[str, float]:
    return {str(entry.name): entry.mass for entry in settings.obstacles if entry.mass}


def carrying(robot: Robot, scene: CollisionScene | None, settings: PlanSettings) -> Robot:
    """With the masses of the objects that it holds."""
    return Cell(robot, scene, _masses(settings), 0.0, robot.model.default_q).robot


def run_program(
    robot: Robot,
    moves: list[Move],
    read: Targets,
    start: Floats | None,
    rates: Floats,
    scene: CollisionScene | None,
    limits: MotionLimits,
    settings: PlanSettings,
) -> ProgramPlan:
    box = settings.workspace or Workspace()
    shared = {
        key: getattr(settings, key) for key in ("clearance", "match", "axis", "tolerance", "seed", "max_condition")
    }
    try:
        return plan_program(
            robot,
            moves,
            start=start,
            start_velocity=rates[0],
            start_acceleration=rates[1],
            scene=scene,
            masses=_masses(settings),
            work_frame=settings.work_frame.frame if settings.work_frame else None,
            limits=limits,
            workspace=[box.lower, box.upper],
            **shared,
        )
    except RowError as error:
        raise read.table.error(error.cause, error.remedy, error.row) from None


def program_targets(robot: Robot, program: ProgramPlan, given: Floats) -> Floats:
    """In the world: where the tool is at each, if there is a path."""
    path = program.path
    return forward_kinematics(robot.model, path.path(path.s), robot.frame) if path.path else given


def actions_of(move: Move) -> str:
    words = [f"{name} = {value:g}" for name, value in move.joints.items() if move.pose is not None]
    return ", ".join([*words, *(f"{key} {name}" for key in ("release", "grasp") if (name := getattr(move, key)))])
