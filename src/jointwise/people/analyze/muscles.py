"""Muscles as a step of `analyze`, and the files that it leaves."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...base.findings import Finding
from ...base.trial import ExternalForce, Table
from ...ik.markers.result import MarkerFit
from ...model.model import Model
from ...report.summary import with_findings
from ..formats.storage import write_table
from ..moments.net import JointMoments
from ..muscles.actuators import Actuators
from ..muscles.forces import muscle_forces
from ..muscles.hill import muscles_of
from ..muscles.passive import PassiveForces
from ..muscles.reactions import undetermined_by
from ..reduction.guides import marker_guide
from ..reduction.moments import reduced_moments
from ..report.tables import ESTIMATED
from ..trial.results import TrialResults
from .inputs import TrialInputs
from .muscle_control import control_tables, control_trial
from .settings import Settings

MUSCLE_TABLES = ("activations.sto", "muscle_forces.sto", "muscle_ranges.sto", "reserves.sto", "joint_reactions.sto")


def require_muscles(model: Model) -> None:
    """Refuse, before any long step, a model that has no muscles or has some that cannot be computed."""
    muscles_of(model), Actuators(model), PassiveForces(model)


def add_muscles(results: TrialResults, forces: Sequence[ExternalForce], settings: Settings) -> TrialResults:
    """`results` with their muscles, and the findings and metrics of those. `forces` are the measured ones, raw."""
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
    metrics = muscles.metrics() | {"motion": "adjusted" if results.reduction else "fitted"}
    return with_step(replace(results, muscles=muscles), "muscles", metrics, muscles.findings)


def add_control(
    results: TrialResults, forces: Sequence[ExternalForce], fit: MarkerFit, inputs: TrialInputs, settings: Settings
) -> TrialResults:
    """The same for optimal control. `fit` has all frames of `results.markers`."""
    model, moments = motion_to_explain(results, forces)
    asked = settings.weights, settings.tasks(), settings.free_heading, inputs.orientations, inputs.tracking
    control, findings = control_trial(
        model,
        moments,
        (settings.control or {}) | {"emg_file": settings.emg_file},
        trial=inputs.trial,
        subject=settings.subject,
        guide=lambda: marker_guide(model, results.markers, fit, *asked),
        rows=inputs.rows,
        passive=settings.passive_muscle_force,
        strength=settings.muscle_strength,
    )
    return with_step(replace(results, control=control), "control", control.metrics() if control else None, findings)


def with_step(
    results: TrialResults, name: str, metrics: dict[str, Any] | None, findings: Iterable[Finding]
) -> TrialResults:
    """With a later step's metrics, and those of its findings that are new."""
    summary = with_findings(results.summary, [f for f in findings if f not in results.summary.findings])
    return replace(results, summary=replace(summary, metrics=summary.metrics | {name: metrics}))


def motion_to_explain(results: TrialResults, forces: Sequence[ExternalForce]) -> tuple[Model, JointMoments]:
    """The adjusted model and motion, under the unfiltered forces, if residuals were reduced; else the plain ones."""
    plain, done = results.moments, results.reduction
    if done is None:
        return results.model, plain
    return done.model, reduced_moments(done, forces, force_threshold=plain.force_threshold, cutoff=plain.cutoff)


def write_muscles(folder: Path, results: TrialResults) -> None:
    """Write the files of `MUSCLE_TABLES` and `CONTROL_TABLES`. What is not muscle stays out of the muscles' files."""
    if (found := results.muscles) is None:
        return
    reactions = {} if undetermined_by(results.model) else found.joint_reactions()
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
    for name, (title, table) in (control_tables(results.control) if results.control else {}).items():
        write_table(folder / name, table, title + label)
