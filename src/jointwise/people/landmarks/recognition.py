"""Which marker set a trial or a model has, from its labels."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from .sites import MIDLINE, SEGMENT_OF, Site


@dataclass(frozen=True, eq=False)
class MarkerSet:
    name: str  # Of the published set that most labels belong to; "" if none does.
    kind: str  # "markers", "video", "augmented video" or "poses"
    sites: dict[str, Site]  # By label, of those that are recognised.

    def label(self, name: str, side: str = "") -> str | None:
        return next((label for label, site in self.sites.items() if site == (name, side)), None)


@lru_cache(4096)
def _plain(label: str) -> str:
    return re.sub(r"[^\w?#]|_", "", label.casefold())


@cache
def _published() -> dict[str, tuple[str, dict[str, Site]]]:
    """By name: the kind, and the sites by plain label."""
    sets: dict[str, tuple[str, dict[str, Site]]] = {}
    for name, table in tomllib.loads(Path(__file__).with_name("marker_sets.toml").read_text(encoding="utf-8")).items():
        kind, inherited = sets[table.pop("extends")] if "extends" in table else (table.pop("kind"), {})
        sites = dict(inherited)
        for site, labels in table.items():
            for label in labels:
                for side in ("r", "right", "l", "left") if "?" in label else ("",):
                    sites[_plain(label).replace("?", side)] = Site(site, "" if site in MIDLINE else side[:1])
        sets[name] = kind, sites
    return sets


def recognise(labels: Iterable[str], given: Mapping[str, Site | None] | None = None) -> MarkerSet:
    """The set that knows most of the labels, with any others that sets of its kind know. `given` comes first.

    Each landmark is taken once; a further marker at it only tracks its segment.
    """
    labels, stated = list(labels), {_plain(label): site for label, site in (given or {}).items()}
    matches = {}
    for name, (_, known) in _published().items():
        found = {label: known.get(plain := _plain(label)) or known.get(re.sub(r"\d+", "#", plain)) for label in labels}
        matches[name] = {label: site for label, site in found.items() if site and _plain(label) not in stated}
    ranked = sorted(matches, key=lambda name: -len(matches[name]))
    kind = _published()[ranked[0]][0]
    if kind == "video" and any(
        site and site.name == "asis" for site in (*stated.values(), *(s for m in matches.values() for s in m.values()))
    ):
        kind = "markers"  # Key points have none, and "RKnee" is then a marker on the skin.
    ranked = [name for name in ranked if _published()[name][0] == kind]
    mapped = {label: site for label in labels if (site := stated.get(_plain(label)))}
    sites: dict[str, Site] = {}
    for label, site in (item for found in (mapped, *map(matches.get, ranked)) for item in (found or {}).items()):
        if label not in sites:
            is_taken = not site.only_tracks and site in sites.values()
            sites[label] = (
                Site(SEGMENT_OF[site.name], site.side * (SEGMENT_OF[site.name] not in MIDLINE)) if is_taken else site
            )
    return MarkerSet(
        ranked[0] if matches[ranked[0]] else "", kind, {label: sites[label] for label in labels if label in sites}
    )
