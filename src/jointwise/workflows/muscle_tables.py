"""The tables of a static optimisation."""

import numpy as np

from ..base.trial import Table
from ..biomech.muscles.forces import MuscleForces

MUSCLE_TABLES = ("activations.sto", "muscle_forces.sto", "reserves.sto")


def muscle_tables(result: MuscleForces) -> dict[str, tuple[str, Table]]:
    """By file name, each with its title. What is not muscle has a file of its own."""
    others = [f"{name}_reserve" for name in result.coordinate_names]
    others += [f"{name}_residual" for name in result.residual_names]
    tables = (
        (f"Activations with {result.criterion}", Table(result.time, result.names, result.activations)),
        (f"Muscle forces with {result.criterion}", Table(result.time, result.names, result.forces)),
        ("Reserves and residuals", Table(result.time, others, np.hstack([result.reserves, result.residuals]))),
    )
    return dict(zip(MUSCLE_TABLES, tables, strict=True))
