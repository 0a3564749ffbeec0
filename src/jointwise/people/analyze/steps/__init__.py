"""The steps of `analyze` that follow the net moments, in their order."""

from typing import Any

from ..settings import Settings
from .bands import Bands, Observability
from .checks import Residuals, SmoothingSensitivity
from .clinical import Clinical
from .control import OptimalControl
from .forward import Forward
from .loads import TurnedLoads
from .muscles import MuscleBands, MuscleCalibration, Muscles
from .reduction import ResidualReduction
from .step import Step

STEPS: tuple[type[Step[Any]], ...] = (
    TurnedLoads,
    Bands,
    Observability,
    Clinical,
    Residuals,
    ResidualReduction,
    MuscleCalibration,
    Muscles,
    MuscleBands,
    OptimalControl,
    Forward,
    SmoothingSensitivity,
)

# A later step's settings may build on an earlier one's, so they come first among the bases.
_OPTIONS = [step.Options for step in reversed(STEPS) if step.Options is not Settings]
AnalysisSettings: type[Settings] = type("AnalysisSettings", tuple(dict.fromkeys(_OPTIONS)), {"__module__": __name__})
