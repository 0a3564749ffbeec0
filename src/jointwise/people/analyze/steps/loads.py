"""The measured forces in the results' axes, for OpenSim, where the data was turned."""

from pathlib import Path

import numpy as np

from ....base.trial import Table
from ....io.text.files import write_text
from ....io.text.xml_draft import append, draft_text, new_document, set_text
from ...formats.storage import write_table
from ...moments.measured_loads import without_swing_gaps
from ...moments.net import JointMoments
from ...trial.results import Analysis
from ...trial.trial import Trial
from ..settings import Settings
from .step import Outcome, Step

_PARTS = {"force": "force_v", "point": "force_p", "torque": "torque_"}


class TurnedLoads(Step[Settings]):
    name, doing, outputs = "turned_loads", "Turning the forces", ("turned_forces.mot", "turned_loads.xml")

    @property
    def is_wanted(self) -> bool:
        return not np.array_equal(self.inputs.turn, np.eye(3))

    def run(self, trial: Trial, moments: JointMoments, analysis: Analysis) -> Outcome:
        return Outcome([without_swing_gaps(force, trial.force_threshold)[0] for force in trial.forces or ()] or None)

    def write(self, folder: Path, analysis: Analysis) -> None:
        forces = analysis.results[self.name]
        time = max((force.time for force in forces), key=len)
        top, loads = new_document("ExternalLoads", "turned", 40000)
        objects, names, columns = append(loads, "objects"), [], []
        for number, force in enumerate(forces, 1):
            entry = append(objects, "ExternalForce", f"load{number}")
            set_text(entry, "applied_to_body", force.body)
            set_text(entry, "force_expressed_in_body", force.force_frame or "ground")
            set_text(entry, "point_expressed_in_body", force.point_frame or "ground")
            for part, label in _PARTS.items():
                set_text(entry, f"{part}_identifier", f"load{number}_{label}")
                names += [f"load{number}_{label}{axis}" for axis in "xyz"]
                columns += [np.interp(time, force.time, column) for column in getattr(force, part).T]
        set_text(loads, "datafile", self.outputs[0])
        write_table(
            folder / self.outputs[0], Table(time, names, np.column_stack(columns)), "Forces in the model's axes"
        )
        write_text(folder / self.outputs[1], draft_text(top))
