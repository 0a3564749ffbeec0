"""Small URDF and .osim models as text, with every length and mass unequal so that a swap shows."""

import zlib
from dataclasses import dataclass

import numpy as np

from jointwise.io.models.loading import read_model


def load(folder, text, floating=False):
    path = folder / "model.xml"
    path.write_text(text, encoding="utf-8")
    return read_model(path, floating)


def codes(model):
    return [finding.code for finding in model.findings]


def random_state(model, *batch, seed=0):
    """q, v and a. A floating base is moved and turned."""
    step, v, a = np.random.default_rng(seed).uniform(-1, 1, (3, *batch, model.nv))
    return model.structure.tree.integrate(model.default_q, step), 2 * v, 5 * a


def words(value):
    return value if isinstance(value, str) else " ".join(map(str, np.ravel(value).tolist())).lower()


def drawn(key, count=3):
    """Numbers that depend on the key alone."""
    return np.random.default_rng(zlib.crc32(key.encode())).uniform(-0.5, 0.5, count).round(9)


def mass_properties(name):
    return 2 + drawn(name)[0], drawn(f"{name} centre"), (0.3, 0.251234567, 0.35, 0.02, -0.03, 0.01)


def urdf_link(name, massless=False):
    if massless:
        return f'<link name="{name}"/>'
    mass, center, moments = mass_properties(name)
    inertia = " ".join(f'i{k}="{x}"' for k, x in zip(("xx", "yy", "zz", "xy", "xz", "yz"), moments, strict=True))
    return (
        f'<link name="{name}"><inertial><origin xyz="{words(center)}" rpy="0.3 -0.2 0.5"/>'
        f'<mass value="{mass}"/><inertia {inertia}/></inertial></link>'
    )


def urdf_joint(name, kind, parent, child, inner="", origin=None):
    if origin is None:
        origin = f'xyz="{words(drawn(name))}" rpy="{words(drawn(f"{name} turn"))}"'
    if kind in ("revolute", "prismatic") and "<limit" not in inner:
        inner += '<limit lower="-3" upper="3" effort="1" velocity="1"/>'
    ends = f'<parent link="{parent}"/><child link="{child}"/>'
    return f'<joint name="{name}" type="{kind}">{ends}<origin {origin}/>{inner}</joint>'


def urdf(links, *parts):
    """`links` names those with mass, one a letter."""
    return "\n".join(['<robot name="test">', *map(urdf_link, links), *parts, "</robot>"])


def tag(kind, name=None, /, *inner, **properties):
    label = f' name="{name}"' if name else ""
    body = "".join(f"<{key}>{words(value)}</{key}>\n" for key, value in properties.items())
    return f"<{kind}{label}>\n{body}{''.join(inner)}</{kind}>\n"


def osim_set(kind, members):
    return tag(kind, kind.lower(), objects="".join(members))


def linear(*coefficients):
    return tag("LinearFunction", coefficients=coefficients or (1, 0))


KNOTS = {"x": (-0.6, -0.45, -0.2, 0.0, 0.1, 0.3, 0.35, 0.5, 0.7), "y": (0.1, 0.2, 0.15, 0.0, -0.1, -0.2, -0.2, 0, 0.1)}
SPLINE = tag("SimmSpline", **KNOTS)


def transform(**driven):
    """Each keyword is a slot, given as (coordinates, axis, function); the others stay still."""
    axes = []
    for n, slot in enumerate(f"{motion}{n}" for motion in ("rotation", "translation") for n in (1, 2, 3)):
        names, axis, function = driven.get(slot, ("", np.eye(3)[n % 3], tag("Constant", value=0)))
        axes.append(tag("TransformAxis", slot, coordinates=names, axis=axis, function=function))
    return tag("SpatialTransform", None, *axes)


@dataclass
class Link:
    """A body, and the joint that carries it."""

    body: str
    parent: str
    kind: str
    coordinates: str | dict = ""  # Names, or each name's properties.
    inner: str = ""
    backwards: bool = False  # The joint names the body as its parent, or sets <reverse> in the old layout.
    mass: float | None = None

    def joint(self, old):
        name, named = f"to_{self.body}", self.coordinates
        named = named if isinstance(named, dict) else {name: {} for name in named.split()}
        listed = [tag("Coordinate", key, **{"range": (-99999, 99999), **own}) for key, own in named.items()]
        p, r, p_child, r_child = drawn(name, 12).reshape(4, 3)
        if old:
            offsets = {"location_in_parent": p, "orientation_in_parent": r, "location": p_child, "orientation": r_child}
            inner = self.inner + osim_set("CoordinateSet", listed)
            return tag(self.kind, name, inner, parent_body=self.parent, reverse=self.backwards, **offsets)
        frames = offset_frame("near", self.parent, p, r) + offset_frame("far", self.body, p_child, r_child)
        first, second = ("far", "near") if self.backwards else ("near", "far")
        sockets = {"socket_parent_frame": first, "socket_child_frame": second}
        return tag(self.kind, name, self.inner, **sockets, coordinates="".join(listed), frames=frames)

    def text(self, old):
        mass, center, moments = mass_properties(self.body)
        mass = mass if self.mass is None else self.mass
        if not old:
            return tag("Body", self.body, mass=mass, mass_center=center, inertia=moments)
        parts = {f"inertia_{k}": x for k, x in zip(("xx", "yy", "zz", "xy", "xz", "yz"), moments, strict=True)}
        return tag("Body", self.body, mass=mass, mass_center=center, **parts, Joint=self.joint(old))


def path_of(body):
    return "/ground" if body == "ground" else body if "/" in body else f"/bodyset/{body}"


def offset_frame(name, body, position, angles):
    return tag("PhysicalOffsetFrame", name, socket_parent=path_of(body), translation=position, orientation=angles)


def osim(*links, old=False, constraints=(), forces=(), markers=(), extra=""):
    """Each body gets a marker."""
    bodies, markers = [link.text(old) for link in links], list(markers)
    for link in links:
        owner = {"body": link.body} if old else {"socket_parent_frame": path_of(link.body)}
        markers.append(tag("Marker", f"on_{link.body}", **owner, location=drawn(f"on {link.body}")))
    if old:
        parts = [osim_set("BodySet", [tag("Body", "ground", mass=0), *bodies])]
    else:
        joints = osim_set("JointSet", [link.joint(old) for link in links])
        parts = [tag("Ground", "ground"), osim_set("BodySet", bodies), joints]
    parts += [osim_set("ConstraintSet", constraints), osim_set("ForceSet", forces), osim_set("MarkerSet", markers)]
    model = tag("Model", "test", extra, *parts, gravity=(0.4, -9.7, 0.9))
    return f'<OpenSimDocument Version="{30000 if old else 40000}">\n{model}</OpenSimDocument>\n'


def coupler(dependent, leaders, function, **more):
    names = {"independent_coordinate_names": leaders, "dependent_coordinate_name": dependent}
    return tag(
        "CoordinateCouplerConstraint", f"ties_{dependent}", coupled_coordinates_function=function, **names, **more
    )


KNEE = transform(
    rotation1=("k", (0, 0, 1), linear()),
    rotation2=("k", (1, 0, 0), SPLINE),
    rotation3=("k", (0, 1, 0), tag("PolynomialFunction", coefficients=(0.2, -0.3, 0.1))),
    translation1=("k", (1, 0, 0), SPLINE),
)
# Between them, these two use every kind of axis and of coupling.
ANATOMY = osim(
    Link("a", "ground", "EllipsoidJoint", "e1 e2 e3", tag("radii_x_y_z", None, "0.1 0.2 0.3")),
    Link("b", "a", "CustomJoint", "k", KNEE),
    Link("c", "a", "PinJoint", "cap"),
    Link("d", "b", "SliderJoint", "s", backwards=True),
    Link("e", "d", "UniversalJoint", "u1 u2"),
    constraints=[coupler("cap", "k", SPLINE), coupler("u2", "cap e1", linear(0.5, -0.7, 0.1))],
)
ROBOT = urdf(
    "abcdef",
    urdf_joint("hinge", "revolute", "a", "b", '<axis xyz="1 2 -2"/>'),
    urdf_joint("ball", "spherical", "b", "c"),
    urdf_joint("slide", "prismatic", "c", "d", '<axis xyz="0 0 -1"/>'),
    urdf_joint("echo", "continuous", "a", "e", '<mimic joint="slide" multiplier="-1.5" offset="0.2"/>'),
    urdf_joint("table", "planar", "e", "f", '<axis xyz="0 1 0"/>'),
)
