"""Real OpenSim models, against states that OpenSim 4.6 computed."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jointwise as jw
from jointwise.io.models.loading import read_model
from jointwise.people.opensim.dynamics import opensim_inverse_dynamics

CASES = ["arm26", "c3d_walk", "gait10dof_walk", "gait2354_walk", "rajagopal_walk", "shoulder_abduction"]
STATES = [
    *(f"{case}/states" for case in CASES),
    *("arm26/states_arm26_v10901", "arm26/states_arm26_v20303"),
    *("c3d_walk/states_model_generic", "gait2354_walk/states_gait2354_simbody"),
]
FILES = STATES + [f"{case}/id_pointwise" for case in CASES]


class Reference:
    def __init__(self, shared, name):
        case, file = name.split("/")
        folder = shared / "opensim" / case
        self.stated = json.loads((folder / "expected" / f"{file}.json").read_text())
        self.path, self.samples = folder / self.stated["model"], self.stated["samples"]
        self.reduced = read_model(self.path)
        self.model = self.reduced.unreduced
        self.q, self.v, self.a, self.tau = (
            np.array([[sample[key][name] for name in self.model.coordinate_names] for sample in self.samples])
            for key in ("q", "qdot", "qddot", "generalized_forces")
        )
        self.loads = [
            jw.Load(series[0]["body"], *([load[part] for load in series] for part in ("force", "torque", "point")))
            for series in zip(*(sample.get("external_loads", ()) for sample in self.samples), strict=True)
        ]
        self.independent = [self.model.coordinate_names.index(name) for name in self.reduced.coordinate_names]


def forces_agree(ours, theirs):
    """Entry by entry; the absolute part is for those that are zero but for rounding."""
    assert_allclose(ours, theirs, rtol=1e-7, atol=1e-9)


def test_no_file_is_left_out(shared):
    assert len(list(shared.glob("opensim/*/expected/states*.json"))) == len(STATES)


@pytest.mark.parametrize("name", STATES)
def test_poses_markers_and_centre_of_mass(shared, name):
    case = Reference(shared, name)
    assert set(case.model.coordinate_names) - set(case.reduced.coordinate_names) == set(case.stated["dependent"])
    assert set(case.model.locked_names) == set(case.stated["locked"])
    assert case.model.total_mass == pytest.approx(case.stated["total_mass"], rel=1e-12)
    for model, rows in ((case.model, case.q), (case.reduced, case.q[:, case.independent])):
        for q, sample in zip(rows, case.samples, strict=True):
            assert set(model.marker_names) == set(sample["markers"])
            poses = [jw.forward_kinematics(model, q, body)[:3] for body in sample["bodies"]]
            markers = np.reshape([sample["markers"][marker] for marker in model.marker_names], (-1, 3))
            for ours, theirs in (
                (poses, [np.column_stack([body["R"], body["p"]]) for body in sample["bodies"].values()]),
                (jw.marker_positions(model, q), markers),
                (jw.center_of_mass(model, q), sample["center_of_mass"]),
            ):
                assert_allclose(ours, theirs, rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", FILES)
def test_forces_in_opensims_conventions(shared, name):
    case = Reference(shared, name)
    forces_agree(opensim_inverse_dynamics(case.model, case.q, case.v, case.a, case.loads), case.tau)


@pytest.mark.parametrize("name", [name for name in FILES if not name.startswith(("rajagopal", "shoulder"))])
def test_plain_inverse_dynamics(shared, name):
    case = Reference(shared, name)
    forces_agree(jw.inverse_dynamics(case.model, case.q, case.v, case.a, case.loads), case.tau)


def test_couplers_reduce_forces_by_their_jacobian(shared):
    case = Reference(shared, "rajagopal_walk/states")
    q, v, a = (x[:, case.independent] for x in (case.q, case.v, case.a))
    G = (jw.all_coordinates(case.reduced, q[0] + np.eye(q.shape[1])) - case.q[0]).T  # These couplers are linear.
    assert_allclose(v @ G.T, case.v, rtol=0, atol=1e-12)
    forces_agree(
        jw.inverse_dynamics(case.reduced, q, v, a), jw.inverse_dynamics(case.model, case.q, case.v, case.a) @ G
    )
    assert_allclose(jw.mass_matrix(case.reduced, q), G.T @ jw.mass_matrix(case.model, case.q) @ G, rtol=0, atol=1e-10)


def test_rajagopal_obeys_lagrange_with_opensims_own_mass_matrix(shared, opensim):
    """The velocity term is M' v - d(v M v / 2)/dq. OpenSim's inverse dynamics departs from that at the knee."""
    case = Reference(shared, "rajagopal_walk/states")
    peer = opensim.Model(str(case.path))
    peer.updForceSet().clearAndDestroy()
    state, n = peer.initSystem(), case.model.nq
    coordinates = [peer.getCoordinateSet().get(name) for name in case.model.coordinate_names]
    for index, coordinate in enumerate(coordinates):
        coordinate.setSpeedValue(state, index)
    ours_at = state.getU().to_numpy().astype(int)

    def momentum(q, rate):
        state.setQ(opensim.Vector(q[ours_at].tolist()))
        peer.realizePosition(state)
        result = opensim.Vector()
        peer.getMatterSubsystem().multiplyByM(state, opensim.Vector(rate[ours_at].tolist()), result)
        return result.to_numpy()[np.argsort(ours_at)]

    def change(direction, h=2e-4):
        near, far = (momentum(q + k * direction, v) - momentum(q - k * direction, v) for k in (h, 2 * h))
        return (8 * near - far) / (12 * h)

    q, v, a, tau = case.q[0], case.v[0], case.a[0], case.tau[0]
    velocity = change(v) - np.array([v @ change(direction) for direction in np.eye(n)]) / 2
    terms = jw.inverse_dynamics_terms(case.model, q, v, a)
    assert_allclose(terms.inertia, momentum(q, a), rtol=0, atol=1e-10)
    assert_allclose(terms.velocity, velocity, rtol=0, atol=1e-8)
    assert np.abs(tau - terms.inertia - terms.gravity - velocity).max() > 1e-3
