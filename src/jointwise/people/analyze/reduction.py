"""Residual reduction as a step of `analyze`, and the files that it leaves."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from ...base.errors import JointwiseError
from ...base.findings import Finding, warn
from ...base.references import OrientationData, Tracking
from ...base.trial import ExternalForce, MarkerData
from ...ik.markers.result import CoordinateTask, MarkerFit
from ...io.text.files import atomic_writer
from ...model.model import Model
from ..formats.motion import coordinates_table, moments_table
from ..formats.storage import write_table
from ..moments.net import JointMoments
from ..reduction.guides import marker_guide
from ..reduction.result import Reduction
from ..reduction.solve import require_reducible, solve_reduction

ADJUSTED = ("adjusted/model.osim", "adjusted/coordinates.mot", "adjusted/moments.sto")


def reduce_trial(
    model: Model,
    markers: MarkerData,
    fit: MarkerFit,
    moments: JointMoments,
    forces: list[ExternalForce] | None,
    *,
    rows: slice,
    cutoff: float,
    threshold: float,
    weights: Mapping[str, float] | None,
    tasks: Iterable[CoordinateTask],
    free_heading: bool,
    orientations: OrientationData | None,
    tracking: Tracking | None,
) -> tuple[Reduction | None, tuple[Finding, ...]]:
    """Reduce `rows` of a trial that has been fitted with these settings; or say why that cannot be done."""
    try:
        require_reducible(model)
        guide = marker_guide(model, markers, fit, weights, tasks, free_heading, orientations, tracking)
        reduction = solve_reduction(model, guide, moments, forces or [], cutoff, threshold, rows)
    except JointwiseError as error:
        return None, (warn("residuals_not_reduced", f"Nothing is adjusted: {error.cause}. {error.remedy}".rstrip()),)
    if not reduction.converged:
        return None, (warn("reduction_not_converged", "Nothing is adjusted: residual reduction did not converge."),)
    return reduction, reduction.findings


def write_adjusted(folder: Path, reduction: Reduction, model_file: Path) -> None:
    """Write the files of `ADJUSTED`. `model_file` holds the model that was reduced."""
    model, time = reduction.model, reduction.time
    model_path, motion_path, moments_path = (folder / name for name in ADJUSTED)
    write_adjusted_model(model_path, model, model_file)
    write_table(motion_path, coordinates_table(model, time, reduction.q), "Coordinates")
    write_table(moments_path, moments_table(model, time, reduction.tau), "Inverse Dynamics Generalized Forces")


def write_adjusted_model(path: Path, adjusted: Model, model_file: Path) -> None:
    from ...io.models.osim.draft import read_osim_draft  # Here, so that other commands start sooner.
    from ...io.models.osim.inertia import with_masses_of

    text = with_masses_of(read_osim_draft(model_file), adjusted).text()
    with atomic_writer(path) as stream:
        stream.write(text)
