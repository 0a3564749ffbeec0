"""Static optimisation as a step of `analyze`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from ....base.findings import Finding, info
from ....base.trial import Table
from ....io.text.settings import File, Name, Number, OneOrMore, Positive, Switch, choice, number, setting
from ....io.text.spreadsheets import write_csv
from ....report.page import Section
from ...formats.emg import analog_channels, read_emg
from ...formats.storage import write_table
from ...moments.net import JointMoments
from ...muscles.actuators import Actuators
from ...muscles.calibrated import calibrate_muscles
from ...muscles.channels import Channels
from ...muscles.forces import muscle_forces
from ...muscles.hill import muscles_of
from ...muscles.passive import PassiveForces
from ...muscles.reactions import undetermined_by
from ...report.muscle_section import muscle_section
from ...report.page import Excerpt
from ...report.tables import ESTIMATED
from ...trial.results import Analysis
from ...trial.trial import Trial
from ..inputs import TrialInputs
from ..settings import Settings
from .bands import BandSettings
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
    emg: Switch = setting(True, "Let EMG guide the muscles; on by default.", flag=bool)
    emg_file: File | None = setting(
        None, "The EMG. It switches `control` on too.", unset="the trial, if it is a C3D file"
    )
    emg_channels: dict[str, OneOrMore[Name]] | None = setting(None, "By channel, its muscles.", unset="by name")
    emg_side: Annotated[str, choice("left", "right")] | None = setting(
        None, "Of channels whose names have none.", unset="the side that they follow"
    )
    calibrate_muscles: Switch = setting(False, "Fit the muscles to the trial first, and write that model.", flag=bool)

    @property
    def channels(self) -> Channels | None:
        return self.emg_channels

    @property
    def wants_muscles(self) -> bool:
        return bool(self.muscles) or self.calibrate_muscles

    def recorded(self) -> dict[str, Any]:
        return super().recorded() | {"muscles": self.wants_muscles}


def _emg(settings: MuscleSettings, inputs: TrialInputs) -> Table | None:
    if not settings.emg:
        return None
    if settings.emg_file:
        return read_emg(settings.emg_file, settings.subject)
    return analog_channels(inputs.trial, settings.subject) if inputs.trial.suffix.lower() == ".c3d" else None


def _as_meant(findings: Iterable[Finding], settings: MuscleSettings) -> list[Finding]:
    """A trial's spare channels need not be EMG at all."""
    return [
        info(f.code, f.message, f.value) if f.code == "emg_unmatched" and not settings.emg_file else f for f in findings
    ]


class MuscleCalibration(Step[MuscleSettings]):
    name, doing, Options = "muscle_calibration", "Calibrating the muscles", MuscleSettings
    outputs = ("calibrated.osim",)

    @property
    def is_wanted(self) -> bool:
        return self.settings.calibrate_muscles

    def run(self, trial: Trial, moments: JointMoments, analysis: Analysis) -> Outcome:
        settings = self.settings
        found = calibrate_muscles(
            *motion_to_explain(trial, analysis),
            _emg(settings, self.inputs),
            emg_channels=settings.channels,
            emg_side=settings.emg_side,
            passive=settings.passive_muscle_force,
            strength=settings.muscle_strength,
        )
        factors = {name: factors.tolist() for name, factors in found.factors.items()}
        return Outcome(found, _as_meant(found.findings, settings), {"factors": factors})

    def write(self, folder: Path, analysis: Analysis) -> None:
        source = (not analysis.has_own_model and self.inputs.model_path) or folder / "model.osim"
        analysis.results[self.name].write(folder / self.outputs[0], source)


class MuscleBands(Step[BandSettings]):
    name, doing, Options = "muscle_bands", "Drawing the bands of the forces", BandSettings
    outputs = ("muscle_forces_bands.csv", "joint_reactions_bands.csv")

    @property
    def is_wanted(self) -> bool:
        return self.settings.bands

    def run(self, trial: Trial, moments: JointMoments, analysis: Analysis) -> Outcome:
        """Estimated ground forces have no known error, so nothing that follows from them has a band."""
        if analysis.muscles is None or analysis.estimated_forces:
            return Outcome()
        return Outcome(analysis.muscles.bands(analysis.bands, seed=self.settings.seed))

    def write(self, folder: Path, analysis: Analysis) -> None:
        bands, names = analysis.results[self.name], analysis.model.muscle_names
        of_muscles = {name: [edge[:, n] for edge in bands.muscles] for n, name in enumerate(names)}
        of_joints = {f"{name}_force": edges for name, edges in bands.joints.items()}
        for file, found in zip(self.outputs, (of_muscles, of_joints), strict=True):
            columns = [
                (f"{name}_{end}", edge)
                for name in found
                for end, edge in zip(("low", "high"), found[name], strict=True)
            ]
            if columns:
                write_csv(folder / file, [("time", bands.time), *columns])


class Muscles(Step[MuscleSettings]):
    name, doing, Options = "muscles", "Sharing the moments among the muscles", MuscleSettings
    outputs = ("activations.sto", "muscle_forces.sto", "muscle_ranges.sto", "reserves.sto", "joint_reactions.sto")

    @property
    def is_wanted(self) -> bool:
        return self.settings.wants_muscles

    def prepare(self) -> list[Path]:
        """Refuse a model that has no muscles, or has some that cannot be computed."""
        muscles_of(model := self.inputs.model), Actuators(model), PassiveForces(model)
        return [Path(self.settings.emg_file)] if self.settings.emg_file else []

    def run(self, trial: Trial, moments: JointMoments, analysis: Analysis) -> Outcome:
        settings = self.settings
        muscles = muscle_forces(
            *motion_to_explain(trial, analysis),
            exponent=settings.muscle_exponent,
            physiology=settings.muscle_physiology,
            passive=settings.passive_muscle_force,
            elastic_tendon=settings.elastic_tendon,
            strength=settings.muscle_strength,
            emg=_emg(settings, self.inputs),
            emg_channels=settings.channels,
            emg_side=settings.emg_side,
        )
        metrics = muscles.metrics() | {"motion": "adjusted" if analysis.reduction else "fitted"}
        return Outcome(muscles, _as_meant(muscles.findings, settings), metrics)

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
