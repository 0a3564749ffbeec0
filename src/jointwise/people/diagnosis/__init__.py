"""Why markers, forces and model disagree: the causes, their sizes, and corrections on request."""

from .examination import diagnose
from .result import CORRECTABLE, Diagnosis

__all__ = ["CORRECTABLE", "Diagnosis", "diagnose"]
