"""MkDocs hooks that fill the manual's reference pages from the code: the library, the settings and the findings."""

import inspect
import json
import re
from itertools import groupby
from pathlib import Path
from typing import get_args

from mkdocs.structure.files import File

import jointwise as jw
from jointwise.base.findings import registry
from jointwise.io.text.settings import Table
from jointwise.people.analyze.steps import AnalysisSettings
from jointwise.retarget.settings import RetargetSettings
from jointwise.robots.jobs.check_settings import CheckSettings
from jointwise.robots.jobs.compare_settings import CompareSettings
from jointwise.robots.jobs.plan_settings import CellSettings, PlanSettings
from jointwise.robots.jobs.robot_settings import RobotSettings

ROOT = Path(__file__).resolve().parents[1]
SETTINGS = {"analyze": AnalysisSettings, "Robots": RobotSettings, "plan": PlanSettings, "compare": CompareSettings}
SETTINGS |= {"Limits and surroundings": CellSettings, "check": CheckSettings, "retarget": RetargetSettings}


def on_files(files, config):
    for path in ROOT.glob("examples/*.*"):
        files.append(File.generated(config, f"examples/{path.name}", abs_src_path=str(path)))
    return files


def on_page_markdown(markdown, page, config, files):
    fill = {"library": library, "settings": settings, "findings": findings}.get(page.file.name, str)
    return fill(markdown).replace("](../../examples/", "](../examples/")


def library(markdown):
    def entry(name):
        item = getattr(jw, name)
        return f"::: {item.__module__}.{name}" if inspect.isclass(item) or inspect.isfunction(item) else f"`{name}`"

    head, mark, sections = markdown.partition("\n## ")
    return head + mark + re.sub(r"`(\w+)`,? ?", lambda name: f"\n{entry(name[1])}\n\n", sections)


def settings(markdown):
    head, *sections = markdown.split("\n## ")
    for section in sections:
        kind = SETTINGS[section.partition("\n")[0]]
        inherited = next((base.fields() for base in kind.__mro__[1:] if base in (CellSettings, RobotSettings)), ())
        rows = (row for row in setting_rows(kind) if row[0].strip("`").partition(".")[0] not in inherited)
        head += f"\n## {section}\n\n{table(('Key', 'Flag', 'Default', 'Meaning'), rows)}"
    return head


def setting_rows(kind, prefix=""):
    for key, field in kind.fields().items():
        extra = field.json_schema_extra
        if field.is_required():
            default = "required"
        elif field.default is None or isinstance(field.default, Table):
            default = extra["unset"]
        else:
            default = f"`{json.dumps(field.default)}`"
        yield f"`{prefix}{key}`", f"`--{key.replace('_', '-')}`" * bool(extra["flag"]), default, field.description
        for inner in tables_in(field.annotation):
            yield from setting_rows(inner, f"{prefix}{key}.")


def tables_in(annotation):
    if inspect.isclass(annotation) and not get_args(annotation) and issubclass(annotation, Table):
        yield annotation
    for argument in get_args(annotation):
        yield from tables_in(argument)


def findings(markdown):
    for topic, entries in groupby(registry().items(), lambda entry: entry[1].topic):
        rows = ((f"`{code}`", kind.heading, kind.unit or "", kind.remedy) for code, kind in entries)
        markdown += f"\n## {topic}\n\n{table(('Code', 'Meaning', 'Unit', 'Remedy'), rows)}"
    return markdown


def table(head, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in (head, ["---"] * len(head), *rows))
