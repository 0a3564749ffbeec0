import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scaling_cases import arm, opensim_lengths, set_pose, wrapped_arm

import jointwise as jw

STATES = [
    "arm26/expected/states.json",
    "arm26/expected/states_arm26_v10901.json",
    "arm26/expected/states_arm26_v20303.json",
    "c3d_walk/expected/states.json",
    "c3d_walk/expected/states_model_generic.json",
    "gait10dof_walk/expected/states.json",
    "gait2354_walk/expected/states.json",
    "gait2354_walk/expected/states_gait2354_simbody.json",
    "rajagopal_walk/expected/states.json",
]
SIZES = {
    "WrapCylinder": "<radius>0.04</radius><length>0.1</length>",
    "WrapSphere": "<radius>0.05</radius>",
    "WrapEllipsoid": "<dimensions>0.04 0.06 0.05</dimensions>",
    "WrapTorus": "<inner_radius>0.01</inner_radius><outer_radius>0.03</outer_radius>",
}


def stored(shared, name):
    path = shared / "opensim" / name
    states = json.loads(path.read_text())
    model = jw.load_model(path.parents[1] / states["model"])
    q = np.array([[sample["q"][name] for name in model.coordinate_names] for sample in states["samples"]])
    return model, q, [sample["muscles"] for sample in states["samples"]]


def load(tmp_path, text):
    (tmp_path / "arm.osim").write_text(text)
    return jw.load_model(tmp_path / "arm.osim")


@pytest.mark.parametrize("name", STATES)
def test_lengths_match_opensim(shared, name):
    model, q, samples = stored(shared, name)
    errors = np.abs(jw.muscle_lengths(model, q) - [[s[m]["length"] for m in model.muscle_names] for s in samples])
    for muscle, path, error in zip(model.muscle_names, model.structure.muscle_paths, errors.max(axis=0), strict=True):
        if not muscle.startswith("gaslat"):  # It touches two surfaces at once: see the next test.
            assert error < (5e-4 if path.wraps else 1e-8), muscle


def test_on_two_surfaces_the_length_is_that_of_opensims_path_and_moment_arm(shared, opensim):
    """There OpenSim's own length is shorter than the straight lines through its own points, which no path can be."""
    model, poses, samples = stored(shared, STATES[-1])
    peer = opensim.Model(str(model.structure.path))
    state, column = peer.initSystem(), model.muscle_names.index("gaslat_l")
    step = 1e-5 * np.eye(model.nq)[model.coordinate_names.index("knee_angle_l")]
    shortfalls = []
    for q, sample in zip(poses, samples, strict=True):
        before, length, after = jw.muscle_lengths(model, [q - step, q, q + step])[:, column]
        assert (before - after) / 2e-5 == pytest.approx(sample["gaslat_l"]["moment_arms"]["knee_angle_l"], abs=1e-3)
        set_pose(peer, state, model, q)
        path = peer.getMuscles().get("gaslat_l").getGeometryPath().getCurrentPath(state)
        points = np.array([path.get(n).getLocationInGround(state).to_numpy() for n in range(path.getSize())])
        chords = np.linalg.norm(np.diff(points, axis=0), axis=1)
        if len(points) == 6:
            shortfalls.append(chords.sum() - sample["gaslat_l"]["length"])
            radii = np.array([wrap.surface.size[0] for wrap in model.structure.muscle_paths[column].wraps])[::-1]
            arcs = 2 * radii * np.arcsin(chords[1::2] / (2 * radii))
            assert length == pytest.approx(chords[::2].sum() + arcs.sum(), abs=5e-4)
        else:
            assert length == pytest.approx(sample["gaslat_l"]["length"], abs=5e-4)
    assert max(shortfalls) > 3e-3


@pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")
@pytest.mark.parametrize("quadrant", ["all", "x", "-x", "y"])
@pytest.mark.parametrize("kind", [*SIZES, "midpoint"])
def test_each_surface_beside_opensim(tmp_path, opensim, kind, quadrant):
    kind, method = ("WrapEllipsoid", kind) if kind == "midpoint" else (kind, "hybrid")
    turn = "1.4 0.1 0" if kind == "WrapTorus" else "0.2 -0.3 0.1"
    model = load(tmp_path, wrapped_arm(kind, SIZES[kind], quadrant, method, turn))
    q = np.random.default_rng(1).uniform(-1.3, 1.3, (25, 3))
    ours, theirs = jw.muscle_lengths(model, q), opensim_lengths(opensim, model.structure.path, model, q)
    known = ~np.isnan(theirs)  # OpenSim fails on a few ellipsoids.
    assert np.isfinite(ours).all() and known.sum() > 22
    assert_allclose(ours[known], theirs[known], rtol=0, atol=5e-4)
    assert (ours > jw.muscle_lengths(load(tmp_path, arm()), q) + 1e-4).any()


@given(st.tuples(*[st.floats(-2, 2)] * 3))
def test_a_sphere_gives_two_tangents_and_an_arc(tmp_path, q):
    model = load(tmp_path, wrapped_arm("WrapSphere", SIZES["WrapSphere"]))
    a = np.array([0.02, 0.15, 0.01]) - [0.003, 0.002, 0]
    b = (jw.forward_kinematics(model, q, "link") @ [0.01, -0.14, -0.005, 1])[:3] - [0.003, 0.002, 0]
    reach = np.linalg.norm([a, b], axis=1)
    arc = np.arccos(a @ b / reach.prod()) - np.arccos(0.05 / reach).sum()
    expected = np.sqrt(reach**2 - 0.05**2).sum() + 0.05 * arc if arc > 0 else np.linalg.norm(a - b)
    assert jw.muscle_lengths(model, q)[0] == pytest.approx(expected, abs=1e-9)


def test_batches_gaps_and_pickles(tmp_path):
    model = load(tmp_path, wrapped_arm("WrapCylinder", SIZES["WrapCylinder"]))
    q = np.zeros((2, 3, 3))
    q[1, 2, 0] = np.nan
    lengths = jw.muscle_lengths(pickle.loads(pickle.dumps(model)), q)
    assert lengths.shape == (2, 3, 1) and np.isnan(lengths).sum() == 1
    assert lengths[0, 0] == jw.muscle_lengths(model, [0, 0, 0])
    assert jw.muscle_lengths(model, np.zeros((0, 3))).shape == (0, 1)


def test_what_is_unsupported_or_wrong_is_named(tmp_path):
    with pytest.raises(jw.UnsupportedError, match="WrapCone 'bone'"):
        jw.muscle_lengths(load(tmp_path, wrapped_arm("WrapCone", "")), [0, 0, 0])
    with pytest.raises(jw.FileFormatError, match="quadrant 'w'"):
        jw.muscle_lengths(load(tmp_path, wrapped_arm("WrapSphere", "", "w")), [0, 0, 0])
    with pytest.warns(jw.JointwiseWarning, match="bone"):
        jw.muscle_lengths(load(tmp_path, wrapped_arm("WrapTorus", "")), [0, 0, 0])
