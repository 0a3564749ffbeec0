"""Installs jointwise as a stranger would, in clean environments outside the checkout, and runs both demos in each.

    python tools/check_install.py [PYTHON_FOR_SDIST [PYTHON_FOR_WHEEL [PYTHON_FOR_GIT]]]

The git route installs the last commit. Each route compiles the core, which takes some minutes.
"""

import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CLEAN = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
TYPE_FILES = {"jointwise/py.typed", "jointwise/__init__.pyi", "jointwise/base/_core_portable.pyi"}


def run(folder, *command):
    subprocess.run(command, cwd=folder, env=CLEAN, check=True)


def environment(folder, python):
    """The folder of its programs."""
    folder.mkdir()
    run(folder, python, "-m", "venv", "venv")
    return folder / "venv" / ("Scripts" if os.name == "nt" else "bin")


def build(folder, python, kind):
    programs = environment(folder, python)
    run(folder, programs / "pip", "install", "--quiet", "build")
    run(folder, programs / "python", "-m", "build", "--quiet", f"--{kind}", "--outdir", "dist", ROOT)
    return next((folder / "dist").iterdir())


def check(folder, python, source):
    programs = environment(folder, python)
    run(folder, programs / "pip", "install", "--quiet", source)
    for demo in "gait", "arm":
        run(folder, programs / "jointwise", "demo", demo, "--out", demo)
        verdict = json.loads((folder / demo / "summary.json").read_text(encoding="utf-8"))["verdict"]
        if verdict != "pass":
            sys.exit(f"The {demo} demo's verdict is {verdict}.")
    print(f"Installed from {folder.name} with {python}; both demos pass.", flush=True)


def main(scratch, for_sdist=sys.executable, for_wheel=sys.executable, for_git=sys.executable):
    wheel = build(scratch / "build-wheel", for_wheel, "wheel")
    with zipfile.ZipFile(wheel) as archive:
        if missing := TYPE_FILES - set(archive.namelist()):
            sys.exit(f"The wheel lacks {missing}.")
    check(scratch / "wheel", for_wheel, wheel)
    check(scratch / "sdist", for_sdist, build(scratch / "build-sdist", for_sdist, "sdist"))
    check(scratch / "git", for_git, f"git+{ROOT.as_uri()}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
