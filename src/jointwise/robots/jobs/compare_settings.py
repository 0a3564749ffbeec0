"""The settings of `compare`, beside those of the robot."""

from pathlib import Path
from typing import Annotated

from ...io.text.settings import File, Name, Number, Positive, Switch, Table, choice, setting
from ..logs.calibration import PARTS
from ..logs.identification import CHOICES
from ..logs.layers import TOLERANCES
from .robot_settings import RobotSettings


class Tolerances(Table):
    position: Positive = setting(TOLERANCES["position"], "In m.")
    angle: Positive = setting(TOLERANCES["angle"], "In rad.")
    torque: Positive = setting(TOLERANCES["torque"], "Relative.")


class CompareSettings(RobotSettings):
    validation: File | None = setting(
        None,
        "A log to score on, which is never fitted.",
        flag=(Path, "LOG.csv"),
        unset="the last third",
        key="validate",
    )
    unloaded: File | None = setting(
        None, "A log without the load, which tells it from the links.", flag=(Path, "LOG.csv")
    )
    identify: Annotated[str, choice(*CHOICES, "none")] | None = setting(
        None,
        "What to fit: `drives`, `payload`, `all` or `none`.",
        flag=(str, "WHAT"),
        unset="the drives and any clear payload; all, if links have no mass",
    )
    calibrate: list[Annotated[str, choice(*PARTS)]] = setting(list(PARTS), "What measured poses may correct.")
    cutoff: Positive | None = setting(
        None, "Of the zero-phase Butterworth filter, in Hz.", flag=(float, "HZ"), unset="from the data"
    )
    torque_delay: Number | None = setting(None, "How much later the torques are stamped, in s.", unset="from the data")
    degrees: Switch = setting(False, "Joint angles are in degrees.", flag=bool)
    columns: dict[str, Name] = setting({}, "For each of our labels, the log's own.")
    topic: Name | None = setting(None, "Of a bag's joint states.", flag=(str, "NAME"), unset="the one that has them")
    tolerances: Tolerances = setting(Tolerances(), "The RMS errors past which a layer is at fault.")
