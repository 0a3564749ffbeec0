"""No argument, to a public function or to the core itself, gets past the checks."""

import contextlib
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic_models import ROBOT, load, random_state

import jointwise as jw
from jointwise.base.engine import core

POSE = np.eye(4).ravel().tolist()
OF_Q = [
    jw.marker_positions,
    jw.center_of_mass,
    jw.mass_matrix,
    jw.all_coordinates,
    lambda m, q: jw.forward_kinematics(m, q, "d"),
    lambda m, q: jw.jacobian(m, q, "d"),
    lambda m, q: jw.jacobian_derivative(m, m.default_q, q, "d"),
    lambda m, q: jw.integrate(m, m.default_q, q),
    lambda m, q: jw.difference(m, m.default_q, q),
    *(
        lambda m, q, function=function: function(m, q, np.zeros(m.nv), np.zeros(m.nv))
        for function in (
            jw.inverse_dynamics,
            jw.inverse_dynamics_terms,
            jw.inverse_dynamics_derivatives,
            jw.inertial_regressor,
            jw.forward_dynamics,
        )
    ),
]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return load(tmp_path_factory.mktemp("model"), ROBOT)


@pytest.mark.parametrize(
    "value",
    [None, "abc", 1.0, [], [1, 2], [[1], [1, 2]], ["1"] * 9, [None] * 9, [1j] * 9, {}, np.ones((9, 1))],
    ids=repr,
)
def test_what_is_no_vector_of_the_model_is_refused(model, value):
    for function in (*OF_Q, lambda _, x: jw.so3_exp(x), lambda _, x: jw.se3_exp(x)):
        with pytest.raises(jw.InputError, match=r"shape|real numbers"):
            function(model, value)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m, q, v: jw.forward_kinematics(m, q, "D"), "Did you mean 'd'"),
        (lambda m, q, v: jw.forward_kinematics(m, q, ["d"]), "no frame"),
        (lambda m, q, v: jw.forward_kinematics(m, 0 * q, "d"), "quaternion"),
        (lambda m, q, v: jw.jacobian(m, q, "d", "local"), "no reference"),
        (lambda m, q, v: jw.inverse_dynamics(m, q, v[:2], v), "batch axes"),
        (lambda m, q, v: jw.inverse_dynamics(m, q, v, v, None), "NoneType"),
        (lambda m, q, v: jw.inverse_dynamics(m, q, v, v, [jw.Load("d", np.ones((2, 3)))]), "batch axes"),
        (lambda m, q, v: jw.inverse_dynamics(m, q, v, v, [jw.Load("d", None)]), "force on 'd'"),
        (lambda m, q, v: jw.Load("d", (1, 2, 3), axes="local"), "axes"),
    ],
)
def test_wrong_argument_is_named(model, call, cause):
    with pytest.raises(jw.InputError, match=cause):
        call(model, *random_state(model, 3)[:2])


@pytest.mark.parametrize("index", [-1, 1000, 2**31 - 1])
def test_core_refuses_indices_out_of_range(model, index):
    (q, v, _), tree, graph = random_state(model), model.structure.tree, model.structure.compiled.graph
    for call in (
        lambda: tree.pose(q, index),
        lambda: tree.jacobian(q, 0, index),
        lambda: tree.jacobian_derivative(q, v, index, 0),
        lambda: tree.inertial_regressor(q, v, v, index),
        lambda: tree.inverse_dynamics_loaded(q, v, v, [(index, True, True)], np.ones(9), True),
        lambda: tree.forward_dynamics(q, v, v, [], np.empty(0), [index]),
        lambda: graph.evaluate(v, [index]),
        lambda: graph.evaluate_rates(v, v, [index]),
        lambda: core.Graph(1, [(core.Operation.SUM, 0, index, [], [], [])]),
        lambda: core.Tree(graph, [(index, core.Motion.TURN, 0, POSE, [1] * 10)], [], [], (0, 0, 0)),
        lambda: core.Tree(graph, [(0, core.Motion.TURN, index, POSE, [1] * 10)], [], [], (0, 0, 0)),
        lambda: core.Tree(graph, [], [(index, POSE)], [], (0, 0, 0)),
        lambda: core.Tree(graph, [], [], [(index, (0, 0, 0))], (0, 0, 0)),
    ):
        with pytest.raises(jw.InputError):
            call()


@settings(max_examples=300)
@given(st.randoms(use_true_random=True))
def test_core_survives_any_table(random):
    inputs, nodes, axes = random.randrange(8), [], []
    for n in range(random.randrange(3)):
        a, pieces = random.randrange(inputs + n + 1), random.randrange(3)
        arrays = ([random.choice([0.0, 1.0, np.nan])] * k for k in (pieces, pieces + 1, random.choice([0, 6])))
        nodes.append((random.choice(list(core.Operation)), a, random.choice([a, 0]), *arrays))
    for _ in range(random.randrange(4)):
        motion, node = random.choice(list(core.Motion)), random.randrange(inputs + len(nodes) + 1)
        axes.append((random.randrange(len(axes) + 1), motion, node, POSE, [1.0] * 10))
        for n in range(1, {core.Motion.BALL: 3, core.Motion.FREE: 6}.get(motion, 1)):
            axes.append((len(axes), core.Motion.NONE, node + n, POSE, [1.0] * 10))
    with contextlib.suppress(jw.InputError):
        tree = core.Tree(core.Graph(inputs, nodes), axes, [(len(axes), POSE)], [], (0, 0, 1))
        quaternions = sum(axis[1] in (core.Motion.BALL, core.Motion.FREE) for axis in axes)
        q, v = np.ones((5, inputs + quaternions)), np.ones(inputs)
        assert tree.jacobian_derivative(q, v, 0, 0).shape == (5, 6, inputs)
        assert tree.forward_dynamics(q, v, v, [], np.empty(0), []).shape == (5, inputs)
        assert tree.inverse_dynamics_derivatives(q, v, v, [], np.empty(0)).shape == (5, 2, inputs, inputs)
        assert tree.integrate(q, v).shape == q.shape


@pytest.mark.parametrize("function", OF_Q)
def test_what_is_no_model_is_named(model, function):
    holder = SimpleNamespace(model=model, default_q=model.default_q, nv=model.nv)
    with pytest.raises(jw.InputError, match="Pass its `model`"):
        function(holder, model.default_q)


def test_a_file_that_is_no_xml_is_not_to_be_mended(tmp_path):
    (tmp_path / "targets.csv").write_text("x,y,z\n1,2,3\n")
    with pytest.raises(jw.FileFormatError, match="not an XML file: it starts with 'x,y,z'"):
        jw.load_model(tmp_path / "targets.csv")
