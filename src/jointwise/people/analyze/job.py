"""The main job: from a model, markers and ground forces to joint angles and net joint moments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...base.export import data_frame
from ...base.findings import info
from ...ik.markers.result import MarkerFit
from ...io.text.files import PathLike, as_path, write_text
from ...io.text.results_folder import ResultsFolder
from ...model.model import Model
from ...report.summary import Summary, Verdict, write_summary
from ..clinic.gait import Gait
from ..lab.plates import Contact
from ..moments.net import JointMoments
from ..report.page import write_analysis_report
from ..report.tables import BAND_TABLES, ESTIMATE_TABLE, TABLES, write_tables
from ..scaling.model import ScaledModel, scale_model
from ..trial.results import TrialResults
from .inputs import TrialInputs, read_inputs
from .muscle_control import CONTROL_TABLES
from .muscles import MUSCLE_TABLES, require_muscles, write_muscles
from .reduction import ADJUSTED, write_adjusted
from .settings import Settings, gather_settings
from .solution import MODEL_CORRECTIONS, Progress, solve_trial


@dataclass(frozen=True, eq=False, init=False)
class Analysis(TrialResults):
    """All that `analyze` found. Read `summary.findings` before using it."""

    scaled: ScaledModel | None  # If the model was scaled, or given markers or a mass; before any corrections.

    def __init__(
        self,
        model: Model,
        scaled: ScaledModel | None,
        fit: MarkerFit,
        moments: JointMoments,
        contacts: tuple[Contact, ...],
        gait: Gait,
        summary: Summary,
        **evidence: Any,
    ) -> None:
        """Programs rely on the order of these arguments. The other fields go by name, and are None unless given."""
        absent: dict[str, Any] = dict.fromkeys(field.name for field in fields(TrialResults))
        given: dict[str, Any] = {
            "model": model,
            "fit": fit,
            "moments": moments,
            "contacts": contacts,
            "gait": gait,
            "summary": summary,
        }
        super().__init__(**absent | evidence | given)
        vars(self)["scaled"] = scaled

    @property
    def has_corrected_model(self) -> bool:
        return not MODEL_CORRECTIONS.isdisjoint(self.summary.metrics["corrected"])

    @property
    def has_own_model(self) -> bool:
        """`model` is not the one of the input file, and so is written as model.osim."""
        return bool(self.scaled) or self.has_corrected_model

    def to_pandas(self) -> Any:
        """As `JointMoments.to_pandas`, with the fit's unfiltered coordinates and its quality under "fit"."""
        fitted = {("fit", name): column for name, column in self.fit.to_pandas().items()}
        label = {("forces_estimated", ""): np.ones(len(self.fit.time), bool)} if self.estimated_forces else {}
        return data_frame("time", self.fit.time, {**self.moments.to_pandas(), **fitted, **label})


def analyze(
    model: PathLike,
    trial: PathLike,
    *,
    out: PathLike | None = None,
    forces: PathLike | None = None,
    static: PathLike | None = None,
    markers: PathLike | None = None,
    mass: float | None = None,
    start: float | None = None,
    end: float | None = None,
    cutoff: float | None = None,
    up: str | None = None,
    subject: str | None = None,
    robust: bool | None = None,
    smoothing: str | None = None,
    bands: bool | None = None,
    correct: str | Sequence[str] | None = None,
    reduce_residuals: bool | None = None,
    estimate_forces: bool | None = None,
    muscles: bool | None = None,
    forward_check: bool | None = None,
    config: PathLike | Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    overwrite: bool = False,
) -> Analysis:
    """Do what `jointwise analyze` does.

    Args:
        model: An .osim file: already scaled, or generic if `static` is given.
        trial: A C3D, TRC or CSV file.
        out: The folder for the results. None writes nothing.
        forces: An external-loads XML, a force table or a C3D file; by default the trial's own plates.
        static: A standing trial. The model is then scaled on it and on `trial`.
        markers: An OpenSim marker-set file, for a model that has none.
        mass: kg, of the subject.
        start: s; the trial's own by default.
        end: s.
        cutoff: Hz, of the filter for motion and forces; by default chosen from the markers.
        up: The laboratory's up axis, such as "z" or "-y"; by default found from the data.
        subject: Which of several subjects in a file, by the prefix of its labels.
        robust: Fit with `Estimator.robust()`, for trials with swapped or spiked markers.
        smoothing: "butterworth", the default, or "spline".
        bands: False leaves out the error bands.
        correct: The codes of diagnosed faults to correct, or "all". By default nothing is corrected.
        reduce_residuals: Also adjust motion and masses until they agree with the forces.
        estimate_forces: Estimate the ground forces from the motion, for a trial without plates.
        muscles: Also estimate the muscle forces; on the adjusted motion if residuals are reduced.
        forward_check: Test the result by simulation; by default, if muscles are estimated.
        config: A TOML file, an earlier summary.json, or a mapping of settings. The arguments above override it.
        progress: Called with a few words as each step begins.
        overwrite: Also replace files in `out` that jointwise did not write, or that were edited since.
    """
    files = {"forces": forces, "static": static, "markers": markers}
    choices = {
        "mass": mass,
        "start": start,
        "end": end,
        "cutoff": cutoff,
        "up": up,
        "subject": subject,
        "robust": robust,
        "smoothing": smoothing,
        "bands": bands,
        "correct": correct,
        "reduce_residuals": reduce_residuals,
        "estimate_forces": estimate_forces,
        "muscles": muscles,
        "forward_check": forward_check,
    }
    progress = progress or (lambda step: None)
    progress("Reading the files")
    job = AnalysisJob(as_path(model), as_path(trial), config, files | choices)
    folder = None if out is None else ResultsFolder(as_path(out), job.outputs, job.inputs.paths, overwrite)
    analysis = job.solve(progress)
    if folder:
        progress("Writing the results")
        with folder.writing() as draft:
            job.write(analysis, draft, folder.path)
    return analysis


class AnalysisJob:
    """One trial, read and ready to be solved."""

    def __init__(
        self, model: Path, trial: Path, config: PathLike | Mapping[str, Any] | None, overrides: Mapping[str, Any]
    ) -> None:
        settings, config_path = gather_settings(config, overrides)
        settings = replace(settings, scale=bool(settings.static) if settings.scale is None else settings.scale)
        self.settings = settings = replace(settings, muscles=settings.muscles or settings.wants_control)
        self._model, self.inputs = model, read_inputs(model, trial, settings)
        self.inputs.paths += filter(None, [config_path])
        if settings.wants_control and settings.emg_file:
            self.inputs.paths.append(Path(settings.emg_file))
        if settings.muscles:
            require_muscles(self.inputs.model)

    @property
    def outputs(self) -> list[str]:
        """Every file that it may write."""
        settings = self.settings
        writes_model = bool(settings.scale or self.inputs.changed or MODEL_CORRECTIONS.intersection(settings.correct))
        names = ["report.html", "summary.json", *TABLES, *BAND_TABLES * settings.bands]
        names += ["model.osim"] * writes_model + [*ADJUSTED] * settings.reduce_residuals
        names += [ESTIMATE_TABLE] * settings.estimate_forces + [*MUSCLE_TABLES] * bool(settings.muscles)
        return names + [*CONTROL_TABLES] * settings.wants_control

    def solve(self, progress: Progress) -> Analysis:
        inputs, settings = self.inputs, self.settings
        scaled, metrics = inputs.changed, {}
        if settings.scale:
            progress("Scaling the model")
            scaled, settings = scale_for_trial(self._model, inputs, settings)
            metrics["scale_factors"] = {body: factors.tolist() for body, factors in scaled.factors.items()}
            metrics["marker_moves"] = {name: move.tolist() for name, move in scaled.marker_moves.items()}
        inputs.findings += scaled.findings if scaled else ()
        results = solve_trial(scaled.model if scaled else inputs.model, inputs, settings, metrics, progress)
        return Analysis(**vars(results), scaled=scaled)

    def write(self, analysis: Analysis, draft: Path, folder: Path) -> None:
        """Into `draft`, which will become `folder`. Of a trial that fails, only the reasons are written."""
        if analysis.summary.verdict is not Verdict.FAIL:
            model = draft / "model.osim"
            if analysis.scaled:
                analysis.scaled.write(model)
            if analysis.has_corrected_model:
                _write_corrected_model(model, analysis.model, model if analysis.scaled else self._model)
            if analysis.reduction:
                write_adjusted(draft, analysis.reduction, model if analysis.has_own_model else self._model)
            write_tables(draft, analysis)
            write_muscles(draft, analysis)
        write_analysis_report(draft / "report.html", self.inputs.trial.name, analysis, self.inputs.subjects)
        write_summary(draft / "summary.json", analysis.summary, folder)


def scale_for_trial(model_path: Path, inputs: TrialInputs, settings: Settings) -> tuple[ScaledModel, Settings]:
    if inputs.weighed and settings.mass is None:
        settings = replace(settings, mass=round(inputs.weighed, 2))
        inputs.findings.append(
            info("mass_weighed", f"The static trial's plates give a mass of {settings.mass:g} kg.", settings.mass, "kg")
        )
    scaled = scale_model(
        model_path,
        inputs.static,
        [inputs.markers],
        mass=settings.mass,
        marker_set=settings.markers,
        weights=settings.weights,
    )
    return scaled, settings


def _write_corrected_model(path: Path, corrected: Model, source: Path) -> None:
    from ...io.models.osim.draft import read_osim_draft  # Here, so that other commands start sooner.
    from ...io.models.osim.inertia import with_masses_of

    draft = read_osim_draft(source)
    markers = zip(draft.skeleton().model()._description.markers, corrected._description.markers, strict=True)
    moves = {old.name: np.subtract(new.location, old.location) for old, new in markers if new != old}
    write_text(path, with_masses_of(draft, corrected).with_markers_moved(moves).text())
