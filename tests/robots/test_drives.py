"""Torques by term, motors, and the settings that describe a robot."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from synthetic_logs import DRIVES, drive_torques, motion, write_arm

import jointwise as jw

PENDULUM = """<robot name="p"><link name="base"/><link name="rod"><inertial><origin xyz="0 0 -0.4"/><mass value="2.3"/>
<inertia ixx="0.05" iyy="0.05" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="hinge" type="continuous"><parent link="base"/><child link="rod"/><axis xyz="0 1 0"/>
<dynamics damping="0.3" friction="0.7"/></joint></robot>"""
COUPLED = {"gear_ratio": [100, -80, 60, 50, 45, 32], "coupling": {"j6": {"j5": 32}}}


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    return write_arm(tmp_path_factory.mktemp("arm"))


def test_each_term_of_a_pendulum_stands_alone(tmp_path):
    (tmp_path / "p.urdf").write_text(PENDULUM)
    robot = jw.load_robot(
        tmp_path / "p.urdf",
        tool={"position": [0, 0, -0.9]},
        payload=1.5,
        wrench={"force": [4, 0, 0]},
        drives={"rotor_inertia": 2e-5, "gear_ratio": 50, "friction_backward": 0.9, "offset": 0.1},
    )
    q, v, a = np.array([[0.5], [-1.1]]), np.array([[2.0], [-3.0]]), np.array([[1.7], [0.6]])
    expected = {
        "inertia": (0.05 + 2.3 * 0.4**2) * a,
        "velocity": 0 * v,
        "gravity": 2.3 * 9.81 * 0.4 * np.sin(q),
        "payload": 1.5 * (0.9**2 * a + 9.81 * 0.9 * np.sin(q)),
        "external": 4 * 0.9 * np.cos(q),
        "rotor": 2e-5 * 50**2 * a,
        "friction": 0.3 * v + [[0.7], [-0.9]],
        "offset": 0.1 + 0 * v,
    }
    terms = jw.torque_terms(robot, q, v, a)
    for name, torque in expected.items():
        assert_allclose(getattr(terms, name), torque, atol=1e-12, err_msg=name)
    assert_allclose([terms.total, jw.joint_torques(robot, q, v, a)], [sum(expected.values())] * 2, atol=1e-12)


def test_rotor_inertia_is_pinocchios_armature(arm, pin):
    theirs = pin.buildModelFromUrdf(str(arm))
    theirs.armature = DRIVES["armature"]
    q, v, a = (own[0] for own in motion(np.ones(1)))
    ours = jw.joint_torques(jw.load_robot(arm, drives={"armature": DRIVES["armature"]}), q, v, a)
    assert_allclose(ours, pin.rnea(theirs, theirs.createData(), q, v, a), atol=1e-11)


@given(st.integers(0, 1000), st.floats(0.3, 1))
def test_coupled_motors_give_the_joints_power_and_gears_only_lose(arm, seed, efficiency):
    model, (q, v, a) = jw.load_model(arm), motion(np.arange(5.0), seed)
    ideal, lossy = (jw.Robot(model, jw.Drives(model, **COUPLED, **DRIVES, efficiency=own)) for own in (1, efficiency))
    tau = jw.joint_torques(ideal, q, v, a)
    motors = jw.motor_loads(ideal, tau, v, a)
    assert_allclose(motors.speed[:, 5], 32 * (v[:, 4] + v[:, 5]))
    assert_allclose(motors.bus_power, (tau * v).sum(axis=1), atol=1e-9)
    assert (jw.motor_loads(lossy, tau, v, a).power >= motors.power - 1e-9).all()


def test_a_coupled_rotor_has_the_energy_of_its_motors_speed(arm):
    drives = jw.load_robot(arm, drives=COUPLED | {"rotor_inertia": {"j6": 1e-4}}).drives
    v = np.arange(1.0, 7)
    assert v @ drives.rotor_torque(v) == pytest.approx(1e-4 * (32 * 11) ** 2)


def test_efficiency_follows_the_direction_of_power(tmp_path):
    (tmp_path / "p.urdf").write_text(PENDULUM)
    drives = {
        "gear_ratio": 10,
        "efficiency": 0.8,
        "efficiency_backdriven": 0.6,
        "torque_constant": 0.5,
        "resistance": 2,
    }
    motors = jw.motor_loads(jw.load_robot(tmp_path / "p.urdf", drives=drives), [[8], [8]], [[3], [-3]], [[0], [0]])
    assert_allclose(motors.torque[:, 0], [1, 0.48])
    assert_allclose(motors.current[:, 0], [2, 0.96])
    assert_allclose(motors.bus_power, [30 + 2 * 2**2, -14.4 + 2 * 0.96**2])
    assert_allclose(motors.rms_torque([0, 1]), np.sqrt((1 + 0.48**2) / 2))


def test_a_robot_file_takes_settings_on_top_joint_by_joint(arm):
    drives = "\n".join(f"{key} = {values.tolist()}" for key, values in DRIVES.items())
    (file := arm.with_name("robot.toml")).write_text(f'description = "arm.urdf"\npayload = 2\n[drives]\n{drives}\n')
    robot, (q, v, a) = jw.load_robot(file, payload=0, drives={"friction": {"j2": 9}}), motion(np.arange(5.0))
    changed = DRIVES | {"friction": np.where(np.arange(6) == 1, 9, DRIVES["friction"])}
    expected = jw.inverse_dynamics(jw.load_model(arm), q, v, a) + drive_torques(v, a, changed)
    assert_allclose(jw.joint_torques(robot, q, v, a), expected, atol=1e-11)


def test_mount_and_joint_offsets_move_the_tool(arm):
    robot = jw.load_robot(arm, mount={"position": [0, 0, 2], "rpy": [np.pi, 0, 0]}, joint_offsets={"j3": 0.1})
    q = motion(np.ones(1))[0][0]
    x, y, z = jw.forward_kinematics(jw.load_model(arm), q + 0.1 * (np.arange(6) == 2), "tool0")[:3, 3]
    assert_allclose(jw.forward_kinematics(robot.model, q, robot.frame)[:3, 3], [x, -y, 2 - z], atol=1e-12)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"drives": {"efficiency": 80}}, "0.8 for 80%"),
        ({"drives": {"friction": -1}}, "a number from 0"),
        ({"drives": {"frictoin": 1}}, "Did you mean 'friction'"),
        ({"drives": {"gear_ratio": [1, 2]}}, "gear_ratio"),
        ({"drives": {"armature": 1, "rotor_inertia": 1}}, "Give one"),
        ({"drives": {"coupling": {"j5": {"j6": 1}, "j6": {"j5": 1}}}}, "cannot move every joint"),
        ({"tool": {"position": [0, 0, 150]}}, "millimetres"),
        ({"mount": {"rpy": [180, 0, 0]}}, "degrees"),
        ({"limits": {"upper": 170}}, "degrees"),
        ({"payload": -1}, "payload.mass"),
    ],
)
def test_bad_settings_name_their_cause(arm, settings, words):
    with pytest.raises(jw.InputError, match=words):
        jw.load_robot(arm, **settings)
