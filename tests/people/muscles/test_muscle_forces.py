"""Static optimisation on models: in the library, in `analyze`, and from OpenSim's setups."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from commands import analyzed, command
from muscle_cases import MILLARD, element, load, pulling, shoulder, swing, with_leg_muscles
from numpy.testing import assert_allclose
from scaling_cases import opensim_lengths, wrapped_arm
from scipy.optimize import linprog, minimize
from test_muscle_mechanics import POINTS, peer_at

import jointwise as jw
from jointwise.kinematics.closures import closure_jacobian
from jointwise.people.analyze.steps.reduction import motion_to_explain
from jointwise.people.muscles.hill import Muscles, muscles_of
from jointwise.people.muscles.passive import PassiveForces


def messages(result, code):
    return " ".join(finding.message for finding in result.findings if finding.code == code)


def by_muscles(model, moments, forces):
    return np.einsum("nm,nmk->nk", forces, jw.moment_arms(model, moments.q))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return load(tmp_path_factory.mktemp("shoulder"), shoulder(pennation_angle_at_optimal=0.2))


@pytest.mark.parametrize(
    "options",
    [{}, {"exponent": 3}, {"passive": True}, {"elastic_tendon": True}, {"passive": True, "elastic_tendon": True}],
)
def test_activations_are_the_optimum_of_a_general_solver(model, options):
    moments, muscles = swing(model, 2), muscles_of(model)
    found = jw.muscle_forces(model, moments, reserves=False, **options)
    assert_allclose(by_muscles(model, moments, found.forces), moments.tau, rtol=0, atol=1e-6)
    lengths, speeds, arms = muscles.geometry(moments.q[9], moments.v[9])
    laws = {"passive": "passive" in options, "elastic": "elastic_tendon" in options}

    def unmet(a):
        return muscles.tension(lengths, speeds, a, **laws).force @ arms - moments.tau[9]

    best = minimize(
        lambda a: np.sum(a**found.exponent),
        np.full(9, 0.2),
        bounds=[(0.01, 1)] * 9,
        constraints={"type": "eq", "fun": unmet},
        tol=1e-14,
    )
    assert_allclose(found.activations[9], best.x, rtol=0, atol=1e-4)

    ends = [muscles.tension(lengths, speeds, np.full(9, a), **laws).force for a in (0.01, 1)]
    rules = {"A_eq": arms.T, "b_eq": moments.tau[9], "bounds": np.transpose(ends)}
    expected = [[sign * linprog(sign * cost, **rules).fun for cost in np.eye(9)] for sign in (1, -1)]
    assert_allclose([end[9] for end in found.force_range], expected, rtol=0, atol=1e-4)
    assert (found.rank == 3).all() and (found.nullity == 6).all()
    assert_allclose(found.null_space(9).T @ arms, np.zeros((6, 3)), rtol=0, atol=1e-12)


def test_a_weak_joint_is_named_and_its_reserve_is_no_muscle_force(model):
    moments = swing(model)
    assert not messages(jw.muscle_forces(model, moments), "large_reserve")
    moments = replace(moments, tau=moments.tau + np.array([0, 0, 150]) * (moments.time > 0.5)[:, None])
    found = jw.muscle_forces(model, moments)
    assert "'q2'" in next(f for f in found.findings if f.code == "large_reserve").message
    assert (found.status == "solved").all() and found.activations.max() <= 1
    reserves = moments.tau - by_muscles(model, moments, found.forces)
    assert_allclose(found.reserves, reserves, rtol=0, atol=1e-8)
    assert found.reserve_share["q2"] == pytest.approx(np.sqrt(np.mean(reserves[:, 2] ** 2)) / moments.tau[:, 2].max())

    strict = jw.muscle_forces(model, moments, reserves=False)
    assert strict.status.tolist() == ["solved"] * 21 + ["infeasible"] * 20
    assert np.isnan(strict.forces[21:]).all() and "'q2'" in messages(strict, "muscles_infeasible")


def test_muscles_at_their_limit_are_named_even_where_the_reserve_is_small(model):
    moments, muscles = swing(model), muscles_of(model)
    assert not messages(jw.muscle_forces(model, moments, physiology=False), "muscles_saturated")
    arms, tau = jw.moment_arms(model, moments.q[20]), moments.tau.copy()
    pulls = arms[:, 2] > 0
    tau[20] = 1.01 * (muscles.max_force * np.where(pulls, 1, 0.01)) @ arms
    found = jw.muscle_forces(model, replace(moments, tau=tau), physiology=False)
    assert not messages(found, "large_reserve") and "1 frame (0.5 s)" in messages(found, "muscles_saturated")
    for n, name in enumerate(found.names[1:], 1):
        assert (name in messages(found, "muscles_saturated")) == pulls[n]


@pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")
@pytest.mark.parametrize("quadrant", ["all", "y"])
def test_a_path_that_slips_round_its_surface_is_named(tmp_path, quadrant):
    """Without a quadrant the path changes sides where both are equally long. With one, its length leaps."""
    model = load(tmp_path, wrapped_arm("WrapCylinder", "<radius>0.04</radius><length>0.3</length>", quadrant))
    time = np.linspace(0, 1, 201)
    moments = jw.joint_moments(model, time, np.outer(3 * time - 1.5, [1, 0, 0]))
    leap = np.abs(np.diff(jw.muscle_lengths(model, moments.q)[:, 0])).max()
    assert (leap > 0.01) == (quadrant == "y")
    assert bool(messages(jw.muscle_forces(model, moments), "muscle_path_jumps")) == (quadrant == "y")


def test_reserves_stay_weak_beside_small_muscles(model):
    large = jw.muscle_forces(model, swing(model), reserves=False)
    small = jw.muscle_forces(model, swing(model, 1e-3), strength=1e-3)
    assert_allclose(small.activations, large.activations, rtol=0, atol=0.005)


def test_a_ligament_is_neither_dropped_nor_recruited(tmp_path):
    """Its force is the model's, whatever the criterion; and what cannot be computed is named."""
    forces = pulling("Ligament", "band", POINTS, resting_length=0.16, pcsa_force=300) + element("BushingForce", "pad")
    model = load(tmp_path, shoulder(forces=forces))
    moments = swing(model)
    found, passive = jw.muscle_forces(model, moments), PassiveForces(model).generalised(moments.q, moments.v)
    assert np.abs(passive).max() > 1 and "band" not in found.names + found.actuator_names
    assert_allclose(by_muscles(model, moments, found.forces) + found.reserves + passive, moments.tau, atol=1e-8)
    assert (found.status == "solved").all() and "rigid tendons" in messages(found, "muscle_assumptions")
    assert "band" in messages(found, "passive_forces_applied")
    assert "BushingForce 'pad'" in messages(found, "passive_forces_left_out")


def test_a_closed_loop_carries_load_for_nothing(tmp_path):
    """Pinned at a second point, the link can only turn about the line through both."""
    ends = {"socket_body_1": "/bodyset/base", "location_body_1": "0.004 -0.21 0.002", "socket_body_2": "/bodyset/link"}
    pin = element("PointConstraint", "pin", **ends, location_body_2="0 -0.2 0")
    model = load(tmp_path, shoulder(extra=f"<ConstraintSet><objects>{pin}</objects></ConstraintSet>"))
    time = np.linspace(0, 1, 41)
    moments = jw.joint_moments(model, time, np.outer(0.3 * np.sin(9 * time), [0, 0, 1]))
    assert not closure_jacobian(model, moments.q)[..., 2].round(12).any()
    found = jw.muscle_forces(model, moments, physiology=False, reserves=False)
    arms, strengths = jw.moment_arms(model, moments.q)[..., 2:], muscles_of(model).max_force
    expected = jw.share_load(arms, strengths, moments.tau[:, 2:], lower=0.01)
    assert_allclose(found.forces, expected.forces, rtol=0, atol=1e-6)
    assert (found.rank == 1).all()
    with pytest.raises(jw.UnsupportedError, match="closed loops"):
        found.joint_reactions()


def test_joint_reactions_match_opensim(tmp_path, opensim):
    spring = pulling("PathSpring", "spring", POINTS, resting_length=0.15, stiffness=900, dissipation=0)
    model = load(tmp_path, shoulder(forces=spring))
    moments = swing(model)
    found = jw.muscle_forces(model, moments, reserves=False)
    peer, state = peer_at(opensim, model, moments.q[9], moments.v[9])
    for name, force in zip(found.names, found.forces[9], strict=True):
        peer.getMuscles().get(name).overrideActuation(state, True)
        peer.getMuscles().get(name).setOverrideActuation(state, float(force))
    peer.realizeAcceleration(state)
    assert_allclose(state.getUDot().to_numpy(), moments.a[9], rtol=0, atol=1e-6)
    for name, body in (("weld", "base"), ("ball", "link")):
        wrench = peer.getJointSet().get(name).calcReactionOnChildExpressedInGround(state)
        axes = jw.forward_kinematics(model, moments.q[9], body)[:3, :3]
        expected = np.concatenate([wrench.get(part).to_numpy() @ axes for part in (1, 0)])
        assert_allclose(found.joint_reactions()[name][9], expected, rtol=0, atol=1e-6)


def test_what_cannot_be_computed_is_named(tmp_path, gait, model):
    def solve(text, **options):
        own = load(tmp_path, text)
        return jw.muscle_forces(own, swing(own), **options)

    assert "Schutte1993Muscle" in messages(solve(shoulder("Schutte1993Muscle")), "muscle_type_replaced")
    for text, name in (
        (shoulder("HatzeMuscle"), "HatzeMuscle"),
        (wrapped_arm("WrapCone", ""), "WrapCone"),
        (shoulder(forces=element("BodyActuator", "jet")), "BodyActuator"),
    ):
        with pytest.raises(jw.UnsupportedError, match=name):
            solve(text)
    for options in ({"exponent": 0}, {"strength": 0}, {"physiology": False, "passive": True}):
        with pytest.raises(jw.InputError):
            solve(shoulder(), **options)
    with pytest.raises(jw.InputError, match="do not belong"):
        jw.muscle_forces(gait.model, swing(model))
    status, printed = command("analyze", gait.files.model, gait.files.markers, "--muscles", "--out", tmp_path / "out")
    assert status == 2 and "has no muscles" in printed and not (tmp_path / "out").exists()


@pytest.fixture(scope="module")
def walker(gait, tmp_path_factory):
    return load(tmp_path_factory.mktemp("walker"), with_leg_muscles(gait.files.model.read_text(encoding="utf-8")))


def test_a_limb_without_moments_spoils_no_other(gait, walker):
    whole = jw.analyze(walker.structure.path, gait.files.markers, forces=gait.files.forces, bands=False).moments
    tau, q = whole.tau.copy(), whole.q.copy()
    tau[10:20, [name.endswith("_l") for name in whole.names]] = tau[30] = q[30] = np.nan
    full, found = (jw.muscle_forces(walker, own) for own in (whole, replace(whole, tau=tau, q=q)))
    assert found.status[[9, 10, 30]].tolist() == ["solved", "partial", "skipped"] and found.rank[30] == -1
    assert np.isnan(found.forces[10:20, 2:]).all() and np.isnan(found.force_range[1][10:20, 2:]).all()
    assert_allclose(found.forces[10:20, :2], full.forces[10:20, :2])
    assert_allclose(full.residuals, whole.tau[:, :6])
    reactions = full.joint_reactions()
    root, (pose,) = reactions[walker.structure.joints[0].name], [jw.forward_kinematics(walker, whole.q, "pelvis")]
    slides = [whole.names.index(f"pelvis_t{axis}") for axis in "xyz"]
    assert_allclose((pose[:, :3, :3] @ root[:, :3, None])[..., 0], whole.tau[:, slides], rtol=0, atol=1e-7)


def test_analyze_writes_muscles_apart_from_reserves(gait, walker, tmp_path):
    files = walker.structure.path, gait.files.markers, gait.files.forces, tmp_path
    summary = analyzed(*files, "--muscles", "--no-bands", "--end", 1)
    names = ("activations", "muscle_forces", "muscle_ranges", "reserves", "moments")
    activations, forces, ranges, reserves, moments = (jw.read_table(tmp_path / f"{name}.sto") for name in names)
    assert activations.names == forces.names == walker.muscle_names
    assert_allclose(forces.time, moments.time)
    assert (ranges.values[:, ::2] <= forces.values).all() and (forces.values <= ranges.values[:, 1::2]).all()
    assert_allclose(reserves["pelvis_ty_residual"], moments["pelvis_ty_force"], atol=1e-6)
    assert_allclose(reserves["hip_flexion_r_reserve"], moments["hip_flexion_r_moment"], atol=1e-6)
    metrics = summary["metrics"]["muscles"]
    assert (metrics["rank"], metrics["nullity"], metrics["motion"]) == (2, 2, "fitted")
    assert [own["exponent"] for own in metrics["criteria"]] == [1, 2, 3] and summary["settings"]["muscles"]
    assert "the least sum of the squared activations" in (tmp_path / "report.html").read_text(encoding="utf-8")
    later = analyzed(*files, "--no-bands", "--end", 0.3)
    assert later["metrics"]["muscles"] is None and not (tmp_path / "activations.sto").exists()


def test_after_reduction_the_muscles_explain_the_adjusted_motion(gait, walker):
    options = {"muscles": True, "reduce_residuals": True, "bands": False, "start": 0.3, "end": 1.0}
    done = jw.analyze(
        walker.structure.path, gait.files.markers, forces=gait.files.forces, config=options | {"muscle_strength": 0.02}
    )
    reduction, found = done.reduction, done.muscles
    given = by_muscles(reduction.model, reduction, found.forces)[:, 6:] + found.reserves
    assert_allclose(given, reduction.tau[:, 6:], rtol=0, atol=1e-7)
    assert done.summary.verdict == "warn" and "knee_flexion_r" in messages(done.summary, "large_reserve")
    model, moments = motion_to_explain(
        SimpleNamespace(
            forces=jw.read_external_loads(gait.files.forces).forces, force_threshold=20, cutoff=done.moments.cutoff
        ),
        done,
    )
    assert_allclose(jw.inverse_dynamics(model, moments.q, moments.v, moments.a, moments.loads), moments.tau, atol=1e-7)


def activation_gap(folder):
    ours, theirs = (
        jw.read_table(jw.run_setup(folder / "setup_so.xml").outputs[0]),
        jw.read_table(folder / "expected/so_activation.sto"),
    )
    assert ours.names == theirs.names
    assert_allclose(ours.time, theirs.time, rtol=0, atol=1e-7)
    return np.abs(ours.values - theirs.values).max()


def copied(shared, case, folder):
    copy = shutil.copytree(shared / "opensim" / case, folder / case)
    copy.chmod(0o755)
    return copy


@pytest.mark.parametrize("case", ["arm26", "c3d_walk", "gait10dof_walk", "gait2354_walk"])
def test_setups_give_opensims_activations(shared, tmp_path, case):
    assert activation_gap(copied(shared, case, tmp_path)) < 0.02


def test_the_gap_for_rajagopal_comes_from_opensims_lengths(shared, opensim, tmp_path, monkeypatch):
    folder = copied(shared, "rajagopal_walk", tmp_path)
    assert 0.02 < activation_gap(folder) < 0.05
    geometry = Muscles.geometry

    def with_their_lengths(self, q, v):
        return geometry(self, q, v)._replace(lengths=opensim_lengths(opensim, self.model.structure.path, self.model, q))

    monkeypatch.setattr(Muscles, "geometry", with_their_lengths)
    assert activation_gap(folder) < 0.02


def write_setup(folder, analyses=None, **properties):
    model = load(folder, shoulder(MILLARD))
    moments = swing(model)
    jw.write_table(folder / "motion.sto", jw.Table(moments.time, model.coordinate_names, moments.q))
    motor = element("CoordinateActuator", "motor", coordinate="q0", optimal_force=30)
    (folder / "my motors.xml").write_text(f"<ForceSet><objects>{motor}</objects></ForceSet>", encoding="utf-8")
    analyses = element("StaticOptimization", "so", use_muscle_physiology="false") if analyses is None else analyses
    defaults = {
        "model_file": "model.osim",
        "coordinates_file": "motion.sto",
        "replace_force_set": "false",
        "force_set_files": "my motors.xml",
        "AnalysisSet": f"<objects>{analyses}</objects>",
    }
    (folder / "so.xml").write_text(element("AnalyzeTool", "t", **defaults | properties), encoding="utf-8")
    return folder / "so.xml"


def test_a_setups_actuators_share_the_load_with_the_muscles(tmp_path):
    run = jw.run_setup(write_setup(tmp_path))
    assert [path.name for path in run.outputs] == ["t_so_activation.sto", "t_so_force.sto"]
    activations, forces = map(jw.read_table, run.outputs)
    model = jw.load_model(tmp_path / "model.osim")
    assert activations.names == (*model.muscle_names, "motor") and np.abs(forces["motor"]).max() > 0.5
    assert_allclose(forces.values, activations.values * [1000, *[600] * 8, 30], rtol=0, atol=1e-4)
    moments = swing(model)
    given = by_muscles(model, moments, forces.values[:, :9]) + np.outer(forces["motor"], [1, 0, 0])
    assert_allclose(given[10:-10], moments.tau[10:-10], rtol=0, atol=0.01)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"analyses": element("ProbeReporter", "k")}, "ProbeReporter 'k'"),
        ({"analyses": element("StaticOptimization", "so", activation_exponent=0.5)}, "activation_exponent"),
        ({"analyses": element("StaticOptimization", "so", use_model_force_set="false")}, "inverse dynamics"),
        ({"replace_force_set": "true"}, "replace_force_set"),
        ({"force_set_files": "absent.xml"}, "absent.xml"),
        ({"force_set_files": "my motors.xml my motors.xml"}, "already has a force named 'motor'"),
        ({"coordinates_file": "", "states_file": ""}, "coordinates_file"),
        ({"initial_time": 5, "final_time": 6}, "misses the motion"),
    ],
)
def test_bad_setups_are_refused(tmp_path, change, message):
    status, printed = command("run", write_setup(tmp_path, **change))
    assert status == 2 and message in printed and not list(tmp_path.glob("t_*"))
