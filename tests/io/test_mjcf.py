"""MJCF against MuJoCo's own poses, limits and dynamics."""

import pickle
import shutil
import sys
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from conftest import peer
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation
from synthetic_models import codes, load, random_state

import jointwise as jw
from jointwise.io.models.loading import read_model
from jointwise.kinematics.closures import closure_jacobian

GEOM = '<geom type="box" size=".1 .2 .3" pos=".1 0 .2" euler="10 20 30"/>'
TETRAHEDRON = "v 0 0 0\nv .3 0 0\nv 0 .4 0\nv 0 0 .5\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"  # 0.01 m^3


@pytest.fixture(scope="module", autouse=True)
def mujoco():
    return peer("mujoco")


def mjcf(world, rest=""):
    return f"<mujoco>{rest}<worldbody>{world}</worldbody></mujoco>"


def arm(rest="", joint=""):
    """Three hinges a, b and c, in the bodies A, B and C."""
    bodies = (
        f'<body name="{name.upper()}" pos=".3 .1 .2" euler="20 30 10">{GEOM}<site name="on_{name}" pos="0 .1 .2"/>'
        f'<joint name="{name}" ref="{10 * n + 10}" {joint}/>'
        for n, name in enumerate("abc")
    )
    return mjcf("".join(bodies) + "</body>" * 3, rest)


def to_mujoco(mujoco, theirs, q):
    """The peer's data at our unreduced q, and the matrix that turns our v into theirs."""
    data, convert = mujoco.MjData(theirs), np.eye(theirs.nv)
    data.qpos = q
    for kind, at, dof in zip(theirs.jnt_type, theirs.jnt_qposadr, theirs.jnt_dofadr, strict=True):
        if kind < 2:  # Free or ball: the quaternion starts with w there, and the linear velocity is in world axes.
            xyzw = q[at + 3 * (kind == 0) :][:4]
            data.qpos[at + 3 * (kind == 0) :][:4] = np.roll(xyzw, 1)
        if kind == 0:
            convert[dof : dof + 3, dof : dof + 3] = Rotation.from_quat(xyzw).as_matrix()
    mujoco.mj_forward(theirs, data)
    return data, convert


def assert_matches(mujoco, model, theirs, seed=0):
    tree = model.unreduced
    assert (tree.nq, tree.nv) == (theirs.nq, theirs.nv)
    q = np.random.default_rng(seed).uniform(-2, 2, tree.nq)
    for at in (n for n, name in enumerate(tree.coordinate_names) if name.endswith("_qx")):
        q[at : at + 4] /= np.linalg.norm(q[at : at + 4])
    data, convert = to_mujoco(mujoco, theirs, q)
    sites = tree.frame_names[len(tree.body_names) + 1 :]
    frames = [(theirs.body(n).name or f"body{n}", data.xpos[n], data.xmat[n]) for n in range(theirs.nbody)]
    for name, position, axes in [*frames, *zip(sites, data.site_xpos, data.site_xmat, strict=True)]:
        pose = jw.forward_kinematics(tree, q, name)
        assert_allclose(pose[:3], np.column_stack([axes.reshape(3, 3), position]), atol=1e-12, err_msg=name)
    mass = np.empty((tree.nv, tree.nv))
    mujoco.mj_fullM(theirs, data, mass)
    assert_allclose(jw.mass_matrix(tree, q) + np.diag(tree.armature), convert.T @ mass @ convert, atol=1e-10)
    assert_allclose(jw.inverse_dynamics(tree, q, *np.zeros((2, tree.nv))), convert.T @ data.qfrc_bias, atol=1e-9)
    limits = np.tile([-np.inf, np.inf], (tree.nq, 1))
    limited = (theirs.jnt_limited > 0) & (theirs.jnt_type > 1)
    limits[theirs.jnt_qposadr[limited]] = theirs.jnt_range[limited]
    assert_array_equal(np.column_stack([tree.lower, tree.upper]), limits)
    assert_allclose(to_mujoco(mujoco, theirs, tree.default_q)[0].qpos, np.clip(theirs.qpos0, *limits.T), atol=1e-15)


@pytest.mark.parametrize(
    "name", ["aloha/scene", "unitree_h1/scene", "shadow_hand/right_hand", "so101/scene", "dm_humanoid/humanoid"]
)
def test_shared_models_match_mujoco(mujoco, shared, tmp_path, name):
    path = shared / f"robots/mjcf/{name}.xml"
    for file in shutil.copytree(path.parent, tmp_path / "bare", copy_function=shutil.copyfile).rglob("*.xml"):
        document = ET.parse(file)
        for parent in document.iter():
            parent[:] = [e for e in parent if e.tag not in ("mesh", "material", "texture") and not e.get("mesh")]
            parent.attrib.pop("material", None)
        document.write(file)
    model = pickle.loads(pickle.dumps(read_model(path)))
    assert_matches(mujoco, model, mujoco.MjModel.from_xml_path(str(tmp_path / "bare" / path.name)))


@settings(max_examples=30)
@given(st.integers(0, 2**32 - 1), st.lists(st.from_regex(r"\A[hs]{0,2}(h|bs?)?\Z"), max_size=4), st.booleans())
def test_random_trees_match_mujoco(mujoco, tmp_path, seed, bodies, free):
    rng = np.random.default_rng(seed)

    def numbers(count, size=1):
        return " ".join(map(str, size * rng.normal(size=count)))

    def joint(letter):
        if letter == "b":
            return f'<joint type="ball" pos="{numbers(3)}" armature=".2"/>'
        kind = "hinge" if letter == "h" else "slide"
        return f'<joint type="{kind}" pos="{numbers(3)}" axis="{numbers(3)}" ref="{numbers(1)}" range="-20 30"/>'

    inner = ["<freejoint/>" if free else "<joint/>", *("".join(map(joint, letters)) for letters in bodies)]
    text = "".join(
        f'<body pos="{numbers(3)}" euler="{numbers(3, 90)}">{joints}{GEOM}'
        f'<site pos="{numbers(3)}" quat="{numbers(4)}"/>'
        for joints in inner
    )
    text = mjcf(text + "</body>" * len(inner), '<compiler eulerseq="zYx"/><option gravity="1 2 -3"/>')
    assert_matches(mujoco, load(tmp_path, text), mujoco.MjModel.from_xml_string(text), seed)


def test_a_joint_is_a_hinge_about_z_in_degrees_unless_its_class_says_otherwise(tmp_path):
    classes = (
        '<default><joint range="-90 45"/><default class="rail"><joint type="slide" axis="0 2 0"/></default></default>'
    )
    model = load(tmp_path, mjcf(f'<body><joint/>{GEOM}<body childclass="rail"><joint/>{GEOM}</body></body>', classes))
    assert model.coordinate_names == ("joint0", "joint1")
    assert_allclose([model.lower, model.upper], [[-np.pi / 2, -90], [np.pi / 4, 45]])
    assert_allclose(jw.forward_kinematics(model, [np.pi / 2, 3], "body2")[:3, 3], [-3, 0, 0], atol=1e-15)


def test_floating_adds_what_a_free_joint_would(mujoco, tmp_path):
    text = arm().replace('<joint name="a" ref="10" />', "HERE")
    model = load(tmp_path, text.replace("HERE", ""), floating=True)
    assert model.coordinate_names[:2] == ("root_x", "root_y")
    assert_matches(mujoco, model, mujoco.MjModel.from_xml_string(text.replace("HERE", "<freejoint/>")))
    assert "already_floating" in codes(load(tmp_path, text.replace("HERE", "<freejoint/>"), floating=True))
    with pytest.raises(jw.InputError, match="freejoint"):
        load(tmp_path, arm(), floating=True)


@pytest.mark.parametrize(
    ("equalities", "independent"),
    [
        ('<joint joint1="c" joint2="a" polycoef=".1 -2 .3 .4 .5"/>', "ab"),
        ('<joint joint1="a" joint2="b" polycoef=".1 2"/><joint joint1="a" joint2="c" polycoef=".3 -4"/>', "b"),
        ('<joint joint1="b" polycoef=".4"/><joint joint1="a" joint2="c" active="false"/>', "abc"),
    ],
)
def test_joint_equalities_leave_mujoco_no_residual(mujoco, tmp_path, equalities, independent):
    text = arm(f"<equality>{equalities}</equality>")
    model = load(tmp_path, text)
    assert model.coordinate_names == tuple(independent)
    q = np.where(np.isin(model.coordinate_names, model.locked_names), model.default_q, random_state(model)[0])
    data, _ = to_mujoco(mujoco, mujoco.MjModel.from_xml_string(text), jw.all_coordinates(model, q))
    assert data.ne
    assert_allclose(data.efc_pos[: data.ne], 0, atol=1e-12)


@pytest.mark.parametrize(
    ("equality", "rows"),
    [
        ('<connect body1="C" body2="A" anchor=".1 .2 .3"/>', 3),
        ('<connect site1="on_c" site2="on_a"/>', 3),
        ('<weld body1="C" anchor=".1 .2 .3"/>', 6),
        ('<weld body1="C" body2="A" anchor=".1 .2 .3" relpose=".3 .2 .1 1 2 3 4"/>', 6),
        ('<weld site1="on_c" site2="on_a" torquescale="0"/>', 3),
    ],
)
def test_closures_have_the_gap_that_mujoco_sees(mujoco, tmp_path, equality, rows):
    text, q = arm(f"<equality>{equality}</equality>"), np.array([0.4, -0.7, 1.1])
    model, (data, _) = load(tmp_path, text), to_mujoco(mujoco, mujoco.MjModel.from_xml_string(text), q)
    (closure,) = model.structure.description.closures
    a, b = (jw.forward_kinematics(model, q, end.body or "world") @ end.pose for end in (closure.a, closure.b))
    assert closure_jacobian(model, q).shape == (rows, 3)
    assert_allclose(a[:3, 3] - b[:3, 3], data.efc_pos[:3], atol=1e-12)
    if rows == 6:
        turn = Rotation.from_matrix(b[:3, :3].T @ a[:3, :3]).as_quat()[:3]
        assert_allclose(np.abs(turn), np.abs(data.efc_pos[3:6]), atol=1e-12)


def test_drives(mujoco, tmp_path):
    actuators = """<actuator>
        <motor joint="a" gear="-3" ctrlrange="-1 2" armature=".1" damping=".2"/><motor joint="a" forcerange="-2 2"/>
        <position joint="b" ctrlrange="-1 1"/><position joint="c" gear="2" forcerange="-4 4"/></actuator>"""
    text = arm(actuators, 'armature=".5" damping=".6" frictionloss=".7" actuatorfrcrange="-7 7"')
    model = load(tmp_path, text)
    assert_allclose([model.effort_limit, model.damping, model.friction], [[5, 7, 7], [2.4, 0.6, 0.6], [0.7] * 3])
    assert np.isinf([model.velocity_limit, model.acceleration_limit]).all()
    assert_matches(mujoco, model, mujoco.MjModel.from_xml_string(text))
    assert_allclose(load(tmp_path, arm(actuators)).effort_limit, [5, np.inf, 8])


def write_meshed(folder, inertial="", compiler=""):
    """An included body with a mesh, on textured terrain. No asset is written."""
    assets = """<asset><mesh file="part.obj"/><mesh file="decor.stl"/><texture name="t" type="2d" file="t.png"/>
        <material name="m" texture="t"/><hfield name="h" file="h.png" size="1 1 1 1"/></asset>"""
    body = f"""<body name="A"><joint/>{inertial}<geom name="g" type="mesh" mesh="part" material="m"/>
        <geom type="mesh" mesh="decor" density="0"/><body name="B" pos="1 0 0">{GEOM}</body></body>"""
    (folder / "robot.xml").write_text(mjcf(body, f'<compiler meshdir="assets" {compiler}/>{assets}'))
    ground = '<geom name="ground" type="hfield" hfield="h" material="m"/>'
    rest = '<!-- ---- --><include file="robot.xml"/><contact><pair geom1="g" geom2="ground"/></contact>'
    (folder / "scene.mjcf").write_text(mjcf(ground, rest))
    return folder / "scene.mjcf"


def test_a_missing_mesh_stops_only_the_dynamics_that_needs_it(tmp_path):
    path = write_meshed(tmp_path)
    with pytest.warns(jw.JointwiseWarning, match=r"inertia of A .*part\.obj"):
        model = jw.load_model(path)
    assert_allclose(jw.forward_kinematics(model, [np.pi / 2], "B")[:3, 3], [0, 1, 0], atol=1e-15)
    for job in (jw.mass_matrix, lambda model, q: jw.inverse_dynamics(model, q, q, q)):
        with pytest.raises(jw.ModelError, match=r"inertia of A.*part\.obj"):
            job(model, [0.0])
    assert [file.name for file in model.structure.description.paths] == ["scene.mjcf", "robot.xml"]
    assert read_model(write_meshed(tmp_path, compiler='settotalmass="3"')).total_mass == 0
    stated = read_model(write_meshed(tmp_path, '<inertial mass="2" pos="0 0 0" diaginertia="1 1 1"/>'))
    assert (stated.total_mass, stated.findings) == (pytest.approx(2 + 48), ())


def test_a_mesh_that_is_there_gives_its_inertia(tmp_path):
    (tmp_path / "assets").mkdir()
    (tmp_path / "assets/part.obj").write_text(TETRAHEDRON)
    model = read_model(write_meshed(tmp_path))
    assert not model.findings
    assert_allclose(model.inertial_parameters[0, :4], [10, 0.75, 1, 1.25], rtol=1e-6)  # Meshes are single precision.


def test_names_that_clash_and_mocap_bodies(tmp_path):
    world = f"""<body name="body2"><joint name="joint1"/>{GEOM}<site name="body2" pos="1 0 0"/>
        <body><joint/>{GEOM}</body></body><body name="target" mocap="true" pos="1 2 3"/>"""
    model = load(tmp_path, mjcf(world, '<equality><weld body1="body2" body2="target"/></equality>'))
    assert model.frame_names == ("body2", "body2_", "target", "world", "body2_site")
    assert model.coordinate_names == ("joint1", "joint1_")
    assert {"site_renamed", "mocap_fixed", "mocap_constraint_ignored"} == set(codes(model))
    assert_allclose(jw.forward_kinematics(model, [1, 1], "target")[:3, 3], [1, 2, 3])


TENDON = '<tendon><fixed name="t" range="0 1"><joint joint="a" coef="1"/></fixed></tendon>'


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (arm(TENDON), "the limit of tendon 't'"),
        (arm(TENDON + '<equality><tendon name="e" tendon1="t"/></equality>'), "tendon equality 'e'"),
        (arm("<equality>" + '<joint joint1="a" joint2="b"/>' * 2 + "</equality>"), "joint equality 1"),
        (arm(joint='stiffness="2 3"'), "the spring of 'a'"),
        (mjcf(f'<body><joint name="j" type="ball" range="0 30"/>{GEOM}</body>'), "the limit of ball joint 'j'"),
        (mjcf('<flexcomp name="rope" dim="1" count="3 1 1" spacing=".1 .1 .1"/>'), "flex 'rope'"),
    ],
    ids=lambda value: value if len(value) < 32 else "",
)
def test_what_is_unsupported_is_named(tmp_path, text, named):
    assert any(named in f.message for f in load(tmp_path, text).findings if f.code == "unsupported_element")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (arm(joint='axis="0 0 0"'), "axis too small"),
        (arm(joint='pos="0 x 0"'), "pos"),
        (arm(joint='pos="0 nan 0"'), "NaN"),
        (arm(joint='range="0 nan"'), "NaN"),
        (arm('<option gravity="0 0 1e300"/>'), "gravity"),
        (arm('<include file="absent.xml"/>'), "absent.xml"),
        (arm('<include file="model.xml"/>'), "included"),
        (arm("<nonsense/>"), "nonsense"),
        (arm()[:200], "truncated"),
    ],
    ids=lambda value: value if len(value) < 32 else "",
)
def test_a_faulty_file_is_refused_and_leaves_no_log(tmp_path, monkeypatch, capfd, text, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(jw.FileFormatError, match=cause):
        load(tmp_path, text)
    assert ([file.name for file in tmp_path.iterdir()], *capfd.readouterr()) == (["model.xml"], "", "")


def test_without_mujoco_the_error_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco", None)
    with pytest.raises(jw.UnsupportedError, match="pip install mujoco"):
        load(tmp_path, arm())
