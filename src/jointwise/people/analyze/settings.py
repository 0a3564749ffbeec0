"""The settings of `analyze`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from ...base.context import blaming
from ...base.errors import InputError, suggestion
from ...ik.markers.estimator import LOSSES, Estimator
from ...ik.markers.result import CoordinateTask
from ...io.text.config import read_config
from ...io.text.files import PathLike, as_path
from ...io.text.setting_checks import (
    Check,
    array,
    choice,
    flag,
    given_values,
    number,
    path,
    record,
    table,
    text,
    weight,
    whole,
)
from ...numerics.signals.smoothing import SMOOTHERS
from ..diagnosis import CORRECTABLE
from ..forward.check import LONGEST
from ..lab.axes import AXES
from ..moments.net import DEFAULT_THRESHOLD
from ..uncertainty.bands import BUDGET
from ..uncertainty.error_sources import ErrorSources
from .muscle_control import CONTROL_SETTING

_PLAIN, _ROBUST = Estimator(), Estimator.robust()
_POSITIVE = number(0, above=True)


def _setting(default: Any, check: Check) -> Any:
    return field(default=default, metadata={"check": check})


def _up(name: str, value: Any) -> str:
    return choice(*AXES)(name, value.removeprefix("+") if isinstance(value, str) else value)


def _covariance(name: str, value: Any) -> dict[str, Any]:
    entry = record({"markers": array(text), "matrix": array(array(number()))}, {})(name, value)
    if len({len(row) for row in entry["matrix"]}) != 1:
        raise InputError(f"the rows of {name}.matrix differ in length")
    return entry


def _noise(name: str, value: Any) -> float | dict[str, float]:
    return table(weight)(name, value) if isinstance(value, Mapping) else number(0)(name, value)


def _corrections(name: str, value: Any) -> list[str]:
    listed = [value] if isinstance(value, str) else array(text)(name, value)
    codes = [code.strip().casefold() for entry in listed for code in entry.split(",")]
    for code in set(codes) - {"all", *CORRECTABLE}:
        raise InputError(f"there is no correction for {code!r}", suggestion(code, ["all", *CORRECTABLE]))
    return [code for code in CORRECTABLE if code in codes or "all" in codes]


def _control(name: str, value: Any) -> dict[str, Any]:
    options: dict[str, Any] = CONTROL_SETTING(name, value)
    if options.pop("emg_file"):  # Among the other paths, it can be relative and can be a study's pattern.
        raise InputError(f"emg_file is no key of {name}", f"Put it above [{name}], with the other settings.")
    return options


@dataclass(frozen=True)
class Settings:
    """None leaves a choice to the data. docs/analyze.md describes each."""

    start: float | None = _setting(None, number())
    end: float | None = _setting(None, number())
    subject: str | None = _setting(None, text)
    up: str | None = _setting(None, _up)

    static: str | None = _setting(None, path)
    markers: str | None = _setting(None, path)
    mass: float | None = _setting(None, number())
    scale: bool | None = _setting(None, flag)

    weights: dict[str, float] | None = _setting(None, table(weight))
    coordinate_tasks: dict[str, Any] | None = _setting(None, table(record({"weight": number(0)}, {"target": number()})))
    free_heading: bool = _setting(True, flag)
    robust: bool = _setting(False, flag)
    loss: str | None = _setting(None, choice(*LOSSES))
    loss_scale: float = _setting(_PLAIN.loss_scale, _POSITIVE)
    marker_sigma: float = _setting(_PLAIN.marker_sigma, _POSITIVE)
    covariance: list[dict[str, Any]] | None = _setting(None, array(_covariance))
    limit_sigma: float | None = _setting(None, _POSITIVE)
    priors: dict[str, Any] | None = _setting(None, table(record({"sigma": _POSITIVE}, {"mean": number()})))
    acceleration_sigma: float | None = _setting(None, _POSITIVE)
    longest_gap: float = _setting(_PLAIN.longest_gap, _POSITIVE)
    orientations: str | None = _setting(None, path)
    orientation_sigma: float = _setting(_PLAIN.orientation_sigma, _POSITIVE)
    tracking: str | None = _setting(None, path)
    tracking_sigma: float = _setting(0.05, _POSITIVE)

    forces: str | None = _setting(None, path)
    force_delay: float = _setting(0.0, number())
    force_threshold: float = _setting(DEFAULT_THRESHOLD, _POSITIVE)
    point_unit: str | None = _setting(None, choice("m", "mm"))
    torque_unit: str | None = _setting(None, choice("Nm", "Nmm"))
    remove_baselines: bool = _setting(True, flag)
    plates: dict[str, str] | None = _setting(None, table(text))
    estimate_forces: bool = _setting(False, flag)
    assume_no_contact: bool = _setting(False, flag)
    cutoff: float | None = _setting(None, _POSITIVE)
    smoothing: str = _setting("butterworth", choice(*SMOOTHERS))

    bands: bool = _setting(True, flag)
    marker_noise: float | dict[str, float] | None = _setting(None, _noise)
    marker_placement: float = _setting(ErrorSources.marker_placement, number(0))
    segment_inertia: float = _setting(ErrorSources.segment_inertia, number(0))
    plate_gain: float = _setting(ErrorSources.plate_gain, number(0))
    plate_position: float = _setting(ErrorSources.plate_position, number(0))
    draws: int | None = _setting(None, whole(2, 100_000))
    seed: int = _setting(0, whole(0, 2**63 - 1))
    band_budget: int = _setting(BUDGET, whole(1, 10**12))

    correct: Sequence[str] = _setting((), _corrections)
    reduce_residuals: bool = _setting(False, flag)

    muscles: bool | None = _setting(None, flag)
    muscle_exponent: float = _setting(2.0, number(1))
    muscle_physiology: bool = _setting(True, flag)
    passive_muscle_force: bool = _setting(False, flag)
    elastic_tendon: bool = _setting(False, flag)
    muscle_strength: float = _setting(1.0, _POSITIVE)
    control: dict[str, Any] | None = _setting(None, _control)
    emg_file: str | None = _setting(None, path)
    forward_check: bool | None = _setting(None, flag)
    forward_longest: float = _setting(LONGEST, number(0.1))

    @property
    def wants_control(self) -> bool:
        return self.muscles is not False and (self.control is not None or self.emg_file is not None)

    def tasks(self) -> list[CoordinateTask]:
        return [CoordinateTask(n, task["target"], task["weight"]) for n, task in (self.coordinate_tasks or {}).items()]

    def error_sources(self) -> ErrorSources:
        return ErrorSources(**{source.name: getattr(self, source.name) for source in fields(ErrorSources)})

    def estimator(self) -> Estimator:
        preset = _ROBUST if self.robust else _PLAIN
        return Estimator(
            loss=self.loss or preset.loss,  # type: ignore[arg-type]
            loss_scale=self.loss_scale,
            marker_sigma=self.marker_sigma,
            covariance={tuple(entry["markers"]): np.array(entry["matrix"]) for entry in self.covariance or ()},
            limit_sigma=self.limit_sigma,
            priors={name: (prior["mean"], prior["sigma"]) for name, prior in (self.priors or {}).items()},
            orientation_sigma=self.orientation_sigma,
            acceleration_sigma=self.acceleration_sigma or preset.acceleration_sigma,
            longest_gap=self.longest_gap,
        )

    def as_recorded(self, **chosen: Any) -> dict[str, Any]:
        """For summary.json: with the choices that the run made, and with paths that hold from any folder."""
        estimator, values = self.estimator(), asdict(self)
        paths = {key: str(Path(values[key]).absolute()) for key in PATHS if values[key]}
        presets = {"loss": estimator.loss, "acceleration_sigma": estimator.acceleration_sigma}
        return values | paths | presets | {"correct": list(self.correct)} | chosen


_CHECKS = {setting.name: setting.metadata["check"] for setting in fields(Settings)}
PATHS = [name for name, check in _CHECKS.items() if check is path]


def gather_settings(
    config: PathLike | Mapping[str, Any] | None, overrides: Mapping[str, Any]
) -> tuple[Settings, Path | None]:
    """The config's settings, with `overrides` on top; and the file that was read, if any."""
    if config is None or isinstance(config, Mapping):
        return Settings(**given_values(config or {}, _CHECKS) | given_values(overrides, _CHECKS)), None
    file = as_path(config)
    with blaming(file):
        stored = given_values(read_config(file), _CHECKS)
    stored.update({key: str(file.parent / stored[key]) for key in PATHS if key in stored})
    return Settings(**stored | given_values(overrides, _CHECKS)), file
