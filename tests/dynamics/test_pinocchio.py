"""Kinematics and dynamics of real robots, against Pinocchio."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from synthetic_models import random_state

import jointwise as jw
from jointwise.io.models.loading import read_model

pytestmark = pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")

SHARED = [
    *("kuka_iiwa14", "abb_irb120", "abb_irb5400", "fanuc_crx10ial", "fanuc_lrmate200ic5h", "fanuc_m10ia"),
    *("kinova_gen3", "ufactory_xarm6", "robotiq_2f85", "stretch_re2", "open_manipulator"),
    *("logs/kuka_lwr4", "logs/staubli_tx40"),
]
EXAMPLES = [
    *("panda", "ur5_robot", "ur10_robot", "solo12", "anymal", "talos_reduced", "baxter", "kinova", "hyq_no_sensors"),
    *("go1", "icub_reduced", "tiago_no_hand", "romeo", "double_pendulum_continuous"),
]
REFERENCES = {"world_aligned": "LOCAL_WORLD_ALIGNED", "spatial": "WORLD", "body": "LOCAL"}


def agree(ours, theirs):
    assert_allclose(ours, theirs, rtol=0, atol=1e-10, equal_nan=False)


class Pair:
    """One robot in both engines, without its mimics, at one random state."""

    def __init__(self, pin, path, floating):
        text = path.read_text(encoding="utf-8").replace("<robot>", '<robot name="unnamed">')
        text = re.sub(r"<robot(?![^>]*\bname=)\s", '<robot name="unnamed" ', text)
        self.peer = pin.buildModelFromXML(text, *[pin.JointModelFreeFlyer()] * floating)
        self.data, self.reduced = self.peer.createData(), read_model(path, floating)
        self.model = self.reduced.unreduced
        joints = [self.peer.joints[self.peer.getJointId(name)] for name in self.model.velocity_names[6 * floating :]]
        self.order = [*range(6 * floating), *(joint.idx_v for joint in joints)]  # Pinocchio's index for each of ours.
        self.joints, self.base = joints, 7 * floating
        self.ours = random_state(self.model)
        self.theirs = self.convert(*self.ours)

    def convert(self, q, *rates):
        position = np.zeros(self.peer.nq)
        position[: self.base] = q[: self.base]
        for joint, x in zip(self.joints, q[self.base :], strict=True):
            position[joint.idx_q : joint.idx_q + joint.nq] = x if joint.nq == 1 else (np.cos(x), np.sin(x))
        return position, *(rate[np.argsort(self.order)] for rate in rates)

    def square(self, matrix):
        return matrix[np.ix_(self.order, self.order)]


@pytest.fixture(scope="module", params=SHARED + EXAMPLES)
def path(request):
    if request.param in SHARED:
        (found,) = (request.getfixturevalue("shared") / "robots" / request.param).rglob("*.urdf")
        return found
    return min(request.getfixturevalue("example_robots").rglob(f"{request.param}.urdf"))


@pytest.fixture(scope="module", params=[False, True], ids=["fixed", "r8_floating"])
def pair(request, pin, path):
    return Pair(pin, path, request.param)


def test_no_shared_robot_is_left_out(shared):
    assert len(list((shared / "robots").rglob("*.urdf"))) == len(SHARED)


def test_poses_and_jacobians(pin, pair):
    model, (q, v, _), peer, data = pair.model, pair.ours, pair.peer, pair.data
    pin.computeJointJacobiansTimeVariation(peer, data, *pair.theirs[:2])
    pin.updateFramePlacements(peer, data)
    for frame in model.frame_names:
        index = peer.getFrameId(frame, pin.BODY)
        agree(jw.forward_kinematics(model, q, frame), data.oMf[index].homogeneous)
        for ours, theirs in REFERENCES.items():
            arguments = peer, data, index, getattr(pin, theirs)
            agree(jw.jacobian(model, q, frame, ours), pin.getFrameJacobian(*arguments)[:, pair.order])
            rate = pin.getFrameJacobianTimeVariation(*arguments)[:, pair.order]
            agree(jw.jacobian_derivative(model, q, v, frame, ours), rate)


def test_torque_and_its_terms(pin, pair):
    engine, (q, v, a) = (pair.peer, pair.data), pair.theirs
    torque, mass = pin.rnea(*engine, q, v, a)[pair.order], pair.square(pin.crba(*engine, q))
    agree(jw.inverse_dynamics(pair.model, *pair.ours), torque)
    agree(jw.mass_matrix(pair.model, pair.ours[0]), mass)
    terms = jw.inverse_dynamics_terms(pair.model, *pair.ours)
    agree(terms.inertia, mass @ pair.ours[2])
    agree(terms.velocity, (pin.computeCoriolisMatrix(*engine, q, v) @ v)[pair.order])
    agree(terms.gravity, pin.computeGeneralizedGravity(*engine, q)[pair.order])
    agree(jw.inertial_regressor(pair.model, *pair.ours) @ pair.model.inertial_parameters.ravel(), torque)


def test_derivatives(pin, pair):
    ours = jw.inverse_dynamics_derivatives(pair.model, *pair.ours)
    dq, dv, da = pin.computeRNEADerivatives(pair.peer, pair.data, *pair.theirs)
    agree([ours.dq, ours.dv, ours.da], [pair.square(matrix) for matrix in (dq, dv, da)])


def test_loads_at_every_frame(pin, pair):
    rng, loads, forces = np.random.default_rng(1), [], [pin.Force.Zero() for _ in pair.peer.joints]
    pin.framesForwardKinematics(pair.peer, pair.data, pair.theirs[0])
    for name in pair.model.frame_names:
        index = pair.peer.getFrameId(name, pin.BODY)
        frame, pose = pair.peer.frames[index], pair.data.oMf[index]
        force, torque, point = rng.normal(size=(3, 3))
        wrench = pin.Force(force, torque + np.cross(point, force))
        loads += [jw.Load(name, force, torque, point, axes) for axes in ("world", "body")] + [jw.Load(name, force)]
        local = pose.actInv(wrench) + wrench + pin.Force(pose.rotation.T @ force, np.zeros(3))
        forces[frame.parentJoint] += frame.placement.act(local)
    torque = pin.rnea(pair.peer, pair.data, *pair.theirs, forces)[pair.order]
    agree(jw.inverse_dynamics(pair.model, *pair.ours, loads), torque)
    agree(jw.inverse_dynamics_terms(pair.model, *pair.ours, loads).total, torque)


def test_integrate_and_difference(pin, pair):
    q, v, _ = pair.ours
    arrived = jw.integrate(pair.model, q, v / 2)
    (ours,), theirs = pair.convert(arrived), pin.integrate(pair.peer, pair.theirs[0], pair.theirs[1] / 2)
    agree(pin.difference(pair.peer, ours, theirs), 0)
    agree(jw.difference(pair.model, q, arrived), pin.difference(pair.peer, pair.theirs[0], ours)[pair.order])


def test_mimics_reduce_the_tree(pin, pair):
    reduced, (q, v, a) = pair.reduced, random_state(pair.reduced)
    full = jw.all_coordinates(reduced, q)
    G = jw.difference(pair.model, full, jw.all_coordinates(reduced, jw.integrate(reduced, q, np.eye(reduced.nv)))).T
    state = pair.convert(full, G @ v, G @ a)
    agree(jw.inverse_dynamics(reduced, q, v, a), G.T @ pin.rnea(pair.peer, pair.data, *state)[pair.order])
    agree(jw.mass_matrix(reduced, q), G.T @ pair.square(pin.crba(pair.peer, pair.data, state[0])) @ G)


@pytest.mark.parametrize("name", ["panda", "ur5_robot", "solo12", "talos_reduced"])
def test_forward_dynamics_centre_of_mass_and_regressor(pin, example_robots, name):
    pair = Pair(pin, min(example_robots.rglob(f"{name}.urdf")), floating=True)
    model, engine = pair.model, (pair.peer, pair.data)
    agree(model.total_mass, pin.computeTotalMass(pair.peer))
    agree(jw.center_of_mass(model, pair.ours[0]), pin.centerOfMass(*engine, pair.theirs[0]))
    expected = pin.aba(*engine, *pair.theirs)[pair.order]
    assert_allclose(jw.forward_dynamics(model, *pair.ours), expected, rtol=0, atol=1e-10 * np.abs(expected).max())
    ours = jw.inertial_regressor(model, *pair.ours).reshape(model.nv, -1, 10)
    theirs = pin.computeJointTorqueRegressor(*engine, *pair.theirs)[pair.order].reshape(model.nv, -1, 10)
    for joint in model.structure.description.joints:
        if joint.axes:
            agree(ours[:, model.body_names.index(joint.child)], theirs[:, pair.peer.getJointId(joint.name) - 1])
