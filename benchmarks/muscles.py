"""Static optimisation beside OpenSim's, on one core: `python benchmarks/muscles.py`.

Both solve the same setup. A frame's CPU time includes muscle paths, moment arms and strengths. OpenSim's is the
difference between a run of many frames and a run of one, so that loading and filtering do not count against it.
"""

import contextlib
import shutil
import sys
import tempfile
import time
import timeit
from pathlib import Path

import opensim
from common import OPENSIM_CASES, duration, print_row, threads

import jointwise as jw
from jointwise.io.models.osim.document import read_document
from jointwise.people.opensim.so_setup import active_analyses, as_analysis_setup, as_optimisation_setup
from jointwise.people.opensim.so_tool import pose_problem

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))
from references.implant import score

IMPLANT, WALKS = Path(__file__).resolve().parents[2] / "shared/data/people/implant", (1, 3, 8)
REQUIRED = 300
SPAN = 0.3  # s of the motion that OpenSim solves


def opensim_run(folder, start, end):
    """CPU seconds, and the number of frames."""
    with contextlib.chdir(folder):
        tool = opensim.AnalyzeTool("setup_so.xml")
        tool.setInitialTime(start)
        tool.setFinalTime(end)
        began = time.process_time()
        tool.run()
        spent = time.process_time() - began
    return spent, len(jw.read_table(next(folder.glob("results/*_activation.sto"))).time)


def least_cpu(job):
    return min(timeit.repeat(job, timer=time.process_time, repeat=5, number=1))


def measure(case, scratch):
    folder = shutil.copytree(OPENSIM_CASES / case, scratch / case)
    folder.chmod(0o755)
    (folder / "results").mkdir()
    document = read_document(folder / "setup_so.xml")
    setup = as_optimisation_setup(as_analysis_setup(document), active_analyses(document)[0])
    (short, few), (long, many) = (opensim_run(folder, setup.start, setup.start + span) for span in (0.001, SPAN))
    theirs = (long - short) / (many - few)

    stamps, problem = pose_problem(setup, [], [])
    forces = problem.solve(setup.exponent).forces[:, : len(problem.muscles.names)]
    ours = least_cpu(lambda: problem.solve(setup.exponent)) / len(stamps)
    ranges = least_cpu(lambda: problem.force_range(forces)) / len(stamps)
    whole = least_cpu(lambda: jw.run_setup(folder / "setup_so.xml", overwrite=True))
    ratio = f"{theirs / ours:.0f}x (needs {REQUIRED}x)"
    print_row(
        case, duration(theirs), duration(ours), ratio, duration(ranges), f"{duration(whole)}, {len(stamps)} frames"
    )
    return theirs


def implant(frame):
    """`frame` is OpenSim's time for one frame of the same model, Rajagopal's."""
    print_row(
        "Settings", "RMS error, body weights", "In the band, %", "Half-width", "Medial share's error, %", "Frames, %"
    )
    print_row(*["---"] * 6)
    for title, options in (("Default", {}), ("No EMG", {"emg": False}), ("Calibrated", {"calibrate_muscles": True})):
        walks = [jw.analyze(IMPLANT / "scaled.osim", IMPLANT / f"walk{n}.c3d", muscles=True, **options) for n in WALKS]
        scores = [score(walk, IMPLANT / f"walk{n}_knee_force.csv") for walk, n in zip(walks, WALKS, strict=True)]
        forms = {"rms": ".2f", "covered": ".0%", "half_width": ".2f", "medial_share": ".0%", "frames": ".0%"}
        print_row(title, *(", ".join(format(getattr(one, key), form) for one in scores) for key, form in forms.items()))
    emg = [jw.read_emg(IMPLANT / f"walk{n}.c3d") for n in WALKS]
    ours = least_cpu(lambda: jw.calibrate_muscles(walks[0].model, [walk.moments for walk in walks], emg))
    print(f"\nCalibration on three strides: {duration(ours)}. OpenSim on one, of 130 frames: {duration(130 * frame)}.")


def main():
    opensim.Logger.removeFileSink()
    opensim.Logger.setLevelString("off")
    print_row("Case", "OpenSim, a frame", "jointwise, a frame", "Ratio", "Ranges, a frame", "`run`, with files")
    print_row(*["---"] * 6)
    with tempfile.TemporaryDirectory() as scratch, threads(1):
        for case in ("gait2354_walk", "rajagopal_walk"):
            frame = measure(case, Path(scratch))
        print()
        implant(frame)


if __name__ == "__main__":
    main()
