"""OpenSim's scale tool, by its own conventions."""

from functools import partial
from pathlib import Path

import numpy as np

from ...base.arrays import Floats
from ...base.context import blaming
from ...base.errors import InputError, listing
from ...base.findings import Finding, info, warn
from ...base.trial import MarkerData, Table
from ...ik.markers.fit import solve_markers
from ...ik.markers.matching import match_markers
from ...io.models.osim.document import Document
from ...io.models.osim.draft import Draft, read_osim_draft
from ...io.models.osim.scaling import GROUND, scale_draft
from ...io.text.files import write_text
from ...io.text.results_folder import Writers
from ...kinematics.configuration import all_coordinates
from ...kinematics.poses import marker_positions
from ...model.model import Model
from ..formats.recordings import read_marker_table
from ..formats.storage import write_table
from ..lab.marker_placement import misplacement
from ..lab.subject_mass import check_mass, mass_at_same_density
from .ik_tool import coordinate_tasks
from .scale_setup import MANUAL, Measurement, Placer, Scaler, read_scale_setup, scale_set_text


def run_scaling(document: Document) -> tuple[Writers, list[Finding], list[Path]]:
    """How to write each output, the findings, and the files that were read."""
    setup = read_scale_setup(document)
    scaler, placer = setup.scaler, setup.placer
    draft = read_osim_draft(setup.model)
    draft = draft.with_marker_set(setup.marker_set) if setup.marker_set else draft
    draft = draft.renamed(setup.name) if setup.name else draft
    generic = draft.model()
    findings = [*setup.findings, *generic.findings]
    inputs: list[Path | None] = [*setup.paths, *draft.paths]
    results: list[tuple[Path | None, str | Table]] = []
    with blaming(setup.paths[0]):
        if scaler:
            factors = _factors(scaler, generic, findings)
            draft = scale_draft(
                draft, factors, setup.mass, preserve_mass_distribution=scaler.preserve_mass_distribution
            )
            if setup.mass is not None:
                findings += check_mass(setup.mass, mass_at_same_density(generic, factors))
            results += [(scaler.output_factors, scale_set_text(factors)), (scaler.output_model, draft.text())]
            inputs.append(scaler.markers)
        if placer:
            draft, pose = _place_markers(placer, draft, findings)
            results += [(placer.output_markers, draft.marker_set_text()), (placer.output_motion, pose)]
            results.append((placer.output_model, draft.text()))
            inputs += [placer.markers, placer.coordinates]
        outputs = {path: result for path, result in results if path}  # Of two with one name, the later stands.
        if not outputs:
            raise InputError("no step that is applied names an output file", "Give an <output_model_file>.")
    writers: Writers = {
        path: partial(write_table, table=result, title="static pose")
        if isinstance(result, Table)
        else partial(write_text, text=result)
        for path, result in reversed(outputs.items())
    }
    return writers, list(dict.fromkeys([*findings, *draft.findings])), list(filter(None, inputs))


def _stretch(path: Path, time_range: tuple[float, float], findings: list[Finding]) -> MarkerData:
    """From the last frame at or before the start, to the first at or after the end."""
    trial, (start, end) = read_marker_table(path), time_range
    findings += trial.findings
    if start > trial.time[-1] or end < trial.time[0]:
        message = (
            f"The time range {start:g} to {end:g} s misses {path.name}, which runs from {trial.time[0]:g} to "
            f"{trial.time[-1]:g} s. Its nearest frame is used."
        )
        findings.append(warn("time_range_missed", message))
    first = max(int(np.searchsorted(trial.time, start, side="right")) - 1, 0)
    frames = slice(first, max(int(np.searchsorted(trial.time, end - 1e-12)), first) + 1)
    return MarkerData(trial.time[frames], trial.names, trial.positions[frames])


def _factors(scaler: Scaler, model: Model, findings: list[Finding]) -> dict[str, Floats]:
    factors = {name: np.ones(3) for name in (GROUND, *model.body_names)}
    trial = scaler.markers and _stretch(scaler.markers, scaler.time_range, findings)
    unknown = []
    for step in scaler.order:
        stated = [(body, axis, values[axis]) for body, values in scaler.manual.items() for axis in range(3)]
        if step != MANUAL:
            with blaming(scaler.markers):
                stated = _measure(scaler.measurements, model, trial, findings) if trial else []
        for body, axis, factor in stated:
            if body in factors:
                factors[body][axis] = factor
            else:
                unknown.append(body)
    if unknown:
        message = f"The setup scales {listing(dict.fromkeys(unknown))}, but the model has only {listing(factors, 40)}."
        findings.append(warn("scale_without_body", message))
    if not scaler.order:
        findings.append(warn("no_scaling_order", "The <scaling_order> is empty, so as in OpenSim no length is scaled."))
    return factors


def _measure(
    measurements: tuple[Measurement, ...], model: Model, trial: MarkerData, findings: list[Finding]
) -> list[tuple[str, int, float]]:
    """Each factor is the mean, over pairs, of the mean measured distance over the model's in its default pose."""
    match_markers(model, trial, None)  # Refuses a wrong unit.
    modelled = dict(zip(model.marker_names, marker_positions(model, model.default_q), strict=True))
    measured = dict(zip(trial.names, trial.positions.swapaxes(0, 1), strict=True))
    stated, skipped = [], {}
    for measurement in measurements:
        ratios, lacking = [], []
        for a, b in measurement.pairs:
            absent = [name for name in (a, b) if name not in modelled or name not in measured]
            distances = np.empty(0) if absent else np.linalg.norm(measured[a] - measured[b], axis=1)
            if np.isnan(distances).all():
                lacking += absent or [a, b]
                continue
            if np.isnan(distances).any():
                message = f"{measurement.name!r} is measured where {a} and {b} are seen; OpenSim would skip it."
                findings.append(info("measurement_gaps", message))
            if not (length := np.linalg.norm(modelled[a] - modelled[b])) > 1e-9:
                raise InputError(f"{a} and {b} of measurement {measurement.name!r} coincide in the model")
            ratios.append(np.nanmean(distances) / length)
        if lacking or not ratios:
            skipped[measurement.name] = lacking
        else:
            stated += [(body, axis, float(np.mean(ratios))) for body, axis in measurement.axes]
    names = listing(dict.fromkeys(name for lacking in skipped.values() for name in lacking), 40)
    if len(skipped) == len(measurements):
        raise InputError(f"no measurement can be taken: model or static trial lacks {names}", "Check the marker names.")
    if skipped:
        message = f"As in OpenSim, the measurements {listing(skipped)} are skipped: model or trial lacks {names}."
        findings.append(warn("measurement_skipped", message))
    return stated


def _mean(positions: Floats) -> Floats:
    seen = np.sum(~np.isnan(positions), axis=0)
    return np.nansum(positions, axis=0) / np.where(seen, seen, np.nan)


def _place_markers(placer: Placer, draft: Draft, findings: list[Finding]) -> tuple[Draft, Table]:
    """Fit one pose to the mean of the static trial, and move each marker that is not fixed to its mean position."""
    trial = _stretch(placer.markers, placer.time_range, findings)
    # OpenSim fits the pose to the frames inside the range, and places markers by those that span it.
    inside = (trial.time >= placer.time_range[0]) & (trial.time <= placer.time_range[1])
    mean, target = _mean(trial.positions), _mean(trial.positions[inside] if inside.any() else trial.positions)
    travel = (np.fmax.reduce(trial.positions) - np.fmin.reduce(trial.positions)).max(axis=1)
    if placer.max_movement > 0 and (restless := np.flatnonzero(travel > placer.max_movement)).size:
        names = listing(trial.names[n] for n in restless)
        findings.append(warn("static_movement", f"These markers move more than <max_marker_movement>: {names}."))

    model = draft.model()
    with blaming(placer.markers):
        match_markers(model, trial, None)
    if unused := [name for name in model.marker_names if name not in trial.names]:
        message = (
            f"As in OpenSim, markers that the static trial lacks are removed from the model: {listing(unused, 60)}."
        )
        findings.append(warn("markers_removed", message))
        draft = draft.without_markers(unused)
        model = draft.model()
    time = np.clip(placer.time_range[:1], trial.time[0], trial.time[-1])
    tasks = coordinate_tasks(placer.goals, placer.coordinates, model, time, findings)
    weights = {name: placer.weights[name] for name in model.marker_names if name in placer.weights}
    with blaming(placer.markers):
        static = MarkerData(time, trial.names, target[None])
        fit = solve_markers(model, static, weights if placer.weights else None, tasks, free_heading=False)
        if open_names := [n for n, value in zip(model.coordinate_names, fit.q[0], strict=True) if np.isnan(value)]:
            raise InputError(f"the static trial has too few markers to fix {listing(open_names)}", "Fill its gaps.")
    findings += fit.findings
    message = (
        f"The static pose fits to {fit.rms[0] * 1000:.1f} mm RMS. It is solved to convergence; OpenSim stops sooner, "
        "so it may place markers of low weight some millimetres away."
    )
    findings.append(info("static_error", message, float(fit.rms[0]), "m"))

    fixed = draft.fixed_markers()
    moves = {
        name: misplacement(model, fit.q, name, position[None])[0]
        for name, position in zip(trial.names, mean, strict=True)
        if name in model.marker_names and name not in fixed and not np.isnan(position[0])
    }
    joints = {c.name: joint.name for joint in model.structure.description.joints for c in joint.coordinates}
    labels = [
        f"/jointset/{joints[name]}/{name}/{part}" for name in model.all_coordinate_names for part in ("value", "speed")
    ]
    states = np.zeros((1, len(labels)))
    states[:, ::2] = all_coordinates(model, fit.q)
    return draft.with_markers_moved(moves), Table(time, labels, states, False)
