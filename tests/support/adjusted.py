"""The check of residual reduction's files by OpenSim."""

import numpy as np

import jointwise as jw


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def assert_opensim_agrees(opensim, dynamics, folder, tmp_path):
    """Its inverse dynamics, unfiltered, finds small residuals and our moments. Returns the model and the motion."""
    (tmp_path / "id.xml").write_text(
        f"""<OpenSimDocument Version="40000"><InverseDynamicsTool name="check">
        <model_file>{folder / "model.osim"}</model_file>
        <coordinates_file>{folder / "coordinates.mot"}</coordinates_file>
        <time_range>{dynamics.start + 0.05} {dynamics.end - 0.05}</time_range>
        <external_loads_file>{dynamics.loads}</external_loads_file><forces_to_exclude>Muscles</forces_to_exclude>
        <lowpass_cutoff_frequency_for_coordinates>-1</lowpass_cutoff_frequency_for_coordinates>
        <results_directory>{tmp_path}</results_directory><output_gen_force_file>id.sto</output_gen_force_file>
        </InverseDynamicsTool></OpenSimDocument>""",
        "utf-8",
    )
    assert opensim.InverseDynamicsTool(str(tmp_path / "id.xml")).run()

    theirs, ours = jw.read_table(tmp_path / "id.sto"), jw.read_table(folder / "moments.sto")
    force, moment = (
        np.linalg.norm([theirs[n] for n in theirs.names if n.startswith("pelvis") and n.endswith(kind)], axis=0)
        for kind in ("force", "moment")
    )
    forces = jw.read_external_loads(dynamics.loads).forces
    during = (forces[0].time >= theirs.time[0]) & (forces[0].time <= theirs.time[-1])
    peak = np.linalg.norm(sum(own.force for own in forces)[during], axis=1).max()
    adjusted = jw.load_model(folder / "model.osim")
    q = jw.coordinates_from_table(adjusted, jw.read_table(folder / "coordinates.mot"))
    assert force.max() < 0.02 * peak
    assert rms(force) < 0.005 * peak
    assert moment.max() < 0.01 * peak * jw.center_of_mass(adjusted, q)[:, 1].mean()
    for name in ("hip_flexion_r_moment", "ankle_angle_l_moment", "lumbar_extension_moment"):
        assert rms(np.interp(theirs.time, ours.time, ours[name]) - theirs[name]) < 0.5
    return adjusted, q
