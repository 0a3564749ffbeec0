"""The forward check as a step of `analyze`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...base.errors import JointwiseError
from ...base.findings import info, warn
from ...base.trial import ExternalForce
from ..forward.check import check_forward
from ..trial.results import TrialResults
from .muscles import motion_to_explain, with_step


def add_forward_check(results: TrialResults, forces: Sequence[ExternalForce], longest: float) -> TrialResults:
    """It tests optimal control if that was solved; else static optimisation; else the moments. `forces` are raw."""
    model, moments = motion_to_explain(results, forces)
    if not results.reduction:  # The filter's ends are no state to start from.
        moments = replace(moments, a=np.where(results.near_ends[:, None], np.nan, moments.a))
    try:
        check = check_forward(
            model,
            moments,
            results.markers,
            results.control or results.muscles,
            forces=forces if results.reduction else None,
            fit=results.fit,
            longest=longest,
        )
    except JointwiseError as error:
        message = f"Nothing is simulated: {error.cause}. {error.remedy}".rstrip()
        return with_step(results, "forward", None, [warn("forward_not_checked", message)])
    findings = list(check.findings)
    if results.estimated_forces:
        message = "The forward check ran under estimated ground forces, so it tests the model and not the data."
        findings.append(info("forward_estimated_loads", message))
    tested = "optimal_control" if results.control else "static_optimisation" if results.muscles else "moments"
    return with_step(replace(results, forward=check), "forward", check.metrics() | {"tested": tested}, findings)
