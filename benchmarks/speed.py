"""Speed beside OpenSim and Pinocchio, as a Markdown table. Needs the `peers` extra and ../shared/data."""

import os
import subprocess
import sys
import time
import warnings
from functools import partial

import numpy as np
import opensim
import pinocchio as pin
from common import OPENSIM_CASES, best_times, duration, example_robot, ik_tool_times, print_row, threads

import jointwise as jw
from jointwise.people.opensim.setups import read_setup


def report(work, peer, peer_time, own_time):
    print_row(
        work,
        f"{peer}, {duration(peer_time)}",
        duration(own_time),
        f"{peer_time / own_time:.3g}x" if peer_time < 1000 * own_time else f"{peer_time / own_time:.0f}x",
    )


def opensim_tracking(setup, times):
    """Seconds a frame for OpenSim's solver alone, at its default accuracy; without files or its first frame."""
    model = opensim.Model(str(setup.model))
    state = model.initSystem()
    weights = opensim.SetMarkerWeights()
    for name, weight in setup.weights.items():
        weights.cloneAndAppend(opensim.MarkerWeight(name, weight))
    markers = opensim.MarkersReference()
    markers.initializeFromMarkersFile(str(setup.markers), weights)
    goals = opensim.SimTKArrayCoordinateReference()
    for goal in setup.goals:
        reference = opensim.CoordinateReference(
            goal.name, opensim.Constant(model.getCoordinateSet().get(goal.name).getDefaultValue())
        )
        reference.setWeight(goal.weight)
        goals.push_back(reference)
    solver = opensim.InverseKinematicsSolver(model, markers, goals, setup.constraint_weight)
    solver.setAccuracy(1e-5)
    state.setTime(times[0])
    solver.assemble(state)
    start = time.perf_counter()
    for moment in times:
        state.setTime(moment)
        solver.track(state)
    return (time.perf_counter() - start) / len(times)


def marker_fit(case):
    setup = read_setup(OPENSIM_CASES / case / "setup_ik.xml")
    model, trial = jw.load_model(setup.model), jw.read_markers(setup.markers)
    rows = (trial.time >= setup.start) & (trial.time <= setup.end)
    trial = jw.MarkerData(trial.time[rows], trial.names, trial.positions[rows])
    tasks = [jw.CoordinateTask(goal.name, weight=goal.weight) for goal in setup.goals]
    assert jw.fit_markers(model, trial, setup.weights, tasks=tasks).converged.all()
    peer = opensim_tracking(setup, trial.time.tolist())
    with threads(1):
        (own,) = best_times(lambda: jw.fit_markers(model, trial, setup.weights, tasks=tasks), repeats=30)
    report(
        f"`fit_markers`, {case}, {len(trial.time)} frames from a cold start; a frame",
        "OpenSim",
        peer,
        own / len(trial.time),
    )

    report("The same, whole", "OpenSim's IK tool", ik_tool_times(case)[0], own)

    stream = jw.MarkerStream(model, trial.names, setup.weights, tasks=tasks)
    sequence = [*trial.positions, *trial.positions[::-1]]
    (own,) = best_times(lambda: [stream.step(frame) for frame in sequence])
    report("The same, streamed", "OpenSim", peer, own / len(sequence))

    there_and_back = np.tile(
        np.concatenate([trial.positions, trial.positions[::-1]]), (20_000 // len(trial.time) // 2, 1, 1)
    )
    long = jw.MarkerData(np.arange(len(there_and_back)) / 100, trial.names, there_and_back)
    for count in (1, 2):
        with threads(count):
            (own,) = best_times(lambda: jw.fit_markers(model, long, setup.weights, tasks=tasks), repeats=5)
        report(
            f"The same, played to and fro for {len(long.time)} frames, {count} thread{'s' * (count > 1)}",
            "OpenSim",
            peer,
            own / len(long.time),
        )


def panda():
    """Pinocchio gets the arm in its fastest form, with the finger's mimic joint left free."""
    path = example_robot("panda_description/urdf/panda.urdf")
    model, peer = jw.load_model(path).unreduced, pin.buildModelFromUrdf(str(path))
    data, frame = peer.createData(), "panda_hand"
    index, aligned = peer.getFrameId(frame), pin.LOCAL_WORLD_ALIGNED
    q, v, a = np.random.default_rng(0).uniform(-1, 1, (3, 50_000, model.nv))
    for count in (1, 2):
        pool = pin.ModelPool(peer, count)
        with threads(count):
            times = best_times(
                lambda n=count, pool=pool: pin.rneaInParallel(n, pool, q.T, v.T, a.T),
                lambda: jw.inverse_dynamics(model, q, v, a),
                repeats=15,
            )
        report(
            f"Batch inverse dynamics, Panda, {count} thread{'s' * (count > 1)}; a sample",
            "Pinocchio",
            *np.divide(times, len(q)),
        )

    for size in 100, 300, 1000, 3000, 10_000:
        times = []
        for count in 1, 2:
            with threads(count):
                job = partial(jw.inverse_dynamics, model, q[:size], v[:size], a[:size])
                times += best_times(job, repeats=15, calls=30)
        report(f"A batch of {size} on 2 threads", "1 thread", *times)

    q, v, a = q[0], v[0], a[0]
    for work, theirs, ours in (
        (
            "forward kinematics",
            lambda: pin.framesForwardKinematics(peer, data, q),
            lambda: jw.forward_kinematics(model, q, frame),
        ),
        (
            "Jacobian",
            lambda: pin.computeFrameJacobian(peer, data, q, index, aligned),
            lambda: jw.jacobian(model, q, frame),
        ),
        ("inverse dynamics", lambda: pin.rnea(peer, data, q, v, a), lambda: jw.inverse_dynamics(model, q, v, a)),
    ):
        report(f"One call of {work}, Panda", "Pinocchio", *best_times(theirs, ours, repeats=15, calls=10_000))


def start_up():
    path = str(OPENSIM_CASES / "rajagopal_walk" / "subject_walk_scaled.osim")
    scripts = (
        "import opensim; opensim.Logger.removeFileSink(); opensim.Logger.setLevelString('off'); "
        f"opensim.Model({path!r}).initSystem()",
        f"import jointwise; jointwise.load_model({path!r})",
        "import numpy",
    )
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    jobs = [
        lambda script=script: subprocess.run([sys.executable, "-c", script], check=True, env=environment)
        for script in scripts
    ]
    peer, own, floor = best_times(*jobs, repeats=15)
    report(
        f"Start Python, import, and load Rajagopal (Python and NumPy alone: {duration(floor)})", "OpenSim", peer, own
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", jw.JointwiseWarning)
    opensim.Logger.removeFileSink()
    opensim.Logger.setLevelString("off")
    print(
        f"jointwise {jw.__version__} ({jw.instruction_set()}), OpenSim {opensim.__version__}, Pinocchio "
        f"{pin.__version__}\n"
    )
    print_row("Work", "Peer", "jointwise", "Ratio")
    print_row(*["---"] * 4)
    marker_fit("rajagopal_walk")
    marker_fit("gait2354_walk")
    panda()
    start_up()
