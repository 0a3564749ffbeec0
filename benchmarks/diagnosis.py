"""How often planted faults are found, sized and blamed on the right cause. Needs ../shared/data.

Usage: diagnosis.py [CASES [SEED]], with the number of random cases of each fault in each trial.
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import OPENSIM_CASES, duration, print_row

import jointwise as jw
from jointwise import diagnose
from jointwise.demo.gait import write_gait_trial

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))
from faults import MOVEMENTS, WALKS, read_trial, shared_movement, shared_walk, spans, warnings_of

CASES, SEED = (int(word) for word in [*sys.argv[1:], *["6", "0"][len(sys.argv) - 1 :]])
TOLERANCES = {"clock": 0.01, "plate": 0.015, "mass": 0.02}  # s, m, share of body mass
rng = np.random.default_rng(SEED)


# Each of these returns the trial with a fault, and what the diagnosis should then find.


def feet(trial, names):
    return trial.feet_exchanged(), {"force_on_wrong_body": True}


def clock(trial, names):
    step = np.diff(trial.forces[0].time).mean()
    delay = round(rng.choice([-1, 1]) * rng.uniform(0.03, 0.08) / step) * step
    return trial.late(delay), {"force_time_offset": delay}


def far_clock(trial, names):
    step = np.diff(trial.forces[0].time).mean()
    delay = round(rng.choice([-1, 1]) * rng.uniform(0.25, 1.0) / step) * step
    return trial.restamped(delay), {"force_time_offset": delay}


def heel(trial, names):
    way = rng.normal(size=3)
    name = rng.choice([name for name in names if "hee" in name.lower() or "cal" in name.lower()])
    faulty = trial.marker_moved(name, 0.03 * way / np.linalg.norm(way))
    return faulty, {"marker_bias": name}


def plate(trial, names):
    angle, which = rng.uniform(0, 2 * np.pi), [(0,), (1,), (0, 1)][rng.integers(3)]
    which = (0, 1) if len(set(map(tuple, trial.diagnose().metrics["plate_position_offsets"].values()))) == 1 else which
    offset = 0.04 * np.array([np.cos(angle), 0, np.sin(angle)])
    return trial.plates_moved(offset, which), {"plate_position_offset": np.outer([0 in which, 1 in which], offset)}


def mass(trial, names):
    ratio = rng.choice([0.85, 1.15])
    return trial.heavier(ratio), {"mass_mismatch": (ratio - 1) * trial.model.total_mass}


def swap(trial, pair):
    start = int(rng.integers(len(trial.markers.time) - 19))
    return trial.swapped(pair, start), {"marker_swap": {(frozenset(pair), start, start + 19)}}


def any_swap(trial, names):
    return swap(trial, [names.pop(rng.integers(len(names))) for _ in range(2)])


def near_swap(trial, names):
    first = names.pop(rng.integers(len(names)))
    at = dict(zip(trial.markers.names, trial.markers.positions[0], strict=True))
    return swap(trial, [first, min(names, key=lambda name: np.linalg.norm(at[name] - at[first]))])


def outlier(trial, names):
    name, way = names.pop(rng.integers(len(names))), rng.normal(size=3)
    start = int(rng.integers(len(trial.markers.time) - 9))
    faulty = trial.displaced(name, 0.08 * way / np.linalg.norm(way), start)
    return faulty, {"marker_outlier": {(frozenset([name]), start, start + 9)}}


FAULTS = {
    "Feet exchanged": [feet],
    "Forces shifted 30-80 ms": [clock],
    "Forces shifted 0.25-1 s": [far_clock],
    "A heel marker placed 3 cm off": [heel],
    "One or both plates moved 4 cm": [plate],
    "Mass wrong by 15%": [mass],
    "Any two markers swapped": [any_swap],
    "Neighbouring markers swapped": [near_swap],
    "A marker off by 8 cm": [outlier],
    "All at once": [feet, clock, plate, mass, any_swap, outlier],
}


def errors(trial, base, found, planted):
    """Of the change in each estimate, whether that fault was planted or not."""

    def change(key):
        before, after = (d.metrics[key] for d in (base, found))
        if isinstance(before, dict):
            return np.array([np.subtract(after.get(plate, np.nan), offset) for plate, offset in before.items()])
        return after - before

    offsets = change("plate_position_offsets") - planted.get("plate_position_offset", 0)
    if trial.model.nv < 12:  # A planar model shows no sideways offset.
        offsets[:, 2] = 0
    return {
        "clock": abs(change("force_time_offset") - planted.get("force_time_offset", 0)),
        "plate": np.linalg.norm(offsets, axis=1).max(),
        "mass": abs(change("mass_mismatch") - planted.get("mass_mismatch", 0)) / trial.model.total_mass,
    }


def judge(trial, base, found, planted):
    """Whether the faults are sized; whether they are warned of; whether nothing else is; and the errors."""
    own = errors(trial, base, found, planted)
    sized = all(own[key] < TOLERANCES[key] for key in own) and all(
        spans(found, f"{code}s") - spans(base, f"{code}s") == planted.get(code, set())
        for code in ("marker_swap", "marker_outlier")
    )
    if heel := planted.get("marker_bias"):
        sized = heel in (named := set(found.metrics["marker_biases"])) and named <= {
            heel,
            *base.metrics["marker_biases"],
        }
    warned = warnings_of(found)
    return sized, warned >= set(planted), warned <= warnings_of(base) | set(planted), own


with tempfile.TemporaryDirectory() as folder:
    files, walk = write_gait_trial(Path(folder))
    trials = {name: shared_walk(OPENSIM_CASES / name) for name in WALKS}
    trials |= {name: (shared_movement(OPENSIM_CASES.parent / "people", name), None) for name in MOVEMENTS}
    trials["synthetic"] = read_trial(files.model, files.markers, files.forces), None

bases = {}
print_row("Untouched", "Clock, ms", "Mass, kg", "Largest plate offset, cm", "Warnings", "CPU time")
print_row(*["---"] * 6)
for name, (trial, weights) in trials.items():
    ways = [trial, replace(trial, weights=weights), replace(trial, estimator=jw.Estimator.robust())]
    bases[name] = [(way, way.diagnose(), way.fit().marker_names) for way in ways]
    fit, start = trial.fit(), time.process_time()
    found = diagnose(trial.model, trial.markers, fit, trial.forces)
    spent, m = time.process_time() - start, found.metrics
    largest = max(np.linalg.norm(np.nan_to_num(offset)) for offset in m["plate_position_offsets"].values())
    print_row(
        name,
        f"{m['force_time_offset'] * 1000:+.0f} ± {m['force_time_offset_se'] * 1000:.1f}",
        f"{m['mass_mismatch']:+.1f} ± {m['mass_mismatch_se']:.1f}",
        f"{largest * 100:.1f}",
        ", ".join(f"`{code}`" for code in sorted(warnings_of(found))) or "none",
        duration(spent),
    )

print()
print_row("Planted", "Cases", "Sized", "Warned of", "No other warning", "Worst clock, plate and mass errors")
print_row(*["---"] * 6)
for title, plant in FAULTS.items():
    results = []
    for name, ways in bases.items():
        for case in range(min(CASES, 3) if plant == [feet] else CASES):
            trial, base, names = ways[case % 3]
            faulty, planted, names = trial, {}, list(names)
            for one in plant:
                faulty, expected = one(faulty, names)
                planted |= expected
            found = faulty.diagnose()
            results.append(judge(trial, base, found, planted))
            if not all(results[-1][:3]):
                changed = sorted(warnings_of(found) ^ (warnings_of(base) | set(planted)))
                markers = spans(found, "marker_swaps") | spans(found, "marker_outliers")
                print(f"{name}, fit {case % 3}: {planted} gives {changed} {markers} {results[-1]}", file=sys.stderr)
    worst = [np.max([result[3][key] for result in results]) for key in TOLERANCES]
    counts = (str(sum(result[n] for result in results)) for n in range(3))
    print_row(title, str(len(results)), *counts, f"{worst[0] * 1000:.1f} ms, {worst[1] * 100:.1f} cm, {worst[2]:.1%}")
