"""One answer, whatever the batch, the build or the number of threads."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from synthetic_models import ANATOMY, ROBOT, Link, load, osim, random_state, tag, urdf

import jointwise as jw

CALLS = {
    "pose": lambda m, q, v, a: jw.forward_kinematics(m, q, "d"),
    "jacobian": lambda m, q, v, a: jw.jacobian(m, q, "d"),
    "jacobian_derivative": lambda m, q, v, a: jw.jacobian_derivative(m, q, v, "d", "body"),
    "markers": lambda m, q, v, a: jw.marker_positions(m, q),
    "center": lambda m, q, v, a: jw.center_of_mass(m, q),
    "all_coordinates": lambda m, q, v, a: jw.all_coordinates(m, q),
    "integrate": lambda m, q, v, a: jw.integrate(m, q, v),
    "difference": lambda m, q, v, a: jw.difference(m, m.default_q, q),
    "inverse": jw.inverse_dynamics,
    "loaded": lambda m, q, v, a: jw.inverse_dynamics(m, q, v, a, [jw.Load("d", a[..., :3], point=(1, 2, 3))]),
    "terms": lambda m, q, v, a: jw.inverse_dynamics_terms(m, q, v, a).total,
    "derivatives": lambda m, q, v, a: jw.inverse_dynamics_derivatives(m, q, v, a).dq,
    "regressor": jw.inertial_regressor,
    "mass": lambda m, q, v, a: jw.mass_matrix(m, q),
    "forward": jw.forward_dynamics,
}


@pytest.fixture(scope="module", params=[(ANATOMY, False), (ROBOT, True)], ids=["anatomy", "floating_robot"])
def model(request, tmp_path_factory):
    return load(tmp_path_factory.mktemp("model"), *request.param)


@pytest.fixture(params=CALLS)
def call(request):
    return CALLS[request.param]


def agree(ours, expected):
    assert_allclose(ours, expected, rtol=0, atol=1e-12 * np.abs(expected).max(initial=1), equal_nan=False)


def everything(model, count):
    return [call(model, *random_state(model, count)) for call in CALLS.values()]


@pytest.mark.parametrize("count", [1, 3, 4, 13])
def test_lanes_match_single_calls(model, call, count):
    state = random_state(model, count)
    agree(call(model, *state), [call(model, *sample) for sample in zip(*state, strict=True)])


def test_batch_axes_broadcast(model, call):
    (q, _, _), (_, v, _), (_, _, a) = (random_state(model, *batch) for batch in ((2, 3), (2, 1), (3,)))
    spread = (np.broadcast_to(x, (2, 3, model.nv)).reshape(6, -1) for x in (v, a))
    flat = call(model, q.reshape(6, -1), *spread)
    assert_array_equal(call(model, q, v, a), flat.reshape(2, 3, *flat.shape[1:]))


def test_empty_batch(model, call):
    assert call(model, *random_state(model, 2, 0)).shape == (2, 0, *call(model, *random_state(model)).shape)


def test_inputs_of_any_layout_are_left_alone(model, call):
    state = random_state(model, 5)
    state = (state[0] * 1.01, *state[1:])  # A quaternion that is not of unit length invites a change in place.
    kept = [x.copy() for x in state]
    expected = call(model, *state)
    for x, copy in zip(state, kept, strict=True):
        assert_array_equal(x, copy)
    for convert in (np.asfortranarray, lambda x: x.astype(">f8"), lambda x: np.repeat(x, 2, axis=1)[:, ::2]):
        assert_array_equal(call(model, *map(convert, state)), expected)


def test_nan_stays_in_its_sample(model, call):
    q, v, a = random_state(model, 6)
    expected = call(model, q, v, a)
    q[2] = np.nan
    assert_array_equal(np.delete(call(model, q, v, a), 2, axis=0), np.delete(expected, 2, axis=0))


def test_forward_dynamics_in_a_loop_takes_any_batch(tmp_path):
    pivot = tag("PointConstraint", "pivot", socket_body_1="/ground", socket_body_2="/bodyset/a")
    model = load(tmp_path, osim(Link("a", "ground", "FreeJoint", "p q r x y z"), constraints=[pivot]))
    q, v, tau = random_state(model, 5)
    q[1, 0], v[2, 0], v[3, 0], tau[3, 0] = np.nan, 1e200, np.inf, np.inf
    a = jw.forward_dynamics(model, q, v, tau)
    assert np.isnan(a[1:4]).all()
    agree(a[::4], [jw.forward_dynamics(model, q[n], v[n], tau[n]) for n in (0, 4)])
    agree(jw.forward_dynamics(model, q[0], v[0], tau[[0, 0]]), a[[0, 0]])
    assert jw.forward_dynamics(model, q[:0], v[:0], tau[:0]).shape == (0, 6)


def test_model_without_coordinates(tmp_path):
    model = load(tmp_path, urdf("d"))
    for batch in ((), (5,)):
        state = np.empty((3, *batch, 0))
        assert_array_equal(jw.forward_kinematics(model, state[0], "d"), np.broadcast_to(np.eye(4), (*batch, 4, 4)))
        for name in ("inverse", "terms", "forward", "integrate", "all_coordinates"):
            assert CALLS[name](model, *state).shape == (*batch, 0)


def test_thread_count_changes_no_bit(model, monkeypatch):
    results = []
    for threads in "12":
        monkeypatch.setenv("JOINTWISE_THREADS", threads)
        results.append(everything(model, 2051))
    for one, two in zip(*results, strict=True):
        assert_array_equal(one, two)


@pytest.mark.skipif(jw.instruction_set() == "portable", reason="only one build is in use")
def test_portable_build_agrees(model):
    script = (
        "import pickle, sys, jointwise, test_batches; assert jointwise.instruction_set() == 'portable';"
        "pickle.dump(test_batches.everything(pickle.load(sys.stdin.buffer), 7), sys.stdout.buffer)"
    )
    options = {"env": os.environ | {"JOINTWISE_ISA": "portable", "PYTHONPATH": os.pathsep.join(sys.path)}}
    output = subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(model), **options)
    for portable, own in zip(pickle.loads(output), everything(model, 7), strict=True):
        agree(portable, own)


def test_model_pickles_and_is_immutable(model):
    for original in (model, model.unreduced):
        copy = pickle.loads(pickle.dumps(original))
        for ours, expected in zip(everything(copy, 2), everything(original, 2), strict=True):
            assert_array_equal(ours, expected)
    with pytest.raises(AttributeError, match="immutable"):
        model.nq = 3
    with pytest.raises(ValueError, match="read-only"):
        model.default_q[0] = 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_starts_threads_of_its_own(model, monkeypatch):
    monkeypatch.setenv("JOINTWISE_THREADS", "2")
    state = np.random.default_rng(0).uniform(0.1, 1, (3, 3000, model.nq))
    q, v, a = state[0], *state[1:, :, : model.nv]
    expected = jw.inverse_dynamics(model, q, v, a)
    if not (child := os.fork()):
        os._exit(int(not np.array_equal(jw.inverse_dynamics(model, q, v, a), expected)))
    assert os.waitpid(child, 0)[1] == 0
