"""Automatic scaling."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scaling_cases import SUBJECTS, frames
from walkers import codes

import jointwise as jw
from jointwise.io.models.osim.draft import read_osim_draft
from jointwise.io.models.osim.scaling import scale_draft, scale_lengths
from jointwise.people.opensim.setups import read_setup
from jointwise.people.scaling.jacobians import marker_jacobians
from jointwise.people.scaling.priors import mirror_pairs

OPENSIM_RMS = {"gait2354_walk": 0.0214, "c3d_walk": 0.0086}


def load_case(shared, name):
    folder, (model, marker_set, static, mass) = shared / "opensim" / name, SUBJECTS[name]
    setup, angles = read_setup(folder / "setup_ik.xml"), jw.read_table(folder / "expected/ik.mot")
    walk = jw.read_markers(setup.markers)
    walk = frames(walk, (walk.time >= angles.time[0] - 1e-6) & (walk.time <= angles.time[-1] + 1e-6))
    case = SimpleNamespace(name=name, static=jw.read_markers(folder / static), walk=walk, angles=angles, mass=mass)
    case.draft = read_osim_draft(folder / model).with_marker_set(folder / marker_set)

    def scale(static, motions, **options):
        options = {"mass": mass, "weights": setup.weights, "marker_set": folder / marker_set} | options
        return jw.scale_model(folder / model, static, motions, **options)

    tasks = [jw.CoordinateTask(goal.name, weight=goal.weight) for goal in setup.goals]
    case.scale, case.fit = scale, lambda model, trial: jw.fit_markers(model, trial, setup.weights, tasks=tasks)
    case.result = scale(case.static, walk)
    return case


@pytest.fixture(scope="module")
def cases(shared):
    return {name: load_case(shared, name) for name in SUBJECTS}


@pytest.fixture(params=SUBJECTS)
def case(request, cases):
    return cases[request.param]


def bone_lengths(model):
    def origin(body):
        return jw.forward_kinematics(model, model.default_q, body)[:3, 3]

    bones = [(f"{a}_{side}", f"{b}_{side}") for a, b in (("femur", "tibia"), ("tibia", "talus")) for side in "rl"]
    return np.array([np.linalg.norm(origin(a) - origin(b)) for a, b in bones])


def test_mass_is_met_and_errors_are_given_by_marker(case, opensim, tmp_path):
    result = case.result
    result.write(tmp_path / "subject.osim")
    peer = opensim.Model(str(tmp_path / "subject.osim"))
    assert peer.getTotalMass(peer.initSystem()) == pytest.approx(case.mass, rel=1e-13)
    generic = case.draft.model()
    before, (_, y, z) = generic.structure.description.bodies[0], result.factors["pelvis"]
    xx, yy, zz = np.diag(before.inertia) * case.mass / generic.total_mass
    expected = ((xx + zz - yy) * y**2 + (xx + yy - zz) * z**2) / 2
    assert peer.getBodySet().get("pelvis").get_inertia().get(0) == pytest.approx(expected, rel=1e-5)
    assert result.marker_errors.keys() == result.marker_moves.keys() == set(generic.marker_names)
    assert 0.002 < np.median(list(result.marker_errors.values())) < 0.01
    assert "scaling_not_converged" not in codes(result)
    written = jw.load_model(tmp_path / "subject.osim")
    assert_allclose(*(jw.marker_positions(m, generic.default_q) for m in (written, result.model)), rtol=0, atol=0)


def test_the_walk_fits_better_than_in_opensim_with_a_plausible_body(case):
    fit = case.fit(case.result.model, case.walk)
    assert fit.converged.all() and fit.rms.mean() < 0.75 * OPENSIM_RMS[case.name]
    gaps = np.degrees(
        np.sqrt(np.mean((fit.q - jw.coordinates_from_table(case.result.model, case.angles)) ** 2, axis=0))
    )
    assert gaps.max() < 8  # Degrees RMS. The stored angles carry a 21 mm marker error of their own.
    factors = case.result.factors
    assert_allclose(factors["femur_r"], factors["femur_l"], rtol=0.02)
    assert_allclose(factors["toes_r"], factors["calcn_r"].mean(), rtol=0.02)
    assert_allclose(list(factors.values()), np.median(list(factors.values())), rtol=0.15)


def test_frames_left_out_fit_as_well(case):
    early = case.walk.time < np.median(case.walk.time)
    result = case.scale(case.static, frames(case.walk, early))
    assert case.fit(result.model, frames(case.walk, ~early)).rms.mean() < 0.75 * OPENSIM_RMS[case.name]


@pytest.mark.parametrize(("seed", "size"), [(0, 0.7), (1, 1.15)])
def test_known_bones_are_recovered_from_misplaced_markers(case, seed, size):
    rng, generic = np.random.default_rng(seed), case.draft.model()
    factors = {body: size * rng.uniform(0.92, 1.08) * rng.uniform(0.97, 1.03, 3) for body in generic.body_names}
    factors |= {body: factors[body[:-1] + "r"] * rng.normal(1, 0.005) for body in factors if body.endswith("_l")}
    moves = rng.normal(size=(len(generic.marker_names), 3))
    moves *= 0.01 / np.linalg.norm(moves, axis=1, keepdims=True)
    subject = (
        scale_draft(case.draft, factors).with_markers_moved(dict(zip(generic.marker_names, moves, strict=True))).model()
    )

    def record(q):
        positions = jw.marker_positions(subject, q)
        return jw.MarkerData(np.arange(len(q)), subject.marker_names, rng.normal(positions, 0.001))

    standing = generic.default_q + rng.normal(0, 0.03, generic.nq)
    walk = record(jw.coordinates_from_table(generic, case.angles))
    result = case.scale(record([standing] * 10), walk, mass=None, weights=None)
    assert_allclose(bone_lengths(result.model), bone_lengths(subject), rtol=0.02)
    assert "mass_estimated" in codes(result)


def test_gaps_spikes_and_a_lost_marker_change_little(cases):
    case, rng = cases["c3d_walk"], np.random.default_rng(0)
    positions = case.walk.positions.copy()
    spiked, unseen = rng.random((2, *positions.shape[:2])) < 0.05
    positions[spiked] += rng.normal(0, 0.2, (spiked.sum(), 3))
    positions[unseen] = np.nan
    positions[:, case.walk.names.index("RTHI")] = [3, 0, 1]
    positions[10:20] = np.nan
    result = case.scale(case.static, jw.MarkerData(case.walk.time, case.walk.names, positions))
    assert_allclose(bone_lengths(result.model), bone_lengths(case.result.model), rtol=0.01)
    assert any(f.code == "scaling_strays" and "RTHI" in f.message for f in result.findings)


def test_either_kind_of_trial_will_do(cases):
    case = cases["c3d_walk"]
    for result, code in (
        (case.scale(case.static, ()), "static_only"),
        (case.scale(None, [case.walk] * 3), "no_static_trial"),
    ):
        assert code in codes(result)
        assert_allclose(bone_lengths(result.model), bone_lengths(case.result.model), rtol=0.04)


def test_a_static_trial_without_the_needed_markers(cases):
    case = cases["c3d_walk"]
    few = jw.MarkerData(case.static.time, case.static.names[:4], case.static.positions[:, :4])
    for motions in ((), case.walk):
        with pytest.raises(jw.InputError, match=r"static trial has too few markers.* lacks .*RKNE"):
            case.scale(few, motions)
    with pytest.raises(jw.InputError, match=r"static trial .* no marker in common"):
        case.scale(jw.MarkerData([0], ["other"], np.ones((1, 1, 3))), case.walk)
    with pytest.raises(jw.ModelError, match="no markers"):
        case.scale(case.static, (), marker_set=None)


@pytest.mark.parametrize(
    ("mass", "message"), [(75000, "grams"), (735, "newtons"), (1.8, "kilograms"), (np.nan, "nan"), (0, "positive")]
)
def test_an_absurd_mass(cases, mass, message):
    with pytest.raises(jw.InputError, match=message):
        cases["gait2354_walk"].scale(None, (), mass=mass)


def test_sides_are_found_without_their_names(cases):
    model = cases["c3d_walk"].draft.model()
    expected = {(f"{name}_l", f"{name}_r") for name in ("femur", "tibia", "talus", "calcn", "toes")}
    assert set(mirror_pairs(model)) == expected
    blind = {"": ""} | {name: name.replace("_l", "1").replace("_r", "2") for name in model.body_names}
    description = replace(
        model.structure.description,
        bodies=tuple(replace(body, name=blind[body.name]) for body in model.structure.description.bodies),
        joints=tuple(
            replace(j, parent=blind[j.parent], child=blind[j.child]) for j in model.structure.description.joints
        ),
        markers=(),
        frames=(),
    )
    assert set(mirror_pairs(jw.Model(description))) == {(blind[a], blind[b]) for a, b in expected}


def test_jacobian_against_finite_differences_of_the_scaled_file(shared):
    draft = read_osim_draft(shared / "opensim/rajagopal_walk/subject_walk_scaled.osim").skeleton()
    generic, rng = draft.model(), np.random.default_rng(0)
    factors, direction = rng.uniform(0.8, 1.2, (2, len(generic.body_names), 3))
    models = [
        scale_lengths(draft, dict(zip(generic.body_names, f, strict=True))).model()
        for f in (factors, factors + 0.01 * direction)
    ]
    q, markers = rng.uniform(0, 1, (2, generic.nq)), list(models[0].structure.description.markers)
    _, by_shape = marker_jacobians(models[0], q, markers, factors, np.zeros((len(markers), 3)))
    change = (jw.marker_positions(models[1], q) - jw.marker_positions(models[0], q)) / 0.01
    assert_allclose(by_shape[..., : factors.size] @ direction.ravel(), change, rtol=0, atol=1e-9)
