"""Slips in a hand-written URDF. The format ignores what it does not know, so each would pass unnoticed."""

import difflib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from ....base.findings import Finding, info, warn
from ...text.xml import Element

_CHILDREN = {
    "robot": ("link", "joint"),
    "link": ("inertial", "collision"),
    "inertial": ("origin", "mass", "inertia"),
    "collision": ("origin", "geometry"),
    "joint": ("origin", "axis", "limit", "mimic", "dynamics"),
}
_ATTRIBUTES = {
    "origin": ("xyz", "rpy"),
    "axis": ("xyz",),
    "mass": ("value",),
    "inertia": ("ixx", "ixy", "ixz", "iyy", "iyz", "izz"),
    "limit": ("lower", "upper", "effort", "velocity"),
    "mimic": ("joint", "multiplier", "offset"),
    "dynamics": ("damping", "friction"),
}
_REPEATABLE = ("link", "joint", "collision", "geometry")
_MOST = 20  # Findings for one file.


def find_slips(robot: Element) -> list[Finding]:
    return list(islice(_candidate_errors(robot, robot), _MOST))


def _candidate_errors(element: Element, owner: Element) -> Iterator[Finding]:
    """`owner` is the link or joint that holds the element."""

    def slip(what: str, is_harmless: bool = False) -> Finding:
        return (info if is_harmless else warn)("urdf_slip", f"In {owner}, {what}.")

    if known := _ATTRIBUTES.get(element.tag):
        absent = [name for name in known if name not in element.attributes]
        for name, meant in _misspelt(element.attributes.keys() - known, absent):
            yield slip(f"{name} of <{element.tag}> is not read. It may be meant for {meant}")
        is_empty = len(absent) == len(known)
        if is_empty and (element.content or element.children or (element.tag == "axis" and element.attributes)):
            yield slip(f'what <{element.tag}> holds is not read. Write it as <{element.tag} {known[0]}="..."/>')
        return
    known, counts = _CHILDREN.get(element.tag, ()), Counter(child.tag for child in element.children)
    wanted = [tag for tag in known if tag in _REPEATABLE or not counts[tag]]
    for tag, meant in _misspelt(counts.keys() - known, wanted):
        yield slip(f"<{tag}> is not read. It may be meant for <{meant}>")
    for tag in known:
        if counts[tag] > 1 and tag not in _REPEATABLE:
            first, *repeats = element.find_all(tag)
            is_harmless = all(_adds_nothing(repeat, first) for repeat in repeats)
            yield slip(f"only the first of {counts[tag]} <{tag}> elements is read", is_harmless)
    for child in element.children:
        if child.tag in known:
            yield from _candidate_errors(child, child if element.tag == "robot" else owner)


def _adds_nothing(repeat: Element, first: Element) -> bool:
    """Whether it says the same again, or only zeros, which an absent element says too."""
    said = [text for name, text in repeat.attributes.items() if text != first.attributes.get(name)]
    return not repeat.children and not "".join(said).strip("0. ")


def _misspelt(names: Iterable[str], absent: list[str]) -> Iterator[tuple[str, str]]:
    """Other names belong to simulators, and are no slips."""
    for name in sorted(names):
        folded = name.casefold()
        shuffled = [known for known in absent if sorted(known) == sorted(folded)]
        if meant := shuffled or difflib.get_close_matches(folded, absent, n=1, cutoff=0.8):
            yield name, meant[0]
