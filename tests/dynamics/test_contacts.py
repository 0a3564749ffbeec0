"""Inverse dynamics with unknown contacts, against closed forms, Pinocchio and a linear programme."""

from dataclasses import replace

import numpy as np
import pytest
from differential_cases import EXAMPLES
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from scipy.spatial.transform import Rotation
from synthetic_models import load

import jointwise as jw
from jointwise.model.description import Closure
from jointwise.model.frames import Frame
from jointwise.numerics.transforms import translation

G, MASS, HEIGHT, LENGTH, WIDTH = 9.81, 7.3, 0.11, 0.3, 0.17  # The last three are from the block's centre.


def rectangle(x, y, z=0.0):
    return [(i * x, j * y, z) for i in (-1, 1) for j in (-1, 1)]


def link(name, mass, center="0 0 0"):
    inertia = '<inertia ixx="0.2" iyy="0.3" izz="0.4" ixy="0" ixz="0" iyz="0"/>'
    return f'<link name="{name}"><inertial><origin xyz="{center}"/><mass value="{mass}"/>{inertia}</inertial></link>'


def hinge(name, parent, child, at):
    ends = f'<parent link="{parent}"/><child link="{child}"/>'
    return f'<joint name="{name}" type="continuous">{ends}<origin xyz="{at}"/><axis xyz="0 -1 0"/></joint>'


@pytest.fixture(scope="module")
def block(tmp_path_factory):
    return load(tmp_path_factory.mktemp("block"), f'<robot name="block">{link("block", MASS)}</robot>', floating=True)


@pytest.fixture(scope="module")
def lever(tmp_path_factory):
    """Level at q = 0, with its 3 kg at 0.4 m and its tip at 0.9 m."""
    parts = link("post", 1), link("arm", 3, "0.4 0 0"), hinge("pivot", "post", "arm", "0 0 0")
    return load(tmp_path_factory.mktemp("lever"), f'<robot name="lever">{"".join(parts)}</robot>')


@pytest.fixture(scope="module")
def talos(example_robots):
    return jw.load_model(example_robots / "talos_data/robots/talos_reduced.urdf", floating=True)


def sole(friction, height=HEIGHT):
    return jw.FlatContact("block", friction, rectangle(LENGTH, WIDTH, -height))


def feet(friction, active=True):
    return [
        jw.FlatContact(f"{side}_sole_link", friction, rectangle(0.1, 0.06), active=active) for side in ("left", "right")
    ]


def tilted(model, slope, heading=0.0):
    q = model.default_q.copy()
    q[3:7] = Rotation.from_euler("zy", [heading, slope]).as_quat()
    return q


def at_rest(model, q, contacts, loads=(), **options):
    return jw.contact_dynamics(model, q, np.zeros(model.nv), np.zeros(model.nv), contacts, loads, **options)


def test_a_block_on_a_slope_has_the_textbook_forces_and_margins(block):
    slope, friction = 0.3, 0.6
    found = at_rest(block, tilted(block, slope), [sole(friction)])
    assert found.success and found.status == "solved" and found.reason == ""
    assert_allclose(found.force, [[0, 0, MASS * G]], atol=1e-10)
    assert_allclose(found.point, [[0, 0, -HEIGHT / np.cos(slope)]], atol=1e-12)
    assert_allclose(found.torque, 0, atol=1e-10)
    assert_allclose(found.normal_force, MASS * G * np.cos(slope))
    assert_allclose(found.friction_margin, MASS * G * (friction * np.cos(slope) - np.sin(slope)))
    assert_allclose(found.support_margin, min(WIDTH, LENGTH - HEIGHT * np.tan(slope)))


@given(st.floats(0.02, 1.2), st.floats(-3.2, 3.2), st.sampled_from(["force", "torque"]))
def test_the_cone_is_round_and_ends_at_the_friction_angle(block, friction, heading, minimize):
    slopes = np.arctan(friction * np.array([1 - 2e-5, 1 + 1e-6]))
    q = [tilted(block, slope, heading) for slope in slopes]
    assert at_rest(block, q, [sole(friction)], minimize=minimize).status.tolist() == ["solved", "friction"]


def test_a_tall_block_tips_when_its_weight_passes_the_edge(block):
    edge = np.arctan(LENGTH / 0.8)
    q = [tilted(block, edge - 1e-6), tilted(block, edge + 1e-6), tilted(block, 0.9)]
    found = at_rest(block, q, [sole(1.0, 0.8)])
    assert found.status.tolist() == ["solved", "tipping", "friction"]
    assert 0 < found.support_margin[0, 0] < 1e-5 and "tipping" in found.reason[2]
    assert (
        np.isnan(found.tau[1:]).all() and np.isnan(found.force[1:]).all() and np.isnan(found.support_margin[1:]).all()
    )


def test_a_sole_spins_when_its_corners_all_slip(block):
    most = 0.5 * MASS * G * np.hypot(LENGTH, WIDTH)
    twist = jw.Load("block", [0, 0, 0], np.outer([0.9999, 1.0001], [0, 0, most]))
    found = at_rest(block, block.default_q, [sole(0.5)], [twist])
    assert found.status.tolist() == ["solved", "friction"]
    assert_allclose(found.torque[0, 0], [0, 0, -0.9999 * most], atol=1e-9)


def test_the_ground_cannot_pull_and_air_cannot_push(block):
    a = np.outer([-0.99, -1.01, -1, 0], [0, 0, G, 0, 0, 0])
    ground = jw.FlatContact("block", 0.5, rectangle(LENGTH, WIDTH), active=np.array([True, True, False, False]))
    found = jw.contact_dynamics(block, block.default_q, np.zeros(6), a, [ground])
    assert found.status.tolist() == ["solved", "pulling", "solved", "unbalanced"]
    assert_allclose(found.normal_force[[0, 2], 0], [0.01 * MASS * G, 0], atol=1e-10)
    assert found.overloaded[3].tolist() == [False, False, True, False, False, False]


@pytest.mark.parametrize("friction", [0, 0.4, np.inf])
def test_two_trestles_share_by_the_lever_rule_unless_the_weight_is_beside_them(block, friction):
    def trestles(y):
        return [jw.PointContact("block", friction, (x, y, -HEIGHT)) for x in (-0.1, 0.3)]

    found = at_rest(block, block.default_q, trestles(0))
    assert_allclose(found.force, np.outer([0.75, 0.25], [0, 0, MASS * G]), atol=1e-9)
    assert np.isnan(found.support_margin).all()
    assert at_rest(block, block.default_q, trestles(0.01)).status == "tipping"


def test_a_grip_squeezes_just_as_hard_as_friction_needs(block):
    fingers = [jw.PointContact("block", 0.3, (0, -side * WIDTH, 0), (0, side, 0)) for side in (-1, 1)]
    assert_allclose(at_rest(block, block.default_q, fingers).normal_force, MASS * G / 0.6, rtol=2e-5)


def test_a_fixed_arm_leans_as_much_as_it_must_or_as_it_can(lever):
    table, weight = [jw.PointContact("arm", 0.5, (0.9, 0, 0))], 3 * G * 0.4
    assert_allclose(at_rest(lever, [0], table).tau, weight, rtol=1e-5)
    assert_allclose(at_rest(lever, [0], table, minimize="torque").normal_force, weight / 0.9, rtol=2e-4)
    assert_allclose(at_rest(lever, [0], table, passive=["pivot"]).normal_force, weight / 0.9)
    weak = at_rest(lever.with_limits(effort=5), [0], table)
    assert_allclose([weak.tau[0], weak.torque_margin[0], weak.normal_force[0]], [5, 0, (weight - 5) / 0.9], atol=1e-9)


def test_a_weak_joint_is_named_with_what_it_needs_and_a_lock_holds_anything(lever):
    weak, ceiling = lever.with_limits(effort=5), [jw.PointContact("arm", 0.5, (0.9, 0, 0), (0, 0, -1))]
    found = at_rest(weak, [0], ceiling)
    assert found.status == "torque" and found.reason == "torque: pivot needs 11.77 and has 5" and found.overloaded.all()
    assert at_rest(lever, [0], ceiling, passive="pivot").status == "pulling"
    assert "nothing drives pivot" in at_rest(lever, [0], [], passive="pivot").reason
    assert_allclose(at_rest(weak.with_locked(["pivot"]), [0], []).tau, 3 * G * 0.4)


@pytest.fixture(scope="module")
def four_bar(tmp_path_factory):
    """A parallelogram: crank and rocker are 0.5 m, and the coupler is 0.8 m. It is closed at q = (x, -x, x)."""
    parts = (
        *(link("frame", 1), link("crank", 2, "0.2 0 0"), link("coupler", 3, "0 0 0.3"), link("rocker", 5, "0.1 0 0")),
        *(hinge("drive", "frame", "crank", "0 0 0"), hinge("elbow", "crank", "coupler", "0.5 0 0")),
        hinge("idle", "frame", "rocker", "0 0 0.8"),
    )
    tree = load(tmp_path_factory.mktemp("four_bar"), f'<robot name="four_bar">{"".join(parts)}</robot>')
    ends = Frame("a", "coupler", translation((0, 0, 0.8))), Frame("b", "rocker", translation((0.5, 0, 0)))
    return jw.Model(replace(tree.structure.description, closures=(Closure("pin", *ends, False),)))


def test_a_four_bar_with_passive_joints_follows_lagrange(four_bar):
    x, speed, acceleration = np.random.default_rng(0).uniform(-1.2, 1.2, (3, 9, 1))
    q, v, a = (value * [1, -1, 1] for value in (x, speed, acceleration))
    found = jw.contact_dynamics(four_bar, q, v, a, passive=["elbow", "idle"])
    inertia, moment = 2 * 0.3 + 2 * 0.2**2 + 3 * 0.5**2 + 5 * 0.1**2, 2 * 0.2 + 3 * 0.5 + 5 * 0.1
    assert_allclose(found.tau, (inertia * acceleration + moment * G * np.cos(x)) * [1, 0, 0], atol=1e-10)
    assert_allclose(found.tau + found.loop_tau, jw.inverse_dynamics(four_bar, q, v, a), atol=1e-10)
    assert_allclose(jw.forward_dynamics(four_bar, q, v, found.tau), a, atol=1e-9)
    shared = jw.contact_dynamics(four_bar, q, v, a, passive=["elbow"])
    assert_allclose(shared.tau, found.tau[:, :1] * [0.5, 0, 0.5], atol=1e-7)


def test_a_four_bar_without_a_drive_rests_on_a_contact_or_falls(four_bar):
    passive, q = four_bar.velocity_names, np.zeros(3)
    found = at_rest(four_bar, q, [jw.PointContact("coupler", 0.2)], passive=passive)
    assert_allclose(found.force, [[0, 0, (2 * 0.2 + 3 * 0.5 + 5 * 0.1) * G / 0.5]], atol=1e-7)
    assert at_rest(four_bar, q, [], passive=passive).status == "unbalanced"


@pytest.mark.parametrize("wrong", range(3))
def test_a_motion_that_opens_the_loop_is_pointed_out(four_bar, wrong):
    state = np.zeros((3, 3))
    state[wrong, 0] = 0.1
    with pytest.warns(jw.JointwiseWarning, match="loops closed"):
        jw.contact_dynamics(four_bar, *state)


def test_a_robot_that_was_not_loaded_floating_is_not_silently_weightless():
    path = EXAMPLES / "humanoid.urdf.xacro"
    soles = [jw.FlatContact(foot, 0.7, rectangle(0.1, 0.04, -0.05)) for foot in ("left_foot", "right_foot")]
    fixed, free = jw.load_model(path), jw.load_model(path, floating=True)
    with pytest.warns(jw.JointwiseWarning, match="floating=True"):
        at_rest(fixed, fixed.default_q, soles)
    assert at_rest(free, free.default_q, soles).force[:, 2].sum() == pytest.approx(free.total_mass * G)


@pytest.mark.parametrize("minimize", ["force", "torque"])
def test_a_standing_humanoid_balances_by_pinocchio(talos, pin, example_robots, minimize):
    peer = pin.buildModelFromUrdf(
        str(example_robots / "talos_data/robots/talos_reduced.urdf"), pin.JointModelFreeFlyer()
    )
    order = [*range(6), *(talos.velocity_names.index(name) for name in list(peer.names)[2:])]
    step, v, a = np.random.default_rng(1).normal(0, [[[0.02]], [[0.2]], [[0.3]]], (3, 6, talos.nv))
    step[0] = v[0] = a[0] = 0
    q = jw.integrate(talos, talos.default_q, step)
    found = jw.contact_dynamics(talos, q, v, a, feet(0.7), minimize=minimize)
    assert found.success.all() and not found.tau[:, :6].any()
    assert_allclose(found.force[0].sum(axis=0), [0, 0, pin.computeTotalMass(peer) * G], rtol=0, atol=1e-8)
    for n in range(len(q)):
        own, data = np.append(q[n, :7], q[n, 1:][order[6:]]), peer.createData()
        rest = pin.rnea(peer, data, own, v[n, order], a[n, order]) - found.tau[n, order]
        for frame, force, point, torque in zip(
            found.frames, found.force[n], found.point[n], found.torque[n], strict=True
        ):
            spatial = pin.computeFrameJacobian(peer, data, own, peer.getFrameId(frame), pin.WORLD)
            rest -= np.append(force, torque + np.cross(point, force)) @ spatial
        assert np.abs(rest).max() < 1e-8


def test_a_humanoid_stands_on_a_slope_up_to_the_friction_angle(talos):
    q = np.tile(talos.default_q, (2, 1))
    ankles = [talos.coordinate_names.index(f"leg_{side}_5_joint") for side in ("left", "right")]
    q[:, ankles] = -np.arctan(0.4) * np.array([[0.9999], [1.0001]])
    found = at_rest(talos, q, feet(0.4))
    assert found.status.tolist() == ["solved", "friction"] and "friction" in found.reason[1]
    assert at_rest(talos, tilted(talos, 0.5), feet(0.4)).status == "friction"  # It would tip too.


def test_only_the_weak_joint_of_a_humanoid_is_blamed(talos):
    q = talos.default_q.copy()
    q[talos.coordinate_names.index("arm_left_2_joint")] = 1.2
    found = at_rest(talos.with_limits(effort={"arm_left_2_joint": 3}), q, feet(0.7))
    assert found.status == "torque" and np.array(talos.velocity_names)[found.overloaded] == ["arm_left_2_joint"]


def feasible_by_rays(model, q, v, a, contacts, inner):
    """Each cone as 48 rays, inside it or around it."""
    turns, columns = np.linspace(0, 2 * np.pi, 48, endpoint=False), []
    for contact in contacts:
        lean = contact.friction / (1 if inner else np.cos(np.pi / 48))
        rays = np.column_stack([lean * np.cos(turns), lean * np.sin(turns), np.ones(48)])
        body = jw.jacobian(model, q, contact.frame, "body")
        columns += [np.hstack([rays, np.cross(corner, rays)]) @ body for corner in contact.corners]
    effect, need, limit = np.vstack(columns).T, jw.inverse_dynamics(model, q, v, a), model.effort_limit[6:]
    bounds = np.append(limit + need[6:], limit - need[6:])
    return linprog(0 * effect[0], np.vstack([effect[6:], -effect[6:]]), bounds, effect[:6], need[:6]).success


def test_a_foot_in_the_air_or_sliding_carries_no_load_unless_it_is_said_to(talos):
    q, still, at = talos.default_q.copy(), np.zeros(talos.nv), talos.coordinate_names.index("leg_left_3_joint")
    sliding = np.eye(talos.nv)[at - 1] * 0.2
    assert (jw.contact_dynamics(talos, q, still, still, feet(0.7, None)).normal_force > 400).all()
    assert "left_sole_link moves" in jw.contact_dynamics(talos, q, sliding, still, feet(0.7, None)).reason
    q[at : at + 3] = -0.38, 0.76, -0.38  # Flat, and 5 cm up.
    found = jw.contact_dynamics(talos, q, still, still, feet(0.7, None))
    assert found.status == "tipping" and "left_sole_link is in the air" in found.reason
    assert jw.contact_dynamics(talos, q, still, still, feet(0.7, True)).success


def test_one_effort_limit_for_all_joints_gives_the_base_no_motor(talos):
    still = np.zeros(talos.nv)
    assert jw.contact_dynamics(talos.with_limits(effort=1e4), talos.default_q, still, still).status == "unbalanced"


def test_verdicts_agree_with_a_linear_programme_and_solutions_keep_every_bound(talos):
    rng, seen = np.random.default_rng(2), set()
    for n in range(80):
        step, v, a = rng.normal(0, [[rng.choice([0.03, 0.15])], [0.3], [rng.choice([0.1, 1])]], (3, talos.nv))
        model = talos.with_limits(effort=0.2 * talos.effort_limit) if n % 4 == 0 else talos
        q, contacts = jw.integrate(model, model.default_q, step), feet(rng.choice([0.1, 0.5, 1.2]))
        found = jw.contact_dynamics(model, q, v, a, contacts, minimize=("force", "torque")[n % 3 == 0])
        seen.add(found.status)
        assert feasible_by_rays(model, q, v, a, contacts, inner=not found.success) == found.success
        if found.success:
            assert_allclose(jw.inverse_dynamics(model, q, v, a, found.loads), found.tau, rtol=0, atol=1e-8)
            assert (np.abs(found.tau) <= model.effort_limit + 1e-6).all()
            for contact, force, point in zip(contacts, found.force, found.point, strict=True):
                pose = jw.forward_kinematics(model, q, contact.frame)
                (x, y, z), inside = force @ pose[:3, :3], (point - pose[:3, 3]) @ pose[:3, :3]
                assert np.hypot(x, y) <= contact.friction * z + 1e-5
                assert (np.abs(inside) <= np.array([0.1, 0.06, 0]) + 1e-12).all()
    assert seen == {"solved", "friction", "tipping", "torque"}


def test_batch_axes_broadcast_and_may_be_empty(block):
    normals = Rotation.from_euler("y", [[0.1], [0.3], [0.6]]).apply([0, 0, 2.0])
    push = jw.Load("block", [[[0, 0, 0]], [[0, 0, -10]]])
    found = at_rest(block, block.default_q, [jw.PointContact("block", 0.5, normal=normals)], [push])
    assert found.status.tolist() == [["solved", "solved", "friction"]] * 2
    assert_allclose(found.force[:, 1, 0, 2], MASS * G + np.array([0, 10]))
    assert at_rest(block, np.empty((0, 7)), [sole(1)]).force.shape == (0, 1, 3)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"q": [np.nan, 0, 0, 0, 0, 0, 1]}, "q holds NaN"),
        ({"q": np.zeros(7)}, "quaternion"),
        ({"v": np.zeros(5)}, "shape"),
        ({"a": np.full(6, np.inf)}, "a holds NaN or infinity"),
        ({"loads": [jw.Load("block", [np.nan, 0, 0])]}, "a load holds NaN"),
        ({"passive": ["elbow"]}, "'elbow', which the model lacks"),
        ({"minimize": "forces"}, "Did you mean 'force'"),
        ({"contacts": ["block"]}, "PointContact or FlatContact"),
        ({"contacts": [jw.PointContact("blok", 1)]}, "Did you mean 'block'"),
        ({"contacts": [jw.PointContact("block", -1)]}, "friction"),
        ({"contacts": [jw.PointContact("block", np.nan)]}, "friction"),
        ({"contacts": [jw.PointContact("block", 1, (0, np.nan, 0))]}, "point of the contact on 'block' holds NaN"),
        ({"contacts": [jw.PointContact("block", 1, normal=(0, 0, 0))]}, "is zero"),
        ({"contacts": [jw.PointContact("block", 1, active=0.5)]}, "not boolean"),
        ({"contacts": [jw.PointContact("block", 1, active=[True] * 3)], "v": np.zeros((2, 6))}, "batch axes"),
        ({"contacts": [jw.FlatContact("block", 1, [(0, 0, 0), (1, 0, 0), (2, 0, 0)])]}, "no area"),
        ({"contacts": [jw.FlatContact("block", 1, [(0, 0, 0)])]}, "no area"),
        ({"contacts": [jw.FlatContact("block", 1, rectangle(1, 1), (0, 1, 0))]}, "not in one plane"),
        ({"contacts": [jw.FlatContact("block", 1, rectangle(1, 1), np.eye(3))]}, "several normals"),
    ],
)
def test_bad_input_is_refused_by_name(block, change, words):
    good = {"q": block.default_q, "v": np.zeros(6), "a": np.zeros(6), "contacts": [sole(1)]}
    with pytest.raises(jw.InputError, match=words):
        jw.contact_dynamics(block, **good | change)
