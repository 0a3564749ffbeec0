"""A faulty model gets an error that names the cause; an unsupported element stops only what needs it."""

import contextlib
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic_models import ANATOMY, KNOTS, ROBOT, Link, codes, coupler, linear, load, osim, tag, transform

import jointwise as jw

ARM = Link("a", "ground", "PinJoint", "p"), Link("b", "a", "PinJoint", "q")
FUNCTIONS = [
    tag("GCVSpline", half_order=3, **KNOTS),
    tag("Sine", omega=2, phase=1),
    tag("StepFunction", transition_start_time=0, transition_end_time=1),
    tag("MultiplierFunction", function=tag("Constant", value=0.3), scale=2),
    tag("PiecewiseLinearFunction", **KNOTS),
    tag("MultivariatePolynomialFunction", coefficients=(1, 2, 3), dimension=1, order=2),
]
SLOTS = [f"{motion}{n}" for motion in ("translation", "rotation") for n in (1, 2, 3)]
CURVED = transform(**{slot: ("c", np.eye(3)[n % 3], FUNCTIONS[n]) for n, slot in enumerate(SLOTS)})
OLD = osim(
    Link("a", "ground", "BallJoint", "p q r"),
    Link("b", "a", "CustomJoint", "c", CURVED, backwards=True),
    old=True,
    constraints=[tag("PointConstraint", "loop", body_1="ground", body_2="b", location_body_2=(0.1, 0, 0))],
    forces=[tag("CoordinateLimitForce", "stop", coordinate="p", upper_limit=30, transition=2)],
)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("time\tknee\n", "not an XML file"),
        ("<robot><link></robot>", "not well-formed"),
        (ANATOMY[:2000], "truncated"),
        (ROBOT[:500], "truncated"),
        ("<sdf/>", "not a supported model"),
        ('<!DOCTYPE a [<!ENTITY e "x">]><robot/>', "entity"),
        ("<a>" * 200, "nest"),
        ("<robot><xacro:include/></robot>", "xacro stops"),
        (ROBOT.replace("spherical", "spherial"), "Did you mean 'spherical'"),
        (osim(*ARM, constraints=[coupler("p", "qq", linear())]), "'qq', which is no coordinate"),
        (ROBOT.replace('joint="slide"', 'joint="echo"'), "cycle"),
        (ROBOT.replace('<mass value="', '<mass value="-'), "negative"),
        (ROBOT.replace('lower="-3"', 'lower="4"'), "empty range"),
        (ROBOT.replace('ixx="0.3"', 'ixx="1e308"'), "ixx.*too large"),
        (ROBOT.replace("\n", '<link name="a"/>', 1), "share a name: a"),
        (ANATOMY.replace("40000", "10500"), "version is 10500"),
        (ANATOMY.replace("0.4 -9.7", "NaN -9.7"), "gravity.*NaN"),
        (ANATOMY.replace("0.1 0.2 0.3", "0.1 0.2 1e200"), "radii.*too large"),
        (ANATOMY.replace("-0.6 -0.45", "-0.6 -0.6"), "do not increase"),
        (OLD.replace("-0.6 -0.45 -0.2 0.0", "-0.6 0 1e-300 2e-300"), "too close"),
        (ANATOMY.replace("/bodyset/d<", "/bodyset/dd<"), "no body or frame"),
        (ANATOMY.replace("<socket_parent>/ground", "<socket_parent>."), "cycle"),
        (ANATOMY.replace("<socket_parent>/ground", "<socket_parent>/bodyset/c"), "cycle"),
        (osim(*ARM, constraints=[coupler("p", "q", linear()), coupler("q", "p", linear())]), "cycle"),
        (osim(*ARM, extra='<ControllerSet file="model.xml"/>'), "includes itself"),
        (osim(*ARM, extra='<ControllerSet file="absent.xml"/>'), "absent.xml"),
        (osim(Link("a", "ground", "PinJoint", "p q")), "2 distinct coordinates"),
        (osim(ARM[0], Link("b", "a", "CustomJoint", "k", transform(rotation1=("kk", (1, 0, 0), linear())))), "'kk'"),
    ],
    ids=lambda value: value if len(value) < 32 else "",
)
def test_faulty_file_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(jw.JointwiseError) as caught:
        load(tmp_path, text)
    assert re.search(cause, f"{caught.value.cause}. {caught.value.remedy}")
    assert caught.value.path.name == "model.xml"


@pytest.mark.parametrize("path", [None, 3, "", "no such file.urdf", "a\0b"])
def test_bad_path(path):
    with pytest.raises(jw.InputError, match="file"):
        jw.load_model(path)


WORDS = [
    "",
    "0",
    "-1",
    "nan",
    "inf",
    "1e308",
    "1e-320",
    "1e-100",
    "-1e14",
    "x",
    "1 2",
    "a",
    "p",
    "ground",
    "..",
    "true",
]
PLACES = [r"(?<=>)[^<>\n]+(?=<)", r'(?<==")[^"]*', r"-?\d+\.?\d*", r"<(\w+)[^<>]*>[^<>]*</\1>|<[^<>]*/>"]


@pytest.mark.parametrize("text", [ANATOMY, OLD, ROBOT], ids=["v40000", "v30000", "urdf"])
@settings(max_examples=200)
@given(random=st.randoms(use_true_random=True))
def test_mutated_file_gives_a_model_or_our_error(tmp_path, text, random):
    for _ in range(random.choice([1, 1, 2])):
        if spans := [match.span() for match in re.finditer(random.choice(PLACES), text)]:
            start, end = random.choice(spans)
            text = text[:start] + random.choice([*WORDS, 2 * text[start:end]]) + text[end:]
    with contextlib.suppress(jw.JointwiseError):
        model = load(tmp_path, text)
        for tree in (model, model.unreduced):
            q, v = tree.default_q, np.ones(tree.nv)
            assert np.isfinite(jw.marker_positions(tree, q)).all()
            assert np.isfinite(jw.inertial_regressor(tree, q, v, v) @ tree.inertial_parameters.ravel()).all()
        assert jw.forward_dynamics(tree, q, v, v).shape == v.shape


@pytest.mark.parametrize(
    ("joint", "named"),
    [
        (("OddJoint", "x y z"), "OddJoint 'to_b'"),
        (("CustomJoint", "x", transform(rotation1=("x", (1, 0, 0), tag("OddFunction")))), "OddFunction"),
    ],
)
def test_unsupported_joint_stops_only_what_lies_beyond_it(tmp_path, joint, named):
    model = load(tmp_path, osim(ARM[0], Link("b", "a", *joint)))
    assert named in model.findings[0].message
    q, whole = model.default_q, load(tmp_path, osim(*ARM))
    assert (jw.forward_kinematics(model, q, "a") == jw.forward_kinematics(whole, [0, 0], "a")).all()
    for job in (jw.marker_positions, jw.mass_matrix, jw.center_of_mass, lambda *both: jw.jacobian(*both, "b")):
        with pytest.raises(jw.UnsupportedError, match=named):
            job(model, q)


def test_unsupported_constraint_stops_forward_dynamics_only(tmp_path):
    model, zero = load(tmp_path, osim(*ARM, constraints=[tag("ConstantDistanceConstraint", "rod")])), np.zeros(2)
    assert codes(model) == ["unsupported_element"]
    assert jw.inverse_dynamics(model, zero, zero, zero).all()
    with pytest.raises(jw.UnsupportedError, match="ConstantDistanceConstraint 'rod'"):
        jw.forward_dynamics(model, zero, zero, zero)
    assert not load(tmp_path, osim(*ARM, constraints=[tag("ConstantDistanceConstraint", isEnforced=False)])).findings


def test_marker_on_an_unsupported_frame_stops_markers_only(tmp_path):
    marker, frame = tag("Marker", "m", socket_parent_frame="/odd"), tag("StationDefinedFrame", "odd")
    model = load(tmp_path, osim(*ARM, markers=[marker], extra=tag("components", None, frame)))
    assert codes(model) == ["unsupported_element"]
    assert jw.mass_matrix(model, [0, 0]).all()
    with pytest.raises(jw.UnsupportedError, match="StationDefinedFrame 'odd' under Marker 'm'"):
        jw.marker_positions(model, [0, 0])


def test_unsupported_force_is_named_and_stops_no_dynamics(tmp_path):
    model, zero = load(tmp_path, osim(*ARM, forces=[tag("BushingForce", "disc")])), np.zeros(2)
    assert "BushingForce 'disc'" in model.findings[0].message
    assert jw.forward_dynamics(model, zero, zero, zero).all()
