"""Shapes and exclusions from URDF, xacro, SRDF and MJCF, and the meshes that they name."""

import pickle
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
import trimesh
from collision_cases import PinocchioHulls, pose
from conftest import peer
from numpy.testing import assert_allclose
from synthetic_models import ANATOMY, codes, load, random_state, urdf_joint

import jointwise as jw
from jointwise.collision.shapes import HalfSpace, Sphere
from jointwise.io.models.collision_scenes import load_collision_scene
from jointwise.io.models.mesh_files import read_objects

BRICK = (0.2, 0.4, 0.6)
BALL = '<sphere radius="0.1"/>'


def link(name, *geometries, origin=""):
    inner = "".join(f"<collision><origin {origin}/><geometry>{shape}</geometry></collision>" for shape in geometries)
    return f'<link name="{name}">{inner}</link>'


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def write_brick(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    trimesh.creation.box(BRICK).export(path, file_type=path.suffix[1:].lower())
    return path


def one_link(path, geometry, origin="", **options):
    return jw.load_model(write(path, f'<robot name="r">{link("a", geometry, origin=origin)}</robot>'), True, **options)


def extent(scene):
    """How far the shapes reach along x, y and z, at the default pose."""
    walls = [pose((9, 0, 0), (0, -np.pi / 2, 0)), pose((0, 9, 0), (np.pi / 2, 0, 0)), pose((0, 0, 9), (np.pi, 0, 0))]
    return [9 - scene.with_obstacle("wall", HalfSpace(), wall).clearance(scene.model.default_q) for wall in walls]


@pytest.mark.parametrize(
    ("geometry", "expected"),
    [
        ('<box size="0.2 0.4 0.6"/>', (0.1, 0.2, 0.3)),
        ('<box size="0.2 0.4 0"/>', (0.1, 0.2, 0)),
        (BALL, (0.1, 0.1, 0.1)),
        ('<cylinder radius="0.1" length="0.6"/>', (0.1, 0.1, 0.3)),
        ('<capsule radius="0.1" length="0.6"/>', (0.1, 0.1, 0.4)),
        ('<drake:ellipsoid a="0.1" b="0.2" c="0.3"/>', (0.1, 0.2, 0.3)),
        ('<mesh filename="brick.stl" scale="2 -3 0.5"/>', (0.2, 0.6, 0.15)),
        ('<mesh filename="brick.stl" scale="2"/>', (0.2, 0.4, 0.6)),
    ],
)
def test_sizes_scales_and_origins(tmp_path, geometry, expected):
    write_brick(tmp_path / "brick.stl")
    model = one_link(tmp_path / "r.urdf", geometry, f'xyz="1 2 3" rpy="0 0 {np.pi / 2}"')
    assert_allclose(extent(load_collision_scene(model)), np.array(expected)[[1, 0, 2]] + (1, 2, 3), atol=1e-6)


@pytest.mark.parametrize("suffix", ["STL", "obj", "ply", "glb", "dae"])
def test_mesh_formats(tmp_path, suffix):
    mesh, factor = write_brick(tmp_path / f"brick.{suffix}"), 1
    if suffix == "dae":  # Its unit counts, and its up axis does not.
        write(mesh, mesh.read_text().replace("<up_axis>", '<unit name="centimeter" meter="0.01"/><up_axis>'))
        factor = 0.01
    scene = load_collision_scene(one_link(tmp_path / "r.urdf", f'<mesh filename="{mesh.name}"/>'))
    size = np.take(BRICK, [0, 2, 1]) if suffix == "glb" else BRICK  # In glTF, y is up.
    assert_allclose(extent(scene), np.multiply(size, factor / 2), atol=1e-7)


@pytest.mark.parametrize(
    ("spelling", "place", "given"),
    [
        ("package://arm/meshes/a.stl", "src/arm/meshes/a.stl", None),
        ("package://hand/meshes/a.stl", "src/hand/meshes/a.stl", None),
        ("package://hand/meshes/a.stl", "other/vendor/hand/meshes/a.stl", "other"),
        ("model://hand/a.stl", "other/hand/a.stl", "other/hand"),
        ("./a.stl", "src/arm/urdf/a.stl", None),
        ("meshes/a.stl", "src/arm/urdf/meshes/a.stl", None),
        ("meshes/a.stl", "other/meshes/a.stl", "other"),
        ("..\\meshes\\a.stl", "src/arm/meshes/a.stl", None),
        ("{top}/other/a.stl", "other/a.stl", None),
        ("file://{top}/my%20parts/a.stl", "my parts/a.stl", None),
    ],
)
def test_every_spelling_of_a_mesh_is_found(tmp_path, monkeypatch, spelling, place, given):
    write_brick(tmp_path / place)
    geometry = f'<mesh filename="{spelling.format(top=tmp_path.as_posix())}"/>'
    monkeypatch.chdir(tmp_path)
    path = tmp_path.joinpath("src/arm/urdf/r.urdf").relative_to(tmp_path)
    plain, informed = one_link(path, geometry), one_link(path, geometry, packages=given)
    monkeypatch.chdir(path.parent)
    for scene in (load_collision_scene(plain, packages=given and tmp_path / given), load_collision_scene(informed)):
        assert_allclose(extent(scene), np.divide(BRICK, 2), atol=1e-7)
        assert not scene.findings


@pytest.mark.parametrize("spelling", ["package://old_name/meshes/a.stl", "meshes/a.stl", "/home/gone/meshes/a.stl"])
def test_a_guessed_place_is_reported(tmp_path, spelling):
    write_brick(tmp_path / "arm/meshes/a.stl")
    model = one_link(tmp_path / "arm/urdf/r.urdf", f'<mesh filename="{spelling}"/>')
    with pytest.warns(jw.JointwiseWarning, match="not where the file says"):
        assert load_collision_scene(model, packages=tmp_path / "arm" if "gone" in spelling else None).shape_names


def test_a_missing_mesh_stops_only_the_collision_check(tmp_path):
    (tmp_path / "given").mkdir()
    model = one_link(tmp_path / "r.urdf", '<mesh filename="package://arm/meshes/a.stl"/>')
    assert jw.forward_kinematics(model, model.default_q, "a")[3, 3] == 1
    with pytest.raises(jw.InputError, match=r"'package://arm/meshes/a\.stl' was not found") as caught:
        load_collision_scene(model, packages=[tmp_path / "given"])
    for folder in (tmp_path, tmp_path / "given"):
        assert str(folder / "arm/meshes/a.stl") in str(caught.value)
    assert codes(load_collision_scene(model, skip_links=["a"])) == ["links_skipped"]


def test_loading_a_model_imports_nothing_for_collisions(tmp_path):
    one_link(tmp_path / "r.urdf", '<mesh filename="a.stl"/>')
    code = "import sys, jointwise; jointwise.load_model(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code, tmp_path / "r.urdf"], capture_output=True, text=True).stdout
    assert "jointwise.io.models.urdf.reader" in modules
    assert not {"trimesh", "jointwise.collision"} & set(modules.split())


@pytest.mark.parametrize(
    ("geometry", "content", "words"),
    [
        ('<mesh filename="a.obj"/>', "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 1 1 0\nf 1 2 3\nf 2 4 3", r"a\.obj.*degenerate"),
        ('<mesh filename="a.obj"/>', "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 nan\nf 1 2 3\nf 2 4 3", "NaN"),
        ('<mesh filename="a.stl"/>', "", "empty"),
        ('<mesh filename="a.stl"/>', "version https://git-lfs.github.com/spec/v1\nsize 1234\n" * 3, "empty"),
        ('<mesh filename="a.dae"/>', "<COLLADA", "cannot be read"),
        ('<mesh filename="a.step"/>', "", "Convert it"),
        ("<mesh/>", "", "no filename"),
        ('<box size="1 -1 1"/>', "", "link 'a'.* is -1"),
        ('<box size="1 1"/>', "", "3 are needed"),
        ('<cylinder radius="1"/>', "", "length of the cylinder"),
        ('<Box size="1 1 1"/>', "", "Did you mean 'box'"),
        ("", "", "has no shape"),
        ('<box size="0 0 0"/>', "", "no collision shapes"),
    ],
)
def test_bad_shapes_are_refused(tmp_path, geometry, content, words):
    for suffix in ("obj", "stl", "dae", "step"):
        write(tmp_path / f"a.{suffix}", content)
    model = one_link(tmp_path / "r.urdf", geometry)
    with pytest.raises(jw.JointwiseError, match=words):
        load_collision_scene(model)


def test_a_model_without_shapes_is_refused(tmp_path):
    with pytest.raises(jw.ModelError, match="with_shape"):
        load_collision_scene(load(tmp_path, ANATOMY))


def chain(folder, extra=""):
    joints = [urdf_joint(b, "continuous", a, b, '<axis xyz="0 0 1"/>', 'xyz="1 0 0"') for a, b in ("ab", "bc", "cd")]
    return load(folder, f'<robot name="r">{"".join([*(link(n, BALL) for n in "abcd"), *joints])}{extra}</robot>')


def pairs_of(scene):
    return " ".join(a + b for a, b in scene.pairs)


def test_srdf_rules(tmp_path):
    def with_rules(text):
        return load_collision_scene(chain(tmp_path), write(tmp_path / "r.srdf", f"<robot>{text}</robot>"))

    assert pairs_of(load_collision_scene(chain(tmp_path))) == "ac ad bd"
    assert pairs_of(with_rules('<disable_collisions link1="c" link2=" a"/>')) == "ab ad bc bd cd"
    assert (
        pairs_of(with_rules('<enable_collisions link1="a" link2="d"/><disable_default_collisions link="a"/>'))
        == "ad bc bd cd"
    )
    with pytest.warns(jw.JointwiseWarning, match="lacks: e"):
        with_rules('<disable_collisions link1="a" link2="b"/><disable_collisions link1="a" link2="e"/>')
    with pytest.warns(jw.JointwiseWarning, match="no rule"):
        assert pairs_of(with_rules("")) == "ac ad bd"
    with pytest.warns(jw.JointwiseWarning, match="No two moving links"):
        with_rules('<disable_default_collisions link="b"/><disable_default_collisions link="c"/>')
    for text, words in (
        ('<disable_collisions link1="x" link2="y"/>', "own SRDF"),
        ('<disable_collisions link1="a"/>', "no link2"),
        ('<link name="a"/>', "not an SRDF"),
    ):
        with pytest.raises(jw.InputError, match=words):
            with_rules(text)


def test_drake_filter_groups_and_links_that_are_only_drawn(tmp_path):
    group = '<drake:member link="a"/><drake:member link="d"/><drake:ignored_collision_filter_group name="g"/>'
    extra = f'<drake:collision_filter_group name="g">{group}</drake:collision_filter_group>'
    extra += '<link name="e"><visual/></link>' + urdf_joint("e", "fixed", "d", "e")
    with pytest.warns(jw.JointwiseWarning, match="nothing can hit them: e"):
        assert pairs_of(load_collision_scene(chain(tmp_path, extra))) == "ac bd"


def test_xacro_arguments_and_edits_reach_the_shapes(tmp_path):
    ball = link("a", '<sphere radius="$(arg radius)"/>')
    text = f"""<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">
        <xacro:arg name="radius" default="1"/>{ball}</robot>"""
    model = jw.load_model(write(tmp_path / "r.xacro", text), True, arguments={"radius": 0.25})
    (tmp_path / "r.xacro").unlink()
    edited = model.with_base(pose((1, 2, 3))).with_frame("tip", "a", pose((0, 0, 1))).with_payload("tip", 2.0)
    scene = load_collision_scene(pickle.loads(pickle.dumps(edited)))
    assert_allclose(extent(scene.with_shape("tool", Sphere(0.1), "tip")), (1.25, 2.25, 4.1))


MJCF = """<mujoco><compiler meshdir="assets"/>
<asset><mesh name="brick" file="brick.stl" scale="0.5 0.4 0.3"/><mesh name="skin" file="absent.stl"/></asset>
<default><geom margin="10"/></default>
<worldbody><geom name="floor" type="plane" size="1 1 1" pos="0 0 -0.6" euler="5 0 0"/>
<body name="a"><joint/><geom name="a" type="capsule" fromto="0 0 0 0.3 0.1 0" size="0.03"/>
  <geom name="drawn" type="mesh" mesh="skin" contype="0" conaffinity="0" mass="0"/>
  <body name="fixed" pos="0.3 0 0"><geom name="knob" size="0.04"/>
    <body name="b" pos="0.1 0 0"><joint type="ball"/>
      <geom name="block" type="mesh" mesh="brick" pos="0.2 0 0" euler="10 20 30"/>
      <body pos="0.4 0 0"><joint axis="0 1 0"/><geom name="drum" type="cylinder" size="0.05 0.1" pos="0.1 0 0"/>
        <geom name="egg" type="ellipsoid" size="0.02 0.03 0.04" pos="0.2 0 0" contype="2" conaffinity="2"/>
        <body name="d" pos="0.4 0 0"><joint type="slide" range="0 1"/>
          <geom name="tip" type="box" size="0.02 0.03 0.04" conaffinity="3"/>
</body></body></body></body></body>
<body name="loose" pos="0 1 0"><freejoint/><geom name="toy" size="0.05" contype="2" conaffinity="0"/></body></worldbody>
<contact><exclude body1="d" body2="fixed"/><pair geom1="knob" geom2="block" margin="10"/></contact></mujoco>"""


def test_mjcf_has_mujocos_pairs_and_distances(tmp_path):
    mujoco = peer("mujoco")
    write_brick(tmp_path / "assets/brick.stl")
    scene = load_collision_scene(jw.load_model(write(tmp_path / "r.xml", MJCF)))
    twin = mujoco.MjModel.from_xml_path(str(write(tmp_path / "twin.xml", MJCF.replace("absent", "brick"))))
    twin.opt.ccd_tolerance, twin.opt.ccd_iterations, data = 1e-9, 200, mujoco.MjData(twin)
    for q in random_state(scene.model, 10)[0]:
        data.qpos[:] = q[[0, 4, 1, 2, 3, 5, 6, 7, 8, 9, 13, 10, 11, 12]]  # Its quaternions start with w.
        mujoco.mj_kinematics(twin, data)
        expected = [
            mujoco.mj_geomDistance(twin, data, twin.geom(a).id, twin.geom(b).id, 10, None) for a, b in scene.pairs
        ]
        assert_allclose(scene.distances(q), expected, rtol=0, atol=1e-6)
    mujoco.mj_collision(twin, data)  # With so wide a margin, each pair that it checks has a contact.
    touching = {frozenset(twin.geom(n).name for n in contact.geom) for contact in data.contact}
    assert set(map(frozenset, scene.pairs)) == touching
    moved = load_collision_scene(scene.model.with_base(pose((1, 2, 3), (0.4, 0.5, 0.6))))
    assert_allclose(moved.distances(q), scene.distances(q), atol=1e-8)


def test_a_missing_mesh_in_mjcf(tmp_path):
    peer("mujoco")
    model = jw.load_model(
        write(
            tmp_path / "r.xml",
            MJCF.replace('mesh="brick"', 'mesh="brick" mass="0"').replace('<joint type="ball"/>', ""),
        )
    )
    with pytest.raises(jw.InputError, match=r"brick\.stl' was not found") as caught:
        load_collision_scene(model)
    assert str(tmp_path / "assets/brick.stl") in str(caught.value)
    assert "absent" not in str(caught.value)
    assert "block" not in load_collision_scene(model, skip_links=["b"]).shape_names
    write_brick(tmp_path / "elsewhere/brick.stl")
    assert "block" in load_collision_scene(model, packages=tmp_path / "elsewhere").shape_names


def test_mjcf_terrain_is_refused_unless_skipped(tmp_path):
    peer("mujoco")
    text = """<mujoco><asset><hfield name="h" nrow="2" ncol="2" size="1 1 1 1"/></asset><worldbody>
        <geom type="hfield" hfield="h"/><body><freejoint/><geom size="1"/></body></worldbody></mujoco>"""
    with pytest.raises(jw.UnsupportedError, match="hfield"):
        load_collision_scene(load(tmp_path, text))
    assert load_collision_scene(load(tmp_path, text), skip_links=["world"]).shape_names == ("body1",)


@pytest.fixture(params=["panda", "fanuc"])
def arm_files(request):
    """The URDF, the SRDF, and the folder of packages."""
    if request.param == "panda":
        folder = request.getfixturevalue("example_robots") / "panda_description"
        return folder / "urdf/panda.urdf", folder / "srdf/panda.srdf", folder.parents[2]
    folder = request.getfixturevalue("shared") / "robots/fanuc_m10ia"
    return folder / "moveit_resources_fanuc_description/urdf/fanuc.urdf", folder / "fanuc.srdf", folder


def test_real_arms_agree_with_coal(pin, arm_files):
    coal, model = peer("coal"), jw.load_model(arm_files[0])
    scene, theirs = load_collision_scene(model, arm_files[1]), PinocchioHulls(pin, coal, *arm_files)
    assert sorted(scene.pairs) == sorted(theirs.pairs)
    q = np.random.default_rng(0).uniform(model.lower, model.upper, (200, model.nq))
    expected = theirs.distances(model, q, coal)
    assert (expected < 0).any()
    assert_allclose(scene.distances(q)[:, [scene.pairs.index(p) for p in theirs.pairs]], expected, rtol=0, atol=1e-6)
    # Without the SRDF no pair of it is lost, and most poses are still free.
    guessed = load_collision_scene(model)
    assert set(scene.pairs) <= set(guessed.pairs)
    assert guessed.collides(q).mean() < 0.5


@pytest.mark.parametrize("kind", ["stl", "obj", "ply"])
def test_a_text_mesh_reads_however_it_is_saved_and_never_shrinks_when_cut(tmp_path, kind):
    ball, path = trimesh.creation.icosphere(1), tmp_path / f"ball.{kind}"
    options = {"stl": {"file_type": "stl_ascii"}, "obj": {}, "ply": {"encoding": "ascii"}}[kind]
    ball.export(path, **options)
    text, expected = path.read_bytes(), np.unique(np.vstack(read_objects(path)), axis=0)
    assert len(expected) == len(ball.vertices)
    for old, new in (b"\n", b"\r"), (b" ", b"\t"), (b"\n", b"\r\n  "), (b"git", b"\xfc"), (b"solid", b"solid \xfc"):
        path.write_bytes(b"\xef\xbb\xbf" + text.replace(old, new))
        assert_allclose(np.unique(np.vstack(read_objects(path)), axis=0), expected)
    for share in 0.25, 0.5, 0.8:
        path.write_bytes(text[: text.index(b"\n", int(share * len(text))) + 1])
        with suppress(jw.FileFormatError):
            assert_allclose(np.unique(np.vstack(read_objects(path)), axis=0), expected)
