"""The layers, the manual, and what must keep working."""

import ast
import inspect
import json
import re
import shlex
import shutil
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
from commands import command
from synthetic_models import mass_properties, urdf, urdf_joint
from typer.main import get_command

import jointwise as jw
from jointwise.cli.main import make_app

ROOT = Path(__file__).resolve().parents[2]
PAGES = ["README.md", *(path.relative_to(ROOT).as_posix() for path in sorted(ROOT.glob("docs/**/*.md")))]
PACKAGE = ROOT / "src" / "jointwise"
ENGINE = ["base", "numerics", "model", "kinematics", "dynamics", "collision", "ik", "simulation", "io", "report"]
MAY_IMPORT = {layer: set(ENGINE[: index + 1]) for index, layer in enumerate(ENGINE)}
MAY_IMPORT |= {wing: {*ENGINE, wing} for wing in ("people", "robots")}
MAY_IMPORT["demo"] = {*ENGINE, "people", "robots", "demo"}
MAY_IMPORT["retarget"] = {*ENGINE, "people", "robots", "retarget"}
MAY_IMPORT["cli"] = {*MAY_IMPORT["demo"], "retarget", "cli"}


def imports():
    """Each module of the package, with those that it imports: at its top, in a function, or for types alone."""
    paths = {".".join(path.relative_to(PACKAGE).with_suffix("").parts): path for path in PACKAGE.glob("*/**/*.py")}
    graph = {name: set() for name in paths}
    for name, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                source = ".".join(filter(None, [*name.split(".")[: -node.level], node.module]))
                graph[name] |= {source, *(f"{source}.{alias.name}" for alias in node.names)} & set(paths)
    return graph


def test_imports_point_down_and_the_wings_stay_apart():
    for name, imported in imports().items():
        assert {other.split(".")[0] for other in imported} <= MAY_IMPORT[name.split(".")[0]], name


def test_no_folder_has_over_twenty_source_files():
    sources = [path for top in (PACKAGE, ROOT / "core", ROOT / "tests") for path in top.rglob("*.*")]
    counts = Counter(path.parent for path in sources if path.suffix in (".py", ".pyi", ".cpp", ".hpp"))
    assert not {folder: count for folder, count in counts.items() if count > 20}


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.+)", re.sub(r"```.*?```", "", read(page), flags=re.DOTALL), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_the_manuals_code_runs(page, gait, tmp_path, monkeypatch):
    if "```python" in read(page):
        shutil.copytree(gait.files.model.parent, tmp_path / "demo-results/inputs")
        shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for code in re.findall(r"```python\n(.*?)```", read(page), re.DOTALL):
        exec(code, names)


@pytest.mark.parametrize("page", ["README.md", "docs/robots/pose-ik.md"])
def test_the_manuals_robot_commands_run_on_the_demos_files(page, tmp_path, monkeypatch):
    assert command("demo", "arm", "--out", tmp_path)[0] == 0
    monkeypatch.chdir(tmp_path / "inputs")
    lines = re.findall(r"^jointwise (\w+ arm\.urdf.*)", read(page), re.MULTILINE)
    assert len(lines) == (5 if page == "README.md" else 4)
    for line in lines:
        status, printed = command(*shlex.split(line))
        assert status == 0, printed


@pytest.mark.parametrize("page", PAGES)
def test_the_manuals_links_and_names_resolve(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", read(page)):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
    assert set(re.findall(r"\bjw\.(\w+)", read(page))) - {"NAME", "__all__"} <= set(jw.__all__)


def test_the_library_page_lists_the_public_names_and_no_others():
    sections = read("docs/reference/library.md").partition("\n## ")[2]
    assert sorted(re.findall(r"`(\w+)`", sections)) == sorted(jw.__all__)


def test_the_indexes_miss_no_page_command_or_benchmark():
    pages = {path.relative_to(ROOT / "docs").as_posix() for path in ROOT.glob("docs/*/*.md")}
    assert set(re.findall(r"\]\((.+?)\)", read("docs/README.md"))) == pages
    assert set(re.findall(r"`jointwise ([a-z]+)", read("docs/reference/commands.md"))) == set(
        get_command(make_app()).commands
    )
    scripts = {path.name for path in ROOT.glob("benchmarks/*.py")} - {"common.py"}
    assert set(re.findall(r"[`/]([a-z_]+\.py)`", read("docs/reference/validation.md"))) == scripts
    for name in re.findall(r"`(test_[a-z0-9_]+)`", read("docs/reference/validation.md")):
        assert any((ROOT / "tests").rglob(f"{name}.py")), name


def test_every_public_class_documents_its_fields():
    for kind in filter(inspect.isclass, (getattr(jw, name) for name in jw.__all__)):
        for field in inspect.get_annotations(kind):
            assert field.startswith("_") or re.search(rf"^ +{field}: ", kind.__doc__, re.MULTILINE), (kind, field)


def test_no_modules_import_each_other():
    TopologicalSorter(imports()).prepare()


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


def test_a_stored_robot_file_of_format_1_still_opens_whole(tmp_path):
    (tmp_path / "arm.urdf").write_text(urdf("AB", urdf_joint("hinge", "revolute", "A", "B")))
    stored = shutil.copy(ROOT / "tests/stored/robot_1.toml", tmp_path)
    with pytest.warns(jw.JointwiseWarning, match="The log is synthetic"):
        robot = jw.load_robot(stored)
    assert robot.drives.damping == [0.25]
    assert robot.loaded.total_mass == pytest.approx(mass_properties("A")[0] + 4.0 + 1.5)
