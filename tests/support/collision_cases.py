"""Random shapes, and answers about them that share no code with the product."""

import numpy as np
from numpy.linalg import norm
from scipy import optimize, spatial
from scipy.spatial.transform import Rotation

import jointwise as jw
from jointwise.collision.scene import CollisionScene
from jointwise.collision.shapes import Box, Capsule, ConvexHull, Cylinder, Ellipsoid, Sphere

KINDS = (Sphere, Capsule, Cylinder, Box, Ellipsoid, ConvexHull)


def pose(position=(0, 0, 0), turn=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_rotvec(turn).as_matrix(), position
    return matrix


def free_body(folder):
    path = folder / "free.urdf"
    path.write_text('<robot name="free"><link name="body"/></robot>', encoding="utf-8")
    return jw.load_model(path, floating=True)


def two_shapes(model, fixed, moving):
    """A scene in which q is the pose of `moving` in the frame of `fixed`."""
    return CollisionScene(model).with_obstacle("fixed", fixed).with_shape("moving", moving, "body")


def random_shape(kind, rng, on_grid=False):
    """Sizes on a grid make faces, edges and axes coincide exactly; the hull is then a prism."""
    sizes = rng.integers(1, 5, 3) / 10 if on_grid else np.exp(rng.uniform(np.log(0.005), 0, 3))
    if kind is not ConvexHull:
        return kind(*sizes[: {Sphere: 1, Capsule: 2, Cylinder: 2}.get(kind, 3)])
    if not on_grid:
        return ConvexHull(rng.normal(size=(rng.integers(4, 200), 3)) * sizes / 3)
    angles = np.arange(24) * np.pi / 12
    return ConvexHull([(np.cos(t), np.sin(t), z) for t in angles for z in (-0.5, 0.5)] * sizes[[0, 0, 1]])


def random_poses(rng, count, on_grid=False):
    if not on_grid:
        positions = rng.normal(size=(count, 3)) * rng.uniform(0, 0.5, (count, 1))
        return np.c_[positions, rng.normal(size=(count, 4))]
    # Half are exactly aligned, and half are tilted by anything from rounding to a hundredth of a radian.
    tilts = rng.normal(size=(count, 3)) * 10 ** rng.uniform(-15, -2, (count, 1)) * rng.integers(2, size=(count, 1))
    turns = Rotation.from_rotvec(tilts) * Rotation.create_group("O")[rng.integers(24, size=count)]
    return np.c_[rng.integers(-6, 7, (count, 3)) * 0.05 * (rng.random((count, 3)) < 0.6), turns.as_quat()]


def reach(shape, d):
    """The support function: how far the shape extends along d."""
    match shape:
        case Sphere(radius):
            return radius * norm(d, axis=-1)
        case Capsule(radius, length):
            return radius * norm(d, axis=-1) + abs(d[..., 2]) * length / 2
        case Cylinder(radius, length):
            return radius * norm(d[..., :2], axis=-1) + abs(d[..., 2]) * length / 2
        case Box(x, y, z):
            return abs(d) @ [x, y, z] / 2
        case Ellipsoid(x, y, z):
            return norm(d * [x, y, z], axis=-1)
    return (d @ shape.vertices.T).max(-1)


def outside(shape, p):
    """Positive outside the shape, and near its surface about the distance to it."""
    match shape:
        case Sphere(radius):
            return norm(p, axis=-1) - radius
        case Capsule(radius, length):
            return np.hypot(norm(p[:, :2], axis=-1), np.maximum(abs(p[:, 2]) - length / 2, 0)) - radius
        case Cylinder(radius, length):
            return np.maximum(norm(p[:, :2], axis=-1) - radius, abs(p[:, 2]) - length / 2)
        case Box(x, y, z):
            return (abs(p) - np.array([x, y, z]) / 2).max(-1)
        case Ellipsoid(x, y, z):
            return (norm(p / [x, y, z], axis=-1) - 1) * min(x, y, z)
    planes = spatial.ConvexHull(shape.vertices).equations
    return (p @ planes[:, :3].T + planes[:, 3]).max(-1)


def gap_along(fixed, moving, q, normal):
    """The signed distance is the greatest of these over all unit normals."""
    inward = Rotation.from_quat(q[..., 3:]).inv().apply(-normal)
    return (normal * q[..., :3]).sum(-1) - reach(fixed, normal) - reach(moving, inward)


def searched_distance(fixed, moving, q):
    """The greatest gap that a search over directions finds. It is never above the signed distance."""
    directions = np.random.default_rng(0).normal(size=(4000, 3))
    directions /= norm(directions, axis=1, keepdims=True)
    start = directions[gap_along(fixed, moving, q, directions).argmax()]
    options = {"xatol": 1e-7, "fatol": 1e-9}
    found = optimize.minimize(
        lambda d: -gap_along(fixed, moving, q, d / norm(d)), start, method="Nelder-Mead", options=options
    )
    return -found.fun


def exact_depth(first, second):
    """Of two overlapping hulls, given by their vertices: the nearest face of the hull of all differences."""
    return -spatial.ConvexHull((second[:, None] - first).reshape(-1, 3)).equations[:, 3].max()


def to_coal(coal, shape):
    if not isinstance(shape, ConvexHull):
        return getattr(coal, type(shape).__name__)(*(getattr(shape, name) for name in shape.__match_args__))
    points = coal.StdVec_Vec3s()
    points.extend(list(shape.vertices.copy()))
    return coal.Convex.convexHull(points, True, "Qt")


def tight_request(coal):
    request = coal.DistanceRequest()
    request.gjk_tolerance, request.epa_tolerance, request.epa_max_iterations = 1e-10, 1e-8, 500
    return request


def coal_distances(coal, fixed, moving, q):
    a, b, request = to_coal(coal, fixed), to_coal(coal, moving), tight_request(coal)
    poses = map(coal.Transform3s, Rotation.from_quat(q[:, 3:]).as_matrix(), q[:, :3])
    return np.array([coal.distance(a, coal.Transform3s(), b, X, request, coal.DistanceResult()) for X in poses])


class PinocchioHulls:
    """Pinocchio's own reading of a URDF, its SRDF and its meshes, with each mesh made a hull by coal."""

    def __init__(self, pin, coal, urdf, srdf, packages):
        self.pin, self.model = pin, pin.buildModelFromUrdf(str(urdf))
        self.shapes = pin.buildGeomFromUrdf(self.model, str(urdf), pin.COLLISION, package_dirs=[str(packages)])
        for item in self.shapes.geometryObjects:
            if isinstance(item.geometry, coal.BVHModelBase):
                item.geometry.buildConvexHull(True, "Qt")
                item.geometry = item.geometry.convex
        self.shapes.addAllCollisionPairs()
        pin.removeCollisionPairs(self.model, self.shapes, str(srdf))
        self.data, self.results = self.model.createData(), self.shapes.createData()
        links = [self.model.frames[item.parentFrame].name for item in self.shapes.geometryObjects]
        names = [f"{a}[{links[:i].count(a)}]" if links.count(a) > 1 else a for i, a in enumerate(links)]
        self.pairs = [(names[pair.first], names[pair.second]) for pair in self.shapes.collisionPairs]

    def configurations(self, model, q):
        return jw.all_coordinates(model, q)[..., [model.all_coordinate_names.index(n) for n in self.model.names[1:]]]

    def distances(self, model, q, coal):
        """(samples, pairs), at tight tolerances."""
        rows, items, request = [], self.shapes.geometryObjects, tight_request(coal)
        for row in self.configurations(model, q):
            self.pin.updateGeometryPlacements(self.model, self.data, self.shapes, self.results, row)
            placed = [
                (i.geometry, coal.Transform3s(X.rotation, X.translation))
                for i, X in zip(items, self.results.oMg, strict=True)
            ]
            pairs = self.shapes.collisionPairs
            rows.append(
                [coal.distance(*placed[p.first], *placed[p.second], request, coal.DistanceResult()) for p in pairs]
            )
        return np.array(rows)
