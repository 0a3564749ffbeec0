"""The settings of `analyze` that make a `Trial`. Each step declares its own beside it."""

from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, model_validator

from ...base.errors import InputError, suggestion
from ...ik.markers.estimator import LOSSES, Estimator
from ...ik.markers.result import CoordinateTask
from ...io.text.settings import (
    File,
    Name,
    NonNegative,
    Number,
    OneOrMore,
    Positive,
    Refusal,
    Switch,
    Table,
    choice,
    refuse,
    setting,
    whole,
)
from ...numerics.signals.smoothing import SMOOTHERS
from ..diagnosis import CORRECTABLE
from ..lab.axes import AXES
from ..landmarks.sites import SITES
from ..moments.net import DEFAULT_THRESHOLD

_PLAIN, _ROBUST = Estimator(), Estimator.robust()
# A rigid trunk and head fit their markers half as well as the legs do, and would tilt the pelvis to make up for it.
UPPER_BODY_WEIGHT = 0.25
_FILE, _SECONDS = (Path, "FILE"), (float, "S")


def _corrections(listed: list[str]) -> list[str]:
    codes = [code.strip().casefold() for entry in listed for code in entry.split(",")]
    for code in set(codes) - {"all", *CORRECTABLE}:
        raise InputError(f"there is no correction for {code!r}", suggestion(code, ["all", *CORRECTABLE]))
    return [code for code in CORRECTABLE if code in codes or "all" in codes]


def _quarter_turns(degrees: int) -> int:
    if degrees % 90:
        raise refuse(degrees, "0, 90, 180 or 270")
    return degrees


def _site(name: str) -> str:
    plain = "_".join(name.casefold().replace("-", " ").split())
    if plain != "ignore" and plain not in SITES:
        raise InputError(
            f"the setting `labels` has the site {name!r}, which is unknown", suggestion(plain, ["ignore", *SITES])
        )
    return plain


def _in_metres(size: float) -> float:
    if size > 3:
        raise refuse(f"{size:g}", "it in metres")
    return size


_Size = Annotated[Positive, AfterValidator(_in_metres)]


class Target(Table):
    weight: NonNegative = setting(..., "Beside the markers' weights.")
    target: Number | None = setting(None, "In rad or m.", unset="the coordinate's default")


class Prior(Table):
    sigma: Positive = setting(..., "In rad or m.")
    mean: Number | None = setting(None, "In rad or m.", unset="the coordinate's default")


class Covariance(Table):
    markers: list[Name] = setting(..., "A cluster, which may span bodies.")
    matrix: list[list[Number]] = setting(..., "In m², in the model's world axes.")

    @model_validator(mode="after")
    def _is_rectangular(self) -> Self:
        if len({len(row) for row in self.matrix}) != 1:
            raise Refusal("has a matrix whose rows differ in length", "Give a square one.")
        return self


class Settings(Table):
    start: Number | None = setting(None, "The first time to report, in s.", flag=_SECONDS, unset="the trial's")
    end: Number | None = setting(None, "The last time to report, in s.", flag=_SECONDS, unset="the trial's")
    subject: Name | None = setting(None, "The prefix of the labels to keep, if a file has several.", flag=(str, "NAME"))
    up: Annotated[str, choice(*AXES)] | None = setting(
        None, "The laboratory's up axis, such as `z` or `-y`.", flag=(str, "AXIS"), unset="from the data"
    )
    heading: Annotated[int, whole(0, 270), AfterValidator(_quarter_turns)] | None = setting(
        None, "Turns the data about the vertical: 0, 90, 180 or 270 degrees.", unset="to face as the model does"
    )

    static: File | None = setting(None, "A standing trial, to calibrate the skeleton or scale the model.", flag=_FILE)
    markers: File | None = setting(None, "An OpenSim marker set.", flag=_FILE, unset="the model's")
    mass: Number | None = setting(
        None,
        "The subject's, in kg. In scaling, the default is the static weight, the file's record, or an estimate.",
        flag=(float, "KG"),
        unset="the model's",
    )
    scale: Switch | None = setting(None, "Scale the model on the trials.", unset="if there is a `static`")

    labels: dict[str, Annotated[str, AfterValidator(_site)]] | None = setting(
        None, "By label, its site on the body, or `ignore`.", unset="from the marker set"
    )
    height: _Size | None = setting(None, "The subject's, in m.", flag=(float, "M"), unset="the file's, or by the legs")
    leg_length: _Size | None = setting(None, "From iliac spine to ankle, in m.", unset="the file's, or by the markers")
    knee_width: _Size | None = setting(None, "In m, if there is no medial marker.", unset="the file's, or by the leg")
    ankle_width: _Size | None = setting(None, "Likewise.", unset="the file's, or by the leg")
    marker_diameter: _Size | None = setting(None, "In m.", unset="the file's, or 0.014")
    fit_knee_axes: Switch = setting(True, "Without medial markers, turn the knees' axes to suit the motion.")
    feet_flat: Switch | None = setting(
        None, "The soles are level in the static trial.", unset="unless a heel is raised"
    )

    weights: dict[str, NonNegative] | None = setting(None, "By marker. Only those named are used.", unset="1 for all")
    upper_body_weight: Positive | None = setting(
        None,
        "Of the trunk's markers, without `weights`; those beyond it get its cube.",
        unset="1/4 after scaling, else 1",
    )
    coordinate_tasks: dict[str, Target] | None = setting(None, "Targets for single coordinates, by name.")
    free_heading: Switch = setting(True, "Ignore the limits on the root's travel, and its turn about the vertical.")
    widen_ranges: Switch = setting(True, "Let a joint go past a limit that it reaches: 20 degrees in a leg, else 45.")
    robust: Switch = setting(
        False, "Withstand swapped and spiked markers. Starts from `Estimator.robust()`.", flag=bool
    )
    loss: Annotated[str, choice(*LOSSES)] | None = setting(None, "`squared`, `huber` or `cauchy`.", unset="by `robust`")
    loss_scale: Positive = setting(_PLAIN.loss_scale, "Where a robust loss sets in, in m.")
    marker_sigma: Positive = setting(_PLAIN.marker_sigma, "The markers' noise, in m, which weighs them against priors.")
    covariance: list[Covariance] | None = setting(None, "Of the markers' errors.")
    limit_sigma: Positive | None = setting(None, "Makes the joint limits soft, in rad or m.")
    priors: dict[str, Prior] | None = setting(None, "By coordinate.")
    acceleration_sigma: Positive | None = setting(None, "Fits the whole trial at once, in rad/s².", unset="by `robust`")
    longest_gap: Positive = setting(_PLAIN.longest_gap, "That a whole-trial fit bridges, in s.")
    orientations: File | None = setting(None, "An OpenSense quaternion table, in the markers' axes and on their clock.")
    orientation_sigma: Positive | None = setting(None, "The sensors' error, in rad.", unset="2°; 4° without markers")
    base_sensor: Name | None = setting(None, "The sensor that gives the heading.", unset="the root's")
    heading_axis: Annotated[str, choice(*AXES)] | None = setting(
        None, "Its axis that points forwards in the static trial.", unset="from the motion"
    )
    tracking: File | None = setting(None, "A motion file to stay close to.")
    tracking_sigma: Positive = setting(0.05, "How close, in rad or m.")

    forces: File | None = setting(
        None, "An external-loads XML, a force table or another C3D.", flag=_FILE, unset="the trial's plates"
    )
    force_delay: Number = setting(0.0, "How much later the forces' clock is than the markers', in s.")
    force_threshold: Positive = setting(DEFAULT_THRESHOLD, "Below it a plate counts as unloaded, in N.")
    point_unit: Annotated[str, choice("m", "mm")] | None = setting(
        None, "`m` or `mm`.", unset="inferred; `m` with an XML"
    )
    torque_unit: Annotated[str, choice("Nm", "Nmm")] | None = setting(
        None, "`Nm` or `Nmm`.", unset="inferred; `Nm` with an XML"
    )
    feet: OneOrMore[Name] | None = setting(None, "The first body of each foot.", unset="the limbs that end lowest")
    remove_baselines: Switch = setting(True, "Subtract what an unloaded plate reads.")
    plates: dict[str, Name] | None = setting(None, "By plate or contact, its body or `ignore`.", unset="from the data")
    estimate_forces: Switch = setting(False, "Estimate the ground forces, for a trial without plates.", flag=bool)
    assume_no_contact: Switch = setting(False, "Nothing but the given forces touches the subject.")
    cutoff: Positive | None = setting(
        None, "Of the filter for motion and forces, in Hz.", flag=(float, "HZ"), unset="from the data"
    )
    smoothing: Annotated[str, choice(*SMOOTHERS)] = setting(
        "butterworth", "`butterworth` or `spline`.", flag=(str, "KIND")
    )
    correct: Annotated[OneOrMore[Name], AfterValidator(_corrections)] = setting(
        [], "Correct a diagnosed fault, such as `force_time_offset`; or `all`.", flag=(list[str], "CODE")
    )

    def tasks(self) -> list[CoordinateTask]:
        return [CoordinateTask(name, task.target, task.weight) for name, task in (self.coordinate_tasks or {}).items()]

    def estimator(self) -> Estimator:
        preset = _ROBUST if self.robust else _PLAIN
        return Estimator(
            loss=self.loss or preset.loss,  # type: ignore[arg-type]
            loss_scale=self.loss_scale,
            marker_sigma=self.marker_sigma,
            covariance={tuple(entry.markers): np.array(entry.matrix) for entry in self.covariance or ()},
            limit_sigma=self.limit_sigma,
            priors={name: (prior.mean, prior.sigma) for name, prior in (self.priors or {}).items()},
            orientation_sigma=self.orientation_sigma or preset.orientation_sigma,
            acceleration_sigma=self.acceleration_sigma or preset.acceleration_sigma,
            longest_gap=self.longest_gap,
        )
