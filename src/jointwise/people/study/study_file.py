"""STUDY.toml: which trials there are, whose they are, and the settings of each."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, get_args

from ...base.context import blaming
from ...base.errors import InputError, JointwiseError, suggestion
from ...base.findings import Finding
from ...io.text.config import PathText, read_config
from ...io.text.settings import File, OneOrMore, checked_value
from ..analyze.steps import AnalysisSettings
from .masses import read_masses
from .patterns import SUBJECT, Match, check_fields, fill, find, find_one

PATHS = [key for key, field in AnalysisSettings.fields().items() if File in get_args(field.annotation)]
MAX_TRIALS = 100_000
_ONLY_SUBJECT = "subject"  # The name, where no pattern gives one.
_OF_THE_STUDY = ("out", "subjects", "masses")
_STUDY_KEYS = ("model", "trials", "exclude", "scale_on")
# These make the model that a subject's trials share.
_SIZES = ("height", "leg_length", "knee_width", "ankle_width", "marker_diameter")
IN_THE_MODEL = ("static", "markers", "mass", "scale", "labels", "feet_flat", "fit_knee_axes", *_SIZES)
_OF_THE_SUBJECT = ("model", *IN_THE_MODEL)


@dataclass(frozen=True)
class Trial:
    subject: str
    name: str
    path: Path
    settings: dict[str, Any]  # Of `analyze`, and its "model".
    fault: str = ""  # Why it cannot be run: one of its files is not there.


@dataclass(frozen=True)
class Subject:
    name: str
    trials: list[Trial]
    scale_on: list[Trial]  # The first that works is used. Empty, if the model is not to be scaled.


@dataclass(frozen=True)
class Study:
    path: Path
    content: dict[str, Any]
    out: Path
    subjects: list[Subject]
    inputs: list[Path]
    findings: list[Finding]


def read_study(file: Path) -> Study:
    with blaming(file):
        content = read_config(file)
        shared = {key: value for key, value in content.items() if key not in _OF_THE_STUDY}
        sections = _sections("subjects", content.get("subjects", {}))
        _check(shared, _OF_THE_STUDY)
        out = (file.parent / checked_value("out", content.get("out", "results"), File)).resolve()
        finder = _Finder(file.parent.resolve(), out)
        matches = finder.by_subject(shared, sections)
        paths, findings = [file], list[Finding]()
        if "masses" in content:
            paths.append(file.parent / checked_value("masses", content["masses"], File))
            masses = read_masses(paths[-1], matches, findings)
            sections = {
                name: ({"mass": masses[name]} if name in masses else {}) | sections.get(name, {}) for name in matches
            }
        subjects = [
            finder.subject(name, shared, sections.get(name, {}), found) for name, found in sorted(matches.items())
        ]
        _require_distinct("subjects", [(subject.name, subject.name) for subject in subjects])
    return Study(file, _with_paths_marked(content), out, subjects, paths, findings)


def _with_paths_marked(value: Any, key: str = "") -> Any:
    if isinstance(value, dict) and key not in ("plates", "weights", "labels"):
        return {name: _with_paths_marked(item, name) for name, item in value.items()}
    if isinstance(value, list) and key in (*_STUDY_KEYS, *PATHS):
        return [*map(PathText, value)]
    return PathText(value) if isinstance(value, str) and key in (*_STUDY_KEYS, *PATHS, "out", "masses") else value


def _sections(name: str, value: Any) -> dict[str, Any]:
    return {key: _section(f"{name}.{key}", item) for key, item in checked_value(name, value, dict[str, Any]).items()}


def _section(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"the setting {name} is {str(value)[:60]!r}", f"Give a section, as [{name}].")
    if isinstance(value.get("trials"), Mapping):
        raise InputError(f"there is no section [{name}.trials]", f"Write [{name}.trial.NAME] for one trial.")
    if "out" in value:
        raise InputError(f"out is set in [{name}]", "Set it for the whole study, above the first section.")
    _check({key: item for key, item in value.items() if key != "trial"}, ("trial",))
    for trial, section in _sections(f"{name}.trial", value.get("trial", {})).items():
        if taken := [key for key in section if key in (*_STUDY_KEYS, *_OF_THE_SUBJECT, "trial")]:
            raise InputError(f"{taken[0]} is set for the one trial {trial!r}", f"Set it for the subject, in [{name}].")
    return dict(value)


def _check(values: Mapping[str, Any], other_keys: tuple[str, ...]) -> None:
    """Here, so that a mistake stops the study before any work is done."""
    if isinstance(values.get("subject"), Mapping):
        raise InputError("there is no section [subject]", "Write [subjects.NAME] for one subject.")
    of_analyze = {key: value for key, value in values.items() if key not in _STUDY_KEYS}
    AnalysisSettings.checked(of_analyze, other_keys=[*_STUDY_KEYS, *other_keys])
    for key, value in values.items():
        if key in (*_STUDY_KEYS, *PATHS, "subject"):
            is_shared = key in (*_STUDY_KEYS, *_OF_THE_SUBJECT)
            for pattern in [checked_value(key, value, File)] if key == "model" else _patterns(key, value):
                check_fields(key, pattern, ("subject",) if is_shared else ("subject", "trial", "folder"))


def _patterns(name: str, value: Any) -> list[str]:
    return checked_value(name, value, OneOrMore[File])


def _require_distinct(kind: str, named: list[tuple[str, object]]) -> None:
    """Some file systems do not tell letter cases apart."""
    seen: dict[str, object] = {}
    for name, source in named:
        if seen.setdefault(name.casefold(), source) != source:
            raise InputError(
                f"the {kind} {seen[name.casefold()]} and {source} would share one folder of results",
                "Rename one, or leave it out with `exclude`.",
            )


def _require_unnested(matches: Iterable[Match]) -> None:
    paths = {PurePosixPath(match.name.casefold()): match.path for match in matches}
    for name, inner in paths.items():
        for outer in filter(paths.get, name.parents):
            raise InputError(
                f"the results of {inner} would lie among those of {paths[outer]}",
                "Rename one, or leave it out with `exclude`.",
            )


def _over(general: Mapping[str, Any], special: Mapping[str, Any]) -> dict[str, Any]:
    """An empty name stands for no file, since TOML has no null."""
    return {key: value for key, value in {**general, **special}.items() if value != "" or key not in PATHS}


@dataclass(frozen=True)
class _Finder:
    folder: Path
    out: Path

    def _all(self, key: str, values: Mapping[str, Any], subject: str = SUBJECT) -> list[Match]:
        patterns = [fill(pattern, {"subject": subject}) for pattern in _patterns(key, values.get(key, []))]
        return [match for pattern in patterns for match in find(self.folder, pattern, self.out)]

    def by_subject(self, shared: Mapping[str, Any], sections: Mapping[str, Any]) -> dict[str, list[Match]]:
        found: dict[str, list[Match]] = {}
        listed = [name for name, section in sections.items() if "trials" in section]
        lone = next(iter(sections)) if len(sections) == 1 and not listed else _ONLY_SUBJECT
        for match in self._all("trials", shared):
            found.setdefault(match.subject or lone, []).append(match)
        found |= {name: self._all("trials", sections[name], name) for name in listed}
        if not any(found.values()):
            cause = (
                f"no file matches trials = {shared['trials']!r}" if "trials" in shared else "the study has no trials"
            )
            raise InputError(cause, 'Give a pattern from this file\'s folder, such as trials = "data/{subject}/*.c3d".')
        for name in sections:
            if not found.get(name):
                raise InputError(
                    f"no trial belongs to the subject {name!r}", suggestion(name, filter(found.get, found))
                )
            if name.strip(". ") != name or not name or any(sign in name for sign in "/\\:\0"):
                raise InputError(f"the subject {name!r} cannot name a folder", "Give a plain name.")
        if (count := sum(map(len, found.values()))) > MAX_TRIALS:
            raise InputError(f"the patterns match {count} trials, and the limit is {MAX_TRIALS}", "Split the study.")
        return found

    def subject(self, name: str, study: dict[str, Any], section: dict[str, Any], matches: list[Match]) -> Subject:
        values = _over(study, section)
        left_out = {
            match.path
            for table in (study, section)
            for key in ("exclude", "static")
            for match in self._all(key, table, name)
        }
        kept = {match.path: match for match in matches if match.path not in left_out}
        _require_distinct("trials", [(match.name, match.path) for match in kept.values()])
        _require_unnested(kept.values())
        sections = values.get("trial", {})
        for trial in sections.keys() - {match.name for match in matches}:
            raise InputError(
                f"the subject {name!r} has no trial {trial!r}", suggestion(trial, (m.name for m in matches))
            )
        shared = {key: value for key, value in values.items() if key == "model" or key not in (*_STUDY_KEYS, "trial")}
        trials = [self._trial(name, match, _over(shared, sections.get(match.name, {}))) for match in kept.values()]
        if "model" in values and not values.get("scale", "static" in values):
            return Subject(name, trials, [])
        for_scaling = {
            key: value for key, value in shared.items() if key in (*_OF_THE_SUBJECT, "subject", "up", "weights")
        }
        chosen = self._all("scale_on", values, name) if "scale_on" in values else list(kept.values())
        if trials and not chosen:
            raise InputError(
                f"scale_on matches no file of the subject {name!r}", "Give a pattern for one of its trials."
            )
        return Subject(name, trials, [self._trial(name, match, for_scaling) for match in chosen[:3]])

    def _trial(self, subject: str, match: Match, values: dict[str, Any]) -> Trial:
        fields = {"subject": subject, "trial": match.path.stem, "folder": match.path.parent.as_posix()}
        settings = values | {key: fill(values[key], fields) for key in ("model", "subject", *PATHS) if key in values}
        try:
            for key in settings.keys() & {"model", *PATHS}:
                settings[key] = str(find_one(self.folder, key, settings[key], self.out))
        except JointwiseError as error:
            return Trial(subject, match.name, match.path, {}, str(error))
        return Trial(subject, match.name, match.path, settings)
