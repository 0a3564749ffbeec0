"""Home-made .osim models, against OpenSim itself."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import null_space
from synthetic_models import (
    KNEE,
    KNOTS,
    SPLINE,
    Link,
    codes,
    coupler,
    drawn,
    linear,
    load,
    offset_frame,
    osim,
    random_state,
    tag,
    transform,
)

import jointwise as jw
from jointwise.kinematics.closures import closure_jacobian
from jointwise.model.expressions import evaluate
from jointwise.people.opensim.dynamics import opensim_inverse_dynamics

layouts = pytest.mark.parametrize("old", [False, True], ids=["v40000", "v30000"])
X, Y, Z = np.eye(3)


class Peer:
    """One model in both engines. Vectors are in the order of our unreduced model."""

    def __init__(self, opensim, folder, text):
        self.opensim, self.reduced = opensim, load(folder, text)
        self.ours, self.model = self.reduced.unreduced, opensim.Model(str(folder / "model.xml"))
        self.model.setUseVisualizer(False)
        self.state = self.model.initSystem()
        assert self.model.getNumCoordinates() == self.ours.nq
        self.coordinates = [self.model.getCoordinateSet().get(name) for name in self.ours.coordinate_names]

    def place(self, q, u):
        for coordinate, value, speed in zip(self.coordinates, q, u, strict=True):
            if not coordinate.getLocked(self.state):
                coordinate.setValue(self.state, value, False)
            coordinate.setSpeedValue(self.state, speed)
        self.model.realizeVelocity(self.state)

    def inverse_dynamics(self, q, u, udot):
        self.place(q, np.arange(len(q), dtype=float))
        ours_at = self.state.getU().to_numpy().astype(int)
        self.place(q, u)
        solver = self.opensim.InverseDynamicsSolver(self.model)
        return solver.solve(self.state, self.opensim.Vector(udot[ours_at].tolist())).to_numpy()[np.argsort(ours_at)]

    def accelerations(self, q, u):
        self.place(q, u)
        self.model.realizeAcceleration(self.state)
        return np.array([coordinate.getAccelerationValue(self.state) for coordinate in self.coordinates])

    def check_poses(self, q):
        self.place(q, 0 * q)
        for name in self.ours.body_names:
            pose = self.model.getBodySet().get(name).getTransformInGround(self.state)
            expected = [[*(pose.R().get(i, j) for j in range(3)), pose.p().get(i)] for i in range(3)]
            assert_allclose(jw.forward_kinematics(self.ours, q, name)[:3], expected, rtol=0, atol=1e-9)
        markers = [self.model.getMarkerSet().get(name) for name in self.ours.marker_names]
        expected = [marker.getLocationInGround(self.state).to_numpy() for marker in markers]
        assert_allclose(jw.marker_positions(self.ours, q), expected, rtol=0, atol=1e-9)

    def check(self, count=3):
        states = random_state(self.ours, count)
        kinds = [(None, "rotational", "translational", "coupled")[c.getMotionType()] for c in self.coordinates]
        assert [coordinate.kind for coordinate in self.ours.structure.layout.positions] == kinds
        assert list(self.ours.coordinate_names) == [c.getName() for c in self.model.getCoordinateSet()]
        for q in states[0]:
            self.check_poses(q)
        expected = [self.inverse_dynamics(*state) for state in zip(*states, strict=True)]
        assert_allclose(opensim_inverse_dynamics(self.ours, *states), expected, rtol=1e-7, atol=1e-9)


@pytest.fixture
def peer(opensim, tmp_path):
    return lambda text: Peer(opensim, tmp_path, text)


def between_pins(kind, coordinates, inner="", **more):
    middle = Link("b", "a", kind, coordinates, inner, **more)
    return Link("a", "ground", "PinJoint", "first"), middle, Link("c", "b", "PinJoint", "last")


def custom(coordinates, **driven):
    return "CustomJoint", coordinates, transform(**driven)


SCAPULA = (
    "<thoracic_ellipsoid_radii_x_y_z>0.1 0.2 0.3</thoracic_ellipsoid_radii_x_y_z>"
    "<scapula_winging_axis_origin>0.03 -0.05</scapula_winging_axis_origin>"
    "<scapula_winging_axis_direction>0.4</scapula_winging_axis_direction>"
)
JOINTS = {
    "weld": ("WeldJoint", ""),
    "pin": ("PinJoint", "p"),
    "slider": ("SliderJoint", "p"),
    "universal": ("UniversalJoint", "p q"),
    "planar": ("PlanarJoint", "p q r"),
    "gimbal": ("GimbalJoint", "p q r"),
    "ball": ("BallJoint", "p q r"),
    "free": ("FreeJoint", "p q r s t u"),
    "ellipsoid": ("EllipsoidJoint", "p q r", "<radii_x_y_z>0.1 0.2 0.3</radii_x_y_z>"),
    "scapulothoracic": ("ScapulothoracicJoint", "p q r s", SCAPULA),
    "knee": ("CustomJoint", "k", KNEE),
    "axis_order": custom(
        "t r p q",
        rotation1=("q", Y, linear()),
        rotation2=("p", -Z, linear()),
        rotation3=("r", X, linear(-1, 0.2)),
        translation1=("t", Z, linear()),
        translation3=("", X, tag("Constant", value=0.3)),
    ),
    "slanted_axes": custom(
        "p q r",
        rotation1=("p", (0.6, 0, 0.8), linear()),
        rotation2=("q", (0, 0.8, 0.6), linear()),
        translation2=("r", (0.6, 0.8, 0), linear(2, 0.1)),
    ),
    "non_unit_axes": custom("p q", rotation1=("p", (2, 0, 1), linear()), translation2=("q", (1, 3, 0), linear())),
    "constant_turn": custom("p", rotation1=("p", X, linear()), rotation3=("", Z, tag("Constant", value=0.4))),
    "slide_then_turn": custom("p", translation1=("p", X, linear()), rotation1=("p", X, linear(0.5, 0))),
    "turn_and_slide": custom("p", translation1=("p", X, linear()), rotation1=("p", X, linear())),
    "scaled_turn": custom("p", rotation1=("p", X, tag("MultiplierFunction", function=linear(), scale=1))),
    "late_turns": custom("p q", rotation2=("p", Y, linear()), rotation3=("q", Z, SPLINE)),
    "slide_first": custom(
        "t p q", translation1=("t", X, linear()), rotation1=("p", X, linear()), rotation2=("q", Y, linear())
    ),
    "two_on_a_slide": custom(
        "p q", rotation1=("p", X, linear()), rotation2=("q", Y, linear()), translation1=("p q", X, linear(0.3, -2, 0.1))
    ),
    "two_on_a_turn": custom("p q", rotation1=("p q", X, linear(0.3, -2, 0.1)), rotation2=("q", Y, linear())),
}
FUNCTIONS = {
    "linear": linear(-0.7, 0.2),
    "polynomial": tag("PolynomialFunction", coefficients=(0.3, -0.2, 0.5, 0.1)),
    "sine": tag("Sine", amplitude=0.3, omega=2, phase=0.4, offset=0.1),
    "step": tag("StepFunction", transition_start_time=-0.5, transition_end_time=0.6, start_value=0.1, end_value=-0.3),
    "multiplier": tag("MultiplierFunction", function=SPLINE, scale=-1.3),
    "natural_cubic": tag("NaturalCubicSpline", **KNOTS),
    "piecewise_linear": tag("PiecewiseLinearFunction", **KNOTS),
    "piecewise_constant": tag("PiecewiseConstantFunction", **KNOTS),
    **{f"simm_{n}": tag("SimmSpline", x=KNOTS["x"][:n], y=KNOTS["y"][:n]) for n in (2, 3, 4, 9)},
    **{
        f"gcv_{n}": tag("GCVSpline", half_order=n, error_variance=0, **KNOTS, weights=[1] * 9, coefficients=[0] * 9)
        for n in (1, 2, 3, 4)
    },
}


@layouts
@pytest.mark.parametrize(
    ("joint", "backwards"), [(j, False) for j in JOINTS] + [(j, True) for j in JOINTS if j != "scapulothoracic"]
)
def test_joints(peer, joint, old, backwards):
    peer(osim(*between_pins(*JOINTS[joint], backwards=backwards), old=old)).check()


def test_reversed_scapulothoracic_joint_gives_the_inverse_pose(tmp_path):
    """OpenSim 4.6 crashes on this one."""
    motions = []
    for backwards in (False, True):
        model = load(tmp_path, osim(Link("a", "ground", *JOINTS["scapulothoracic"], backwards=backwards)))
        near, far = (jw.forward_kinematics(model, drawn("q", 4), frame) for frame in ("near", "far"))
        motions.append(np.linalg.solve(near, far))
    assert_allclose(motions[0] @ motions[1], np.eye(4), atol=1e-14)


def test_multivariate_polynomial(peer):
    """At rest, since OpenSim returns this function's first derivative in place of its second."""
    function = tag("MultivariatePolynomialFunction", coefficients=drawn("", 10), dimension=2, order=3)
    turns = {"rotation1": ("p", X, linear()), "rotation2": ("q", Y, linear())}
    both = peer(osim(*between_pins(*custom("p q", **turns, translation1=("q p", X, function)))))
    q, v, a = random_state(both.ours)
    both.check_poses(q)
    assert_allclose(jw.inverse_dynamics(both.ours, q, 0 * v, a), both.inverse_dynamics(q, 0 * v, a), rtol=1e-7)


def test_constant_turn_before_a_moving_one(peer):
    """OpenSim leaves the constant out of its velocities, unless the axis names a coordinate."""
    for name in ("", "p"):
        turns = {"rotation1": (name, X, tag("Constant", value=0.4)), "rotation3": ("p", Z, linear())}
        both = peer(osim(*between_pins(*custom("p", **turns))))
        both.check_poses(drawn("q"))
    both.check()


@layouts
@pytest.mark.parametrize("function", FUNCTIONS)
def test_functions_inside_and_outside_their_knots(peer, function, old):
    joint = custom("p", rotation1=("p", X, linear()), translation2=("p", Y, FUNCTIONS[function]))
    both = peer(osim(Link("a", "ground", *joint), old=old))
    for x in (-1.5, -0.61, -0.6, -0.5, -0.3, 1e-9, 0.05, 0.33, 0.69, 0.7, 0.71, 1.5):
        both.check_poses(np.array([x]))
    both.check(count=12)


def chain(count, **coordinates):
    """Pins q0, q1, ... that carry the bodies a, b, ..."""
    bodies = ["ground", *"abcdefgh"]
    return [Link(bodies[n + 1], bodies[n], "PinJoint", {f"q{n}": coordinates.get(f"q{n}", {})}) for n in range(count)]


def check_forward_dynamics(both, q, v):
    h, reduced = 1e-5, both.reduced
    u = (jw.all_coordinates(reduced, q + h * v) - jw.all_coordinates(reduced, q - h * v)) / (2 * h)
    expected = both.accelerations(jw.all_coordinates(reduced, q), u)
    own = [both.ours.coordinate_names.index(name) for name in reduced.coordinate_names]
    assert_allclose(jw.forward_dynamics(reduced, q, v, 0 * v), expected[own], rtol=1e-7, atol=1e-9)


@layouts
@pytest.mark.parametrize(
    "couplers",
    [
        [coupler("q1", "q0", SPLINE)],
        [coupler("q1", "q3", linear(0.5, 0.1), scale_factor=-1.5)],
        [coupler("q3", "q0 q2", linear(0.5, -0.3, 0.1))],
        [coupler("q0", "q1", linear(0.5, 0.1)), coupler("q1", "q2", SPLINE)],
    ],
    ids=["spline", "scaled", "two_leaders", "chained"],
)
def test_couplers(peer, couplers, old):
    both = peer(osim(*chain(4), constraints=couplers, old=old))
    q, v, _ = random_state(both.reduced)
    check_forward_dynamics(both, q, v)
    assert both.state.getNQErr() == len(couplers)
    assert_allclose(both.state.getQErr().to_numpy(), 0, atol=1e-12)


@layouts
@pytest.mark.parametrize("weld", [False, True], ids=["point", "weld"])
def test_forward_dynamics_in_a_loop(peer, weld, old):
    ends = {"location_body_1": drawn("one"), "location_body_2": drawn("two")}
    if old:
        ends |= {"body_1": "ground", "body_2": "c"} | ({"orientation_body_1": (0.1, 0.3, -0.2)} if weld else {})
    elif weld:
        frames = offset_frame("one", "ground", ends["location_body_1"], (0.1, 0.3, -0.2))
        frames += offset_frame("two", "c", ends["location_body_2"], (0, 0, 0))
        ends = {"socket_frame1": "one", "socket_frame2": "two", "frames": frames}
    else:
        ends |= {"socket_body_1": "/ground", "socket_body_2": "/bodyset/c"}
    links = [
        Link(body, parent, "GimbalJoint", f"{body}1 {body}2 {body}3")
        for body, parent in (("a", "ground"), ("b", "a"), ("c", "b"))
    ]
    both = peer(
        osim(*links, constraints=[tag("WeldConstraint" if weld else "PointConstraint", "loop", **ends)], old=old)
    )
    q = np.array([coordinate.getValue(both.state) for coordinate in both.coordinates])  # As OpenSim assembled it.
    check_forward_dynamics(both, q, null_space(closure_jacobian(both.ours, q)).sum(axis=1))
    assert_allclose(both.state.getUErr().to_numpy(), np.zeros(6 if weld else 3), atol=1e-8)


@layouts
def test_locked_and_clamped_coordinates(peer, old):
    clamped = {"clamped": True, "range": (-1, 2), "default_value": 0.5}
    both = peer(osim(*chain(3, q0=clamped, q1={"locked": True, "default_value": 0.3}, q2={"range": (0, 1)}), old=old))
    model = both.reduced
    assert model.locked_names == ("q1",)
    assert [model.lower.tolist(), model.upper.tolist()] == [[-1, -np.inf, -np.inf], [2, np.inf, np.inf]]
    assert_allclose(model.default_q, [c.getValue(both.state) for c in both.coordinates], atol=1e-12)
    check_forward_dynamics(both, np.array([0.2, 0.3, -0.4]), np.array([1.0, 0.0, -2.0]))


@layouts
def test_prescribed_coordinate(peer, old):
    both = peer(osim(*chain(2, q1={"prescribed": True, "prescribed_function": SPLINE}), old=old))
    both.state.setTime(0.2)
    both.model.assemble(both.state)
    law = both.reduced.structure.layout.positions[1].prescribed
    assert_allclose(evaluate(law, 0.2), both.coordinates[1].getValue(both.state), atol=1e-10)
    with pytest.raises(jw.ModelError, match="q1 is prescribed"):
        jw.forward_dynamics(both.reduced, [0, 0], [0, 0], [0, 0])


def test_markers_on_nested_offset_frames(peer):
    frames = offset_frame("outer", "b", drawn("1"), drawn("2")) + offset_frame(
        "inner", "/outer", drawn("3"), drawn("4")
    )
    markers = [
        tag("Marker", f"m{n}", socket_parent_frame=path, location=drawn(path))
        for n, path in enumerate(["/inner", "../../outer", "/jointset/to_b/near", "/ground"])
    ]
    both = peer(osim(*chain(2), markers=markers, extra=tag("components", None, frames)))
    both.check()
    assert {"inner", "outer", "ground"} < set(both.reduced.frame_names)


def test_joints_of_one_name_keep_their_own_frames(peer):
    peer(osim(*chain(2)).replace("to_b", "to_a")).check()


@layouts
def test_body_without_mass(peer, old):
    peer(osim(*between_pins("PinJoint", "p", mass=0), old=old)).check()


@layouts
def test_impossible_inertia_is_used_as_given(peer, old):
    both = peer(osim(*chain(2), old=old).replace("0.251234567", "0.9"))
    assert "impossible_inertia" in codes(both.ours)
    both.check()


@layouts
def test_defaults_and_includes(peer, opensim, request, tmp_path, old):
    pristine = opensim.Coordinate()  # OpenSim keeps a file's defaults for the rest of the process.
    request.addfinalizer(lambda: opensim.OpenSimObject.registerType(pristine))
    text = osim(*chain(2), old=old, extra=tag("defaults", None, tag("Coordinate", "default", default_value=0.25)))
    start, end = text.index("<MarkerSet"), text.index("</MarkerSet>") + len("</MarkerSet>")
    (tmp_path / "markers.xml").write_text(text.splitlines()[0] + text[start:end] + "</OpenSimDocument>")
    both = peer(f'{text[:start]}<MarkerSet file="markers.xml"/>{text[end:]}')
    assert both.reduced.marker_names == ("on_a", "on_b")
    assert_allclose(both.reduced.default_q, [c.getDefaultValue() for c in both.coordinates])
    both.check()


@layouts
@pytest.mark.parametrize(("kind", "unit"), [("PinJoint", 180 / np.pi), ("SliderJoint", 1)])
@pytest.mark.parametrize("force", ["limit", "spring"])
def test_coordinate_forces(peer, force, kind, unit, old):
    limits = {"upper_limit": 0.3 * unit, "lower_limit": -0.2 * unit, "transition": 0.2 * unit}
    text = {
        "limit": tag(
            "CoordinateLimitForce", "f", coordinate="p", upper_stiffness=3, lower_stiffness=5, damping=0.2, **limits
        ),
        "spring": tag("SpringGeneralizedForce", "f", coordinate="p", stiffness=3, rest_length=0.2, viscosity=0.7),
    }[force]
    both = peer(osim(Link("a", "ground", kind, "p"), forces=[text], old=old))
    law, v = both.ours.structure.description.forces[0].law, np.array([1.3])
    for q in np.array([[-0.9], [-0.35], [-0.21], [0.0], [0.33], [0.45], [0.8]]):
        ours = jw.inverse_dynamics(both.ours, q, v, v) - evaluate(law.elastic, q) - evaluate(law.viscous, q) * v
        assert_allclose(ours, both.inverse_dynamics(q, v, v), rtol=1e-7)
