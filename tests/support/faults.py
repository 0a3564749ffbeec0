"""Trials with faults planted in them."""

from dataclasses import dataclass, replace

import numpy as np

import jointwise as jw
from jointwise import diagnose
from jointwise.people.analyze.examination import examine
from jointwise.people.analyze.job import AnalysisJob
from jointwise.people.analyze.subject import scale_for_trial
from jointwise.people.opensim.setups import read_setup

WALKS = {
    "gait2354_walk": "subject01_walk1_grf.xml",
    "rajagopal_walk": "grf_walk.xml",
    "c3d_walk": "setup_grf.xml",
    "gait10dof_walk": "subject01_walk1_grf.xml",
}
MOVEMENTS = {
    "run2": ("running/generic.osim", {"scale": True, "mass": 80.47}),
    "run5": ("running/generic.osim", {"scale": True, "mass": 80.47}),
    "squats": ("tasks/scaled.osim", {}),
}


@dataclass(frozen=True)
class Trial:
    model: jw.Model
    markers: jw.MarkerData
    forces: tuple
    weights: dict | None = None
    estimator: jw.Estimator | None = None

    def fit(self):
        return jw.fit_markers(self.model, self.markers, self.weights, estimator=self.estimator)

    def diagnose(self, **options):
        return diagnose(self.model, self.markers, self.fit(), self.forces, weights=self.weights, **options)

    def late(self, delay):
        """The force file keeps its times, and its values move; its first or last row is repeated."""

        def shifted(force):
            rows = np.arange(len(force.time)) - round(delay / np.diff(force.time).mean())
            rows = np.clip(rows, 0, len(rows) - 1)
            return replace(force, force=force.force[rows], torque=force.torque[rows], point=force.point[rows])

        return replace(self, forces=tuple(map(shifted, self.forces)))

    def restamped(self, delay):
        return replace(self, forces=tuple(replace(force, time=force.time + delay) for force in self.forces))

    def marker_moved(self, name, offset):
        """On the model, which is as if it had been put on the subject the other way."""
        markers = self.model.structure.description.markers
        moved = (replace(m, location=tuple(np.add(m.location, offset))) if m.name == name else m for m in markers)
        return self.with_model(markers=tuple(moved))

    def plates_moved(self, offset, which=(0, 1)):
        forces = (replace(f, point=f.point + offset) if n in which else f for n, f in enumerate(self.forces))
        return replace(self, forces=tuple(forces))

    def feet_exchanged(self):
        first, second = self.forces
        return replace(self, forces=(replace(first, body=second.body), replace(second, body=first.body)))

    def with_model(self, **changes):
        return replace(self, model=jw.Model(replace(self.model.structure.description, **changes)))

    def heavier(self, ratio):
        bodies = self.model.structure.description.bodies
        return self.with_model(bodies=tuple(replace(b, mass=b.mass * ratio, inertia=b.inertia * ratio) for b in bodies))

    def with_positions(self, positions):
        return replace(self, markers=jw.MarkerData(self.markers.time, self.markers.names, positions))

    def swapped(self, pair, start, frames=20):
        positions, columns = self.markers.positions.copy(), [self.markers.names.index(name) for name in pair]
        positions[start : start + frames, columns] = positions[start : start + frames, columns[::-1]]
        return self.with_positions(positions)

    def displaced(self, name, offset, start, frames=10):
        positions = self.markers.positions.copy()
        positions[start : start + frames, self.markers.names.index(name)] += offset
        return self.with_positions(positions)


def read_trial(model, markers, forces):
    return Trial(jw.load_model(model), jw.read_markers(markers), jw.read_external_loads(forces).forces)


def shared_walk(folder):
    """The trial, and the marker weights of its setup."""
    setup = read_setup(folder / "setup_ik.xml")
    trial = read_trial(setup.model, setup.markers, folder / WALKS[folder.name])
    return trial, {name: weight for name, weight in setup.weights.items() if name in trial.markers.names}


def shared_movement(people, name):
    """Running or squats, as `analyze` scales the model and gives the plates to the feet."""
    model, options = MOVEMENTS[name]
    trial = people / model.split("/")[0] / f"{name}.trc"
    job = AnalysisJob(people / model, trial, None, {"forces": trial.with_name(f"{name}_grf.mot"), **options})
    model = scale_for_trial(job.inputs, job.settings)[0].model if options else job.inputs.model
    found = examine(model, job.inputs, job.settings, lambda step: None)[0]
    return Trial(found.model, found.markers, tuple(found.forces))


def warnings_of(diagnosis):
    return {finding.code for finding in diagnosis.findings if finding.severity == "warn"}


def spans(diagnosis, kind):
    """The `marker_swaps` or `marker_outliers`, as a set of (markers, first frame, last frame)."""
    return {(frozenset(f["markers"]), f["first_frame"], f["last_frame"]) for f in diagnosis.metrics[kind]}
