"""Ctrl-C stops a long solve, and leaves nothing behind that changes the next one. No duration is asserted."""

import ctypes
import gc
import os
import signal
import sys
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import pytest
from arms import six_axes
from muscle_cases import load, shoulder, swing
from numpy.testing import assert_array_equal
from synthetic_models import urdf, urdf_joint

import jointwise as jw
from jointwise.collision.parts import Ruling
from jointwise.demo.gait import NOISE
from jointwise.robots.planning.task import Flaw

pytestmark = pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")

FAR = jw.make_pose([9.0, 0, 0])
ENDLESS = jw.IKSolver(restarts=2**24 - 1)


@contextmanager
def ticking(number):
    """Raises the signal every 20 ms: of this process's work or, on Windows, of the clock."""
    if os.name != "nt":
        signal.setitimer(signal.ITIMER_PROF, 0.02, 0.02)
        yield
        signal.setitimer(signal.ITIMER_PROF, 0)
        return
    kernel, timer, pointer = ctypes.windll.kernel32, ctypes.c_void_p(), ctypes.c_void_p
    assert kernel.CreateTimerQueueTimer(
        ctypes.byref(timer), None, ctypes.pythonapi.PyErr_SetInterruptEx, pointer(number), 20, 20, 0
    )
    yield
    kernel.DeleteTimerQueueTimer(None, timer, pointer(-1))


def assert_interrupted(job, is_due):
    """Python calls `is_due` when it would run the handler of Ctrl-C."""
    number, raised = getattr(signal, "SIGPROF", signal.SIGINT), []

    def handler(_, frame):
        if not raised and is_due(frame):
            raised.append(KeyboardInterrupt())
            raise raised[0]

    before = signal.signal(number, handler)
    gc.disable()  # Python drops an exception that is raised in a callback of the collector, such as Hypothesis has.
    with ticking(number):
        try:
            job()
            outcome = None
        except BaseException as error:
            outcome = error
        raised.append(None)
    signal.signal(number, before)
    gc.enable()
    assert isinstance(outcome, KeyboardInterrupt)


def interrupt_inside_one_call(job, meanwhile=lambda: None):
    """Signals wait, and merge, while a compiled call does not listen. So only one that does is seen four times."""
    places = []

    def is_due(frame):
        places.append((frame.f_code, frame.f_lasti))
        if places[-4:] == places[-1:] * 4:
            return True
        meanwhile()
        return False

    assert_interrupted(job, is_due)


def grazing():
    """A ball that circles just clear of another, so that a sweep must take the smallest steps."""
    scene = jw.CollisionScene(jw.planar_chain([1.0])).with_shape("hand", jw.Sphere(0.1), "tool")
    for n in range(20):
        scene = scene.with_obstacle(f"ball{n}", jw.Sphere(0.9 - 3e-5))
    return scene


def test_one_target_with_endless_restarts():
    arm = six_axes()
    target = jw.forward_kinematics(arm, np.full(6, 0.7), "tool")
    expected = jw.solve_ik(arm, "tool", target).q
    interrupt_inside_one_call(lambda: jw.solve_ik(arm, "tool", FAR, solver=ENDLESS))
    assert_array_equal(jw.solve_ik(arm, "tool", target).q, expected)


@pytest.mark.parametrize("hard", [0, -1], ids=["first", "last"])
def test_a_batch_whichever_thread_has_the_endless_target(hard):
    arm = six_axes()
    targets = jw.forward_kinematics(arm, np.full((512, 6), 0.7), "tool")
    targets[hard] = FAR
    interrupt_inside_one_call(lambda: jw.solve_ik(arm, "tool", targets, solver=ENDLESS))


def test_a_batch_of_branches():
    snake = jw.dh_chain([[0.1, np.pi / 2, 0.02, 0]] * 60)
    interrupt_inside_one_call(
        lambda: jw.solve_ik_all(snake, "tool", np.tile(jw.make_pose([4.0, 4, 2]), (50_000, 1, 1)))
    )


def test_one_sweep():
    scene = grazing()
    interrupt_inside_one_call(lambda: scene.check_segment([0.0], [1e6]))
    assert scene.check_segment([0.0], [1e-3]).free


def test_a_handler_may_use_the_solver_that_it_interrupts():
    arm, scene, other = jw.planar_chain([1.0, 0.5]), grazing(), six_axes()
    expected = jw.solve_ik(arm, "tool", [1.0, 0.4, 0], match="position").q

    def meanwhile():
        assert_array_equal(jw.solve_ik(arm, "tool", [1.0, 0.4, 0], match="position").q, expected)
        assert scene.check_segment([0.0], [1e-6]).free

    interrupt_inside_one_call(lambda: jw.solve_ik(other, "tool", FAR, solver=ENDLESS), meanwhile)
    interrupt_inside_one_call(lambda: scene.check_segment([0.0], [1e6]), meanwhile)


def test_a_marker_fit_that_has_to_search_in_every_frame(gait):
    names = gait.model.marker_names
    noise = np.random.default_rng(0).normal(size=(50_000, len(names), 3))
    interrupt_inside_one_call(lambda: jw.fit_markers(gait.model, jw.MarkerData(np.arange(len(noise)), names, noise)))


def test_a_feedback_simulation_of_a_long_arm(tmp_path):
    links = [f"l{n}" for n in range(30)]
    joints = [urdf_joint(f"to_{b}", "continuous", a, b) for a, b in pairwise(links)]
    (tmp_path / "arm.urdf").write_text(urdf(links, *joints))
    arm, still = jw.load_model(tmp_path / "arm.urdf"), np.zeros((2, len(joints)))
    options = {"payload_error": 0, "longest": 100}
    interrupt_inside_one_call(lambda: jw.check_feedback(arm, [0, 100], still, still, still, **options))


def test_solvers_that_loop_in_python_pass_it_on(gait, tmp_path):
    markers, forces = gait.walk.markers(np.arange(300) / 100, NOISE), jw.read_external_loads(gait.files.forces)
    muscled = load(tmp_path, shoulder())
    moments, limited = swing(muscled), six_axes().with_limits(velocity=1, acceleration=2)

    for solve in (
        lambda: jw.reduce_residuals(gait.model, markers, forces),
        lambda: jw.muscle_forces(muscled, moments),
        lambda: jw.optimal_control(muscled, moments),
        lambda: jw.fastest_trajectory(limited, jw.JointPath(np.eye(6))),
        lambda: jw.plan_path(limited, jw.forward_kinematics(limited, np.eye(6) / 9 + 0.5, "tool"), linear=True),
        lambda: jw.simulate(muscled, [0, 0.1], np.zeros(3), np.ones(3)),
    ):
        solve()  # So that no import is cut short.
        assert_interrupted(lambda solve=solve: [solve() for _ in range(200)], lambda frame: True)


@pytest.mark.parametrize(
    "kind",
    [jw.ContactStatus, jw.DifferentialStatus, jw.FitStatus, jw.IKStatus, jw.SharingStatus, jw.Validity, Flaw, Ruling],
)
def test_numpy_runs_no_python_for_a_status(kind):
    """It would drop an exception from there, and so a Ctrl-C."""
    member, calls = next(iter(kind)), []
    statuses = np.array([*kind], object)
    sys.setprofile(lambda frame, event, _: calls.append(frame.f_code.co_name) if event == "call" else None)
    found, _ = statuses == member, np.array(member)
    sys.setprofile(None)
    assert not calls and found.sum() == 1
