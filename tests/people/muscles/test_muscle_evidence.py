"""EMG, calibration and bands of forces: against closed forms, a synthetic truth and an instrumented knee."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from muscle_cases import load, shoulder
from numpy.testing import assert_allclose
from references.implant import KNEE, score
from scipy.optimize import minimize
from walkers import codes, message

import jointwise as jw
from jointwise.people.muscles.calibration import _cost
from jointwise.people.muscles.channels import match_channels
from jointwise.people.muscles.forces import load_problem

TIME = np.arange(200) / 100


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "people/implant"


@pytest.fixture(scope="module")
def walks(folder):
    options = {"muscles": True, "forward_check": False}
    return {n: jw.analyze(folder / "scaled.osim", folder / f"walk{n}.c3d", **options) for n in (1, 3, 8)}


@pytest.fixture
def swing(tmp_path):
    model = load(tmp_path, shoulder())
    q = model.default_q + 0.3 * np.sin(np.outer(TIME, 3 + np.arange(model.nq)))
    return model, jw.joint_moments(model, TIME, q)


def test_the_knees_load_is_near_the_implants_and_inside_its_band(folder, walks):
    for n, walk in walks.items():
        found = score(walk, folder / f"walk{n}_knee_force.csv")
        assert found.frames > (0.4 if n == 3 else 0.9)  # There the toes load the next plate.
        assert (found.rms < 0.5, found.covered > 0.9, found.half_width < 1, found.medial_share < 0.1) == (True,) * 4
        assert "the left" in message(walk.summary, "emg_side_found")
        assert not {"grac_l", "glmed1_l"} & walk.muscles.emg_channels.keys()


def test_faults_of_emg_are_named_and_its_unit_does_not_matter(folder, walks):
    walk, emg = walks[1], jw.read_emg(folder / "walk1.c3d")

    def solved(time=emg.time, names=emg.names, values=emg.values, **options):
        return jw.muscle_forces(walk.model, walk.moments, emg=jw.Table(time, names, values), **options)

    assert_allclose(solved(values=emg.values * 1e6).forces, walk.muscles.forces, atol=1e-3)
    plain = jw.muscle_forces(walk.model, walk.moments).forces
    cases = {
        "emg_other_clock": solved(emg.time + 0.3, emg_side="left"),
        "emg_unusable": solved(emg.time - emg.time[0]),
        "emg_unmatched": solved(names=[f"EMG{n}" for n in range(len(emg.names))]),
    }
    for code, found in cases.items():
        assert code in codes(found)
        assert_allclose(found.forces, plain)
    assert not solved(emg.time - 0.3).emg_channels
    clipped = solved(values=np.where(np.array(emg.names) == "vaslat", emg.values.clip(-0.6, 0.6), emg.values))
    assert any("'vaslat' is not used: it is saturated" in finding.message for finding in clipped.findings)
    assert "vaslat_l" not in clipped.emg_channels


@pytest.mark.parametrize(
    ("channel", "muscles"),
    [
        ("Voltage.R_Tib Ant", ["tib_ant_r"]),
        ("LRF", ["rect_fem_l"]),
        ("RF", ["rect_fem_r"]),
        ("Left Gluteus Medius: EMG 4", ["glut_med1_l", "glut_med2_l"]),
        ("VL_left", ["vas_int_l"]),
        ("LMG", ["med_gas_l"]),
        ("Force.Fz1", []),
        ("GM", []),
    ],
)
def test_channels_are_known_by_their_usual_names(channel, muscles):
    stems = "tib_ant", "rect_fem", "glut_med1", "glut_med2", "glut_max1", "vas_int", "med_gas"
    assert [*match_channels([f"{stem}_{side}" for side in "rl" for stem in stems], [channel], {}, "r")] == muscles


def test_guided_activations_are_the_optimum_of_the_stated_cost(swing):
    model, moments = swing
    emg = jw.Table(TIME, ["m0", "m3"], 1.1 + np.sin(np.outer(TIME, (2, 5))))
    found = jw.muscle_forces(model, moments, emg=emg, physiology=False, reserves=False)
    for frame in (40, 120):
        effects = 600 * jw.moment_arms(model, moments.q[frame])[-8:]
        measured = [found.emg_activations[name][frame] for name in emg.names]
        others = found.forces[frame, :-8] @ jw.moment_arms(model, moments.q[frame])[:-8]
        best = minimize(
            lambda a, measured=measured: a @ a + 10 * np.sum((a[[0, 3]] - measured) ** 2),
            np.full(8, 0.1),
            bounds=[(0.01, 1)] * 8,
            constraints={"type": "eq", "fun": lambda a, e=effects, t=moments.tau[frame] - others: a @ e - t},
            tol=1e-14,
        )
        assert_allclose(found.activations[frame, -8:], best.x, atol=1e-5)


def test_the_calibrations_slopes_are_those_of_its_cost(swing):
    problem = load_problem(*swing, True, False, False, True, 1.0).at(np.arange(20, 180, 8))
    shape = 3, len(problem.muscles.names)
    problem = replace(problem, measured=np.random.default_rng(0).uniform(0, 0.2, (20, shape[1])))

    def cost(logs):
        return _cost(problem, [problem.muscles.varied(np.exp(logs + 1e-5 * s[:, None])) for s in np.eye(4, 3, -1)])

    for seed in range(5):
        step = 1e-5 * np.random.default_rng(seed).standard_normal(shape)
        assert cost(step)[0] - cost(-step)[0] == pytest.approx(2 * np.sum(cost(0 * step)[1] * step), rel=2e-3)


def test_calibration_helps_a_walk_left_out_and_is_written(folder, walks, tmp_path, opensim):
    model, emg = walks[1].model, {n: jw.read_emg(folder / f"walk{n}.c3d") for n in walks}
    found = jw.calibrate_muscles(model, [walks[1].moments, walks[3].moments], [emg[1], emg[3]])
    found.write(tmp_path / "own.osim", folder / "scaled.osim")
    models = found.model, jw.load_model(tmp_path / "own.osim"), pickle.loads(pickle.dumps(found.model))
    after, *others = (jw.muscle_forces(one, walks[8].moments, emg=emg[8]) for one in models)
    for other in others:
        assert_allclose(other.forces, after.forces, atol=1e-3)

    def misfit(result):
        return np.nanmean(
            [(result.activations[:, result.names.index(m)] - a) ** 2 for m, a in result.emg_activations.items()]
        )

    assert misfit(after) < 0.7 * misfit(walks[8].muscles)
    assert ("muscles_saturated" in codes(walks[8].muscles), "muscles_saturated" in codes(after)) == (True, False)
    theirs = [opensim.Model(str(path)) for path in (folder / "scaled.osim", tmp_path / "own.osim")]
    old, new = (one.getMuscles().get("iliacus_l").getMaxIsometricForce() for one in theirs)
    assert new / old == pytest.approx(found.factors["iliacus_l"][0])
    with pytest.raises(jw.JointwiseError):
        found.write(tmp_path / "own.osim", tmp_path / "own.osim")


def test_bands_hold_the_forces_of_synthetic_people_with_other_muscles(swing):
    model, moments = swing
    low, high = jw.muscle_forces(model, moments).bands().muscles
    problem, inside = load_problem(model, moments, True, False, False, True, 1.0), []
    for seed in range(10):
        factors = np.random.default_rng(seed).lognormal(0, [[0.3], [0.1], [0.1]], (3, low.shape[1]))
        truth = replace(problem, muscles=problem.muscles.varied(factors)).solve(2 + seed % 2).forces[:, : low.shape[1]]
        inside.append((low <= truth) & (truth <= high))
    assert np.mean(inside) > 0.93


def test_analyze_writes_the_bands_and_the_calibrated_model(folder, tmp_path):
    options = {"calibrate_muscles": True, "forward_check": False, "out": tmp_path}
    jw.analyze(folder / "scaled.osim", folder / "walk1.c3d", **options)
    bands = np.genfromtxt(tmp_path / "joint_reactions_bands.csv", delimiter=",", names=True)
    table = jw.read_table(tmp_path / "joint_reactions.sto")
    size = np.linalg.norm(table.values[:, [table.names.index(f"{KNEE}_f{axis}") for axis in "xyz"]], axis=1)
    assert_allclose((bands[f"{KNEE}_force_low"] < size) & (size < bands[f"{KNEE}_force_high"]), np.isfinite(size))
    assert len(jw.load_model(tmp_path / "calibrated.osim").muscle_names) == 80
    assert "shares of the load" in (tmp_path / "report.html").read_text(encoding="utf-8")
