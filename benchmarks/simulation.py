"""The forward check and the feedback check, in CPU time on one core. Needs ../shared/data."""

import os

os.environ.update(JOINTWISE_THREADS="1", OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

import time
import warnings

import numpy as np
from common import OPENSIM_CASES, duration, example_robot, print_row

import jointwise as jw
from jointwise.people.opensim.setups import read_setup

TARGET = 10.0  # s, for one second of Rajagopal


def timed(job, *arguments, **options):
    start = time.process_time()
    return job(*arguments, **options), time.process_time() - start


def forward(case):
    ik, dynamics = (read_setup(OPENSIM_CASES / case / f"setup_{tool}.xml") for tool in ("ik", "id"))
    markers, forces = jw.read_markers(ik.markers), jw.read_external_loads(dynamics.loads)
    reduction = jw.reduce_residuals(jw.load_model(ik.model), markers, forces)
    model, moments = reduction.model, jw.reduced_moments(reduction, forces)
    for strength in (1.0, 0.2):
        muscles = jw.muscle_forces(model, moments, strength=strength)
        check = jw.check_forward(model, moments, markers, muscles, forces=forces)
        second = timed(jw.check_forward, model, moments, markers, muscles, forces=forces, longest=1.0)[1]
        figures, shares = check.metrics(), check.reserve_share
        sagittal = max(shares[name] for name in shares if name.startswith(("hip_flexion", "knee_angle", "ankle")))
        outcome = [check.status, *(cause.name for cause in check.causes if cause.blamed)]
        outcome += [f"{name} {share:.0%}" for name, share in shares.items() if check.follows and share > 0.05]
        print_row(
            f"{case}, strength {strength:g}",
            ", ".join(outcome),
            f"{1000 * (figures['marker_rms'] - figures['fit_marker_rms']):+.1f} mm" if check.follows else "",
            f"{sagittal:.1%}" if check.follows else "",
            f"{check.open_loop_time:.2f} s",
            f"{duration(second)}, {second / TARGET:.2f} of the target",
        )


def feedback(seconds):
    model = jw.load_model(example_robot("panda_description/urdf/panda.urdf"))
    clock, rates = np.arange(100 * seconds + 1)[:, None] / 100, np.linspace(1, 2, model.nv)
    size = 0.3 * (np.arange(model.nv) < 7)
    q, v, a = (size * rates**n * np.sin(clock * rates + n * np.pi / 2) for n in range(3))
    print_row(f"{seconds} s", duration(timed(jw.check_feedback, model, clock[:, 0], model.default_q + q, v, a)[1]))


if __name__ == "__main__":
    warnings.simplefilter("ignore", jw.JointwiseWarning)
    print_row("Trial", "Outcome", "Over the fit", "Largest sagittal reserve", "Open loop", "CPU for one second")
    for name in ("gait2354_walk", "rajagopal_walk"):
        forward(name)
    print_row("Panda's trajectory", "Feedback check")
    for length in (3, 30, 3000):
        feedback(length)
