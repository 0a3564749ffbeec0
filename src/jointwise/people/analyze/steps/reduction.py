"""Residual reduction as a step of `analyze`."""

from pathlib import Path

from ....base.errors import JointwiseError
from ....base.findings import warn
from ....io.text.settings import Switch, setting
from ....model.model import Model
from ....report.page import Section
from ...formats.motion import coordinates_table, moments_table
from ...formats.storage import write_table
from ...moments.net import JointMoments
from ...reduction.adjusted_model import write_adjusted_model
from ...reduction.guides import marker_guide
from ...reduction.moments import reduced_moments
from ...reduction.result import Reduction
from ...reduction.solve import require_reducible, solve_reduction
from ...report.adjustment_sections import reduction_section
from ...report.page import Excerpt
from ...trial.results import Analysis
from ...trial.trial import Trial
from ..settings import Settings
from .step import Outcome, Step


class ReductionSettings(Settings):
    reduce_residuals: Switch = setting(False, "Also adjust motion and masses to agree with the forces.", flag=bool)


class ResidualReduction(Step[ReductionSettings]):
    name, doing, Options = "reduction", "Reducing the residuals", ReductionSettings
    outputs = ("adjusted/model.osim", "adjusted/coordinates.mot", "adjusted/moments.sto")

    @property
    def is_wanted(self) -> bool:
        return self.settings.reduce_residuals

    def run(self, trial: Trial, moments: JointMoments, analysis: Analysis) -> Outcome:
        if analysis.estimated_forces:
            return _not_reduced("residual reduction needs measured forces, and these are estimated.")
        try:
            require_reducible(trial.model)
            guide, forces = marker_guide(trial.model, trial.markers, trial.fit), trial.forces or []
            found = solve_reduction(
                trial.model, guide, moments, forces, trial.cutoff, trial.force_threshold, trial.rows
            )
        except JointwiseError as error:
            return _not_reduced(f"{error.cause}. {error.remedy}".rstrip())
        if not found.converged:
            message = "Nothing is adjusted: residual reduction did not converge."
            return Outcome(findings=[warn("reduction_not_converged", message)])
        return Outcome(found, found.findings, found.metrics())

    def write(self, folder: Path, analysis: Analysis) -> None:
        model_file = (not analysis.has_own_model and self.inputs.model_path) or folder / "model.osim"
        write_adjusted(folder, analysis.results[self.name], model_file)

    def sections(self, analysis: Analysis, excerpt: Excerpt) -> list[Section]:
        return [reduction_section(analysis)]


def _not_reduced(reason: str) -> Outcome:
    return Outcome(findings=[warn("residuals_not_reduced", f"Nothing is adjusted: {reason}")])


def write_adjusted(folder: Path, reduction: Reduction, model_file: Path) -> None:
    """`model_file` holds the model that was reduced."""
    model, time = reduction.model, reduction.time
    model_path, motion_path, moments_path = (folder / name for name in ResidualReduction.outputs)
    write_adjusted_model(model_path, model, model_file)
    write_table(motion_path, coordinates_table(model, time, reduction.q), "Coordinates")
    write_table(moments_path, moments_table(model, time, reduction.tau), "Inverse Dynamics Generalized Forces")


def motion_to_explain(trial: Trial, analysis: Analysis) -> tuple[Model, JointMoments]:
    """The adjusted model and motion, under the unfiltered forces, if residuals were reduced; else the plain ones.

    The model has the calibrated muscles, if there are any.
    """
    model, moments = analysis.model, analysis.moments
    if done := analysis.reduction:
        model = done.model
        moments = reduced_moments(done, trial.forces or [], force_threshold=trial.force_threshold, cutoff=trial.cutoff)
    calibrated = analysis.results.get("muscle_calibration")
    return calibrated.model if calibrated else model, moments
