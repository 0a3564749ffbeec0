"""What a step of `analyze` is."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from ....base.findings import Finding
from ....report.page import Fact, Section
from ...moments.net import JointMoments
from ...report.page import Excerpt
from ...trial.results import Analysis
from ...trial.trial import Trial
from ..inputs import TrialInputs
from ..settings import Settings

_Settings = TypeVar("_Settings", bound=Settings)


@dataclass(frozen=True)
class Outcome:
    """What a step found.

    Attributes:
        result: For `analysis.results`; None if it could not be had.
        findings: Those that earlier steps have raised are dropped.
        metrics: For summary.json, in SI units.
        chosen: Settings that were left to the data, with the values taken.
        headline: Metrics that stand at the top level, and not under the step's name.
    """

    result: Any = None
    findings: Iterable[Finding] = ()
    metrics: Mapping[str, Any] | None = None
    chosen: Mapping[str, Any] = field(default_factory=dict)
    headline: Mapping[str, Any] = field(default_factory=dict)


class Step(ABC, Generic[_Settings]):
    """One part of an analysis. To add one, subclass this and enter the class in `STEPS`.

    Attributes:
        name: Its key in `analysis.results` and in the metrics.
        doing: A few words for the progress display.
        Options: A subclass of `Settings`, if it has settings of its own.
        outputs: Every file that it may write.
        leads: Its facts and sections come first on the page.
    """

    name: ClassVar[str]
    doing: ClassVar[str]
    Options: ClassVar[type[Settings]] = Settings
    outputs: ClassVar[Sequence[str]] = ()
    leads: ClassVar[bool] = False

    def __init__(self, settings: _Settings, inputs: TrialInputs) -> None:
        self.settings, self.inputs = settings, inputs

    @property
    def is_wanted(self) -> bool:
        return True

    def prepare(self) -> list[Path]:
        """Refuse what can be refused before any long work. Returns the further files that it will read."""
        return []

    @abstractmethod
    def run(self, trial: Trial, moments: JointMoments, analysis: Analysis) -> Outcome:
        """`analysis` is what the earlier steps found.

        `moments` have all frames of the trial. They are NaN under estimated forces, which fit the motion by
        construction, so that nothing weighs those against it.
        """

    def write(self, folder: Path, analysis: Analysis) -> None:
        """Write `outputs`. Like `facts`, it is called only if the step has a result."""

    def sections(self, analysis: Analysis, excerpt: Excerpt) -> list[Section]:
        return []

    def facts(self, analysis: Analysis) -> list[Fact]:
        return []
