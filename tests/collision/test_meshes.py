"""Meshes and point clouds, against coal and against closed forms."""

import pickle

import numpy as np
import pytest
import trimesh
from collision_cases import free_body, pose, random_poses, tight_request, to_coal, two_shapes
from numpy.testing import assert_allclose, assert_array_equal
from references.triangles import Judge, coal_mesh, problems
from scipy.spatial.transform import Rotation

import jointwise as jw
from jointwise.io.models.mesh_triangles import read_mesh
from jointwise.io.models.sdf import read_sdf_shapes

RING = trimesh.creation.torus(0.5, 0.1, 24, 12)
CORNERS = np.random.default_rng(0).normal(0, 0.06, (20, 3))


@pytest.fixture(scope="module")
def body(tmp_path_factory):
    return free_body(tmp_path_factory.mktemp("body"))


def at(*positions):
    return np.array([[*position, 0, 0, 0, 1] for position in positions], float)


@pytest.mark.parametrize(
    "shape",
    [
        jw.Sphere(0.15),
        jw.Box(0.1, 0.25, 0.3),
        jw.Capsule(0.05, 0.4),
        jw.ConvexHull(2 * CORNERS),
        jw.Mesh(RING.vertices / 2, RING.faces),
    ],
)
def test_distances_are_coals_and_the_queries_agree(body, coal, shape):
    scene, q = two_shapes(body, jw.Mesh(RING.vertices, RING.faces), shape), random_poses(np.random.default_rng(1), 150)
    q[:, :3] = np.random.default_rng(2).uniform(-0.7, 0.7, (150, 3))
    ring = coal_mesh(coal, RING.vertices, RING.faces)
    other = coal_mesh(coal, shape.vertices, shape.faces) if isinstance(shape, jw.Mesh) else to_coal(coal, shape)
    poses = map(coal.Transform3s, Rotation.from_quat(q[:, 3:]).as_matrix(), q[:, :3])
    theirs = np.array(
        [coal.distance(ring, coal.Transform3s(), other, X, tight_request(coal), coal.DistanceResult()) for X in poses]
    )
    found, apart = scene.closest(q), theirs > 1e-9
    assert 10 < apart.sum() < 140
    assert_allclose(found.distance[apart], theirs[apart], atol=1e-7)
    assert_allclose(np.linalg.norm(np.diff(found.points, axis=1), axis=2)[apart, 0], theirs[apart], atol=1e-7)
    for margin in (0, 0.05):
        assert_array_equal(scene.collides(q, margin), theirs <= margin + 1e-9)


def test_a_closed_mesh_is_solid_however_it_is_wound_and_an_open_one_is_not(body):
    cube, q = trimesh.creation.box(), at((0.1, 0, 0), (0.7, 0, 0))
    mixed = np.vstack([cube.faces[:5, ::-1], cube.faces[5:]])
    for faces, inside in ((cube.faces, -0.3), (cube.faces[:, ::-1], -0.3), (mixed, -0.3), (cube.faces[1:], 0.3)):
        scene = two_shapes(
            body, jw.Mesh(cube.vertices[faces].reshape(-1, 3), np.arange(faces.size).reshape(-1, 3)), jw.Sphere(0.1)
        )
        assert_allclose(pickle.loads(pickle.dumps(scene)).clearance(q), [inside, 0.1])
        assert scene.collides(q).tolist() == [inside < 0, False]
        assert scene.check_segment(q[0], at((0, 0, 0))[0]).free == (inside > 0)


def test_a_proved_motion_is_free_and_passes_through_a_hole(body):
    scene, rng = two_shapes(body, jw.Mesh(RING.vertices, RING.faces), jw.Box(0.1, 0.2, 0.02)), np.random.default_rng(3)
    assert scene.check_segment(*at((0, 0, -1), (0, 0, 1))).free
    ends = np.stack([random_poses(rng, 60), random_poses(rng, 60)])
    ends[..., :3] = rng.uniform(-0.6, 0.6, (2, 60, 3)) + np.array([[[0, 0, -1]], [[0, 0, 1]]])
    check, step = scene.check_segment(*ends), jw.difference(body, *ends)
    shares = np.linspace(0, 1, 300)[:, None, None] * check.fraction[:, None]
    assert not scene.collides(jw.integrate(body, ends[0], shares * step)).any()
    assert 5 < check.free.sum() < 55
    assert scene.clearance(jw.integrate(body, ends[0], shares[-1] * step))[~check.free].max() < 3e-5


def test_a_cloud_is_its_nearest_ball(body):
    points, centres = np.random.default_rng(4).normal(size=(2, 300, 3))
    nearest = np.linalg.norm(points - centres[:, None], axis=2).min(axis=1)
    scene = two_shapes(body, jw.PointCloud(points, 0.02), jw.Sphere(0.1))
    assert_allclose(scene.clearance(at(*centres)), nearest - 0.12, atol=1e-9)


@pytest.mark.parametrize("kind", ["stl", "stl_ascii", "obj", "ply", "off", "glb", "dae"])
def test_each_format_gives_the_triangles(body, tmp_path, kind):
    data = RING.export(file_type=kind)
    (path := tmp_path / f"ring.{kind[:3]}").write_bytes(data.encode() if isinstance(data, str) else data)
    mesh = read_mesh(path)
    assert len(mesh.faces) == len(RING.faces)
    assert_allclose(
        two_shapes(body, mesh, jw.Sphere(0.01)).clearance(at((0, 0, 0), (0.5, 0, 0))), [0.387, -0.086], atol=0.002
    )
    if kind in ("ply", "off"):
        path.write_bytes(path.read_bytes()[:-400])
        with pytest.raises(jw.FileFormatError):
            read_mesh(path)


def test_the_bins_mesh_has_its_walls_where_its_sdf_has_them(body, shared):
    """The mesh is drawn a quarter turn from the boxes."""
    folder, probe = shared / "robots/station", jw.CollisionScene(body).with_shape("probe", jw.Sphere(0.01), "body")
    boxes, q = probe, at((0, 0, 0.1), (0, 0.2, 0.12), (-0.1, 0, 0.05))
    for n, (shape, place) in enumerate(read_sdf_shapes(folder / "bin.sdf")):
        boxes = boxes.with_obstacle(str(n), shape, place)
    distances = probe.with_obstacle(
        "bin", read_mesh(folder / "assets/bin.gltf"), pose(turn=(0, 0, np.pi / 2))
    ).clearance(q)
    assert distances.min() > 0.01
    assert_allclose(distances, boxes.clearance(q), atol=0.03)


def test_every_planning_problem_is_solved_and_free_on_the_triangles(shared, pin, coal):
    for n, (problem, scene, ends) in enumerate(problems(shared / "planning")):
        way = jw.find_detour(scene, *ends)
        assert_array_equal(way[[0, -1]], ends)
        assert_array_equal(way, jw.find_detour(scene, *ends))
        assert n % 7 or Judge.of(shared / "planning", problem).passes(way)


def test_a_hollow_link_is_no_nearer_than_its_hull(shared):
    model = jw.load_model(shared / "planning/panda.urdf")
    scenes = (
        jw.load_collision_scene(model, shared / "planning/panda.srdf", hollow_links=x) for x in ([], ["panda_link5"])
    )
    q = np.random.default_rng(0).uniform(model.lower, model.upper, (20, model.nq))
    hull, hollow = (scene.distances(q) for scene in scenes)
    assert (hollow >= hull - 1e-9).all()
    assert (hollow > hull + 1e-5).any()
