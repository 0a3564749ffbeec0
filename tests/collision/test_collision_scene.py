"""Scenes: gradients, the broad phase, whole motions, exclusions and edits."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from collision_cases import KINDS, free_body, pose, random_shape, two_shapes
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from synthetic_models import ANATOMY, ROBOT, codes, load, random_state, urdf, urdf_joint

import jointwise as jw
from jointwise.collision.scene import CollisionScene
from jointwise.collision.shapes import Box, Capsule, Cylinder, HalfSpace, Sphere

ALONG_X = (0, np.pi / 2, 0)


@pytest.fixture(scope="module", params=[(ANATOMY, False), (ROBOT, True)], ids=["anatomy", "floating_robot"])
def scene(request, tmp_path_factory):
    """Every kind of joint and coupling, with a shape on each link, a floor and obstacles."""
    model, rng = load(tmp_path_factory.mktemp("model"), *request.param), np.random.default_rng(0)
    built = CollisionScene(model).with_obstacle("floor", HalfSpace(), pose((0, 0, -2.5), (0.1, 0.2, 0)))
    for n, link in enumerate(model.body_names):
        shape = random_shape(KINDS[n % 6], rng)
        built = built.with_held_object(f"on_{link}", shape, link, pose(*rng.uniform(-0.7, 0.7, (2, 3))), held_by=())
    return built.with_obstacle("post", Cylinder(0.05, 3), pose((0.9, 0.2, 0), (0.4, 0, 0)))


def test_gradients_are_derivatives_of_distances(scene):
    model, h = scene.model, 1e-5
    for seed in range(5):
        q, v, _ = random_state(model, seed=seed)
        ahead, behind = (scene.distances(jw.integrate(model, q, sign * h * v)) for sign in (1, -1))
        found = scene.closer_than(q, 1e3)
        # Distances are good to 1e-10 m, and on round shapes normals to about the root of that.
        assert_allclose(found.gradient @ v, (ahead - behind) / (2 * h), rtol=0, atol=2e-3)
        assert np.median(abs(found.gradient @ v - (ahead - behind) / (2 * h))) < 1e-5


def test_the_broad_phase_drops_no_pair(scene):
    q = random_state(scene.model, 100)[0]
    distances, found = scene.distances(q), scene.closest(q)
    assert (distances < 0).any()
    assert_allclose(scene.clearance(q), distances.min(axis=1), rtol=0, atol=1e-12)
    assert_array_equal(found.pair, np.array(scene.pairs)[distances.argmin(axis=1)])
    for cutoff in (-0.1, 0.0, 0.07, 0.5):
        assert_array_equal(scene.collides(q, cutoff), distances.min(axis=1) <= cutoff)
        for row, all_of_them in zip(q[:10], distances, strict=False):
            near = scene.closer_than(row, cutoff)
            assert_array_equal(near.pair, np.array(scene.pairs)[all_of_them < cutoff])
            assert_allclose(near.distance, all_of_them[all_of_them < cutoff], rtol=0, atol=1e-12)


def test_answers_depend_on_neither_order_nor_threads_nor_pickling(scene, monkeypatch):
    q = random_state(scene.model, 5, 20)[0]
    expected = scene.distances(q)
    monkeypatch.setenv("JOINTWISE_THREADS", "1")
    assert_array_equal(pickle.loads(pickle.dumps(scene)).distances(q[::-1, ::-1]), expected[::-1, ::-1])
    assert_array_equal(scene.distances(q[3, 7]), expected[3, 7])
    with ThreadPoolExecutor(3) as pool:
        assert_array_equal(list(pool.map(scene.distances, q)), expected)
    assert scene.closest(q).gradient.shape == (5, 20, scene.model.nv)
    assert scene.closest(q).points.shape == (5, 20, 2, 3)
    assert scene.collides(q[:0]).shape == (0, 20)


@given(st.integers(0, 2**32), st.sampled_from([1e-3, 0.1, 1.0]))
def test_no_point_travels_farther_than_its_bound(scene, seed, size):
    model, (q, v, _) = scene.model, random_state(scene.model, seed=seed)
    path = jw.integrate(model, q, np.linspace(0, size, 50)[:, None] * v)
    for part, bound in zip(scene._contents.parts, scene._core.travel(q, size * v), strict=True):
        if part.body and isinstance(part.shape, Box):
            corners = np.array(np.meshgrid(*[[-0.5, 0.5]] * 3, [1.0])).reshape(4, 8)
            corners[:3] *= [[part.shape.x], [part.shape.y], [part.shape.z]]
            points = jw.forward_kinematics(model, path, part.body) @ part.pose @ corners
            assert np.linalg.norm(np.diff(points, axis=0), axis=1).sum(axis=0).max() <= bound


@given(st.integers(0, 2**32), st.sampled_from([0.05, 0.5]), st.sampled_from([1e-3, 0.05]))
def test_a_segment_is_free_up_to_where_it_is_said_to_stop(scene, seed, size, slack):
    model, (q0, v, _) = scene.model, random_state(scene.model, seed=seed)
    q1, margin = jw.integrate(model, q0, size * v), scene.clearance(q0) - slack
    found = scene.check_segment(q0, q1, margin)
    path = jw.integrate(model, q0, np.linspace(0, found.fraction, 100)[:, None] * jw.difference(model, q0, q1))
    assert not scene.collides(path, margin).any()
    if found.free:
        assert (found.fraction, found.pair) == (1, ("", ""))
    else:
        assert scene.distances(path[-1])[scene.pairs.index(found.pair)] <= margin + 1e-5


def test_a_fast_thin_shape_does_not_pass_through_a_thin_wall(tmp_path):
    scene = two_shapes(free_body(tmp_path), Box(1e-4, 1, 1), Sphere(1e-4))
    starts = np.array([[-30, y, 0, 0, 0, 0, 1] for y in (0.2, 0.5002)])
    found = scene.check_segment(starts, starts + np.array([100, 0, 0, 0, 0, 0, 0]))
    assert found.free.tolist() == [False, True]
    assert found.pair.tolist() == [["fixed", "moving"], ["", ""]]
    assert_allclose(found.fraction, [(30 - 1.5e-4) / 100, 1], atol=1e-7)
    assert scene.check_segment([0, 0, 0, 0, 0, 0, 1], starts[0]).fraction == 0


def planar_arm(folder, limit=3.0):
    """Four rods of 0.4 m in a plane, with two sliding fingers."""
    inner = f'<axis xyz="0 0 1"/><limit lower="{-limit}" upper="{limit}"/>'
    joints = [urdf_joint(b, "revolute", a, b, inner, 'xyz="0.4 0 0"') for a, b in ("ab", "bc", "cd")]
    for finger, sign in (("l", 1), ("r", -1)):
        slide = f'<axis xyz="0 {sign} 0"/><limit lower="0" upper="0.04"/>'
        joints.append(urdf_joint(finger, "prismatic", "d", finger, slide, f'xyz="0.48 {sign * 0.01} 0"'))
    scene = CollisionScene(load(folder, urdf("abcdlr", *joints)))
    for link in "abcd":
        scene = scene.with_shape(link, Capsule(0.03, 0.4), link, pose((0.2, 0, 0), ALONG_X))
    return scene.with_shape("l", Box(0.1, 0.02, 0.02), "l").with_shape("r", Box(0.1, 0.02, 0.02), "r")


def test_contact_by_design_is_ignored_and_a_real_collision_is_not(tmp_path):
    scene = planar_arm(tmp_path)
    assert codes(scene) == ["adjacent_links_ignored", "jaws_ignored"]
    assert "a and b, b and c, c and d, d and l, d and r" in scene.findings[0].message
    assert {"ac", "ad", "bd", "al", "cr"} <= {a + b for a, b in scene.pairs}
    assert not scene.collides(scene.model.default_q)
    assert scene.closest([0, 2.6, 2.6, 0, 0]).pair == ("b", "d")
    assert scene.collides([0, 2.6, 2.6, 0, 0])
    assert scene.with_checked("l", "r").collides(scene.model.default_q)
    assert ("b", "d") not in scene.with_ignored("d", "b").pairs


def test_only_the_shapes_that_overlap_by_design_are_ignored(tmp_path):
    scene = planar_arm(tmp_path).with_shape("cover", Sphere(0.45), "d")
    assert "b and cover" in scene.findings[codes(scene).index("permanent_contact_ignored")].message
    assert ("b", "d") in scene.pairs
    with pytest.warns(jw.JointwiseWarning, match=r"b and guard \(\d+%\)"):
        scene = planar_arm(tmp_path).with_shape("guard", Sphere(0.43), "d", pose((-0.1, 0, 0)))
    assert ("b", "guard") not in scene.pairs


def test_links_without_shapes_do_not_make_their_neighbours_adjacent(tmp_path):
    scene = planar_arm(tmp_path).without("b").without("c")
    assert ("a", "d") in scene.pairs


def test_an_obstacle_that_always_touches_is_never_ignored(tmp_path):
    scene = planar_arm(tmp_path).with_obstacle("post", Sphere(0.1), pose((0.4, 0, 0)))
    assert scene.collides(random_state(scene.model, 20)[0]).all()
    moved = scene.with_pose("post", pose((0.4, 0, 1)))
    assert moved.distances(scene.model.default_q)[moved.pairs.index(("b", "post"))] == pytest.approx(0.87)
    assert scene.without("post").pairs == planar_arm(tmp_path).pairs


def test_a_held_object_is_checked_against_all_but_the_hand(tmp_path):
    arm = planar_arm(tmp_path).with_obstacle("wall", HalfSpace(), pose((3, 0, 0), (0, -np.pi / 2, 0)))
    rod = ("rod", Box(1.5, 0.03, 0.03), "d", pose((1.2, 0, 0)))
    scene = arm.with_held_object(*rod)
    assert [a for a, b in scene.pairs if b == "rod"] == ["a", "b", "c", "wall"]
    assert "l, r" in scene.findings[-1].message
    assert scene.closest(scene.model.default_q).distance == pytest.approx(-0.15)
    assert ("r", "rod") in arm.with_held_object(*rod, held_by=["l"]).pairs
    dropped = scene.without("rod").with_obstacle("rod", Sphere(0.1))
    assert ("l", "rod") in dropped.pairs
    assert dropped.findings == arm.findings


def test_a_scene_without_pairs(tmp_path):
    scene = CollisionScene(free_body(tmp_path))
    q = scene.model.default_q
    assert (scene.collides(q), scene.clearance(q), scene.distances(q).shape) == (False, np.inf, (0,))
    assert scene.closest(q).pair == ("", "")
    assert not scene.closest(q).gradient.any()
    assert scene.closer_than(q, 1).points.shape == (0, 2, 3)
    assert scene.check_segment(q, q).free


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda s: s.collides([0, np.nan, 0, 0, 0]), "NaN"),
        (lambda s: s.distances(np.r_[np.zeros((99, 5)), [[np.inf] * 5]]), "infinity"),
        (lambda s: s.check_segment(np.zeros(5), [np.nan] * 5), "NaN"),
        (lambda s: s.collides(np.zeros(5), np.nan), "margin"),
        (lambda s: s.clearance(np.zeros(4)), "shape"),
        (lambda s: s.closer_than(np.zeros((2, 5)), 1), "shape"),
        (lambda s: s.with_obstacle("a", Sphere(1)), "already named"),
        (lambda s: s.with_obstacle(Sphere(1), "ball"), "name first"),
        (lambda s: s.with_obstacle("ball", 0.1), "is a float"),
        (lambda s: s.with_obstacle("ball", Sphere(1), 2 * np.eye(4)), "not rigid"),
        (lambda s: s.with_shape("ball", Sphere(1), "nowhere"), "no frame"),
        (lambda s: s.with_shape("sheet", HalfSpace(), "c"), "moving link"),
        (lambda s: s.with_held_object("ball", Sphere(1), "d", held_by="lr"), "list of strings"),
        (lambda s: s.with_ignored("a", "B"), "Did you mean 'b'"),
        (lambda s: s.with_pose("b", np.eye(4)), "on the link"),
        (lambda s: s.without("ball"), "no shape"),
    ],
)
def test_bad_input_is_refused_and_leaves_the_scene_usable(tmp_path, call, words):
    scene = planar_arm(tmp_path)
    with pytest.raises(jw.InputError, match=words):
        call(scene)
    assert scene.clearance(np.zeros(5)) == pytest.approx(0.34)
