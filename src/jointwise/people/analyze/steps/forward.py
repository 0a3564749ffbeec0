"""The forward check as a step of `analyze`."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from ....base.errors import JointwiseError
from ....base.findings import info, warn
from ....io.text.settings import Number, Switch, number, setting
from ....report.page import Fact, Section
from ...forward.check import LONGEST, check_forward
from ...moments.net import JointMoments
from ...report.forward_section import forward_fact, forward_section
from ...report.page import Excerpt
from ...trial.results import Analysis
from ...trial.trial import Trial
from .muscles import MuscleSettings
from .reduction import motion_to_explain
from .step import Outcome, Step


class ForwardSettings(MuscleSettings):
    forward_check: Switch | None = setting(
        None, "Simulate the result, and compare its markers.", flag=bool, unset="with `muscles`"
    )
    forward_longest: Annotated[Number, number(0.1)] = setting(LONGEST, "The most that is simulated, in s.")


class Forward(Step[ForwardSettings]):
    """It tests optimal control if that was solved; else static optimisation; else the moments."""

    name, doing, Options = "forward", "Checking the result forwards", ForwardSettings

    @property
    def is_wanted(self) -> bool:
        return self.settings.wants_muscles if self.settings.forward_check is None else self.settings.forward_check

    def run(self, trial: Trial, moments: JointMoments, analysis: Analysis) -> Outcome:
        model, moments = motion_to_explain(trial, analysis)
        if not analysis.reduction:  # The filter's ends are no state to start from.
            moments = replace(moments, a=np.where(analysis.near_ends[:, None], np.nan, moments.a))
        try:
            check = check_forward(
                model,
                moments,
                analysis.markers,
                analysis.control or analysis.muscles,
                forces=(trial.forces or []) if analysis.reduction else None,
                fit=analysis.fit,
                longest=self.settings.forward_longest,
            )
        except JointwiseError as error:
            message = f"Nothing is simulated: {error.cause}. {error.remedy}".rstrip()
            return Outcome(findings=[warn("forward_not_checked", message)])
        findings = list(check.findings)
        if analysis.estimated_forces:
            message = "The forward check ran under estimated ground forces, so it tests the model and not the data."
            findings.append(info("forward_estimated_loads", message))
        tested = "optimal_control" if analysis.control else "static_optimisation" if analysis.muscles else "moments"
        return Outcome(check, findings, check.metrics() | {"tested": tested})

    def sections(self, analysis: Analysis, excerpt: Excerpt) -> list[Section]:
        tested = "optimal control" if analysis.control else "static optimisation"
        return [forward_section(analysis.model, analysis.forward, tested)]

    def facts(self, analysis: Analysis) -> list[Fact]:
        return [forward_fact(analysis.results[self.name])]
