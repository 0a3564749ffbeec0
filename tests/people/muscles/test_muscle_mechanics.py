"""Moment arms, the muscles' force laws, the other actuators, and passive forces."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from muscle_cases import DE_GROOTE, MILLARD, THELEN, element, load, pulling, shoulder
from numpy.testing import assert_allclose
from scaling_cases import arm, opensim_lengths, set_pose, wrapped_arm
from test_muscle_lengths import SIZES, STATES, stored

import jointwise as jw
from jointwise.people.muscles.actuators import Actuators
from jointwise.people.muscles.hill import muscles_of
from jointwise.people.muscles.passive import PassiveForces

POINTS = [("base", (0.05, 0.1, 0.01)), ("link", (0.02, -0.1, 0.03))]
BODIES = {"bodyA": "link", "bodyB": "base"}


def slopes(lengths, q, step=1e-6):
    """Minus the derivative of `lengths` at each pose, (poses, muscles, nq)."""
    steps = step * np.eye(q.shape[-1])
    return (lengths(q[:, None] - steps) - lengths(q[:, None] + steps)).swapaxes(1, 2) / (2 * step)


@pytest.mark.parametrize("name", STATES)
def test_arms_match_opensim_and_the_derivative_of_the_lengths(shared, name):
    model, q, samples = stored(shared, name)
    arms = jw.moment_arms(model, q)
    assert_allclose(arms, slopes(lambda q: jw.muscle_lengths(model, q), q), rtol=0, atol=1e-8)
    assert not arms[..., [name in model.structure.angles.root for name in model.velocity_names]].any()
    free = [name for name in model.coordinate_names if name not in model.locked_names]
    for n, (muscle, path) in enumerate(zip(model.muscle_names, model.structure.muscle_paths, strict=True)):
        theirs = [[sample[muscle]["moment_arms"].get(name, 0) for name in free] for sample in samples]
        ours = arms[:, n, [model.coordinate_names.index(name) for name in free]]
        if not muscle.startswith("glmax1"):  # See the next test.
            assert_allclose(ours, theirs, rtol=0, atol=1e-3 if path.wraps else 1e-8, err_msg=muscle)
        if "walk" in name and muscle.endswith("_r"):
            assert not ours[:, [name.endswith("_l") for name in free]].any()


def test_where_opensims_arm_is_not_the_derivative_of_its_length_ours_is(shared, opensim):
    model, q, samples = stored(shared, STATES[-1])
    muscles = [model.muscle_names.index(f"glmax1_{side}") for side in "rl"]

    def lengths(poses):
        return opensim_lengths(opensim, model.structure.path, model, poses.reshape(-1, model.nq)).reshape(
            *poses.shape[:2], -1
        )

    free = [name not in model.locked_names for name in model.coordinate_names]
    ours, derivative = jw.moment_arms(model, q)[:, muscles], slopes(lengths, q, 1e-5)[:, muscles]
    assert_allclose(ours[..., free], derivative[..., free], rtol=0, atol=1e-5)
    theirs = samples[0]["glmax1_r"]["moment_arms"]["hip_rotation_r"]
    assert abs(derivative[0, 0, model.coordinate_names.index("hip_rotation_r")] - theirs) > 1.4e-3


@pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")
@pytest.mark.parametrize("quadrant", ["all", "-x"])
@pytest.mark.parametrize("kind", SIZES)
def test_arms_and_speeds_over_each_surface_are_derivatives(tmp_path, kind, quadrant):
    turn = "1.4 0.1 0" if kind == "WrapTorus" else "0.2 -0.3 0.1"
    model = load(tmp_path, wrapped_arm(kind, SIZES[kind], quadrant, turn=turn))
    q, v = np.random.default_rng(2).uniform(-1.3, 1.3, (2, 30, 3))
    expected = slopes(lambda q: jw.muscle_lengths(model, q), q)
    assert_allclose(jw.moment_arms(model, q), expected, rtol=0, atol=1e-6)
    assert_allclose(jw.muscle_speeds(model, q, v), -np.einsum("nmk,nk->nm", expected, v), rtol=0, atol=3e-6)


def peer_at(opensim, model, q, v):
    peer = opensim.Model(str(model.structure.path))
    state = peer.initSystem()
    set_pose(peer, state, model, q)
    for name, speed in zip(model.coordinate_names, v, strict=True):
        peer.getCoordinateSet().get(name).setSpeedValue(state, float(speed))
    return peer, state


@pytest.mark.parametrize(
    ("kind", "elastic"), [(MILLARD, False), (DE_GROOTE, False), (THELEN, True), (MILLARD, True), (DE_GROOTE, True)]
)
def test_muscle_forces_match_opensim(tmp_path, opensim, kind, elastic):
    """An elastic tendon is compared at rest, where it does not matter how fibres and tendon share the speed."""
    rigid = str(not elastic).lower()
    undamped = {"fiber_damping": 0} if kind == MILLARD and not elastic else {}  # In OpenSim it may push.
    model = load(tmp_path, shoulder(kind, ignore_tendon_compliance=rigid, pennation_angle_at_optimal=0.3, **undamped))
    q, v, muscles = np.array([0.7, -0.5, 0.4]), np.array([6.0, -9.0, 5.0]) * (not elastic), muscles_of(model)
    peer, state = peer_at(opensim, model, q, v)
    for muscle in peer.getMuscles():
        muscle.setActivation(state, 0.6)
    peer.equilibrateMuscles(state)
    peer.realizeDynamics(state)
    theirs = [peer.getMuscles().get(name).getTendonForce(state) for name in model.muscle_names]
    lengths, speeds, _ = muscles.geometry(q, v)
    ours = muscles.tension(lengths, speeds, np.full(9, 0.6), passive=True, elastic=elastic).force
    assert_allclose(ours[1:], theirs[1:], rtol=0, atol=0.06)  # 1e-4 of their strength.
    assert np.ptp(ours[1:]) > 50


@pytest.fixture(scope="module")
def thelen(tmp_path_factory):
    return muscles_of(load(tmp_path_factory.mktemp("thelen"), shoulder(pennation_angle_at_optimal=0.3)))


@given(st.floats(0.21, 0.26), st.floats(0.01, 0.5), st.floats(0.05, 1), st.booleans())
def test_the_slopes_of_a_tension_are_its_derivatives(thelen, length, speed, activation, elastic):
    def tension(x):
        return np.array(thelen.tension(*np.outer(x, np.ones(9)), passive=False, elastic=elastic))[:, 1]

    x = np.array([length, -speed, activation])
    expected = [(tension(x + step)[0] - tension(x - step)[0]) / 2e-6 for step in 1e-6 * np.eye(3)]
    assert_allclose(tension(x)[[2, 3, 1]], expected, rtol=1e-3, atol=0.1)


def applied_in_opensim(opensim, model, q, v, actuation=None):
    """The generalised force of "extra": what inverse dynamics gains when that is switched off."""
    peer, state = peer_at(opensim, model, q, v)
    peer.getMuscles().get(0).setAppliesForce(state, False)
    force, results = peer.getForceSet().get("extra"), []
    if actuation is not None:
        opensim.ScalarActuator.safeDownCast(force).overrideActuation(state, True)
        opensim.ScalarActuator.safeDownCast(force).setOverrideActuation(state, actuation)
    for is_on in (True, False):
        force.setAppliesForce(state, is_on)
        results.append(opensim.InverseDynamicsSolver(peer).solve(state, opensim.Vector(3, 0.0)).to_numpy())
    return results[1] - results[0]


@pytest.mark.parametrize(
    "force",
    [
        element("CoordinateActuator", "extra", coordinate="q1"),
        element("PointActuator", "extra", body="link", point="0.1 -0.2 0", direction="0 0.6 0.8"),
        element("PointActuator", "extra", body="link", point="0.1 0 0.3", point_is_global="true", direction="1 0 0"),
        element("TorqueActuator", "extra", **BODIES, axis="0.6 0 0.8"),
        element("TorqueActuator", "extra", **BODIES, axis="0.6 0 0.8", torque_is_global="false"),
        element("PointToPointActuator", "extra", **BODIES, pointA="0.1 -0.2 0", pointB="0 0.1 0.1"),
        pulling("PathActuator", "extra", POINTS),
    ],
    ids=lambda force: force[1 : force.index(" ")],
)
def test_actuators_match_opensim(tmp_path, opensim, force):
    model, q = load(tmp_path, arm(forces=force)), np.array([0.7, -0.5, 0.4])
    expected = applied_in_opensim(opensim, model, q, np.zeros(3), 7.0)
    assert_allclose(7 * Actuators(model).arms(q)[0], expected, rtol=0, atol=1e-9)
    assert np.abs(expected).max() > 0.1


@pytest.mark.parametrize(
    "force",
    [
        pulling("PathSpring", "extra", POINTS, resting_length=0.15, stiffness=900, dissipation=0.3),
        pulling("Ligament", "extra", POINTS, resting_length=0.16, pcsa_force=5000),
        pulling("Blankevoort1991Ligament", "extra", POINTS, slack_length=0.16, linear_stiffness=800),
        element(
            "PointToPointSpring",
            "extra",
            socket_body1="/bodyset/base",
            socket_body2="/bodyset/link",
            point1="0.1 0 0",
            point2="0 -0.2 0.1",
            stiffness=300,
            rest_length=0.4,
        ),
        element("CoordinateLimitForce", "extra", coordinate="q0", upper_limit=30, lower_limit=-30, upper_stiffness=2),
    ],
    ids=lambda force: force[1 : force.index(" ")],
)
def test_passive_forces_match_opensim(tmp_path, opensim, force):
    model, q = load(tmp_path, arm(forces=force)), np.array([0.7, -0.5, 0.4])
    for v in np.outer([1, -1], [1.0, -2.0, 0.5]):
        expected = applied_in_opensim(opensim, model, q, v)
        assert_allclose(PassiveForces(model).generalised(q, v), expected, rtol=0, atol=1e-7)
        assert np.abs(expected).max() > 0.1
