"""From motion and forces to net joint moments, against the synthetic walk's truth."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from walkers import codes, coupler, edited_model, message, pinned_foot

import jointwise as jw

TIME = np.arange(-30, 251) / 100
INNER = slice(40, -40)


@pytest.fixture(scope="module")
def forces(gait):
    return jw.read_external_loads(gait.files.forces).forces


def moments(gait, forces, **settings):
    return jw.joint_moments(gait.model, TIME, gait.walk.at(TIME).q, forces, **settings)


def test_exact_data_gives_the_true_moments(gait, forces):
    result, truth = moments(gait, forces, cutoff=45), gait.walk.at(TIME)
    assert_allclose(result.tau[INNER], truth.tau[INNER], atol=0.5)  # Of peaks over 100 N m; the filter rounds corners.
    assert_allclose(result.v[INNER], truth.v[INNER], atol=1e-4)


def test_rounded_stamps_are_kept_and_add_no_noise(gait, forces):
    exact = np.arange(150) / 60
    q = gait.walk.at(exact).q
    rounded, reference = (jw.joint_moments(gait.model, time, q, forces) for time in (exact.round(3), exact))
    assert_array_equal(rounded.time, exact.round(3))
    assert_allclose(rounded.tau, reference.tau, atol=1e-7)
    with pytest.raises(jw.InputError, match="half the sample rate"):
        jw.joint_moments(gait.model, exact, q, forces, cutoff=30)


@pytest.mark.parametrize("part", ["point", "torque", "force"])
@pytest.mark.parametrize("filler", [np.nan, 999.0])
def test_swing_phase_fillers_change_nothing(gait, forces, part, filler):
    def filled(load):
        idle = ~load.force.any(axis=1, keepdims=True)
        return replace(
            load,
            **{
                part if np.isnan(filler) else "point": np.where(
                    idle, filler, getattr(load, part if np.isnan(filler) else "point")
                )
            },
        )

    assert_allclose(moments(gait, map(filled, forces)).tau, moments(gait, forces).tau, atol=1e-9)


def test_noise_at_a_wild_point_is_dropped_but_nan_under_load_is_not(gait, forces):
    right, left = forces
    idle = ~right.force.any(axis=1, keepdims=True)
    noisy = replace(right, force=np.where(idle, 2.0, right.force), point=np.where(idle, 300.0, right.point))
    result = moments(gait, [noisy, left])
    assert_allclose(result.tau, moments(gait, forces).tau, atol=1e-9)
    assert "swing_noise_zeroed" in codes(result)
    broken = replace(right, point=np.where(np.abs(right.time[:, None] - 0.3) < 0.025, np.nan, right.point))
    result, names = moments(gait, [broken, left]), gait.model.coordinate_names
    assert_array_equal(np.isnan(result.tau[:, names.index("knee_flexion_r")]), np.abs(TIME - 0.3) < 0.025)
    assert np.isfinite(result.tau[:, names.index("knee_flexion_l")]).all()
    assert "force_gap" in codes(result)


def test_loads_given_in_a_body_frame_are_the_same_loads(gait, forces):
    right, left = forces
    pose = jw.forward_kinematics(gait.model, gait.walk.at(right.time).q, "tibia_r")
    force, torque, point = (
        np.einsum("nji,nj->ni", pose[:, :3, :3], x) for x in (right.force, right.torque, right.point - pose[:, :3, 3])
    )
    local = replace(right, force=force, torque=torque, point=point, force_frame="tibia_r", point_frame="tibia_r")
    assert_allclose(*(moments(gait, [load, left], cutoff=30).tau[INNER] for load in (local, right)), atol=0.02)


@pytest.mark.parametrize(("part", "remedy"), [("point", "millimetres"), ("torque", "N mm")])
def test_plate_units_are_named(gait, forces, part, remedy):
    with pytest.raises(jw.InputError, match=remedy):
        moments(gait, [replace(load, **{part: getattr(load, part) * 1000}) for load in forces])


def test_a_gap_voids_only_what_depends_on_it(gait, forces):
    q, names = gait.walk.at(TIME).q, gait.model.coordinate_names
    q[100:104, names.index("ankle_inversion_l")] = np.nan
    result, whole = jw.joint_moments(gait.model, TIME, q, forces), moments(gait, forces)
    assert_array_equal(np.isnan(result.tau[101]), [name.endswith("_l") or name.startswith("pelvis") for name in names])
    assert_allclose(np.delete(result.tau, np.s_[100:104], 0), np.delete(whole.tau, np.s_[100:104], 0), atol=0.01)
    assert "moment_gap" in codes(result)


def test_without_forces_no_stance_moment_is_given(gait):
    result, names = moments(gait, ()), gait.model.coordinate_names
    assert np.isnan(result.tau[55, names.index("knee_flexion_r")])
    assert np.isfinite(result.tau[:, names.index("lumbar_extension")]).all()
    assert np.isfinite(moments(gait, (), assume_no_contact=True).tau).all()


def test_couplings_and_loops_preserve_the_power(gait, forces, tmp_path):
    """Constraint forces do no work, so the joints' power must not change."""
    line = "<LinearFunction><coefficients>0.2 0</coefficients></LinearFunction>"
    constraints = coupler("ankle_inversion_l", "knee_flexion_l", line) + pinned_foot([0.02, 0.08, 0.09])
    model = jw.load_model(edited_model(tmp_path / "m.osim", constraints=constraints))
    time = np.arange(100, 400) / 1000
    result = jw.joint_moments(
        model, time, jw.fit_markers(model, gait.walk.markers(time, noise=0)).q, forces, cutoff=100
    )
    full = [jw.all_coordinates(model, x) for x in (result.q, result.v, result.a)]
    tree = jw.inverse_dynamics(model.unreduced, *full, result.loads)
    assert_allclose(np.sum(result.tau * result.v, axis=1)[INNER], np.sum(tree * full[1], axis=1)[INNER], atol=1e-3)
    pin = jw.jacobian(model, result.q, "foot_r")[:, :3]
    assert_allclose(pin @ result.tau[..., None], 0, atol=1e-9)  # No pin force could make the moments smaller.
    assert "loop_forces" in codes(result)


def test_exchanged_feet_are_named(gait, forces):
    right, left = forces
    assert not [finding for finding in moments(gait, forces).findings if finding.severity == "warn"]
    exchanged = moments(gait, [replace(right, body="foot_l"), replace(left, body="foot_r")])
    assert [finding.code for finding in exchanged.findings].count("force_on_wrong_body") == 2


def test_misplaced_centres_of_pressure_show_in_the_residual_moment(gait, forces):
    result = moments(
        gait,
        [
            replace(load, point=load.point + np.array([0, 0, -0.12 if load.body == "foot_l" else 0.12]))
            for load in forces
        ],
    )
    assert "residual moment" in message(result, "large_residual")


def test_missing_rows_are_gaps(gait, forces):
    right, left = forces
    kept = np.abs(right.time - 1.4) > 0.15
    cut = replace(right, **{part: getattr(right, part)[kept] for part in ("time", "force", "torque", "point")})
    result = moments(gait, [cut, left])
    assert np.isnan(result.tau[np.abs(TIME - 1.4) < 0.145, 0]).all()
    assert np.isfinite(result.tau[np.abs(TIME - 1.4) > 0.165]).all()
    time = TIME[np.abs(TIME - 1.4) > 0.255]
    parted = jw.joint_moments(gait.model, time, gait.walk.at(time).q, forces)
    first = jw.joint_moments(gait.model, time[time < 1.4], gait.walk.at(time[time < 1.4]).q, forces)
    assert_allclose(parted.a[time < 1.4], first.a, atol=1e-6)
    assert "1.14-1.66 s" in message(parted, "time_gap")


def test_a_blanked_stance_is_no_swing(gait, forces):
    blanked = [replace(load, force=np.where(load.force[:, 1:2] > 40, np.nan, load.force)) for load in forces]
    assert np.isnan(moments(gait, blanked).tau[55, gait.model.coordinate_names.index("knee_flexion_r")])


def test_power_mass_and_pandas(gait, forces):
    result = moments(gait, forces, cutoff=45)
    frame, truth = result.to_pandas(), gait.walk.at(TIME)
    knee = gait.model.coordinate_names.index("knee_flexion_r")
    assert_array_equal(frame.index, TIME)
    assert_allclose(frame["power", "knee_flexion_r"][INNER], (truth.tau * truth.v)[INNER, knee], atol=0.5)
    assert_allclose(frame["tau_per_mass", "knee_flexion_r"][INNER], truth.tau[INNER, knee] / 72, atol=0.5 / 72)
    trial = gait.walk.markers(TIME, noise=0)
    assert_array_equal(trial.to_pandas()["RHEE"], trial.positions[:, trial.names.index("RHEE")])
    assert_allclose(jw.fit_markers(gait.model, trial).to_pandas()["knee_flexion_r"], truth.q[:, knee], atol=1e-8)
    assert list(jw.Table([0], ["a", "a"], [[1, 2]]).to_pandas().loc[0, "a"]) == [1, 2]
