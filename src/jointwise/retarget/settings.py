"""The settings of `retarget`, beside those that it shares with `check`."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from ..io.text.settings import File, Name, Number, Positive, Switch, Table, choice, number, refuse, setting
from ..people.lab.axes import AXES
from ..robots.jobs.check_settings import FootSettings

LIMBS = ("left_leg", "right_leg", "left_arm", "right_arm")


def _three(names: list[str]) -> list[str]:
    if len(names) != 3:
        raise refuse(names, "three names, from the body outwards")
    return names


_Limb = Annotated[list[Name], AfterValidator(_three)] | None


class Limbs(Table):
    left_leg: _Limb = setting(None, "Thigh, shank and foot.")
    right_leg: _Limb = setting(None, "Likewise.")
    left_arm: _Limb = setting(None, "Upper arm, forearm and hand.")
    right_arm: _Limb = setting(None, "Likewise.")


class RetargetSettings(FootSettings):
    model: File | None = setting(None, "The person's .osim model, for markers or coordinates.", flag=(Path, "FILE"))
    static: File | None = setting(
        None, "A standing trial, to scale the model or the built-in skeleton.", flag=(Path, "FILE")
    )
    balance: Switch = setting(False, "Slow and adjust the motion until the robot can balance it.", flag=bool)
    slowest: Annotated[Number, number(1)] = setting(4.0, "The most by which `balance` may stretch the time; up to 20.")
    up: Annotated[str, choice(*AXES)] | None = setting(
        None, "The recording's up axis.", flag=(str, "AXIS"), unset="found"
    )
    cutoff: Positive = setting(6.0, "Of the smoothing of the person's motion, in Hz.")
    person_limbs: Limbs = setting(Limbs(), "The skeleton's joints or bodies.", unset="found")
    robot_limbs: Limbs = setting(Limbs(), "The robot's links.", unset="found")
