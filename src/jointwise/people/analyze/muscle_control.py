"""Optimal control as a step of `analyze`: its settings, and the tables that it leaves."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...base.errors import InputError, JointwiseError
from ...base.findings import Finding, warn
from ...base.trial import Table
from ...io.text import setting_checks as checks
from ..control.objective import WEIGHTS, ControlObjective
from ..formats.motion import coordinates_table

if TYPE_CHECKING:
    from ...model.model import Model
    from ..control.result import MuscleControl
    from ..moments.net import JointMoments
    from ..reduction.fit import Guide

CONTROL_TABLES = tuple(
    f"control/{name}"
    for name in ("excitations.sto", "activations.sto", "muscle_forces.sto", "reserves.sto", "coordinates.mot")
)
_LONGEST = {"prescribed": 10.0, "free": 1.5}  # s


def _names(name: str, value: Any) -> list[str]:
    return checks.array(checks.text)(name, [value] if isinstance(value, str) else value)


_KEYS = checks.record(
    {},
    {
        "motion": checks.choice(*_LONGEST),
        **dict.fromkeys(WEIGHTS, checks.number(0)),
        "joints": _names,
        "emg_file": checks.path,
        "emg_channels": checks.table(_names),
        "emg_normalized": checks.flag,
        "longest": checks.number(0.2),
    },
)


def _control_setting(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise checks.refuse(name, value, f'a table, such as [{name}] with motion = "free"')
    options: dict[str, Any] = _KEYS(name, value)
    _objective(options)
    return options


CONTROL_SETTING: checks.Check = _control_setting


def control_trial(
    model: "Model",
    moments: "JointMoments",
    options: Mapping[str, Any] | None,
    *,
    trial: Path,
    subject: str | None,
    guide: Callable[[], "Guide"],
    rows: slice,
    passive: bool = False,
    strength: float = 1.0,
) -> tuple["MuscleControl | None", tuple[Finding, ...]]:
    """Solve for `moments`, which are `rows` of the guide's frames; or say why that cannot be done."""
    from ..control.emg import muscle_envelopes  # Here, so that reading the settings stays quick.
    from ..control.optimal import solve_control, usable_frames
    from ..formats.emg import read_emg

    given = {key: value for key, value in (options or {}).items() if value is not None}
    objective, motion = _objective(given), given.get("motion", "prescribed")
    try:
        usable, findings = usable_frames(model, moments, given.get("longest", _LONGEST[motion]))
    except JointwiseError as error:
        return None, (warn("control_not_solved", f"There are no excitations: {error.cause}. {error.remedy}".rstrip()),)
    envelopes = None
    if objective.emg or "emg_file" in given or "emg_channels" in given:
        if "emg_file" not in given and trial.suffix.lower() != ".c3d":
            raise InputError("optimal control is to use EMG, and the trial is no C3D file", "Name it in emg_file.")
        emg = read_emg(given.get("emg_file", trial), subject)
        envelopes = muscle_envelopes(
            model, emg, moments.time, given.get("emg_channels"), given.get("emg_normalized", False)
        )
    followed = guide() if motion == "free" else None
    control = solve_control(model, moments, usable, objective, envelopes, followed, rows.start or 0, passive, strength)
    control = replace(control, findings=(*control.findings, *findings))
    return control, control.findings


def control_tables(control: "MuscleControl") -> dict[str, tuple[str, Table]]:
    """The title and the table for each of CONTROL_TABLES."""
    time, names = control.time, (*control.residual_names, *control.coordinate_names)
    labels = [f"{name}_{'residual' if name in control.residual_names else 'reserve'}" for name in names]
    others = control.other[:, [control.model.velocity_names.index(name) for name in names]]
    tables = (
        ("Excitations", Table(time, control.names, control.excitations)),
        ("Activations", Table(time, control.names, control.activations)),
        ("Muscle forces", Table(time, control.names, control.forces)),
        ("Residuals and reserves", Table(time, labels, others)),
        ("Coordinates", coordinates_table(control.model, time, control.q)),
    )
    return dict(zip(CONTROL_TABLES, tables, strict=True))


def _objective(options: Mapping[str, Any]) -> ControlObjective:
    return ControlObjective(**{key: options[key] for key in (*WEIGHTS, "joints") if options.get(key) is not None})
