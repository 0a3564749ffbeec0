"""MoveIt's SRDF, of which only the rules on collisions are read."""

from collections.abc import Collection
from pathlib import Path

from ....base.errors import InputError, listing
from ....base.findings import Finding, warn
from ....collision.parts import Rule, rule_between
from ...text.xml import Element, read_xml

# In MoveIt each kind overrides those before it, wherever it stands in the file.
_TAGS = ("disable_default_collisions", "enable_collisions", "disable_collisions")


def read_srdf(path: Path, links: Collection[str]) -> tuple[list[Rule], list[Finding]]:
    robot = read_xml(path)
    if macro := next((element for element in robot.walk() if element.tag.startswith("xacro:")), None):
        raise macro.error("this is a xacro file", "Expand it to SRDF with xacro first.")
    if robot.tag != "robot" or robot.find("link"):
        raise robot.error("this is not an SRDF", "Give the file that has the <disable_collisions> elements.")
    rules = []
    for tag in _TAGS:
        for element in robot.find_all(tag):
            if tag == _TAGS[0]:
                rules.append(Rule(frozenset([_link(element, "link")]), frozenset(links)))
            else:
                rules.append(rule_between(_link(element, "link1"), _link(element, "link2"), tag == _TAGS[1]))
    findings = []
    if unknown := sorted({name for rule in rules for name in rule.first | rule.second}.difference(links)):
        if all(rule.first.isdisjoint(links) or rule.second.isdisjoint(links) for rule in rules):
            cause = f"no rule of the SRDF is about the model's links: it names {listing(unknown)}"
            raise InputError(cause, "Give this robot's own SRDF.", path=path)
        message = f"{path.name} names links that the model lacks: {listing(unknown)}. Those rules have no effect."
        findings.append(warn("srdf_unknown_links", message))
    if odd := sorted({e.tag for e in robot.children if "collision" in e.tag.lower() and e.tag not in _TAGS}):
        findings.append(warn("srdf_unknown_rules", f"{path.name} has elements that are not read: {listing(odd)}."))
    if not rules:
        findings.append(warn("srdf_without_rules", f"{path.name} has no rule on collisions."))
    return [rule for rule in rules if (rule.first | rule.second).isdisjoint(unknown)], findings


def _link(element: Element, attribute: str) -> str:
    if name := element.attributes.get(attribute, "").strip():
        return name
    raise element.error(f"{element} has no {attribute}", "Name the link.")
