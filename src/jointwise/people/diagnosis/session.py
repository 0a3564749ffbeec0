"""One account of the clock, the plates and the mass, from all the trials of a session.

The trials share their plates, and their model with its errors. So a walk each way tells a plate's offset from the
trunk's, and a walk tells apart the plates that a squat loads together.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...base.arrays import Floats
from ...base.errors import listing
from ...base.findings import Finding, info
from .force_findings import LEAST_DELAY, delay_finding, mass_finding, plate_finding
from .joint_fit import Estimate
from .result import Diagnosis


def session_record(diagnosis: Diagnosis, mass: float, turn: Floats) -> dict[str, Any] | None:
    """What `diagnose_session` needs of a trial, for JSON. `turn` took the laboratory's axes to the model's."""
    if not (evidence := diagnosis.evidence):
        return None
    mapping, places = np.eye(len(evidence.vector)), slice(2, 2 + 3 * len(evidence.plates))
    mapping[places, places] = np.kron(np.eye(len(evidence.plates)), turn)
    return {
        "plates": evidence.plates,
        "matrix": (mapping.T @ evidence.matrix @ mapping).tolist(),
        "vector": (mapping.T @ evidence.vector).tolist(),
        "mass": mass,
        "delay": [diagnosis.metrics["force_time_offset"], diagnosis.metrics["force_time_offset_se"]],
    }


def diagnose_session(records: Mapping[str, Mapping[str, Any]]) -> tuple[dict[str, Any], list[Finding]]:
    """The metrics and the findings, from the `session_record` of each trial. Offsets are in the laboratory's axes."""
    delays = np.array([record["delay"] for record in records.values()], float)
    typical = np.sort(delays[:, 0])[(np.isfinite(delays[:, 0]).sum() - 1) // 2]
    is_apart = np.abs(delays[:, 0] - typical) > np.maximum(LEAST_DELAY, 4 * delays[:, 1])
    apart = [name for name, flag in zip(records, is_apart, strict=True) if flag]
    plates = list(dict.fromkeys(plate for record in records.values() for plate in record["plates"]))

    unknowns: dict[Any, int] = {}
    places = []
    for name, record in records.items():
        keys: list[Any] = [("clock", name if name in apart else None), ("mass", record["mass"])]
        keys += [("plate", plate, axis) for plate in record["plates"] for axis in range(3)]
        keys += [("model", len(record["vector"]) - len(keys), n) for n in range(len(record["vector"]) - len(keys))]
        places.append([unknowns.setdefault(key, len(unknowns)) for key in keys])
    matrix, vector = np.eye(len(unknowns)), np.zeros(len(unknowns))  # The priors, as in each trial.
    for record, at in zip(records.values(), places, strict=True):
        matrix[np.ix_(at, at)] += record["matrix"]
        vector[at] += record["vector"]
    covariance = np.linalg.inv(matrix)
    values, errors = covariance @ vector, np.sqrt(np.diag(covariance))

    def estimate(keys: list[Any], scale: float = 1.0) -> Estimate:
        at = [unknowns[key] for key in keys]
        known = np.where(errors[at] ** 2 > 0.5, np.nan, scale)  # Only the prior speaks, as of a plate's height.
        return Estimate(values[at] * known, errors[at] * known)

    mass = next(iter(records.values()))["mass"]
    ratio = 1 + float(values[unknowns["mass", mass]])
    delay, excess = estimate([("clock", None)]), estimate([("mass", mass)], mass / ratio)
    offsets = {plate: estimate([("plate", plate, axis) for axis in range(3)], 1 / ratio) for plate in plates}
    metrics = {
        "trials": list(records),
        "force_time_offset": delay.value.item(),
        "force_time_offset_se": delay.error.item(),
        "mass_mismatch": excess.value.item(),
        "mass_mismatch_se": excess.error.item(),
        "plate_position_offsets": {plate: offset.value.tolist() for plate, offset in offsets.items()},
        "plate_position_offsets_se": {plate: offset.error.tolist() for plate, offset in offsets.items()},
        "other_clocks": apart,
    }
    evidence = f"That is from {len(records)} trials together."
    found = [
        delay_finding(delay, evidence),
        mass_finding(excess, mass, evidence),
        plate_finding(offsets, "the laboratory's", evidence),
    ]
    findings = [finding for finding in found if finding]
    if apart:
        findings.append(
            info("clocks_differ", f"The forces' clock in {listing(apart)} is not that of the other trials.")
        )
    return metrics, findings
