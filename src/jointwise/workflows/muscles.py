"""Muscles as a step of `analyze`, and the files that it leaves."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..base.trial import ExternalForce, Table
from ..biomech.measured_loads import smooth_load
from ..biomech.moments import JointMoments
from ..biomech.muscles.actuators import Actuators
from ..biomech.muscles.forces import muscle_forces
from ..biomech.muscles.hill import muscles_of
from ..biomech.muscles.passive import PassiveForces
from ..biomech.residuals import large_residuals
from ..biomech.validity import Validity, all_valid, mark
from ..io.storage import write_table
from ..model.model import Model
from ..report.summary import with_findings
from ..report.tables import ESTIMATED
from ..report.trial_results import TrialResults
from .settings import Settings

MUSCLE_TABLES = ("activations.sto", "muscle_forces.sto", "muscle_ranges.sto", "reserves.sto", "joint_reactions.sto")
_UNFILTERED = 1e6  # Hz


def require_muscles(model: Model) -> None:
    """Refuse, before any long step, a model that has no muscles or has some that cannot be computed."""
    muscles_of(model), Actuators(model), PassiveForces(model)


def add_muscles(
    results: TrialResults, forces: Sequence[ExternalForce], settings: Settings, progress: Callable[[str], object]
) -> TrialResults:
    """`results` with their muscles, and the findings and metrics of those. `forces` are the measured ones, raw."""
    progress("Sharing the moments among the muscles")
    model, moments = motion_to_explain(results, forces)
    muscles = muscle_forces(
        model,
        moments,
        exponent=settings.muscle_exponent,
        physiology=settings.muscle_physiology,
        passive=settings.passive_muscle_force,
        elastic_tendon=settings.elastic_tendon,
        strength=settings.muscle_strength,
    )
    metrics = {"muscles": muscles.metrics() | {"motion": "adjusted" if results.reduction else "fitted"}}
    summary = with_findings(results.summary, muscles.findings)
    return replace(results, muscles=muscles, summary=replace(summary, metrics=summary.metrics | metrics))


def motion_to_explain(results: TrialResults, forces: Sequence[ExternalForce]) -> tuple[Model, JointMoments]:
    """The adjusted model and motion, under the unfiltered forces, if residuals were reduced; else the plain ones."""
    plain, done = results.moments, results.reduction
    if done is None:
        return results.model, plain
    model, validity = done.model, all_valid(len(done.time))
    validity[~done.reduced] = plain.validity[~done.reduced]
    mark(validity, ~done.reduced, Validity.FORCE_GAP)
    for large in large_residuals(model, done.tau).values():
        mark(validity, large, Validity.LARGE_RESIDUAL)
    loads = tuple(
        smooth_load(model, force, done.time, done.q, _UNFILTERED, plain.force_threshold, review=False)[0]
        for force in forces
    )
    motion: dict[str, Any] = {"time": done.time, "q": done.q, "v": done.v, "a": done.a, "tau": done.tau}
    return model, replace(plain, **motion, mass=model.total_mass, validity=validity, loads=loads, findings=())


def write_muscles(folder: Path, results: TrialResults) -> None:
    """Write the files of `MUSCLE_TABLES`. What is not muscle stays out of the muscles' files."""
    if (found := results.muscles) is None:
        return
    reactions = {} if results.model._description.closures else found.joint_reactions()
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
    label = ESTIMATED if results.estimated_forces else ""
    for name, (title, columns, blocks) in zip(MUSCLE_TABLES, tables, strict=True):
        if columns:
            write_table(folder / name, Table(found.time, columns, np.hstack(blocks)), title + label)
