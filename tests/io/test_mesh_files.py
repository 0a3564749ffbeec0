"""A mesh is whole and in its place."""

import json
import xml.etree.ElementTree as ET

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose

import jointwise as jw
from jointwise.demo.arm import FRAME, write_arm_task
from jointwise.io.models.mesh_files import hulls_of, read_objects

pytestmark = pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")


def two_cubes():
    cubes = {
        name: trimesh.creation.box([0.1] * 3).apply_translation([x, 0, 0]) for name, x in (("a", -0.3), ("b", 0.3))
    }
    return trimesh.Scene(cubes)


@pytest.mark.parametrize("name", ["bin", "shelves"])
def test_gltf_stands_where_the_boxes_of_its_sdf_file_do(shared, name):
    corners = []
    for collision in ET.parse(shared / f"robots/station/{name}.sdf").iter("collision"):
        pose, size = (np.array(collision.findtext(tag).split(), float) for tag in ("pose", "geometry/box/size"))
        corners += [pose[:3] - size / 2, pose[:3] + size / 2] * (not pose[3:].any())
    points = np.vstack(read_objects(shared / f"robots/station/assets/{name}.gltf"))
    axes = slice(2, 3) if name == "bin" else slice(3)  # The bin's boxes are wider than its mesh, and turned about z.
    ours, theirs = ([np.min(own, axis=0)[axes], np.max(own, axis=0)[axes]] for own in (points, corners))
    assert_allclose(ours, theirs, atol=0.01)


@pytest.mark.parametrize("kind", ["obj", "glb", "dae", "stl"])
def test_each_object_has_its_own_hull(tmp_path, kind):
    scene, path = two_cubes(), tmp_path / f"fork.{kind}"
    if kind == "stl":
        path.write_text("".join(cube.export(file_type="stl_ascii") for cube in scene.dump()))
    elif kind == "dae":
        path.write_bytes(trimesh.exchange.dae.export_collada(scene.dump()))
    else:
        scene.export(path)
    centres = sorted(hull.vertices.mean(axis=0)[0] for hull in hulls_of(read_objects(path)))
    assert_allclose(centres, [-0.3, 0.3], atol=1e-7)


def test_an_obstacles_pieces_share_its_name(tmp_path):
    files = write_arm_task(tmp_path)
    two_cubes().export(tmp_path / "fork.obj")
    fork = {"name": "fork", "mesh": tmp_path / "fork.obj", "position": [0, 0, -1], "convex": True}
    options = {"frame": FRAME, "obstacles": [fork], "feedback": False}
    link = next(a for a, b in jw.plan(files.robot, files.targets, **options).scene.pairs if b == "fork[1]")
    pairs = jw.plan(files.robot, files.targets, may_touch=[[link, "fork"]], **options).scene.pairs
    assert not {(link, "fork[0]"), (link, "fork[1]")} & set(pairs)


def test_collada_keeps_a_part_whose_material_and_normals_are_broken_and_refuses_one_that_is_gone(tmp_path):
    text = trimesh.exchange.dae.export_collada(two_cubes().dump()).decode()
    broken = text.replace('target="#', 'target="#gone', 1).replace(
        'semantic="NORMAL" source="#', 'semantic="NORMAL" source="#x', 1
    )
    (path := tmp_path / "fork.dae").write_text(broken)
    assert broken != text and np.ptp(np.vstack(read_objects(path))[:, 0]) == pytest.approx(0.7)
    path.write_text(text.replace('instance_geometry url="#', 'instance_geometry url="#gone', 1))
    with pytest.raises(jw.FileFormatError, match="no geometry"):
        read_objects(path)


def test_real_collada_files_agree_with_trimesh(example_robots):
    paths = sorted(path for path in example_robots.rglob("*.dae") if path.stat().st_size < 300_000)[::12]
    assert len(paths) > 10
    for path in paths:
        theirs = trimesh.load_scene(path, process=False)
        units = {part.units for part in theirs.geometry.values()}
        metres = trimesh.units.unit_conversion(units.pop() or "m", "m")
        points = np.vstack(read_objects(path))
        assert_allclose([points.min(axis=0), points.max(axis=0)], theirs.bounds * metres, atol=1e-5, err_msg=path.name)


def test_gltf_with_a_part_that_cannot_be_read_is_refused(tmp_path):
    files = trimesh.exchange.gltf.export_gltf(two_cubes(), embed_buffers=True)
    content = json.loads(files["model.gltf"])
    content["meshes"][1]["primitives"][0]["mode"] = 6  # A fan, which trimesh passes over.
    (path := tmp_path / "fork.gltf").write_text(json.dumps(content))
    with pytest.raises(jw.FileFormatError, match="a part of the mesh"):
        read_objects(path)


def test_a_flat_object_among_others_is_a_panel(tmp_path):
    (path := tmp_path / "bin.obj").write_text("o a\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\no b\nv 0 0 1\nf -1 -2 -3\n")
    assert [len(hull.vertices) > 3 for hull in hulls_of(read_objects(path))] == [True, True]


def test_baxter_without_an_srdf_is_free_in_its_working_poses_and_its_arms_still_collide(example_robots):
    model = jw.load_model(example_robots / "baxter_description/urdf/baxter.urdf")
    scene = jw.load_collision_scene(model)

    def pose(*angles):
        named = {
            f"left_{joint}": angle for joint, angle in zip(["s0", "s1", "e0", "e1", "w0", "w1"], angles, strict=True)
        }
        named |= {name.replace("left", "right"): -x if name.endswith("0") else x for name, x in named.items()}
        return [named.get(name, 0.0) for name in model.coordinate_names]

    assert not scene.collides([pose(0, -0.55, 0, 0.75, 0, 1.26), pose(-0.08, -1, -1.19, 1.94, 0.67, 1.03)]).any()
    assert scene.collides(pose(-1.3, 0, 0, 0, 0, 0))
    assert scene.collides(np.random.default_rng(0).uniform(model.lower, model.upper, (300, model.nq))).mean() < 0.85
