"""Joins the fit of a subject's shape to the document that each shape is read from."""

from collections.abc import Mapping

import numpy as np

from ...base.arrays import Floats
from ...base.errors import ModelError
from ...base.findings import Finding
from ...base.trial import MarkerData
from ...io.models.osim.draft import Draft
from ...io.models.osim.scaling import scale_lengths
from ...model.model import Model
from .checks import check_static, compare_trials, review_shape
from .fit import ShapeFit, fit_shape
from .frames import sample_frames


def fit_subject(
    draft: Draft,
    generic: Model,
    static: MarkerData | None,
    motions: list[MarkerData],
    weights: Mapping[str, float] | None,
    findings: list[Finding],
) -> tuple[ShapeFit, dict[str, float]]:
    """The fit, and each marker's RMS error in it."""
    if not generic.marker_names:
        raise ModelError("the model has no markers to scale it by", "Give a marker set.", path=draft.paths[0])
    generic.structure.require_bodies("scaling")
    sample, skeleton = sample_frames(generic, static, motions, weights), draft.skeleton()
    if sample.has_static:
        check_static(generic, sample)
        findings += compare_trials(generic, sample)

    def reshape(factors: Mapping[str, Floats], offsets: Mapping[str, Floats]) -> Model:
        return scale_lengths(skeleton, factors).with_markers_moved(offsets).model()

    fit = fit_shape(generic, reshape, sample, draft.fixed_markers())
    findings += [*sample.findings, *review_shape(generic, sample, fit)]
    columns = zip(sample.names, fit.errors.T, strict=True)
    return fit, {name: float(np.sqrt(np.nanmean(e**2))) for name, e in columns if not np.isnan(e).all()}
