"""Differential IK under wild targets, with all limits on; and how often it reaches a target that it can."""

import sys
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
from common import OPENSIM_CASES, example_robot, print_row

import jointwise as jw

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/support"))
import differential_cases as cases
from arms import load_arm

RATES = [(0.001, 20.0, 5000.0), (0.01, 10.0, 100.0), (0.04, 3.0, 10.0)]  # dt, and the limits on acceleration and jerk
RUNS, STEPS = 7, 4000  # For each rate and mode, with and without obstacles: 1,008,000 steps on the three arms.
TRIALS = 300


def measure(name, limits_jerk, rng):
    """One row without obstacles and one with them. Returns whether both meet the requirements."""
    plain, tip, _ = load_arm(name, OPENSIM_CASES.parent / "robots", example_robot(""))
    models = [(dt, plain.with_limits(acceleration=limit), jerk if limits_jerk else None) for dt, limit, jerk in RATES]
    passed = True
    for has_obstacles in (False, True):
        settings = [
            (dt, m, j, cases.cluttered(jw.load_collision_scene(m)) if has_obstacles else None) for dt, m, j in models
        ]
        runs = [
            cases.stress(model, tip, dt, STEPS, rng, mode, scene, jerk)
            for (dt, model, jerk, scene), mode, _ in product(settings, ("least_squares", "direction"), range(RUNS))
        ]
        dt, model, jerk, scene = settings[1]
        reached = np.mean([cases.reaches(model, tip, dt, rng, scene, jerk=jerk) for _ in range(TRIALS)])
        statuses = sum((run.statuses for run in runs), Counter())
        excess, skew = np.max([(run.excess, run.skew) for run in runs], axis=0)
        clearance, infeasible = min(run.clearance for run in runs), statuses["no_solution"] + statuses["recovering"]
        print_row(
            f"{name}, {'with' if has_obstacles else 'no'} obstacles" + ", jerk limited" * limits_jerk,
            f"{statuses.total()} steps",
            f"limits exceeded by {excess:.1g}, allowed 1e-9",
            f"{infeasible} infeasible",
            f"least clearance {1000 * clearance:.3f} mm" if has_obstacles else "",
            f"parallel within {skew:.1g} rad",
            f"{reached:.1%} reached, required 95%",
        )
        passed &= excess <= 1e-9 and not infeasible and clearance > 0 and skew < 1e-5 and reached >= 0.95
    return passed


if __name__ == "__main__":
    verdicts = [
        measure(name, jerk, np.random.default_rng(0)) for jerk in (False, True) for name in ("panda", "iiwa", "ur5")
    ]
    sys.exit(not all(verdicts))
