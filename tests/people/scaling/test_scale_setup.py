"""`jointwise run` on the scale tool's setups."""

import re
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scaling_cases import SUBJECTS, opensim_lengths
from walkers import codes

import jointwise as jw
from jointwise.io.models.osim.document import members, read_document
from jointwise.people.opensim.scale_setup import read_scale_setup


def copy_case(shared, name, target):
    for file in ("setup_scale.xml", *SUBJECTS[name][:3]):
        shutil.copyfile(shared / "opensim" / name / file, target / file)
    return target / "setup_scale.xml"


def edited(shared, tmp_path, *edits):
    setup = copy_case(shared, "gait2354_walk", tmp_path)
    text = setup.read_text()
    for pattern, replacement in edits:
        text, count = re.subn(pattern, replacement, text)
        assert count, pattern
    setup.write_text(text)
    return setup


@pytest.fixture(scope="module", params=SUBJECTS)
def run(request, shared, tmp_path_factory):
    setup = copy_case(shared, request.param, tmp_path_factory.mktemp("case"))
    assert jw.run_setup(setup).outputs[0].name == "model_scaled.osim"
    return setup.parent / "results", shared / "opensim" / request.param / "expected"


def test_factors_masses_and_joints_match_opensim(run):
    ours, theirs = (
        {s.text("segment"): s.numbers("scales") for s in members(read_document(folder / "scale_factors.xml").root)}
        for folder in run
    )
    # OpenSim writes six digits there, but keeps all of them in the factors of each body's meshes.
    meshes = read_document(run[1] / "model_scaled_only.osim").root.find("BodySet")
    for body in members(meshes):
        assert [float(f"{factor:.6g}") for factor in ours[body.name]] == list(theirs[body.name])
        exact = body.require("attached_geometry").children[0].numbers("scale_factors")
        assert_allclose(ours[body.name], exact, rtol=0, atol=1e-6)
    a, b = (jw.load_model(folder / "model_scaled_only.osim") for folder in run)
    assert_allclose(a.inertial_parameters, b.inertial_parameters, rtol=0, atol=1e-5)
    q = a.default_q + np.random.default_rng(0).uniform(-0.5, 0.5, (5, a.nq))
    for body in a.body_names:
        assert_allclose(jw.forward_kinematics(a, q, body), jw.forward_kinematics(b, q, body), rtol=0, atol=1e-5)


def test_opensim_loads_the_model_with_the_same_muscles(run, opensim):
    paths = [folder / "model_scaled.osim" for folder in run]
    model = jw.load_model(paths[0])
    q = model.default_q + np.random.default_rng(0).uniform(-0.3, 0.1, (3, model.nq))
    assert_allclose(*(opensim_lengths(opensim, path, model, q) for path in paths), rtol=0, atol=5e-4)
    peers = [opensim.Model(str(path)) for path in paths]
    for peer in peers:
        peer.initSystem()
    rest = [[(m.getOptimalFiberLength(), m.getTendonSlackLength()) for m in peer.getMuscles()] for peer in peers]
    assert_allclose(*rest, rtol=0, atol=1e-5)


def test_markers_are_placed_as_by_opensims_solver_when_it_converges(run, opensim):
    """The stored model comes from a looser accuracy, which the scale tool does not let one change."""
    results, expected = run
    placer = read_scale_setup(read_document(results.parent / "setup_scale.xml")).placer
    peer = opensim.Model(str(expected / "model_scaled_only.osim"))
    state = peer.initSystem()
    static = jw.read_markers(placer.markers)
    inside = (static.time >= placer.time_range[0]) & (static.time <= placer.time_range[1])
    mean = jw.MarkerData([0, 1], static.names, [static.positions[inside].mean(axis=0)] * 2)
    jw.write_trc(results / "mean.trc", mean)
    weights, goals = opensim.SetMarkerWeights(), opensim.SimTKArrayCoordinateReference()
    for name, weight in placer.weights.items():
        weights.cloneAndAppend(opensim.MarkerWeight(name, weight))
    for goal in placer.goals:
        reference = opensim.CoordinateReference(goal.name, opensim.Constant(goal.value))
        reference.setWeight(goal.weight)
        goals.push_back(reference)
    solver = opensim.InverseKinematicsSolver(peer, opensim.MarkersReference(str(results / "mean.trc"), weights), goals)
    solver.setAccuracy(1e-10)
    solver.assemble(state)

    model, stored = (jw.load_model(folder / "model_scaled.osim") for folder in run)
    assert model.marker_names == stored.marker_names
    q = [peer.getCoordinateSet().get(name).getValue(state) for name in model.coordinate_names]
    stored_q = jw.coordinates_from_table(stored, jw.read_table(expected / "static_pose.mot"))[0]
    gaps = np.linalg.norm(jw.marker_positions(model, q) - jw.marker_positions(stored, stored_q), axis=1)
    assert gaps.max() < 1e-3
    assert_allclose(jw.coordinates_from_table(model, jw.read_table(results / "static_pose.mot"))[0], q, atol=1e-3)


def test_order_volume_masses_and_the_marker_file(shared, tmp_path, opensim):
    setup = edited(
        shared,
        tmp_path,
        (r"measurements\s+manualScale", "manualScale measurements"),
        (r"<preserve_mass_distribution>\s*true", "<preserve_mass_distribution>false"),
        (r"<output_marker_file>\s*Unassigned", "<output_marker_file>results/markers.xml"),
    )
    outputs = jw.run_setup(setup).outputs
    ours = jw.load_model(outputs[0])
    again = jw.scale_model(tmp_path / "results/model_scaled_only.osim", marker_set=tmp_path / "results/markers.xml")
    assert again.model.structure.description.markers == ours.structure.description.markers
    assert opensim.MarkerSet(str(tmp_path / "results/markers.xml")).getSize() == len(ours.marker_names)
    assert opensim.ScaleSet(str(tmp_path / "results/scale_factors.xml")).getSize() == len(ours.body_names) + 1
    assert opensim.ScaleTool(str(setup)).run()
    assert_allclose(ours.inertial_parameters, jw.load_model(outputs[0]).inertial_parameters, rtol=0, atol=1e-5)


def test_a_measurement_without_its_marker_is_reported(shared, tmp_path):
    result = jw.run_setup(edited(shared, tmp_path, (r"V\.Sacral Top\.Head", "V.Sacral Crown")))
    assert "measurement_skipped" in codes(result)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ((r"<mass>\s*72.6\d*", "<mass>72600"), "in grams"),
        ((r"<mass>\s*72.6\d*", "<mass>-70"), "mass is -70"),
        ((r"measurements\s+manualScale", "measurement"), "Did you mean 'measurements'"),
        ((r"<markers>\s*", "<markers>x"), "no measurement can be taken: .* lacks xV.Sacral"),
        ((r"results/model_scaled.osim", "gait2354_simbody.osim"), "overwritten"),
    ],
)
def test_bad_setups_write_nothing(shared, tmp_path, edit, message):
    with pytest.raises(jw.InputError, match=message):
        jw.run_setup(edited(shared, tmp_path, edit))
    assert not (tmp_path / "results").exists()
