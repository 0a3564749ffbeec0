"""A model whose muscles are calibrated on a person's trials."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...base.arrays import Floats
from ...base.errors import InputError, listing
from ...base.findings import Finding, info, warn
from ...base.trial import Table
from ...io.text.files import PathLike, as_path, protect_inputs, write_text
from ...model.forces.laws import MuscleLaw
from ...model.model import Model
from ..moments.net import JointMoments
from .calibration import Evidence, fit_parameters
from .channels import Channels
from .forces import load_problem
from .guidance import read_guidance
from .hill import FOLLOWERS


@dataclass(frozen=True, eq=False)
class CalibratedMuscles:
    """What `calibrate_muscles` found. These are the likeliest values under priors, and no measurement of strength.

    Attributes:
        model: With the new muscles.
        factors: By muscle, (3,): on its strength, its fibres' optimal length and its tendon's slack length.
        findings: What was guessed, repaired or doubted.
    """

    model: Model
    factors: dict[str, Floats]
    findings: tuple[Finding, ...]

    def write(self, path: PathLike, source: PathLike) -> None:
        """Write the .osim file `source`, which the model was read from, with the new muscles; never over it."""
        from ...io.models.osim.draft import read_osim_draft  # Here, so that other commands start sooner.
        from ...io.models.osim.muscle_factors import with_muscle_factors

        draft = read_osim_draft(as_path(source))
        protect_inputs([as_path(path)], draft.paths)
        if lacking := self.factors.keys() - set(draft.model().muscle_names):
            raise InputError(f"{Path(source).name} lacks {listing(sorted(lacking))}", "Give the model's own file.")
        write_text(as_path(path), with_muscle_factors(draft, self.factors).text())


def calibrate_muscles(
    model: Model,
    moments: JointMoments | Sequence[JointMoments],
    emg: Table | Sequence[Table | None] | None = None,
    *,
    emg_channels: Channels | None = None,
    emg_side: str | None = None,
    passive: bool = False,
    strength: float = 1.0,
) -> CalibratedMuscles:
    """Fit strengths, fibre lengths and tendon lengths, under priors, to the moments and the EMG of a person's trials.

    Args:
        model: Scaled to the person.
        moments: Of one trial or several.
        emg: Of each, if there is any.
        emg_channels: This and the rest as in `muscle_forces`, which should then be given the same.
        emg_side: See there.
        passive: See there.
        strength: See there.
    """
    trials = list(moments) if isinstance(moments, Sequence) else [moments]
    tables = list(emg) if isinstance(emg, Sequence) else [emg] * (len(trials) if emg is None else 1)
    if not trials or len(tables) != len(trials):
        raise InputError(f"there are {len(trials)} trials and EMG of {len(tables)}", "Give None for one without.")
    evidence: list[Evidence] = []
    findings: list[Finding] = []
    for trial, table in zip(trials, tables, strict=True):
        problem = load_problem(model, trial, True, passive, False, True, strength)
        shapes, _, found = read_guidance(problem, trial.time, table, emg_channels, emg_side)
        evidence += [Evidence(problem, shapes)] * len(problem.spread_rows(1))
        findings += found
    if not evidence:
        message = "No muscle is calibrated, since the moments of their joints are unknown."
        unchanged = {name: np.ones(3) for name in model.muscle_names}
        return CalibratedMuscles(model, unchanged, (*findings, warn("muscles_not_calibrated", message)))
    factors = dict(zip(model.muscle_names, fit_parameters(evidence).T, strict=True))
    description = model.structure.description
    forces = tuple(
        replace(force, law=partial(_times, force.law, factors[force.name])) if force.name in factors else force
        for force in description.forces
    )
    changes = sorted(factors, key=lambda name: -abs(np.log(factors[name][0])))[:5]
    message = (
        f"The muscles are calibrated on the moments of {len(evidence)} trial{'s' * (len(evidence) > 1)}, "
        f"{sum(part.shapes is not None for part in evidence) or 'none'} with EMG. Strength changes most in "
        f"{listing(f'{name} ({factors[name][0] - 1:+.0%})' for name in changes)}."
    )
    findings.append(info("muscles_calibrated", message))
    return CalibratedMuscles(Model(replace(description, forces=forces)), factors, tuple(dict.fromkeys(findings)))


def _times(read: Any, factors: Floats) -> MuscleLaw:
    law: MuscleLaw = read()
    return replace(law, **{name: getattr(law, name) * factors[n] for name, n in FOLLOWERS.items()})
