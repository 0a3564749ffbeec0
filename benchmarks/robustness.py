"""How far bad samples move each estimator's angles, in degrees RMS. Needs ../shared/data."""

import sys
from pathlib import Path

from common import OPENSIM_CASES, print_row

import jointwise as jw
from jointwise.people.opensim.setups import read_setup

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))
from walkers import angle_rms, corrupted

ESTIMATORS = {
    "Least squares": None,
    "Huber": jw.Estimator("huber"),
    "Cauchy": jw.Estimator("cauchy"),
    "`Estimator.robust()`": jw.Estimator.robust(),
}

print_row("Trial", *ESTIMATORS)
print_row(*["---"] * (1 + len(ESTIMATORS)))
for case in ("gait2354_walk", "rajagopal_walk", "c3d_walk"):
    setup = read_setup(OPENSIM_CASES / case / "setup_ik.xml")
    model, trial = jw.load_model(setup.model), jw.read_markers(setup.markers)
    changes = [
        angle_rms(
            model,
            *(
                jw.fit_markers(model, data, setup.weights, estimator=estimator).q
                for data in (trial, corrupted(trial, 0))
            ),
        )
        for estimator in ESTIMATORS.values()
    ]
    print_row(case, *(f"{change:.2g}°" for change in changes))
