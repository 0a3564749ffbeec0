"""Error bands as a step of `analyze`."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Annotated

import numpy as np

from ....ik.markers.gain import LinearFit
from ....ik.markers.uncertainty import judge_observability
from ....io.text.settings import NonNegative, Switch, TableOr, setting, whole
from ....io.text.spreadsheets import write_csv
from ....report.page import Section
from ...formats.motion import degrees_factors, moments_table
from ...moments.net import JointMoments
from ...report.motion_sections import uncertainty_section
from ...report.page import Excerpt
from ...trial.results import Analysis
from ...trial.trial import Trial
from ...uncertainty.bands import BUDGET, LEFT_OUT, error_bands
from ...uncertainty.error_sources import PLACEMENT, ErrorSources
from ..settings import Settings
from .step import Outcome, Step

_OF_ANGLES_ALONE = (
    "The 95% bands are of the angles alone, and allow for markers, skin and scaling. The moments have none, "
    f"since the error of the estimated forces is not known for this trial. {LEFT_OUT}"
)


class BandSettings(Settings):
    bands: Switch = setting(True, "Give 95% error bands; on by default.", flag=bool)
    marker_noise: TableOr[dict[str, NonNegative], NonNegative] | None = setting(
        None, "In m on each axis: one number, or by marker.", unset="estimated"
    )
    marker_placement: NonNegative | None = setting(
        None, "In m on each axis.", unset="0.005; from video, up to 0.02; 0 after scaling"
    )
    segment_inertia: NonNegative = setting(ErrorSources.segment_inertia, "Relative, of masses and radii of gyration.")
    plate_gain: NonNegative = setting(ErrorSources.plate_gain, "Relative, of each load.")
    plate_position: NonNegative = setting(ErrorSources.plate_position, "In m on each horizontal axis.")
    skin: NonNegative = setting(ErrorSources.skin, "A factor on the usual motion of the skin.")
    joint_centres: NonNegative = setting(
        ErrorSources.joint_centres, "In m on each axis, unless the model is scaled here."
    )
    draws: Annotated[int, whole(2, 100_000)] | None = setting(
        None, "Of each error source.", unset="100, within the budget"
    )
    seed: Annotated[int, whole(0, 2**63 - 1)] = setting(0, "Of the draws.")
    band_budget: Annotated[int, whole(1, 10**12)] = setting(BUDGET, "The most frames times draws.")


class Bands(Step[BandSettings]):
    name, doing, Options = "bands", "Drawing the error bands", BandSettings
    outputs = ("coordinates_bands.csv", "moments_bands.csv")

    @property
    def is_wanted(self) -> bool:
        return self.settings.bands

    def run(self, trial: Trial, moments: JointMoments, analysis: Analysis) -> Outcome:
        settings = self.settings
        spread = analysis.scaled.spread if analysis.scaled else None
        if settings.marker_placement is None:  # The scaling's uncertainty holds that of markers on the skin.
            usual = PLACEMENT[trial.marker_set.kind] - PLACEMENT["markers"] * bool(spread)
            settings = settings.changed(marker_placement=usual)
        sizes = {
            source.name: getattr(settings, source.name) for source in fields(ErrorSources) if source.name != "scaling"
        }
        sources = ErrorSources(**sizes, scaling=spread)
        fitted = trial.model, trial.markers, trial.fit, moments, trial.forces or []
        bands = error_bands(
            *fitted, sources, draws=settings.draws, seed=settings.seed, budget=settings.band_budget, rows=trial.rows
        )
        if analysis.estimated_forces:
            findings = (replace(f, message=_OF_ANGLES_ALONE) if f.code == "bands" else f for f in bands.findings)
            bands = replace(bands, findings=tuple(findings))
        return Outcome(
            bands,
            bands.findings,
            bands.metrics(),
            {"draws": bands.draws, "marker_placement": settings.marker_placement},
        )

    def write(self, folder: Path, analysis: Analysis) -> None:
        """The edges of the bands, for the independent coordinates, in the frames that have any."""
        bands = analysis.results[self.name]
        model, time, tau = analysis.model, analysis.fit.time, analysis.moments.tau
        factors = dict(zip(model.all_coordinate_names, degrees_factors(model), strict=True))
        scale = np.array([factors[name] for name in model.coordinate_names])
        labels = {label.rpartition("_")[0]: label for label in moments_table(model, time[:1], tau[:1]).names}
        is_known = np.isfinite(bands.kept.angle).any(axis=1)
        rows, angle, moment = (part[is_known] for part in bands.kept)
        contents = (
            (model.coordinate_names, analysis.fit.q[rows] * scale, angle * scale),
            ([labels[name] for name in model.velocity_names], tau[rows], moment),
        )
        for file, (names, values, widths) in zip(self.outputs, contents, strict=True):
            edges = [
                (f"{name}_{edge}", values[:, n] + sign * widths[:, n])
                for n, name in enumerate(names)
                for edge, sign in (("low", -1), ("high", 1))
            ]
            write_csv(folder / file, [("time", time[rows]), *edges])

    def sections(self, analysis: Analysis, excerpt: Excerpt) -> list[Section]:
        return [uncertainty_section(analysis)]


class Observability(Step[BandSettings]):
    """What the bands would say of the angles that the markers barely show."""

    name, doing, Options = "bands", "Judging what the markers show", BandSettings

    @property
    def is_wanted(self) -> bool:
        return not self.settings.bands

    def run(self, trial: Trial, moments: JointMoments, analysis: Analysis) -> Outcome:
        frames = np.arange(len(trial.fit.time))[trial.rows]
        return Outcome(findings=judge_observability(LinearFit(trial.model, trial.markers, trial.fit), frames).findings)
