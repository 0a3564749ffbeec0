"""`jointwise demo gait`: writes a synthetic trial as a laboratory would have it, and analyses it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..base.trial import MarkerData, Table
from ..io.models.loading import read_model
from ..io.text.files import atomic_writer
from ..io.text.results_folder import ResultsFolder
from ..kinematics.poses import marker_positions
from ..model.model import Model
from ..numerics.averages import rms
from ..people.analyze.examination import Progress
from ..people.analyze.job import analyze
from ..people.analyze.steps.bands import Bands
from ..people.analyze.steps.clinical import Clinical
from ..people.formats.motion import coordinates_table, moments_table
from ..people.formats.storage import write_table
from ..people.formats.trc import write_trc
from ..people.report.tables import TABLES
from ..people.trial.results import Analysis
from .lower_body import lower_body_osim
from .walk import PERIOD, Truth, Walk

MARKER_RATE, FORCE_RATE, NOISE = 100, 1000, 0.001  # Hz, Hz, m
START, END = 0.0, 3 * PERIOD  # Of the analysis; the files run a little longer at each end.

STATIC, NO_MODEL = "synthetic_static.trc", "no-model"

_FORCE = """\
      <ExternalForce name="{side}">
        <applied_to_body>foot_{side}</applied_to_body>
        <force_identifier>{side}_force_v</force_identifier>
        <point_identifier>{side}_force_p</point_identifier>
        <torque_identifier>{side}_torque_</torque_identifier>
      </ExternalForce>
"""
_LOADS = f"""\
<?xml version="1.0" encoding="UTF-8" ?>
<OpenSimDocument Version="40000">
  <ExternalLoads name="synthetic_forces">
    <objects>
{_FORCE.format(side="r")}{_FORCE.format(side="l")}    </objects>
    <datafile>synthetic_forces.mot</datafile>
  </ExternalLoads>
</OpenSimDocument>
"""


@dataclass(frozen=True)
class DemoFiles:
    model: Path
    markers: Path
    forces: Path


@dataclass(frozen=True, eq=False)
class GaitDemo:
    files: DemoFiles
    analysis: Analysis
    angle_error: float  # rad, RMS over the joints, from the truth
    moment_error: float  # N m
    without_model: Analysis  # Of the same walk, with the built-in skeleton.
    knee_error: float  # degrees, RMS: of its knee flexion, from the truth


def write_gait_trial(folder: Path) -> tuple[DemoFiles, Walk]:
    """Write the model, markers and forces, and the true angles and moments."""
    files = DemoFiles(folder / "lower_body.osim", folder / "synthetic_walk.trc", folder / "synthetic_forces.xml")
    for path, text in ((files.model, lower_body_osim()), (files.forces, _LOADS)):
        with atomic_writer(path) as stream:
            stream.write(text)
    model = read_model(files.model)
    walk = Walk(model)
    time, force_time = (
        np.arange(round((START - 0.4) * rate), round((END + 0.4) * rate) + 1) / rate
        for rate in (MARKER_RATE, FORCE_RATE)
    )
    write_trc(files.markers, walk.markers(time, NOISE))
    write_table(folder / "synthetic_forces.mot", _force_table(force_time, walk.at(force_time)))
    write_trc(folder / STATIC, _standing(model))
    truth = walk.at(time)
    write_table(folder / "true_coordinates.mot", coordinates_table(model, time, truth.q))
    write_table(folder / "true_moments.sto", moments_table(model, time, truth.tau))
    return files, walk


def _standing(model: Model) -> MarkerData:
    points = marker_positions(model, model.default_q)
    noise = np.random.default_rng(1).normal(0, NOISE, (MARKER_RATE // 2, *points.shape))
    return MarkerData(
        np.arange(len(noise)) / MARKER_RATE, model.marker_names, points - [0, points[:, 1].min() - 0.03, 0] + noise
    )


def _force_table(time: np.ndarray, truth: Truth) -> Table:
    labels = [f"{side}_{part}{axis}" for side in "rl" for part in ("force_v", "force_p", "torque_") for axis in "xyz"]
    return Table(
        time,
        labels,
        np.hstack([np.asarray(part) for load in truth.loads for part in (load.force, load.point, load.torque)]),
        False,
    )


def run_gait_demo(out: Path, progress: Progress | None = None, overwrite: bool = False) -> GaitDemo:
    ResultsFolder(out, ("report.html", "summary.json", *TABLES, *Bands.outputs, *Clinical.outputs), overwrite=overwrite)
    with ResultsFolder(out / "inputs", (), overwrite=overwrite, is_run=False).writing() as draft:
        drafted, walk = write_gait_trial(draft)
    files = DemoFiles(*(out / "inputs" / path.name for path in vars(drafted).values()))
    analysis = analyze(
        files.model,
        files.markers,
        out=out,
        forces=files.forces,
        start=START,
        end=END,
        progress=progress,
        overwrite=overwrite,
    )
    truth, model = walk.at(analysis.fit.time), analysis.model
    joints = [name not in model.structure.angles.root for name in model.coordinate_names]
    errors = (analysis.fit.q - truth.q, analysis.moments.tau - truth.tau)
    angle_error, moment_error = (float(np.sqrt(np.mean(error[:, joints] ** 2))) for error in errors)
    options = {
        "forces": files.forces.with_suffix(".mot"),
        "static": files.markers.with_name(STATIC),
        "start": START,
        "end": END,
    }
    plain = analyze(files.markers, out=out / NO_MODEL, progress=progress, overwrite=overwrite, **options)  # type: ignore[arg-type]
    knee = (
        plain.fit.q[:, plain.model.coordinate_names.index("knee_flexion_r")]
        - truth.q[:, model.coordinate_names.index("knee_flexion_r")]
    )
    return GaitDemo(files, analysis, angle_error, moment_error, plain, float(np.degrees(rms(knee))))
