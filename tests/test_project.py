"""The layers, and the code in the manual."""

import ast
import json
import re
from pathlib import Path

import pytest

import jointwise as jw

ROOT = Path(__file__).resolve().parents[1]
LAYERS = [
    "base",
    "numerics",
    "model",
    "kinematics",
    "dynamics",
    "collision",
    "ik",
    "simulation",
    "robot",
    "biomech",
    "io",
    "report",
    "workflows",
    "demo",
    "cli",
]


def test_imports_point_down():
    package = ROOT / "src" / "jointwise"
    for path in package.glob("*/**/*.py"):
        parts = path.relative_to(package).parts
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                assert LAYERS.index(node.module.split(".")[0]) <= LAYERS.index(parts[0]), f"{path}: {node.module}"


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{path.name}" for path in sorted(ROOT.glob("docs/*.md")))])
def test_manual_runs_and_its_links_resolve(page, gait, tmp_path, monkeypatch):
    text = (ROOT / page).read_text(encoding="utf-8")
    for target in re.findall(r"\]\(([^)#:]+)[)#]", text):
        assert (ROOT / page).parent.joinpath(target).exists(), target
    (tmp_path / "demo-results").mkdir()
    (tmp_path / "demo-results/inputs").symlink_to(gait.files.model.parent)
    monkeypatch.chdir(tmp_path)
    names = {}
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(code, names)


def test_every_public_name_exists():
    assert all(getattr(jw, name) for name in jw.__all__)
    assert not hasattr(jw, "nothing")


def test_a_stored_summary_of_format_1_still_repeats_its_run(gait):
    """The file is kept as that format wrote it, less its paths. Add one for each new format; never edit it."""
    stored = json.loads((ROOT / "tests/stored/summary_1.json").read_text(encoding="utf-8"))
    result = jw.analyze(
        gait.files.model, gait.files.markers, forces=gait.files.forces, config=ROOT / "tests/stored/summary_1.json"
    )
    assert result.summary.settings | {"forces": None} == result.summary.settings | stored["settings"]
    assert result.summary.metrics["frames"] == stored["metrics"]["frames"]
