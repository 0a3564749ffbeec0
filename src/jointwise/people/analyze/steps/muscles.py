"""Static optimisation as a step of `analyze`."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np

from ....base.trial import Table
from ....io.text.settings import Number, Positive, Switch, number, setting
from ....report.page import Section
from ...formats.storage import write_table
from ...moments.net import JointMoments
from ...muscles.actuators import Actuators
from ...muscles.forces import muscle_forces
from ...muscles.hill import muscles_of
from ...muscles.passive import PassiveForces
from ...muscles.reactions import undetermined_by
from ...report.muscle_section import muscle_section
from ...report.page import Excerpt
from ...report.tables import ESTIMATED
from ...trial.results import Analysis
from ...trial.trial import Trial
from ..settings import Settings
from .reduction import motion_to_explain
from .step import Outcome, Step


class MuscleSettings(Settings):
    muscles: Switch | None = setting(
        None, "Also estimate muscle forces, each with the range that the data allow.", flag=bool, unset="with `control`"
    )
    muscle_exponent: Annotated[Number, number(1)] = setting(2.0, "The power of the activations whose sum is minimised.")
    muscle_physiology: Switch = setting(True, "Strength depends on the fibres' length, speed and pennation.")
    passive_muscle_force: Switch = setting(False, "Stretched fibres pull without activation.")
    elastic_tendon: Switch = setting(False, "A tendon stretches until it balances the fibres.")
    muscle_strength: Positive = setting(1.0, "Multiplies every maximum isometric force.")

    @property
    def wants_muscles(self) -> bool:
        return bool(self.muscles)

    def recorded(self) -> dict[str, Any]:
        return super().recorded() | {"muscles": self.wants_muscles}


class Muscles(Step[MuscleSettings]):
    name, doing, Options = "muscles", "Sharing the moments among the muscles", MuscleSettings
    outputs = ("activations.sto", "muscle_forces.sto", "muscle_ranges.sto", "reserves.sto", "joint_reactions.sto")

    @property
    def is_wanted(self) -> bool:
        return self.settings.wants_muscles

    def prepare(self) -> list[Path]:
        """Refuse a model that has no muscles, or has some that cannot be computed."""
        muscles_of(model := self.inputs.model), Actuators(model), PassiveForces(model)
        return []

    def run(self, trial: Trial, moments: JointMoments, analysis: Analysis) -> Outcome:
        settings = self.settings
        muscles = muscle_forces(
            *motion_to_explain(trial, analysis),
            exponent=settings.muscle_exponent,
            physiology=settings.muscle_physiology,
            passive=settings.passive_muscle_force,
            elastic_tendon=settings.elastic_tendon,
            strength=settings.muscle_strength,
        )
        metrics = muscles.metrics() | {"motion": "adjusted" if analysis.reduction else "fitted"}
        return Outcome(muscles, muscles.findings, metrics)

    def write(self, folder: Path, analysis: Analysis) -> None:
        """What is not muscle stays out of the muscles' files."""
        found = analysis.results[self.name]
        reactions = {} if undetermined_by(analysis.model) else found.joint_reactions()
        ranges = [f"{name}_{edge}" for name in found.names for edge in ("low", "high")]
        others = [f"{name}_reserve" for name in found.coordinate_names]
        others += [f"{name}_residual" for name in found.residual_names]
        parts = [f"{name}_{kind}{axis}" for name in reactions for kind in "fm" for axis in "xyz"]
        tables = (
            (f"Activations with {found.criterion}", found.names, [found.activations]),
            (f"Muscle forces with {found.criterion}", found.names, [found.forces]),
            ("Feasible muscle forces", ranges, [np.stack(found.force_range, axis=-1).reshape(len(found.time), -1)]),
            ("Reserves and residuals", others, [found.reserves, found.residuals]),
            ("Joint reactions on the child in its axes", parts, list(reactions.values())),
        )
        label = ESTIMATED if analysis.estimated_forces else ""
        for name, (title, columns, blocks) in zip(self.outputs, tables, strict=True):
            if columns:
                write_table(folder / name, Table(found.time, columns, np.hstack(blocks)), title + label)

    def sections(self, analysis: Analysis, excerpt: Excerpt) -> list[Section]:
        return [muscle_section(analysis, *excerpt)]
