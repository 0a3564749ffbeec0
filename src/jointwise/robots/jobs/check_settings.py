"""The settings of `check`, beside those that it shares with `plan`."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import model_validator

from ...io.text.settings import Name, NonNegative, Number, OneOrMore, Positive, Switch, choice, setting
from .plan_settings import CellSettings, PlanSettings
from .robot_settings import Vector


class FootSettings(CellSettings):
    """What `retarget` shares."""

    friction: NonNegative = setting(0.7, "Coulomb's coefficient between the soles and the floor.", flag=(float, "MU"))
    soles: dict[str, list[Vector]] = setting(
        {}, "By foot: its sole's corners, in m in its frame, in place of its shapes."
    )
    waive: OneOrMore[Annotated[str, choice("collisions", "torque", "model", "columns")]] = setting(
        [], "Go on although this cannot be checked: `collisions` or `model`.", flag=(list[str], "CHECK")
    )

    @property
    def skips_collisions(self) -> bool:
        return self.collisions is False or "collisions" in self.waive


class CheckSettings(FootSettings):
    floating: Switch | None = setting(
        None, "The robot stands free, and the table has its base's pose.", flag=bool, unset="by the table"
    )
    feet: list[Name] = setting(
        [], "The links that may carry load, if the table has no contacts. By default the lowest."
    )
    floor: Number | None = setting(None, "Its height, in m.", flag=(float, "Z"), unset="0")
    cutoff: Positive | None = setting(None, "Smooth a noisy recording first, at so many Hz.", flag=(float, "HZ"))

    @model_validator(mode="before")
    @classmethod
    def _without_those_of_plan(cls, values: Any) -> Any:
        """So that one file serves both commands."""
        if not isinstance(values, Mapping):
            return values
        return {key: value for key, value in values.items() if key in cls.fields() or key not in PlanSettings.fields()}
