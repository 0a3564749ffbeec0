"""Edited models, against the same change made in the file or applied as a load."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from synthetic_models import ANATOMY, ROBOT, Link, load, osim, random_state, tag, urdf_joint, urdf_link

import jointwise as jw
from jointwise.kinematics.closures import closure_jacobian
from jointwise.model.builders import planar_chain

POSE = jw.se3_exp([0.3, -0.2, 0.5, 0.7, -1.1, 0.4])


@pytest.fixture
def robot(tmp_path):
    return load(tmp_path, ROBOT)


def test_frames_chain_and_leave_the_original_alone(robot):
    edited = pickle.loads(pickle.dumps(robot.with_frame("flange", "d", POSE).with_frame("tip", "flange", POSE)))
    q = random_state(robot)[0]
    assert_allclose(jw.forward_kinematics(edited, q, "tip"), jw.forward_kinematics(robot, q, "d") @ POSE @ POSE)
    assert edited.frame_names == (*robot.frame_names, "flange", "tip")


@settings(max_examples=10)
@given(st.integers(0, 2**32 - 1), st.sampled_from([(ROBOT, False), (ROBOT, True), (ANATOMY, False)]))
def test_a_tilted_base_moves_every_frame_and_not_gravity(tmp_path, seed, source):
    model, X_WB = load(tmp_path, *source), jw.se3_exp(np.random.default_rng(seed).normal(size=6))
    mounted, (q, v, _) = model.with_base(X_WB), random_state(model)
    for frame in model.frame_names:
        expected = X_WB @ jw.forward_kinematics(model, q, frame)
        assert_allclose(jw.forward_kinematics(mounted, q, frame), expected, atol=1e-12)
    centers = model.inertial_parameters[:, 1:4] / model.inertial_parameters[:, :1]
    held = np.zeros(model.nv)
    for body, mass, center in zip(model.body_names, model.inertial_parameters[:, 0], centers, strict=True):
        lever, weight = jw.forward_kinematics(mounted, q, body)[:3, :3] @ center, mass * model.gravity
        held -= np.concatenate([weight, np.cross(lever, weight)]) @ jw.jacobian(mounted, q, body)
    assert_allclose(jw.inverse_dynamics(mounted, q, 0 * v, 0 * v), held, atol=1e-10)


def test_what_is_fixed_to_the_ground_moves_with_the_base(tmp_path):
    text = osim(
        Link("a", "ground", "BallJoint", "p q r", backwards=True),
        markers=[tag("Marker", "floor", socket_parent_frame="/ground", location=(1, 2, 3))],
        constraints=[tag("PointConstraint", "loop", socket_body_1="/ground", socket_body_2="/bodyset/a")],
    )
    model, q = load(tmp_path, text), np.array([0.1, 0.2, 0.3])
    mounted = model.with_base(POSE)
    assert_allclose(jw.marker_positions(mounted, q), jw.marker_positions(model, q) @ POSE[:3, :3].T + POSE[:3, 3])
    assert_allclose(mounted.structure.description.closures[0].a.pose, POSE)
    assert_allclose(*(np.linalg.norm(closure_jacobian(m, q), axis=0) for m in (mounted, model)))


def test_a_payload_is_a_link_welded_on(tmp_path, robot):
    origin = 'xyz="0.1 0.2 0.3" rpy="0.4 0.5 0.6"'
    weld = urdf_joint("weld", "fixed", "d", "g", origin=origin)
    welded, bare = (load(tmp_path, ROBOT.replace("\n", urdf_link("g", light) + weld, 1)) for light in (False, True))
    box, (q, v, a) = next(body for body in welded.structure.description.bodies if body.name == "g"), random_state(robot)
    X_DG = np.linalg.inv(jw.forward_kinematics(bare, q, "d")) @ jw.forward_kinematics(bare, q, "g")
    loaded = robot.with_frame("grip", "d", X_DG).with_payload("grip", box.mass, box.center, box.inertia)
    assert loaded.total_mass == pytest.approx(welded.total_mass)
    assert_allclose(jw.inverse_dynamics(loaded, q, v, a), jw.inverse_dynamics(welded, q, v, a), atol=1e-11)


def test_a_payload_gives_a_built_arm_its_dynamics():
    arm = planar_chain([0.7]).with_payload("tool", 2.0, inertia=(0.1, 0.2, 0.25))
    assert_allclose(jw.mass_matrix(arm, [0.3]), [[2 * 0.7**2 + 0.25]])


def test_locked_coordinates_keep_their_place_and_do_not_accelerate(robot):
    locked = robot.with_locked({"slide": 0.4}).with_locked("hinge")
    assert (locked.coordinate_names, locked.locked_names) == (robot.coordinate_names, ("hinge", "slide"))
    assert locked.default_q[locked.coordinate_names.index("slide")] == 0.4
    a = jw.forward_dynamics(locked, locked.default_q, np.zeros(robot.nv), np.ones(robot.nv))
    assert_array_equal(a == 0, np.isin(robot.velocity_names, ["hinge", "slide"]))


def test_limits_by_name_for_all_and_as_arrays(robot):
    edited = robot.with_limits(lower={"hinge": 0.5}, upper=2, velocity=np.arange(1, robot.nv + 1), effort={"slide": 9})
    hinge = robot.coordinate_names.index("hinge")
    assert (edited.lower[hinge], edited.default_q[hinge]) == (0.5, 0.5)
    assert_array_equal(edited.upper, [np.inf if "_q" in name else 2 for name in robot.coordinate_names])
    assert_array_equal(edited.velocity_limit, np.arange(1, robot.nv + 1))
    assert_array_equal(edited.effort_limit, np.where(np.array(robot.velocity_names) == "slide", 9, robot.effort_limit))
    assert_array_equal(edited.with_limits(upper=robot.upper).upper, robot.upper)


def test_a_new_limit_stands_whatever_the_followers_had(tmp_path):
    limit = '<limit lower="-1" upper="1" velocity="0.3"/>'
    model = load(tmp_path, ROBOT.replace("continuous", "revolute").replace("<mimic", f"{limit}<mimic"))
    edited = model.with_limits(upper={"slide": 2}, velocity=5)
    assert_array_equal(edited.lower, model.lower)
    assert (edited.upper[model.coordinate_names.index("slide")], set(edited.velocity_limit)) == (2, {5})


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda m: m.with_frame("a", "b"), "cannot name a new frame"),
        (lambda m: m.with_frame("tip", "dd"), "Did you mean 'd'"),
        (lambda m: m.with_base(POSE.T), "transposed"),
        (lambda m: m.with_base(np.full((4, 4), np.nan)), "NaN"),
        (lambda m: m.with_locked(["hing"]), "Did you mean 'hinge'"),
        (lambda m: m.with_locked(["echo"]), "follows slide"),
        (lambda m: m.with_locked(["ball"]), "ball or free joint"),
        (lambda m: m.with_locked({"hinge": 90}), "outside its limits"),
        (lambda m: m.with_locked(3), "list of names"),
        (lambda m: m.with_locked(["hinge"]).with_limits(lower={"hinge": 1}), "outside its limits"),
        (lambda m: m.with_limits(lower={"hinge": 4}), "empty range"),
        (lambda m: m.with_limits(lower={"ball_qx": 0}), "ball or free joint"),
        (lambda m: m.with_limits(velocity=0), "not positive"),
        (lambda m: m.with_limits(effort=[1, 2]), "one number or 8"),
        (lambda m: m.with_limits(acceleration=np.nan), "NaN"),
        (lambda m: m.with_payload("d", -1), "negative"),
        (lambda m: m.with_payload("d", 1, inertia=(1, 1, -1)), "negative principal moment"),
        (lambda m: m.with_payload("d", 1, center=(0, 0)), "center has shape"),
    ],
)
def test_bad_edits(robot, edit, message):
    with pytest.raises(jw.JointwiseError, match=message):
        edit(robot)
