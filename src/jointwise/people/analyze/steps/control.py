"""Optimal control as a step of `analyze`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import model_validator

from ....base.errors import InputError, JointwiseError
from ....base.findings import warn
from ....base.trial import Table
from ....io.text import settings as declared
from ....io.text.settings import Name, NonNegative, Number, OneOrMore, Switch, choice, number, setting
from ....report.page import Section
from ...control.objective import WEIGHTS, ControlObjective
from ...control.optimal import solve_control, usable_frames
from ...formats.emg import read_emg
from ...formats.motion import coordinates_table
from ...formats.storage import write_table
from ...moments.net import JointMoments
from ...muscles.channels import Channels
from ...muscles.emg import muscle_envelopes
from ...reduction.guides import marker_guide
from ...report.control_section import control_section
from ...report.page import Excerpt
from ...report.tables import ESTIMATED
from ...trial.results import Analysis
from ...trial.trial import Trial
from .muscles import MuscleSettings
from .reduction import motion_to_explain
from .step import Outcome, Step

_LONGEST = {"prescribed": 10.0, "free": 1.5}  # s


class Control(declared.Table):
    motion: Annotated[str, choice(*_LONGEST)] = setting("prescribed", "`prescribed` or `free`.")
    effort: NonNegative = setting(ControlObjective.effort, "The weight of squared activations and their rates.")
    energy: NonNegative = setting(ControlObjective.energy, "The weight of metabolic power.")
    joint_load: NonNegative = setting(ControlObjective.joint_load, "The weight of squared joint forces.")
    emg: NonNegative = setting(ControlObjective.emg, "The weight of squared differences from the EMG.")
    tracking: NonNegative = setting(
        ControlObjective.tracking, "The weight of the marker errors, if the motion is free."
    )
    joints: OneOrMore[Name] = setting([], "Whose load counts; all that muscles cross, if none is named.")
    emg_channels: dict[str, OneOrMore[Name]] | None = setting(None, "By channel, its muscles.", unset="by name")
    emg_normalized: Switch = setting(False, "The envelopes are shares of full excitation.")
    longest: Annotated[Number, number(0.2)] | None = setting(
        None, "The most that is solved, in s.", unset="10; 1.5 if free"
    )

    @model_validator(mode="before")
    @classmethod
    def _without_file(cls, values: Any) -> Any:
        """Among the other paths, it can be a study's pattern."""
        if isinstance(values, dict) and values.get("emg_file"):
            raise InputError("emg_file is no key of control", "Put it above [control], with the other settings.")
        return values

    @model_validator(mode="after")
    def _has_an_objective(self) -> Self:
        self.objective()
        return self

    def objective(self) -> ControlObjective:
        return ControlObjective(**{key: getattr(self, key) for key in (*WEIGHTS, "joints")})


class ControlSettings(MuscleSettings):
    control: Control | None = setting(None, "Switches optimal control on, even if it is empty.")

    @property
    def channels(self) -> Channels | None:
        return self.control.emg_channels if self.control and self.emg_channels is None else self.emg_channels

    @property
    def wants_control(self) -> bool:
        return self.muscles is not False and (self.control is not None or self.emg_file is not None)

    @property
    def wants_muscles(self) -> bool:
        return super().wants_muscles or self.wants_control


class OptimalControl(Step[ControlSettings]):
    name, doing, Options = "control", "Finding the excitations", ControlSettings
    outputs = tuple(
        f"control/{name}"
        for name in ("excitations.sto", "activations.sto", "muscle_forces.sto", "reserves.sto", "coordinates.mot")
    )

    @property
    def is_wanted(self) -> bool:
        return self.settings.wants_control

    def run(self, trial: Trial, moments: JointMoments, analysis: Analysis) -> Outcome:
        settings, options = self.settings, self.settings.control or Control()
        model, moments = motion_to_explain(trial, analysis)
        try:
            usable, findings = usable_frames(model, moments, options.longest or _LONGEST[options.motion])
        except JointwiseError as error:
            message = f"There are no excitations: {error.cause}. {error.remedy}".rstrip()
            return Outcome(findings=[warn("control_not_solved", message)])
        envelopes = None
        if options.emg or settings.emg_file or options.emg_channels is not None:
            if not settings.emg_file and self.inputs.trial.suffix.lower() != ".c3d":
                raise InputError("optimal control is to use EMG, and the trial is no C3D file", "Name it in emg_file.")
            emg = read_emg(settings.emg_file or self.inputs.trial, settings.subject)
            envelopes = muscle_envelopes(
                model,
                emg,
                moments.time,
                options.emg_channels or settings.emg_channels,
                options.emg_normalized,
                (settings.emg_side or "")[:1],
            )
        guide = marker_guide(model, trial.markers, trial.fit) if options.motion == "free" else None
        muscles = settings.passive_muscle_force, settings.muscle_strength
        control = solve_control(
            model, moments, usable, options.objective(), envelopes, guide, trial.rows.start, *muscles
        )
        control = replace(control, findings=(*control.findings, *findings))
        return Outcome(control, control.findings, control.metrics(), {"control": options.recorded()})

    def write(self, folder: Path, analysis: Analysis) -> None:
        control = analysis.results[self.name]
        time, names = control.time, (*control.residual_names, *control.coordinate_names)
        labels = [f"{name}_{'residual' if name in control.residual_names else 'reserve'}" for name in names]
        others = control.other[:, [control.model.velocity_names.index(name) for name in names]]
        tables = (
            ("Excitations", Table(time, control.names, control.excitations)),
            ("Activations", Table(time, control.names, control.activations)),
            ("Muscle forces", Table(time, control.names, control.forces)),
            ("Residuals and reserves", Table(time, labels, others)),
            ("Coordinates", coordinates_table(control.model, time, control.q)),
        )
        for name, (title, table) in zip(self.outputs, tables, strict=True):
            write_table(folder / name, table, title + ESTIMATED * bool(analysis.estimated_forces))

    def sections(self, analysis: Analysis, excerpt: Excerpt) -> list[Section]:
        return [control_section(analysis.control)]
