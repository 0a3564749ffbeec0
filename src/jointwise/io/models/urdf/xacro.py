"""xacro: expands a file's macros, arguments and expressions to URDF or MJCF."""

import io
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from types import SimpleNamespace

from ....base.errors import FileFormatError, InputError, JointwiseError, listing, suggestion
from ....base.findings import Finding, info, warn
from ...text.xml import Element, well_formed
from ..packages import find_package

_LOCK = threading.Lock()  # The expander keeps its state in module variables.


def is_xacro(top: Element) -> bool:
    """The namespace alone says nothing: expanded files keep it."""
    return top.path.suffix.lower() == ".xacro" or any(element.tag.startswith("xacro:") for element in top.walk())


def is_expanded_already(top: Element) -> bool:
    """A whole URDF, in which xacro's tags are only left over: nothing but those tags holds an expression."""
    if top.path.suffix.lower() == ".xacro" or not top.find("link"):
        return False
    parts = (element for child in top.children if child.tag in ("link", "joint") for element in child.walk())
    return not any(re.search(r"\$[{(](?!find )", value) for element in parts for value in element.attributes.values())


class _Arguments(dict[str, str]):
    """Notes which names the file declares or reads. The expander adds the defaults."""

    def __init__(self, given: Mapping[str, str]) -> None:
        super().__init__(given)
        self.asked: dict[str, None] = {}

    def __contains__(self, name: object) -> bool:
        self.asked[str(name)] = None
        return super().__contains__(name)

    def __getitem__(self, name: str) -> str:
        self.asked[name] = None
        return super().__getitem__(name)


class Expansion:
    """The `text` that a xacro file expands to, the `paths` that went into it, and `findings`.

    A package that is not found becomes ``package://NAME``: that only matters if a file is read from it.
    """

    def __init__(self, top: Element, text: str, arguments: Mapping[str, object], folders: Sequence[Path]) -> None:
        self._path = path = top.path
        self._folders = folders
        self._given = {str(k): str(v).lower() if isinstance(v, bool) else str(v) for k, v in arguments.items()}
        self._values = _Arguments(self._given)
        for declared in top.find_all("xacro:arg"):
            if "default" not in declared.attributes:
                raise declared.error(f"the argument {declared.name!r} has no default", "xacro needs one: add it.")
            if f"$(arg {declared.name})" in top.name:  # The robot's name is expanded before any default is read.
                self._values.setdefault(declared.name, declared.attributes["default"])
        self._found: dict[str, Path] = {}
        self._absent: dict[str, None] = {}
        self.text, included, remarks = self._expand(text)
        for name in self._given:
            if name not in self._values.asked:
                raise InputError(f"the file has no argument {name!r}", suggestion(name, self._values.asked), path=path)
        self.paths = (path, *map(Path, dict.fromkeys(included)))
        self.findings: list[Finding] = [
            (info if "deprecated" in remark else warn)("xacro_message", f"xacro says: {remark}")
            for remark in dict.fromkeys(re.findall(r"^(?:warning|error): (.*)", remarks, re.MULTILINE))
        ]
        if self._absent:
            message = f"These packages were not found, and nothing was read from them: {listing(self._absent)}."
            self.findings.append(info("package_not_found", message))

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Errors in the expanded text have no line in the file, and may come from an argument."""
        try:
            yield
        except JointwiseError as error:
            error.line = None
            error.remedy = f"{error.remedy} {self._suspects(error.cause)}".strip()
            raise

    def _expand(self, text: str) -> tuple[str, list[str], str]:
        import xacro
        from xacrodoc import XacroDoc, packages

        from .xacro_limits import limited_expansion

        with _LOCK, redirect_stderr(io.StringIO()) as remarks:
            saved = packages._finder, xacro.filestack, xacro.macrostack, xacro.all_includes
            packages._finder, xacro.all_includes = SimpleNamespace(get_path=self._find), []
            xacro.init_stacks(str(self._path.absolute()))  # Relative includes start from here.
            try:
                with limited_expansion(self._path, text):
                    document = XacroDoc.from_string(
                        well_formed(text).lstrip(), subargs=self._values, resolve_packages=False
                    )
                expanded = document.dom.documentElement.toxml().replace("file://package://", "package://")
                return expanded, xacro.all_includes, remarks.getvalue()
            except JointwiseError:
                raise
            except Exception as error:  # An expression in the file can raise anything.
                raise self._refusal(" ".join(str(error).split()), xacro.filestack) from error
            finally:
                packages._finder, xacro.filestack, xacro.macrostack, xacro.all_includes = saved
                xacro.substitution_args_context["arg"] = {}

    def _find(self, package: str) -> str:
        if folder := self._found.get(package) or find_package(package, self._path, self._folders):
            self._found[package] = folder
            return folder.as_posix()
        self._absent[package] = None
        return f"package://{package}"

    def _refusal(self, message: str, open_files: list[str]) -> JointwiseError:
        path = self._path
        for package in self._absent:
            if f"package://{package}/" in message:
                places = listing([*map(str, self._folders), "the folders above and beside this file"])
                remedy = "Give its folder among the packages; that must have its name, or a package.xml with it."
                return InputError(f"the package {package!r} is not in {places}", remedy, path=path)
        if missing := re.search(r"Undefined substitution argument '?([^\s']+)", message):
            return InputError(f"the argument {missing[1]!r} has no value", "Give it among the arguments.", path=path)
        inner = f" in {Path(open_files[-1]).name}" if len(open_files) > 1 else ""
        return FileFormatError(f"xacro stops{inner}: {message.rstrip('.')}", self._suspects(message), path=path)

    def _suspects(self, message: str) -> str:
        """The arguments whose values show in the message, or else those given."""
        words = set(re.findall(r"[\w.-]+", message))
        names = [name for name, value in self._values.items() if value in words]
        names += [name for name in self._given if not names or name not in self._values.asked]
        values = dict(self._values.items())
        stated = [f"{name}={values[name]!r}{'' if name in self._given else ' (the default)'}" for name in names]
        return f"Check the argument{'s' * (len(names) > 1)} {listing(stated)}." if names else ""
