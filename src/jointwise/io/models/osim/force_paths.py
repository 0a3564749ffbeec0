"""Reads the paths of muscles, ligaments and springs, under their present and their older names."""

import math

from ....base.errors import suggestion
from ....model.expressions import Variable, as_expression
from ....model.forces.paths import GLIDE_ARGUMENT, ForcePath, Formula, Glide, PathPoint, Shape, Surface, Wrap
from ....numerics.transforms import ORIGIN
from ...text.xml import Element
from .components import Components, NotImplementedHere, connection, is_muscle
from .document import coordinate_name, members
from .functions import find_function, read_function
from .parts import Parts, surface_pose

FIXED_POINTS = ("PathPoint", "MusclePoint")
CONDITIONAL_POINTS = ("ConditionalPathPoint", "MuscleViaPoint")
MOVING_POINTS = ("MovingPathPoint", "MovingMusclePoint")
# Each kind of surface: its shape, and the properties that give its size, with OpenSim's defaults.
SURFACES: dict[str, tuple[Shape, dict[str, tuple[float, ...]]]] = {
    "WrapCylinder": (Shape.CYLINDER, {"radius": (1.0,), "length": (1.0,)}),
    "WrapSphere": (Shape.SPHERE, {"radius": (0.05,)}),
    "WrapEllipsoid": (Shape.ELLIPSOID, {"dimensions": (0.05, 0.05, 0.05)}),
    "WrapTorus": (Shape.TORUS, {"inner_radius": (0.01,), "outer_radius": (0.05,)}),
}
# Straight lines between two bodies: the socket, and the location, of each end.
TWO_POINTS = {
    "PointToPointSpring": (("body1", "point1"), ("body2", "point2")),
    "ConstantDistanceConstraint": (("body_1", "location_body_1"), ("body_2", "location_body_2")),
}
_SIDES = {f"{mark}{n}": (axis, -1 if mark == "-" else 1) for axis, n in enumerate("xyz") for mark in ("", "+", "-")}
_METHODS = ("hybrid", "midpoint", "axial")


def read_muscle_paths(model: Element) -> tuple[ForcePath, ...]:
    """In the order of the model's muscles."""
    muscles = filter(is_muscle, Components(model).path)
    return tuple(map(PathReader(Parts(model)).read, muscles))


def glide_function(point: Element, axis: str) -> Element | None:
    return find_function(point, f"{axis}_location") or find_function(point, f"{axis.upper()}Attachment")


class PathReader:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._coordinates = {e.name: e for e in parts.path if e.tag == "Coordinate"}
        self._surfaces: dict[str, Element] = {}
        for holder in parts.path:
            for surface in members(holder.find("WrapObjectSet")):
                self._surfaces.setdefault(surface.name, surface)

    def read(self, force: Element) -> ForcePath:
        try:
            if force.tag in TWO_POINTS:
                return self.straight(force, TWO_POINTS[force.tag])
            path = next((e for e in force.walk() if e.tag.endswith("Path")), force)
            if path.tag == "FunctionBasedPath":
                return self._formula(path)
            if path is not force and path.tag != "GeometryPath":
                raise NotImplementedHere(str(path))
            points = tuple(map(self._point, members(path.find("PathPointSet", "MusclePointSet"))))
            if len(points) < 2:
                raise NotImplementedHere("a path of fewer than two points")
        except NotImplementedHere as missing:
            return ForcePath((), lacking=(f"{missing} in {force}",))
        wraps, lacking = [], []
        for element in members(path.find("PathWrapSet", "MuscleWrapSet")):
            try:
                wraps += self._wrap(element, len(points))
            except NotImplementedHere as missing:
                lacking.append(f"{missing} in {force}")
        return ForcePath(points, tuple(wraps), tuple(lacking))

    def straight(self, force: Element, ends: tuple[tuple[str, str], ...]) -> ForcePath:
        """From the socket, and the tag of the location, of each end."""
        return ForcePath(tuple(self._fixed(force, socket, socket, tag) for socket, tag in ends))

    def _formula(self, path: Element) -> ForcePath:
        names = [self._known(text, path, "coordinate").name for text in path.text("coordinate_paths").split()]
        length = find_function(path, "length_function")
        arms = [function for holder in path.find_all("moment_arm_functions") for function in holder.children]
        if not names or length is None or len(arms) not in (0, len(names)):
            raise path.error(f"{path} lacks its coordinates, its length or some of its moment arms", "Complete it.")
        variables = [Variable(name) for name in names]
        stated, *levers = (as_expression(read_function(f, variables), variables[0]) for f in (length, *arms))
        return ForcePath((), formula=Formula(stated, tuple(zip(names, levers, strict=False))))

    def _fixed(self, element: Element, socket: str, old_name: str, tag: str) -> PathPoint:
        frame = self._parts.attachment(element, socket, old_name)
        return PathPoint(frame.body, frame.pose, element.numbers(tag, 3, ORIGIN))

    def _point(self, element: Element) -> PathPoint:
        if element.tag not in FIXED_POINTS + CONDITIONAL_POINTS + MOVING_POINTS:
            raise NotImplementedHere(str(element))
        point = self._fixed(element, "parent_frame", "body", "location")
        if element.tag in MOVING_POINTS:
            return PathPoint(point.body, point.pose, tuple(self._glide(element, axis) for axis in "xyz"))
        if element.tag in CONDITIONAL_POINTS:
            lower, upper = element.numbers("range", 2, (0.0, 0.0), finite=False)
            condition = self.coordinate(element, "coordinate").name, lower, upper
            return PathPoint(point.body, point.pose, point.location, condition)
        return point

    def coordinate(self, element: Element, socket: str) -> Element:
        link = connection(element, socket, socket)
        return self._known(link.content if link else "", element, socket)

    def _known(self, path: str, element: Element, socket: str) -> Element:
        if (name := coordinate_name(path)) not in self._coordinates:
            raise element.error(
                f"the {socket} of {element} is {name!r}, which is no coordinate", suggestion(name, self._coordinates)
            )
        return self._coordinates[name]

    def _glide(self, point: Element, axis: str) -> float | Glide:
        function = glide_function(point, axis)
        value = read_function(function, [GLIDE_ARGUMENT]) if function else 0.0
        if isinstance(value, float):
            return value
        coordinate = self.coordinate(point, f"{axis}_coordinate")
        return Glide(value, coordinate.name, *coordinate.numbers("range", 2, (-math.inf, math.inf), finite=False))

    def _wrap(self, element: Element, count: int) -> list[Wrap]:
        name, method = element.text("wrap_object"), element.text("method", "hybrid").lower()
        if name not in self._surfaces:
            raise element.error(f"{element} names {name!r}, which is no wrap object", suggestion(name, self._surfaces))
        if method not in (*_METHODS, "unassigned"):
            raise element.error(f"{element} has the method {method!r}", suggestion(method, _METHODS))
        if not self._surfaces[name].flag("active", True):
            return []
        first, last = (int(number) - 1 for number in element.numbers("range", 2, (-1.0, -1.0)))
        surface = self._surface(self._surfaces[name])
        return [Wrap(surface, max(first, 0), last if last >= 0 else count - 1, method.replace("unassigned", "hybrid"))]

    def _surface(self, element: Element) -> Surface:
        holder = self._parts.carrier(element)
        if element.tag not in SURFACES or holder is None:
            raise NotImplementedHere(str(element))
        shape, properties = SURFACES[element.tag]
        size = tuple(n for tag, default in properties.items() for n in element.numbers(tag, len(default), default))
        if min(size) <= 0:
            raise element.error(f"the size of {element} is not positive", "Correct it.")
        quadrant = element.text("quadrant", "all").lower()
        if quadrant not in (*_SIDES, "all", "unassigned"):
            raise element.error(f"{element} has the quadrant {quadrant!r}", suggestion(quadrant, [*_SIDES, "all"]))
        frame = self._parts.frame(holder)
        return Surface(element.name, shape, size, frame.body, frame.pose @ surface_pose(element), _SIDES.get(quadrant))
