"""What people write in URDF files."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from synthetic_models import ROBOT, codes, load, random_state, urdf, urdf_joint, urdf_link

import jointwise as jw

Z = '<axis xyz="0 0 1"/>'


def one_joint(kind, inner="", origin=""):
    return urdf("ab", urdf_joint("j", kind, "a", "b", inner, origin))


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_mimics_hold_in_any_order(tmp_path, order):
    joints = [
        urdf_joint("lead", "revolute", "b", "c", Z),
        urdf_joint("echo", "continuous", "a", "b", '<mimic joint="lead" multiplier="-2" offset="0.1"/>'),
        urdf_joint("tail", "prismatic", "c", "d", '<mimic joint="echo" offset="0.4"/>'),
    ]
    model = load(tmp_path, urdf("abcd", *(joints[n] for n in order)))
    assert (model.coordinate_names, model.all_coordinate_names) == (("lead",), ("echo", "lead", "tail"))
    assert_allclose([model.lower, model.upper], [[-1.25], [1.75]])  # Where the tail is at 3 and -3.
    (q, v, a), tree, G = random_state(model), model.unreduced, np.array([[-2.0], [1.0], [-2.0]])
    full = G @ q + (0.1, 0, 0.5)
    assert_allclose(jw.all_coordinates(model, q), full)
    assert_allclose(jw.forward_kinematics(model, q, "d"), jw.forward_kinematics(tree, full, "d"), atol=1e-14)
    assert_allclose(jw.jacobian(model, q, "d"), jw.jacobian(tree, full, "d") @ G, atol=1e-14)
    assert_allclose(jw.inverse_dynamics(model, q, v, a), jw.inverse_dynamics(tree, full, G @ v, G @ a) @ G)


@pytest.mark.parametrize("leader", ["absent", "ball", ""])
def test_mimic_without_a_leader_is_independent_and_reported(tmp_path, leader):
    model = load(tmp_path, ROBOT.replace('joint="slide"', f'joint="{leader}"'))
    assert "echo" in model.coordinate_names
    assert [(f.code, f.severity) for f in model.findings] == [("mimic_without_leader", "warn")]


def test_robotiq_follower_limit_is_ignored_and_reported(shared):
    with pytest.warns(jw.JointwiseWarning, match="would freeze its leader 'finger_joint'"):
        model = jw.load_model(shared / "robots/robotiq_2f85/robotiq_arg2f_85_model.urdf")
    assert (model.coordinate_names, model.lower.tolist(), model.upper.tolist()) == (("finger_joint",), [0], [0.8])


@pytest.mark.parametrize(
    ("kind", "limit", "bounds", "findings"),
    [
        ("continuous", "", (-np.inf, np.inf), []),
        ("continuous", '<limit lower="0" upper="0"/>', (-np.inf, np.inf), []),
        ("revolute", '<limit effort="3" velocity="1"/>', (-np.inf, np.inf), ["no_limits"]),
        ("revolute", '<limit lower="-6.2832" upper="6.2832"/>', (-6.2832, 6.2832), []),
        ("prismatic", '<limit upper="0.2"/>', (0, 0.2), ["one_limit"]),
        ("revolute", '<limit lower="1" upper="1"/>', (1, 1), ["frozen_joint"]),
    ],
)
def test_limits(tmp_path, kind, limit, bounds, findings):
    model = load(tmp_path, one_joint(kind, limit))
    assert ((*model.lower, *model.upper), codes(model)) == (bounds, findings)
    assert model.lower <= model.default_q <= model.upper


def test_massless_identity_fixed_joints_change_nothing(tmp_path):
    plain = load(tmp_path, ROBOT)
    padding = urdf_link("pad", massless=True) + urdf_joint("glue", "fixed", "b", "pad", origin="")
    padded = load(tmp_path, ROBOT.replace('<parent link="b"/>', '<parent link="pad"/>').replace("\n", padding, 1))
    state = random_state(plain)
    assert_allclose(jw.jacobian(padded, state[0], "d"), jw.jacobian(plain, state[0], "d"), atol=1e-14)
    assert_allclose(jw.inverse_dynamics(padded, *state), jw.inverse_dynamics(plain, *state), atol=1e-13)


def test_mass_behind_a_fixed_joint_counts(tmp_path):
    tool = '<link name="tool"><inertial><mass value="2"/><inertia/></inertial></link>'
    hinge = urdf_joint("j", "continuous", "a", "b", '<axis xyz="0 -1 0"/>', origin="")
    mount = urdf_joint("mount", "fixed", "b", "tool", origin='xyz="0.7 0 0"')
    model = load(tmp_path, urdf("a", urdf_link("b", massless=True), tool, hinge, mount))
    assert_allclose(jw.inverse_dynamics(model, [0], [0], [3]), 2 * 0.7**2 * 3 + 2 * 9.81 * 0.7)


def test_missing_inertia_is_zero_and_dynamics_names_the_link(tmp_path):
    joints = urdf_joint("j", "revolute", "a", "b"), urdf_joint("k", "revolute", "b", "tip")
    model, zero = load(tmp_path, urdf("ab", urdf_link("tip", massless=True), *joints)), np.zeros(2)
    assert codes(model) == ["massless_bodies"]
    assert np.isfinite(jw.forward_kinematics(model, zero, "tip")).all()
    with pytest.warns(jw.JointwiseWarning, match="tip"):
        assert not jw.mass_matrix(model, zero)[1].any()
    with pytest.raises(jw.ModelError, match=r"singular.*tip"):
        jw.forward_dynamics(model, zero, zero, zero)


@pytest.mark.parametrize(
    ("axis", "direction"),
    [('<axis xyz="0 0 2"/>', (0, 0, 1)), ("", (1, 0, 0)), ('<axis xyz=""/>', (1, 0, 0)), ("<axis/>", (1, 0, 0))],
)
def test_axis_is_normalised_and_defaults_to_x(tmp_path, axis, direction):
    model = load(tmp_path, one_joint("prismatic", axis, origin='xyz=""'))
    assert_allclose(jw.forward_kinematics(model, [1], "b")[:3, 3], direction, atol=1e-15)


def test_zero_axis_is_an_error_only_on_a_moving_joint(tmp_path):
    assert load(tmp_path, one_joint("fixed", '<axis xyz="0 0 0"/>')).nq == 0
    with pytest.raises(jw.FileFormatError, match="axis of revolute joint 'j' is zero"):
        load(tmp_path, one_joint("revolute", '<axis xyz="0 0 0"/>'))


@pytest.mark.parametrize(
    "text", ["0 0 1,5", "0 0", "0 0 1 0", "0 0 one", "0 0 nan", "0 0 1e999", "${x} 0 0", "0 0 1_0"]
)
def test_malformed_number_is_an_error(tmp_path, text):
    with pytest.raises(jw.FileFormatError, match=r"model.xml:4: xyz of <origin>"):
        load(tmp_path, one_joint("revolute", origin=f'xyz="{text}"'))


def test_base_is_xyzw_with_its_twist_in_body_axes(tmp_path):
    model, turn = load(tmp_path, urdf("a"), floating=True), Rotation.from_rotvec([0.4, -1.1, 0.7])
    assert model.coordinate_names[3:] == ("root_qx", "root_qy", "root_qz", "root_qw")
    q, negated = (np.r_[1, 2, 3, sign * turn.as_quat()] for sign in (1, -1))
    for same in (q, negated):
        assert_allclose(jw.forward_kinematics(model, same, "a")[:3], np.c_[turn.as_matrix(), q[:3]], atol=1e-15)
        assert_allclose(jw.jacobian(model, same, "a", "body"), np.eye(6), atol=1e-14)
    assert_allclose(jw.difference(model, q, negated), 0, atol=1e-15)


def test_a_file_that_floats_gets_no_second_free_joint(tmp_path):
    text = urdf("b", urdf_link("world", massless=True), urdf_joint("base", "floating", "world", "b"))
    model = load(tmp_path, text, floating=True)
    assert (model.nv, codes(model)) == (6, ["already_floating"])


def test_origin_as_a_quaternion(tmp_path):
    model = load(tmp_path, one_joint("fixed", origin='quat_xyzw="1 -2 3 -4"'))
    expected = Rotation.from_quat([1, -2, 3, -4]).as_matrix()
    assert_allclose(jw.forward_kinematics(model, [], "b")[:3, :3], expected, atol=1e-15)


@pytest.mark.parametrize(
    ("ends", "cause"),
    [("ab bc ca", "cycle"), ("ab ac bc", "cycle"), ("ab cc", "cycle"), ("bc cb", "cycle"), ("ab", "no joints connect")],
)
def test_joints_must_form_one_tree(tmp_path, ends, cause):
    with pytest.raises(jw.ModelError, match=cause):
        load(tmp_path, urdf("abc", *(urdf_joint(pair, "revolute", *pair) for pair in ends.split())))


def test_drives_are_read_and_followers_weigh_on_their_leader(tmp_path):
    lead = '<limit effort="7" velocity="3" drake:acceleration="4"/><dynamics damping="0.5" friction="0.25"/>'
    echo = '<mimic joint="lead" multiplier="-2"/><limit effort="1" velocity="5"/><dynamics damping="0.1" friction="1"/>'
    rotor = '<actuator><drake:gear_ratio value="100"/><drake:rotor_inertia value="2e-4"/></actuator>'
    text = urdf(
        "abcd",
        urdf_joint("lead", "continuous", "a", "b", lead),
        urdf_joint("echo", "continuous", "b", "c", echo),
        urdf_joint("idle", "continuous", "c", "d", '<limit effort="0" velocity="-1"/><dynamics armature="0.3"/>'),
        f'<transmission><joint name="echo"/>{rotor}</transmission>',
    )
    model = load(tmp_path, text)
    limits = [model.velocity_limit, model.acceleration_limit, model.effort_limit]
    assert_allclose(limits, [[2.5, np.inf], [4, np.inf], [7, np.inf]])
    assert_allclose([model.armature, model.damping, model.friction], [[8, 0.3], [0.9, 0], [2.25, 0]])
    assert_allclose(model.unreduced.velocity_limit, [3, 5, np.inf])
    assert not model.velocity_limit.flags.writeable


def test_an_unreadable_drive_is_reported_and_stops_nothing(tmp_path):
    model = load(tmp_path, one_joint("continuous", '<limit effort="high" velocity="2"/>'))
    assert (codes(model), model.effort_limit[0], model.velocity_limit[0]) == (["unreadable_drive"], np.inf, 2)


def test_drives_match_pinocchio(pin, shared):
    path = shared / "robots/kuka_iiwa14/iiwa14_spheres_collision.urdf"
    ours, theirs = jw.load_model(path), pin.buildModelFromUrdf(str(path))
    assert_allclose(
        [ours.velocity_limit, ours.effort_limit, ours.damping, ours.friction],
        [theirs.velocityLimit, theirs.effortLimit, theirs.damping, theirs.friction],
    )


PLACED = 'xyz="0 0 0.5" rpy="0 0 1"'
SOUND = one_joint("revolute", f'{Z}<limit lower="-1" upper="1" effort="9" velocity="2"/>', PLACED)


@pytest.mark.parametrize(
    ("sound", "slip", "code"),
    [
        (f"<origin {PLACED}", f"<orgin {PLACED}", "urdf_slip"),
        (f"<origin {PLACED}", f"<Origin {PLACED}", "urdf_slip"),
        ('rpy="0 0 1"', 'ryp="0 0 1"', "urdf_slip"),
        ("effort=", "efort=", "urdf_slip"),
        ("inertial>", "intertial>", "urdf_slip"),
        (Z, "<axis>0 0 1</axis>", "urdf_slip"),
        (Z, '<axis value="0 0 1"/>', "urdf_slip"),
        (Z, Z + '<origin rpy="1 0 0"/>', "urdf_slip"),
        ("</robot>", "<Joint/></robot>", "urdf_slip"),
        ('rpy="0 0 1"', 'rpy="0 0 90"', "doubtful_unit"),
        ('upper="1"', 'upper="90"', "doubtful_unit"),
        ('xyz="0 0 0.5"', 'xyz="0 0 500"', "doubtful_unit"),
    ],
)
def test_a_slip_that_the_format_would_ignore_is_reported(tmp_path, sound, slip, code):
    assert code not in codes(load(tmp_path, SOUND))
    assert code in codes(load(tmp_path, SOUND.replace(sound, slip)))


@pytest.mark.parametrize(("repeat", "severity"), [(PLACED, "info"), ('xyz="0 0 0"', "info"), ('xyz="0 0 0.1"', "warn")])
def test_a_second_origin_warns_if_something_is_lost(tmp_path, repeat, severity):
    model = load(tmp_path, SOUND.replace(Z, f"{Z}<origin {repeat}/>"))
    assert [finding.severity for finding in model.findings if finding.code == "urdf_slip"] == [severity]


def test_a_simulators_own_elements_are_no_slips(tmp_path):
    extras = '<safety_controller k_velocity="1"/><calibration rising="0"/><dynamics D="1" damping="0"/>'
    text = SOUND.replace(Z, Z + extras).replace("</link>", "<contact/><collision_checking/></link>")
    assert "urdf_slip" not in codes(load(tmp_path, text))
