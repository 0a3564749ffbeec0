"""The markers of a whole trial, examined within a fixed budget and put into words."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from ...base.arrays import Flags, Floats
from ...base.errors import listing
from ...base.findings import Finding, describe_frames, info, runs, warn
from ...base.trial import MarkerData
from ...ik.markers.checks import OUTLIER
from ...ik.markers.matching import Matching
from ...ik.markers.result import MarkerFit
from ...model.model import Model
from ...numerics.signals.splines import sample_times
from .joint_freedom import StiffJoint
from .jumps import SMALLEST_JUMP
from .marker_bias import BIAS
from .marker_faults import examine_stretch
from .marker_probe import MarkerFault, median_seen

_STRETCH, _MOST_STRETCHES = 1000, 12  # Frames at a time, and how many times.
_MOST_FINDINGS = 10  # Of each code; the rest share one.
_About = Callable[[Iterable[str]], list[str]]


@dataclass(frozen=True, eq=False)
class MarkerSurvey:
    faults: list[MarkerFault]
    biases: dict[str, Floats]
    findings: list[Finding]
    metrics: dict[str, Any]
    skipped: Flags  # (n_frames,): those that look suspect, but are beyond the budget


def survey_markers(model: Model, markers: MarkerData, matching: Matching, fit: MarkerFit, first: int) -> MarkerSurvey:
    """`first` is the number of the first frame."""
    edges = np.linspace(0, len(fit.time), -(-len(fit.time) // _STRETCH) + 1).astype(int).tolist()
    blocks = [slice(*pair) for pair in pairwise(edges)]
    usual = median_seen(fit.distance[:: len(fit.time) // _STRETCH + 1])
    doubt = np.concatenate([_doubt(fit.distance[rows], usual) for rows in blocks])
    ranked = np.argsort([-doubt[rows].max() for rows in blocks], kind="stable").tolist()
    skipped = doubt > 1

    faults, stretches = [], []
    for rows in (blocks[n] for n in sorted(ranked[:_MOST_STRETCHES])):
        stretches.append(examine_stretch(model, matching, sample_times(fit.time[rows]), markers.positions[rows]))
        skipped[rows] = False
        faults += [replace(f, start=f.start + rows.start, stop=f.stop + rows.start) for f in stretches[-1].faults]
    bias, scatter = (median_seen(np.array([getattr(s, part) for s in stretches])) for part in ("bias", "scatter"))
    sizes = np.linalg.norm(bias, axis=1)
    biases = {matching.names[n]: bias[n] for n in np.argsort(-sizes) if sizes[n] > max(BIAS, 2 * scatter[n])}

    swaps, strays = ([fault for fault in faults if len(fault.columns) == count] for count in (2, 1))
    stiff, bends = max((s.stiff for s in stretches), key=len), [bend for s in stretches for bend in s.bends]
    joints = {joint.child: joint.velocity_names for joint in model.structure.joints}
    moves = {marker.name.casefold(): joints.get(marker.body, ()) for marker in model.structure.description.markers}

    def about(names: Iterable[str]) -> list[str]:
        """The coordinates of the joints that carry these markers; or all, if that does not tell."""
        moved = [moves.get(name.casefold()) for name in names]
        return [name for part in moved if part for name in part] if all(moved) else []

    findings = [
        *_fault_findings("marker_swap", swaps, markers, first, about),
        *_fault_findings("marker_outlier", strays, markers, first, about),
        *_bias_findings(biases, about),
        *_freedom_findings(stiff, bends, markers),
    ]
    metrics = {
        "marker_swaps": [_record(fault, markers, first) for fault in swaps],
        "marker_outliers": [_record(fault, markers, first) for fault in strays],
        "marker_biases": {name: move.tolist() for name, move in biases.items()},
    }
    return MarkerSurvey(faults, biases, findings, metrics, skipped)


def _doubt(distance: Floats, usual: Floats) -> Floats:
    """For each frame; over 1 if some marker's error is unusually large, or changes suddenly."""
    sudden = np.abs(np.diff(distance, axis=0, prepend=distance[:1])) / SMALLEST_JUMP
    return np.fmax.reduce(np.fmax((distance - usual) / OUTLIER, sudden), axis=1, initial=0.0)


def _record(fault: MarkerFault, markers: MarkerData, first: int) -> dict[str, Any]:
    return {
        "markers": [markers.names[column] for column in fault.columns],
        "first_frame": first + fault.start,
        "last_frame": first + fault.stop - 1,
        "start": float(markers.time[fault.start]),
        "end": float(markers.time[fault.stop - 1]),
        "size": fault.size,
    }


def _fault_findings(
    code: str, faults: list[MarkerFault], markers: MarkerData, first: int, about: _About
) -> Iterator[Finding]:
    groups: dict[tuple[int, ...], list[MarkerFault]] = {}
    for fault in sorted(faults, key=lambda fault: -fault.size * (fault.stop - fault.start)):
        groups.setdefault(fault.columns, []).append(fault)
    names = {columns: " and ".join(repr(markers.names[column]) for column in columns) for columns in groups}
    for columns, group in list(groups.items())[:_MOST_FINDINGS]:
        flags, size = np.zeros(len(markers.time), dtype=bool), max(fault.size for fault in group)
        for fault in group:
            flags[fault.start : fault.stop] = True
        spans = ((first + start, first + stop - 1) for start, stop in runs(flags))
        numbers = listing((f"{low}-{high}" if high > low else str(low) for low, high in spans), 4)
        when = f"{describe_frames(markers.time, flags)}, which are frames {numbers} of the trial, counting from 0"
        jumps = any(fault.jumps for fault in group)
        if len(columns) == 2:
            evidence = "each jumps onto the other's path" if jumps else "each lies where the model has the other"
            message = (
                f"Markers {names[columns]}, {size * 1000:.0f} mm apart, are swapped in {when}: {evidence}. "
                "Exchange their labels there."
            )
        else:
            evidence = "its path jumps" if jumps else "it leaves its usual place among the others"
            message = (
                f"Marker {names[columns]} is off by {size * 1000:.0f} mm in {when}: {evidence}. It may be a "
                "reflection, or have come loose. Delete it there."
            )
        yield warn(code, message, size, "m", about(markers.names[column] for column in columns))
    if rest := list(groups)[_MOST_FINDINGS:]:
        size = max(fault.size for columns in rest for fault in groups[columns])
        state = "swapped" if len(rest[0]) == 2 else "off"
        message = f"Also {state} at times: {listing(names[columns] for columns in rest)}. The metrics list the frames."
        yield warn(code, message, size, "m")


def _freedom_findings(stiff: list[StiffJoint], bends: list[MarkerFault], markers: MarkerData) -> Iterator[Finding]:
    sizes = {markers.names[bend.columns[0]]: bend.size for bend in sorted(bends, key=lambda bend: bend.size)}
    wandering = listing(f"{name!r} by up to {size * 1000:.0f} mm" for name, size in sizes.items())
    wandering = f" These markers leave their usual places at times: {wandering}." * bool(sizes)
    if stiff:
        joint, *others = stiff
        rivals = f" More freedom at {listing((repr(other.name) for other in others), 4)} would help too." * bool(others)
        message = (
            f"A suspicion: the joint {joint.name!r} may lack a degree of freedom. In a quarter of the frames, letting "
            f"it turn by {np.degrees(joint.angle):.0f} degrees more would take away over {joint.explained * 1000:.0f} "
            f"mm of marker error.{rivals}{wandering} Moving skin can look the same. Unlock a coordinate there, or use "
            "a fuller model."
        )
        yield (warn if joint.is_strong else info)("missing_degree_of_freedom", message, joint.angle, "rad")
    elif sizes:
        message = (
            f"A suspicion: the body bends where the model does not.{wandering} They may also be loose. Lower their "
            "weights, or use a model with a joint there."
        )
        yield info("missing_degree_of_freedom", message, max(sizes.values()), "m")


def _bias_findings(biases: dict[str, Floats], about: _About) -> Iterator[Finding]:
    sizes = {name: float(np.linalg.norm(move)) for name, move in biases.items()}
    if sizes:
        message = (
            "Throughout the trial, these markers lie to one side of their places on the model: "
            f"{listing(f'{name!r} by {size * 1000:.0f} mm' for name, size in sizes.items())}. That shifts the angles "
            "without adding noise."
        )
        yield warn("marker_bias", message, max(sizes.values()), "m", about(biases))
