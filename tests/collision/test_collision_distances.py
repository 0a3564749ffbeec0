"""Distances between two shapes, against certificates, closed forms, a search and coal."""

from itertools import combinations_with_replacement

import numpy as np
import pytest
import trimesh
from collision_cases import (
    KINDS,
    coal_distances,
    exact_depth,
    free_body,
    gap_along,
    outside,
    pose,
    random_poses,
    random_shape,
    reach,
    searched_distance,
    two_shapes,
)
from conftest import peer
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import jointwise as jw
from jointwise.collision.scene import CollisionScene
from jointwise.collision.shapes import Box, Capsule, ConvexHull, Cylinder, Ellipsoid, HalfSpace, Sphere

every_pair = pytest.mark.parametrize(
    "kinds", list(combinations_with_replacement(KINDS, 2)), ids=lambda kinds: "-".join(k.__name__ for k in kinds)
)


@pytest.fixture(scope="module")
def body(tmp_path_factory):
    return free_body(tmp_path_factory.mktemp("free"))


@every_pair
@pytest.mark.parametrize("on_grid", [False, True])
@pytest.mark.parametrize("touching", [False, True])
def test_each_answer_proves_itself(body, kinds, on_grid, touching):
    """Two points of the shapes bound the distance from above, and the gap along the normal from below."""
    rng = np.random.default_rng(1)
    for _ in range(3):
        fixed, moving = (random_shape(kind, rng, on_grid) for kind in kinds)
        scene, q = two_shapes(body, fixed, moving), random_poses(rng, 150, on_grid)
        if touching:
            found, wanted = scene.closest(q), rng.choice([-1, 0, 1], len(q)) * 10 ** rng.uniform(-13, -4, len(q))
            q[:, :3] += found.normal * (wanted - found.distance)[:, None]
        found = scene.closest(q)
        assert_allclose(np.linalg.norm(found.normal, axis=1), 1, atol=1e-12)
        assert_allclose(gap_along(fixed, moving, q, found.normal), found.distance, rtol=0, atol=1e-8)
        assert outside(fixed, found.points[:, 0]).max() < 1e-9
        assert outside(moving, Rotation.from_quat(q[:, 3:]).inv().apply(found.points[:, 1] - q[:, :3])).max() < 1e-9
        slip = np.linalg.norm(found.points[:, 1] - found.points[:, 0] - found.normal * found.distance[:, None], axis=1)
        # Deep in a round shape many points are nearly the deepest.
        assert (slip < 1e-6 + 3e-3 * np.maximum(-found.distance, 0)).all()
        for margin in (0.0, 0.05, -0.02):
            clear = abs(found.distance - margin) > 1e-8
            assert (scene.collides(q, margin) == (found.distance <= margin))[clear].all()
        assert_allclose(scene.distances(q)[:, 0], found.distance, rtol=0, atol=1e-9)


@every_pair
def test_distances_agree_with_coal(body, kinds):
    coal, rng, disputed = peer("coal"), np.random.default_rng(2), 0
    for _ in range(5):
        fixed, moving = (random_shape(kind, rng) for kind in kinds)
        scene, q = two_shapes(body, fixed, moving), random_poses(rng, 60)
        ours, theirs = scene.clearance(q), coal_distances(coal, fixed, moving, q)
        assert_allclose(ours[ours > 0], theirs[ours > 0], rtol=0, atol=1e-6)
        # Now and then coal overstates a depth: our shorter way out parts the shapes, and a search finds none better.
        for i in np.flatnonzero(abs(ours - theirs) > 1e-4):
            disputed += 1
            assert (
                theirs[i]
                < gap_along(fixed, moving, q[i], scene.closest(q[i]).normal)
                == pytest.approx(ours[i], abs=1e-9)
            )
            assert searched_distance(fixed, moving, q[i]) <= ours[i] + 1e-6
    assert disputed <= 3


@every_pair
def test_no_direction_parts_an_aligned_overlap_sooner(body, kinds):
    rng = np.random.default_rng(3)
    fixed, moving = (random_shape(kind, rng, on_grid=True) for kind in kinds)
    q = random_poses(rng, 2, on_grid=True) * [0.1, 0.1, 0.1, 1, 1, 1, 1]
    for row, distance in zip(q, two_shapes(body, fixed, moving).clearance(q), strict=True):
        assert searched_distance(fixed, moving, row) <= distance + 1e-5


@given(st.integers(0, 2**32), st.booleans())
def test_the_depth_of_two_hulls_is_exact(body, seed, on_grid):
    rng = np.random.default_rng(seed)
    a, b = (random_shape(ConvexHull, rng, on_grid) for _ in range(2))
    a, b = (ConvexHull(hull.vertices - hull.vertices.mean(axis=0)) for hull in (a, b))
    q = random_poses(rng, 1, on_grid)[0] * [0, 0, 0, 1, 1, 1, 1]
    turn = (
        Rotation.from_quat(q[3:])
        if not on_grid
        else Rotation.from_matrix(Rotation.from_quat(q[3:]).as_matrix().round())
    )
    q[3:] = turn.as_quat()
    depth = exact_depth(a.vertices, turn.apply(b.vertices.copy()))
    assert two_shapes(body, a, b).clearance(q) == pytest.approx(-depth, abs=1e-9)


def test_the_depth_of_concentric_faceted_balls(body):
    """Thousands of faces are within a millimetre of being the way out."""
    ball, turn = ConvexHull(trimesh.creation.icosphere(3, 0.5).vertices), Rotation.from_rotvec([0.3, 0.5, 0.7])
    depth = exact_depth(ball.vertices, turn.apply(ball.vertices.copy()))
    assert two_shapes(body, ball, ball).clearance([0, 0, 0, *turn.as_quat()]) == pytest.approx(-depth, abs=1e-5)


@pytest.mark.parametrize(
    ("fixed", "moving", "position", "expected"),
    [
        (Sphere(0.2), Sphere(0.3), (0, 0, 0), -0.5),
        (Capsule(0.1, 1.0), Capsule(0.2, 0.5), (0, 0, 0.1), -0.3),
        (Cylinder(0.3, 5.0), Cylinder(0.4, 5.0), (0, 0, 0), -0.7),
        (Cylinder(0.3, 0.2), Cylinder(0.4, 0.6), (0.1, 0, 0.4), 0.0),
        (Cylinder(0.3, 1.0), Cylinder(0.4, 1.0), (0.6, 0.8, 0.2), 0.3),
        (Cylinder(0.6, 0.01), Sphere(0.1), (0.2, 0.1, 0.001), -0.104),
        (Box(1, 2, 3), Box(1, 2, 3), (0, 0, 0), -1.0),
        (Box(1, 2, 3), Box(1, 2, 3), (1.3, 2.4, 0), 0.5),
        (Box(1000, 1000, 1), Cylinder(0.001, 0.002), (321, -123, 0.502), 0.001),
        (Ellipsoid(0.2, 0.3, 0.4), Sphere(0.1), (0, 0, 0), -0.3),
        (HalfSpace(), Capsule(0.1, 0.4), (5, 6, 0.25), -0.05),
    ],
)
def test_closed_forms(body, fixed, moving, position, expected):
    assert two_shapes(body, fixed, moving).clearance([*position, 0, 0, 0, 1]) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("kind", KINDS)
def test_a_slanted_wall(body, kind):
    rng, wall = np.random.default_rng(4), pose((0.1, -0.2, 0.05), (0.3, -0.9, 0.4))
    shape, q, normal = random_shape(kind, rng), random_poses(rng, 50), wall[:3, 2]
    scene = CollisionScene(body).with_shape("moving", shape, "body").with_obstacle("wall", HalfSpace(), wall)
    expected = (q[:, :3] - wall[:3, 3]) @ normal - reach(shape, Rotation.from_quat(q[:, 3:]).inv().apply(-normal))
    found = scene.closest(q)
    assert_allclose(found.distance, expected, atol=1e-12)
    assert_allclose(found.normal, np.tile(-normal, (50, 1)), atol=1e-12)
    assert_allclose((found.points[:, 1] - wall[:3, 3]) @ normal, 0, atol=1e-12)
    assert (scene.collides(q) == (expected <= 0)).all()


def test_a_hull_of_many_points_loses_none_of_them(body):
    rng = np.random.default_rng(5)
    ball, angles = rng.normal(size=(3000, 3)), np.linspace(0, 2 * np.pi, 1000, endpoint=False)
    disc = np.c_[np.cos(angles), np.sin(angles), np.full(1000, 0.5)] * 1.5
    hull, q = ConvexHull(np.r_[ball / np.linalg.norm(ball, axis=1, keepdims=True), disc]), random_poses(rng, 2000)
    expected = q[:, 2] - reach(hull, Rotation.from_quat(q[:, 3:]).inv().apply([0, 0, -1.0]))
    assert_allclose(two_shapes(body, HalfSpace(), hull).clearance(q), expected, atol=1e-12)


def test_long_slanted_objects_keep_their_orientation(body):
    """Two parallel diagonal rods, whose axis-aligned boxes nearly coincide."""
    slant = (0, 0, np.pi / 4)
    scene = CollisionScene(body).with_obstacle("rail", Box(4, 0.02, 0.02), pose(turn=slant))
    scene = scene.with_held_object("rod", Box(3, 0.02, 0.02), "body", pose(turn=slant))
    for offset, distance in ((0.05, 0.03), (0.015, -0.005)):
        q = [-offset / 2**0.5, offset / 2**0.5, 0, 0, 0, 0, 1]
        assert scene.collides(q) is (distance < 0)
        assert scene.closest(q).pair == ("rail", "rod")
        assert scene.closest(q).distance == pytest.approx(distance, abs=1e-9)


@pytest.mark.parametrize(
    ("make", "arguments", "words"),
    [
        (ConvexHull, [[(0, 0, 0), (1, 0, 0), (0, 1, 0), (1, 1, 0)]], "degenerate"),
        (ConvexHull, [[(0, 0, 0), (1, 0, 0), (0, 1, 0), (1, 1, 1e-12)]], "degenerate"),
        (ConvexHull, [[(1, 2, 3)] * 9], "degenerate"),
        (ConvexHull, [[(1, 2, 3)]], "degenerate"),
        (ConvexHull, [[(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, np.nan)]], "NaN"),
        (ConvexHull, [np.eye(4)], "shape"),
        (Sphere, [-1], "radius of a Sphere is -1"),
        (Cylinder, [0.1, 0], "length of a Cylinder is 0"),
        (Box, [1, np.inf, 1], "infinity"),
        (Capsule, ["wide", 1], "real numbers"),
    ],
)
def test_impossible_shapes_are_refused(make, arguments, words):
    with pytest.raises(jw.InputError, match=words):
        make(*arguments)
