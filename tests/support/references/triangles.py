"""Planning problems, and a judge of collisions that asks Pinocchio and coal about the robot's own triangles."""

import json

import numpy as np

import jointwise as jw

_SHAPES = {"box": jw.Box, "capsule": jw.Capsule, "sphere": jw.Sphere}


def problems(folder):
    """Each with its scene, if its start and goal are free."""
    stated = jw.load_model(folder / "panda.urdf")  # One goal is beyond the soft limits, and within the hard ones.
    model = stated.with_limits(lower=stated.lower - 0.03, upper=stated.upper + 0.03, acceleration=10)
    bare = jw.load_collision_scene(model, folder / "panda.srdf")
    for problem in json.loads((folder / "problems.json").read_text(encoding="utf-8")):
        scene = bare
        for one in problem["obstacles"]:
            scene = scene.with_obstacle(one["name"], _SHAPES[one["kind"]](*one["size"]), one["pose"])
        ends = np.tile(model.default_q, (2, 1))
        ends[:, [*map(model.coordinate_names.index, problem["joints"])]] = problem["start"], problem["goal"]
        if not scene.collides(ends).any():
            yield problem, scene, ends


def coal_mesh(coal, vertices, faces):
    mesh = coal.BVHModelOBBRSS()
    mesh.beginModel(len(faces), len(vertices))
    mesh.addVertices(np.array(vertices, float))
    mesh.addTriangles(np.array(faces, np.int64))
    mesh.endModel()
    return mesh


class Judge:
    """`obstacles` are coal's shapes, each with a pose."""

    def __init__(self, urdf, srdf, obstacles, as_hulls=False, packages=None):
        import pinocchio as pin

        self.pin, self.model = pin, pin.buildModelFromUrdf(str(urdf))
        self.shapes = pin.buildGeomFromUrdf(
            self.model, str(urdf), pin.COLLISION, package_dirs=[str(packages or urdf.parent)]
        )
        for link in self.shapes.geometryObjects if as_hulls else ():
            link.geometry.buildConvexHull(False, "Qt")
            link.geometry = link.geometry.convex
        self.shapes.addAllCollisionPairs()
        pin.removeCollisionPairs(self.model, self.shapes, str(srdf))
        moving = [n for n, link in enumerate(self.shapes.geometryObjects) if link.parentJoint]
        for n, (shape, pose) in enumerate(obstacles):
            added = self.shapes.addGeometryObject(pin.GeometryObject(f"o{n}", 0, pin.SE3(np.array(pose)), shape))
            for link in moving:
                self.shapes.addCollisionPair(pin.CollisionPair(link, added))
        self.data, self.found = self.model.createData(), pin.GeometryData(self.shapes)

    @classmethod
    def of(cls, folder, problem, as_hulls=False):
        import coal

        shapes = [(getattr(coal, one["kind"].title())(*one["size"]), one["pose"]) for one in problem["obstacles"]]
        return cls(folder / "panda.urdf", folder / "panda.srdf", shapes, as_hulls)

    def collides(self, q):
        return self.pin.computeCollisions(self.model, self.data, self.shapes, self.found, q, True)

    def passes(self, waypoints, step=0.01):
        counts = np.linalg.norm(np.diff(waypoints, axis=0), axis=1) // step + 2
        lines = (np.linspace(*waypoints[n : n + 2], int(count)) for n, count in enumerate(counts))
        return not any(self.collides(q) for line in lines for q in line)
