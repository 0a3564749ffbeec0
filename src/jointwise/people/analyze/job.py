"""The main job: from a model, markers and ground forces to joint angles and net joint moments."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...base.errors import InputError
from ...base.findings import Finding, Severity, info
from ...io.text.files import PathLike, as_path, write_text
from ...io.text.results_folder import ResultsFolder
from ...io.text.settings import Config
from ...model.model import Model
from ...report.summary import Verdict, summarize, with_findings, write_summary
from ..clinic.gait import describe_gait
from ..formats.orientations import holds_orientations
from ..lab.subject_mass import check_weighed_mass
from ..moments.net import FEWEST_FRAMES, JointMoments, near_ends
from ..report.page import Parts, excerpt_of, write_analysis_report
from ..report.tables import ESTIMATE_TABLE, TABLES, write_tables
from ..scaling.model import ScaledModel
from ..trial.results import MODEL_CORRECTIONS, Analysis
from ..trial.trial import Trial
from ..uncertainty.error_sources import SENSOR_ERROR
from .examination import Progress, examine, with_offers
from .inputs import TrialInputs, read_inputs
from .motion import cropped, estimated_moments, measured_moments, motion_metrics
from .settings import UPPER_BODY_WEIGHT, Settings
from .steps import STEPS, AnalysisSettings
from .subject import scale_for_trial
from .verdict import weighed


def analyze(
    model: PathLike | None,
    trial: PathLike | None = None,
    *,
    out: PathLike | None = None,
    config: Config = None,
    progress: Progress | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Analysis:
    """Do what `jointwise analyze` does.

    Args:
        model: An .osim file: already scaled, or generic if `static` is given. With None, or with the trial alone in
            its place, the built-in skeleton is calibrated on the subject.
        trial: A C3D, TRC or CSV file.
        out: The folder for the results. None writes nothing.
        config: A TOML file, an earlier summary.json, or a mapping of settings.
        progress: Called with a few words as each step begins.
        overwrite: Also replace files in `out` that jointwise did not write, or that were edited since.
        settings: Any of the manual's settings, over the config's: `forces`, `static`, `mass`, `start`, `end`,
            `cutoff`, `robust`, `correct`, `reduce_residuals`, `muscles` and so on.
    """
    progress = progress or (lambda step: None)
    progress("Reading the files")
    if trial is None:
        model, trial = None, model
    if trial is None or as_path(trial).suffix.lower() == ".osim":
        raise InputError("no trial is given", "Give a C3D, TRC or CSV file; after the model, if there is one.")
    job = AnalysisJob(None if model is None else as_path(model), as_path(trial), config, settings)
    folder = None if out is None else ResultsFolder(as_path(out), job.outputs, job.inputs.paths, overwrite)
    analysis = job.solve(progress)
    if folder:
        progress("Writing the results")
        with folder.writing() as draft:
            job.write(analysis, draft, folder.path)
    return analysis


class AnalysisJob:
    """One trial, read and ready to be solved."""

    def __init__(self, model: Path | None, trial: Path, config: Config, overrides: Mapping[str, Any]) -> None:
        stored, file = AnalysisSettings.read(config)
        settings = stored.changed(**overrides)
        if holds_orientations(trial):  # Its static trial mounts the sensors, and sizes nothing.
            settings = settings.changed(scale=False, orientation_sigma=settings.orientation_sigma or SENSOR_ERROR)
        self.settings = settings.changed(
            scale=not model or (bool(settings.static) if settings.scale is None else settings.scale)
        )
        if settings.upper_body_weight is None:
            self.settings = self.settings.changed(upper_body_weight=UPPER_BODY_WEIGHT if self.settings.scale else 1.0)
        self.inputs = read_inputs(model, trial, self.settings)
        self.steps = [step for kind in STEPS if (step := kind(self.settings, self.inputs)).is_wanted]
        self.inputs.paths += [*filter(None, [file]), *(path for step in self.steps for path in step.prepare())]

    @property
    def outputs(self) -> list[str]:
        """Every file that it may write."""
        settings = self.settings
        writes_model = bool(settings.scale or self.inputs.changed or MODEL_CORRECTIONS.intersection(settings.correct))
        names = ["report.html", "summary.json", *TABLES, *(name for step in self.steps for name in step.outputs)]
        return names + ["model.osim"] * writes_model + [ESTIMATE_TABLE] * settings.estimate_forces

    def solve(self, progress: Progress) -> Analysis:
        inputs, settings = self.inputs, self.settings
        scaled = inputs.changed
        metrics: dict[str, Any] = dict.fromkeys(step.name for step in STEPS)
        if settings.scale:
            progress("Scaling the model")
            scaled, settings = scale_for_trial(inputs, settings)
            metrics["scale_factors"] = {body: factors.tolist() for body, factors in scaled.factors.items()}
            metrics["marker_moves"] = {name: move.tolist() for name, move in scaled.marker_moves.items()}
        trial, remarks, corrections = examine(scaled.model if scaled else inputs.model, inputs, settings, progress)
        progress("Estimating the ground forces" if settings.estimate_forces else "Finding the moments")
        moments, analysis = _begin(trial, scaled, inputs, settings)
        findings, recorded = [*analysis.summary.findings, *remarks], dict(analysis.summary.settings)

        for step in self.steps:
            progress(step.doing)
            outcome = step.run(trial, moments, analysis)
            analysis = replace(analysis, results={**analysis.results, step.name: outcome.result})
            findings += [finding for finding in outcome.findings if finding not in findings]
            metrics |= {step.name: outcome.metrics, **outcome.headline}
            recorded.update(outcome.chosen)

        metrics = motion_metrics(analysis) | metrics | corrections | {"cutoff_from_data": settings.cutoff is None}
        summary = replace(analysis.summary, settings=recorded, metrics=metrics, findings=())
        findings = weighed(with_offers(findings, trial.diagnosis, settings), trial, analysis.moments)
        return replace(analysis, summary=with_findings(summary, findings))

    def write(self, analysis: Analysis, draft: Path, folder: Path) -> None:
        """Into `draft`, which will become `folder`. Of a trial that fails, only the reasons are written."""
        steps = [step for step in self.steps if analysis.results[step.name] is not None]
        if analysis.summary.verdict is not Verdict.FAIL:
            model = draft / "model.osim"
            if analysis.scaled:
                analysis.scaled.write(model)
            if analysis.has_corrected_model:
                _write_corrected_model(
                    model, analysis.model, model if analysis.scaled else self.inputs.model_path or model
                )
            write_tables(draft, analysis)
            for step in steps:
                step.write(draft, analysis)
        excerpt = excerpt_of(analysis)
        leading, others = (
            Parts(
                [fact for step in steps if step.leads == leads for fact in step.facts(analysis)],
                [part for step in self.steps if step.leads == leads for part in step.sections(analysis, excerpt)],
            )
            for leads in (True, False)
        )
        write_analysis_report(
            draft / "report.html", self.inputs.trial.name, analysis, leading, others, self.inputs.subjects
        )
        write_summary(draft / "summary.json", analysis.summary, folder)


def _begin(
    trial: Trial, scaled: ScaledModel | None, inputs: TrialInputs, settings: Settings
) -> tuple[JointMoments, Analysis]:
    """The moments as the steps take them, and the analysis before any step."""
    model, rows, time, shown, estimate = trial.model, trial.rows, trial.fit.time, trial.shown, None
    if settings.estimate_forces and len(time) >= FEWEST_FRAMES:
        estimate, moments = estimated_moments(trial)
    else:
        moments = measured_moments(trial, settings.assume_no_contact)
    first, last = time[rows][[0, -1]].tolist()
    sound = [] if trial.diagnosis.spoilt else trial.forces or []
    gait = describe_gait(model, trial.feet, shown, moments, sound, trial.force_threshold, inputs.events, first, last)
    findings = [*model.findings, *inputs.findings, *(scaled.findings if scaled else ()), *trial.fit.findings]
    findings += [*trial.plates.findings, *moments.findings, *check_weighed_mass(model, inputs.weighed)]
    if trial.feet and not gait.curves:
        findings.append(info("no_cycle", "The trial holds no whole stride or repetition, so it has no cycle curves."))
    if not trial.fit.converged[rows].any() and not np.isfinite(moments.tau[rows]).any():
        findings.append(Finding("no_valid_frame", Severity.FAIL, "No frame could be fitted."))
    estimator, weights = trial.fit.estimator, settings.weights or dict.fromkeys(trial.fit.marker_names, 1.0)
    chosen = {
        "start": first,
        "end": last,
        "up": inputs.up,
        "heading": inputs.heading,
        "cutoff": trial.cutoff,
        "weights": weights if settings.upper_body_weight == 1 else settings.weights,
    }
    chosen |= {"loss": estimator.loss, "acceleration_sigma": estimator.acceleration_sigma}
    analysis = Analysis(
        model=model,
        scaled=scaled,
        markers=trial.markers,
        fit=cropped(replace(trial.fit, q=shown), rows),
        moments=cropped(moments, rows),
        near_ends=near_ends(time, trial.cutoff)[rows],
        contacts=tuple(trial.plates.contacts),
        gait=gait,
        diagnosis=trial.diagnosis,
        estimated_forces=estimate and replace(estimate, forces=tuple(cropped(f, rows) for f in estimate.forces)),
        summary=summarize(inputs.paths, settings.recorded() | chosen, {}, findings),
        results={},
    )
    return replace(moments, tau=np.full(moments.tau.shape, np.nan), loads=()) if estimate else moments, analysis


def _write_corrected_model(path: Path, corrected: Model, source: Path) -> None:
    from ...io.models.osim.draft import read_osim_draft  # Here, so that other commands start sooner.
    from ...io.models.osim.inertia import with_masses_of

    draft = read_osim_draft(source)
    markers = zip(
        draft.skeleton().model().structure.description.markers, corrected.structure.description.markers, strict=True
    )
    moves = {old.name: np.subtract(new.location, old.location) for old, new in markers if new != old}
    write_text(path, with_masses_of(draft, corrected).with_markers_moved(moves).text())
