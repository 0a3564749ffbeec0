"""One model serves several threads, and it and every result can go to another process."""

import pickle
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from arms import draw, seven_axes
from muscle_cases import load, shoulder, swing
from numpy.testing import assert_equal
from synthetic_logs import motion, recorded, stamps, write_arm

import jointwise as jw
from jointwise.demo.gait import NOISE

pytestmark = pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")

SHORT = 0.2 + np.arange(60) / 100


@pytest.fixture
def lab(gait, tmp_path):
    """Models that nothing has used yet, and data for them."""
    arm, muscled = jw.load_model(write_arm(tmp_path)), load(tmp_path, shoulder())
    scene = jw.CollisionScene(arm).with_shape("hand", jw.Sphere(0.1), "tool0")
    scene = scene.with_obstacle(
        "post", jw.ConvexHull(np.vstack([np.eye(3), -np.eye(3)]) * 0.4), jw.make_pose([0.7, 0, 0])
    )
    q = draw(arm, 40)
    return SimpleNamespace(
        arm=arm,
        seven=seven_axes(),
        muscled=muscled,
        walker=jw.load_model(gait.files.model),
        scene=scene,
        q=q,
        poses=jw.forward_kinematics(arm, q, "tool0"),
        log=jw.RobotLog(**recorded(arm, stamps(4))),
        markers=gait.walk.markers(SHORT, NOISE),
        angles=gait.walk.at(SHORT).q,
        forces=jw.read_external_loads(gait.files.forces),
        files=gait.files,
        folder=tmp_path,
    )


def streamed(lab):
    stream = jw.MarkerStream(lab.walker, lab.markers.names)
    return [stream.step(frame) for frame in lab.markers.positions[:5]]


def timed(lab):
    return jw.fastest_trajectory(lab.arm, jw.JointPath(lab.q[:3]))


def planned(lab):
    (lab.folder / "targets.csv").write_text("x,y,z\n0.5,0.1,0.5\n0.5,0.2,0.4\n")
    return jw.plan(lab.folder / "arm.urdf", lab.folder / "targets.csv")


QUICK = {
    "dynamics": lambda lab: jw.inverse_dynamics_derivatives(lab.arm, lab.q, lab.q, lab.q),
    "singularity": lambda lab: jw.singularity(lab.arm, lab.q, "tool0"),
    "solve_ik": lambda lab: jw.solve_ik(lab.arm, "tool0", lab.poses),
    "solve_ik among obstacles": lambda lab: jw.solve_ik(lab.arm, "tool0", lab.poses[:4], scene=lab.scene),
    "solve_ik_all": lambda lab: jw.solve_ik_all(lab.arm, "tool0", lab.poses),
    "ranked branches": lambda lab: jw.solve_ik_all(
        lab.arm, "tool0", lab.poses[:4], prefer=jw.Preference(clearance=1, limit_margin=1), scene=lab.scene
    ),
    "redundant branches": lambda lab: jw.solve_ik_all(lab.seven, "tool", lab.poses[0]),
    "differential": lambda lab: jw.DifferentialIK(lab.arm, "tool0", 0.01, scene=lab.scene).step(
        lab.q[0], np.zeros(6), lab.poses[1]
    ),
    "closest": lambda lab: lab.scene.closest(lab.q),
    "check_segment": lambda lab: lab.scene.check_segment(lab.q, lab.q[::-1]),
    "fit_markers": lambda lab: jw.fit_markers(lab.walker, lab.markers),
    "stream": streamed,
    "joint_moments": lambda lab: jw.joint_moments(lab.walker, SHORT, lab.angles, lab.forces),
    "moment_arms": lambda lab: jw.moment_arms(lab.muscled, lab.q[:, :3] / 9),
    "muscle_forces": lambda lab: jw.muscle_forces(lab.muscled, swing(lab.muscled)),
    "plan_path": lambda lab: jw.plan_path(lab.arm, lab.poses[:3], scene=lab.scene),
    "timing": lambda lab: timed(lab).trajectory.sample(20),
    "check_trajectory": lambda lab: jw.check_trajectory(timed(lab).trajectory, scene=lab.scene),
    "simulate": lambda lab: jw.simulate(lab.arm, [0, 0.01], lab.q[0], lab.q[1]),
    "check_feedback": lambda lab: jw.check_feedback(lab.arm, SHORT, *motion(SHORT)),
    "compare_torques": lambda lab: jw.compare_torques(lab.arm, lab.log),
}
SLOW = {
    "read_recording": lambda lab: jw.read_recording(lab.files.markers),
    "robust fit": lambda lab: jw.fit_markers(lab.walker, lab.markers, estimator=jw.Estimator.robust()),
    "analyze": lambda lab: jw.analyze(
        lab.files.model, lab.files.markers, forces=lab.files.forces, start=0.2, end=0.8, config={"draws": 4}
    ),
    "scale_model": lambda lab: jw.scale_model(lab.files.model, motions=lab.markers, mass=70),
    "reduce_residuals": lambda lab: jw.reduce_residuals(lab.walker, lab.markers, lab.forces),
    "optimal_control": lambda lab: jw.optimal_control(lab.muscled, swing(lab.muscled)),
    "fastest_trajectory": timed,
    "plan": planned,
    "check_forward": lambda lab: jw.check_forward(lab.walker, QUICK["joint_moments"](lab), lab.markers, longest=0.1),
    "identify": lambda lab: jw.identify(lab.arm, lab.log, "drives"),
    "calibrate": lambda lab: jw.calibrate(lab.arm, lab.q, lab.poses),
}


def contents(value):
    """All that a user can read from a result, also what it works out when asked, as plain values."""
    if isinstance(value, Mapping):
        return {key: contents(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [contents(item) for item in value]
    if isinstance(value, str) or not type(value).__module__.startswith("jointwise"):
        return value
    names = (
        name
        for name in dir(value)
        if not name.startswith(("_", "structure")) and name not in ("unreduced", "alternatives")
    )  # No end.
    return {name: contents(item) for name in names if not callable(item := getattr(value, name))}


def copied(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("name", QUICK | SLOW)
def test_a_result_pickles_before_and_after_it_is_read(lab, name):
    result = (QUICK | SLOW)[name](lab)
    unread, expected = copied(result), contents(result)
    assert_equal(contents(unread), expected)
    assert_equal(contents(copied(result)), expected)


def test_used_models_pickle_and_give_the_same_results(lab):
    expected = {name: contents(job(lab)) for name, job in QUICK.items()}
    twin = copied(lab)
    assert_equal({name: contents(job(twin)) for name, job in QUICK.items()}, expected)


@pytest.mark.parametrize("remembered", [1000, 0], ids=["caches fill", "caches overflow"])
def test_threads_that_share_fresh_models_get_what_one_thread_gets(lab, monkeypatch, remembered):
    twin, interval = copied(lab), sys.getswitchinterval()
    expected = {name: contents(job(twin)) for name, job in QUICK.items()}
    monkeypatch.setattr("jointwise.model.structure._MOST_REMEMBERED", remembered)
    names = [name for name in QUICK for _ in range(3)] + [*QUICK]  # First each races itself, and then the others.
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(lambda name: contents(QUICK[name](lab)), names))
    finally:
        sys.setswitchinterval(interval)
    for name, result in zip(names, results, strict=True):
        assert_equal(result, expected[name], name)


@pytest.mark.parametrize("kind", [jw.InputError, jw.FileFormatError, jw.ModelError, jw.UnsupportedError])
def test_an_error_pickles_with_its_place(kind):
    twin = copied(kind("it is wrong", "Mend it.", path="walk.trc", line=7))
    assert (type(twin), twin.line, str(twin)) == (kind, 7, "walk.trc:7: it is wrong. Mend it.")
