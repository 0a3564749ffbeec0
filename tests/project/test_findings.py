"""The registry of findings, and one cause shown once."""

import ast
from pathlib import Path

import jointwise as jw
from jointwise.base.findings import by_cause, info, registry, warn


def test_every_code_in_the_source_is_registered():
    for path in Path(jw.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            makes_one = isinstance(node, ast.Call) and ast.unparse(node.func) in ("info", "warn", "Finding")
            if makes_one and node.args and isinstance(node.args[0], ast.Constant):
                assert node.args[0].value in registry(), path


def test_a_warning_gives_its_remedy_and_a_note_does_not():
    assert str(warn("mass_estimated", "It is a guess.")) == "It is a guess. Give --mass."
    assert str(info("mass_estimated", "It is a guess.")) == "It is a guess."


def test_effects_stand_under_their_cause_if_that_is_there():
    swap, other = warn("marker_swap", "A."), warn("at_limit", "B.")
    jump = jw.Finding("angle_jump", jw.Severity.WARN, "C.", cause="marker_swap")
    assert by_cause([jump, other, swap]) == [(other, []), (swap, [jump])]
    assert by_cause([jump, other]) == [(jump, []), (other, [])]
