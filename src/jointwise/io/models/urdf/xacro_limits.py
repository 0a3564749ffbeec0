"""Keeps the xacro expander within limits. It has none, and no hooks, so three of its functions are wrapped."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import xacro

from ....base.errors import FileFormatError
from ....base.limits import limit_file
from ...text.files import MAX_DOCUMENT_BYTES, is_file
from ...text.includes import Includes
from ...text.xml import well_formed

MAX_ELEMENTS = 50_000
MAX_USES = 5000
MAX_NESTING = 1000  # A loop is written as a macro that calls itself.
_LEVELS_A_THREAD = 50  # Python limits the depth of each thread, so deeper levels go on in a fresh one.
_REMEDY = "Check for a macro or a file that uses itself without end."


@contextmanager
def limited_expansion(path: Path, text: str) -> Iterator[None]:
    """The caller holds the expander's lock."""
    limit_file(path, "tags", text.count("<"), 2 * MAX_ELEMENTS)
    includes = Includes(path, 2 * MAX_ELEMENTS)
    plain_parse, plain_eval_all, plain_eval_text = xacro.parse, xacro.eval_all, xacro.eval_text
    depth = elements = uses = characters = 0

    def parse(source: Any, filename: str | None = None) -> Any:
        if filename and is_file(Path(filename)):
            source = well_formed(includes.read(Path(filename))).lstrip()
        return plain_parse(source, filename)

    def eval_all(node: Any, *scope: Any) -> None:
        nonlocal depth, elements, uses
        uses += node.tagName in ("xacro:macro", "xacro:property")
        limit_file(path, "uses of macros and blocks", uses, MAX_USES, _REMEDY)
        elements = elements + 1 if depth else 1  # The expander goes over its own result again.
        limit_file(path, "elements once it is expanded", elements, MAX_ELEMENTS, _REMEDY)
        limit_file(path, "levels of macros, includes and elements", depth, MAX_NESTING, _REMEDY)
        depth += 1
        try:
            if depth % _LEVELS_A_THREAD:
                plain_eval_all(node, *scope)
            else:
                with ThreadPoolExecutor(1) as thread:
                    thread.submit(plain_eval_all, node, *scope).result()
        except RecursionError:  # In looking a name up through nearly that many scopes.
            limit_file(path, "levels of macros, includes and elements", MAX_NESTING + 1, MAX_NESTING, _REMEDY)
        finally:
            depth -= 1

    def eval_text(*arguments: Any, **named: Any) -> Any:
        nonlocal characters
        value = plain_eval_text(*arguments, **named)
        characters += len(value) if isinstance(value, str) else 0
        limit_file(path, "characters once it is expanded", characters, MAX_DOCUMENT_BYTES, _REMEDY)
        return value

    xacro.parse, xacro.eval_all, xacro.eval_text = parse, eval_all, eval_text
    xacro.open = partial(open, mode="rb")  # YAML is then read as Unicode, and not in the system's code page.
    try:
        yield
    except xacro.XacroException as error:
        cause = error
        while isinstance(cause, xacro.XacroException):
            cause = cause.exc
        raise cause if isinstance(cause, FileFormatError) else error from None
    finally:
        xacro.parse, xacro.eval_all, xacro.eval_text = plain_parse, plain_eval_all, plain_eval_text
        del xacro.open
