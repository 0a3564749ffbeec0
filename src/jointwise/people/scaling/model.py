"""From a generic OpenSim model and a subject's markers to that subject's model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...base.arrays import Floats
from ...base.errors import InputError
from ...base.findings import Finding, info, warn
from ...base.trial import MarkerData
from ...io.text.files import PathLike, as_path, atomic_writer, protect_inputs
from ...model.model import Model
from ...model.stretching import stretched_inertia
from ..lab.subject_mass import check_mass, mass_at_same_density
from .errors import ScalingErrors

if TYPE_CHECKING:
    from ...io.models.osim.draft import Draft


@dataclass(frozen=True, eq=False)
class ScaledModel:
    """A subject's model. Read `findings` before using it.

    Attributes:
        model: The subject's.
        text: The same model as an .osim file, with everything that the original had.
        factors: By body: (3,), along its x, y and z.
        marker_moves: By marker: (3,), m, in its body's axes, beyond what scaling moved it.
        marker_errors: By marker: m, RMS over the frames of the fit.
        findings: Of the scaling; `model.findings` are those of the model.
        paths: The files that were read.
        spread: The fit's own uncertainty, if there was one; for `ErrorSources.scaling`.
    """

    model: Model
    text: str
    factors: dict[str, Floats]
    marker_moves: dict[str, Floats]
    marker_errors: dict[str, float]
    findings: tuple[Finding, ...]
    paths: tuple[Path, ...]
    spread: ScalingErrors | None = field(default=None, repr=False)

    def write(self, path: PathLike) -> None:
        """Write the .osim file, whole or not at all, and never over a file that it was made from."""
        protect_inputs([as_path(path)], filter(Path.exists, self.paths))
        with atomic_writer(as_path(path)) as stream:
            stream.write(self.text)


def scale_model(
    model: PathLike,
    static: MarkerData | None = None,
    motions: MarkerData | Iterable[MarkerData] = (),
    *,
    mass: float | None = None,
    marker_set: PathLike | None = None,
    weights: Mapping[str, float] | None = None,
) -> ScaledModel:
    """Fit a model's segment sizes and marker positions to a subject. Without trials, only set mass and markers.

    Args:
        model: The generic .osim file.
        static: The subject standing still, roughly in the model's default pose. All trials are in the model's axes.
        motions: Trials with the markers in the same places. They locate the joint centres.
        mass: kg; met exactly, and shared out as in the model. By default it follows the fitted volume.
        marker_set: An OpenSim marker-set file; its markers are added, or replace the model's of the same name.
        weights: As in `fit_markers`. Markers without one do not affect the fit, and are placed afterwards.

    Raises:
        InputError: The trials lack the markers that are needed, or the mass is impossible.
    """
    from ...io.models.osim.draft import read_osim_draft  # Here, so that commands which do not scale start sooner.

    trials = list(motions) if isinstance(motions, Iterable) else [motions]
    for trial in trials if static is None else [static, *trials]:
        if not isinstance(trial, MarkerData):
            raise InputError(f"a trial is a {type(trial).__name__}", "Pass jointwise.MarkerData, as from read_markers.")
    if isinstance(model, Model):
        raise InputError("scaling needs the model's file, not a loaded Model", "Pass the path of the .osim file.")
    draft = read_osim_draft(as_path(model))
    draft = draft if marker_set is None else draft.with_marker_set(as_path(marker_set))
    return scale_subject(draft, static, trials, mass, weights)


def scale_subject(
    draft: "Draft",
    static: MarkerData | None,
    trials: list[MarkerData],
    mass: float | None,
    weights: Mapping[str, float] | None = None,
) -> ScaledModel:
    from ...io.models.osim.scaling import scale_draft
    from .subject import fit_subject

    generic = draft.model()
    factors = {name: np.ones(3) for name in generic.body_names}
    moves: dict[str, Floats] = {}
    errors: dict[str, float] = {}
    findings: list[Finding] = []
    spread = None
    if is_fitted := static is not None or bool(trials):
        fit, errors = fit_subject(draft, generic, static, trials, weights, findings)
        factors, moves, spread = fit.factors, fit.offsets, fit.spread
    elif any(finding.code == "marker_set" and finding.value for finding in draft.findings):
        message = (
            "The marker set replaces markers of the model, and nothing is fitted afterwards. If the model is "
            "already scaled, this undoes their placement."
        )
        findings.append(warn("markers_replaced", message))

    expected = mass_at_same_density(generic, factors)
    if mass is not None:
        findings += check_mass(mass, expected)
    elif is_fitted and expected:
        mass = expected
        message = (
            f"No mass is given, so it is estimated from the subject's size as {mass:.1f} kg. Moments depend on it."
        )
        findings.append(warn("mass_estimated", message, mass, "kg"))
    if mass is not None and not is_fitted:
        message = f"All masses and inertias are scaled from a total of {expected:.4g} kg to {mass:g} kg; no length is."
        findings.append(info("mass_set", message, mass, "kg"))
    draft = scale_draft(draft, factors, mass, inertia_rule=stretched_inertia, as_opensim=False).with_markers_moved(
        moves
    )
    return ScaledModel(
        draft.model(), draft.text(), factors, moves, errors, (*draft.findings, *findings), draft.paths, spread
    )
