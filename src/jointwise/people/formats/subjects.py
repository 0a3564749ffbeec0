"""Subject prefixes in marker names, as in ``Subj01:LHEE``."""

from collections.abc import Sequence

from ...base.errors import InputError, listing, suggestion
from ...base.findings import Finding, info, warn
from ...base.trial import MarkerData


def choose_subject(markers: MarkerData, subject: str | None = None) -> MarkerData:
    """Keep one subject's markers, without their prefix, and the markers that have no prefix.

    Raises:
        InputError: There are several subjects and `subject` is not set, or it is none of them.
    """
    kept, findings = subject_columns(markers.names, subject)
    if not findings:
        return markers
    return MarkerData(markers.time, kept, markers.positions[:, list(kept.values())], (*markers.findings, *findings))


def subject_columns(names: Sequence[str], subject: str | None) -> tuple[dict[str, int], list[Finding]]:
    """The names that `choose_subject` keeps, each with its index in `names`, which must not repeat."""
    if not isinstance(subject, str | None):
        raise InputError(f"subject is {subject!r}, where a name is needed")
    parts = [_split(name) for name in names]
    subjects = subject_labels(names)
    if not subjects:
        message = f"No marker name has a subject prefix, so all markers are taken to be of {subject!r}."
        return {name: at for at, name in enumerate(names)}, [info("subject_unused", message)] if subject else []
    if not subject and len(subjects) > 1:
        cause = f"the markers belong to {len(subjects)} subjects: {listing(subjects)}"
        raise InputError(cause, "Set `subject` to one of them.")
    chosen = subject.removesuffix(":") if subject else subjects[0]
    if chosen not in subjects:
        raise InputError(f"there is no subject {subject!r}", suggestion(chosen, subjects))
    message = f"The prefix '{chosen}:' is dropped from the marker names."
    if others := [other for other in subjects if other != chosen]:
        message += f" The markers of {listing(map(repr, others))} are left out."
    findings = [info("subject_prefix", message)]
    kept = {name: at for at, (prefix, name) in enumerate(parts) if prefix == chosen}
    bare = {name: at for at, (prefix, name) in enumerate(parts) if not prefix}
    if hidden := [name for name in bare if name in kept]:
        message = f"{listing(hidden)} occur both with the prefix '{chosen}:' and without; those with it are used."
        findings.append(warn("duplicate_markers", message, len(hidden)))
    return dict(sorted((bare | kept).items(), key=lambda item: item[1])), findings


def subject_labels(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(prefix for prefix, _ in map(_split, names) if prefix))


def _split(name: str) -> tuple[str, str]:
    prefix, _, rest = (part.strip() for part in name.rpartition(":"))
    return (prefix, rest) if prefix and rest else ("", name)
