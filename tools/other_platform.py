"""Cross-builds jointwise on Linux for Windows or Arm, and runs both demos and the tests under Wine or QEMU.

    python tools/other_platform.py windows|arm [PYTEST_ARGUMENTS...]

`make windows` and `make arm` call it. Everything goes into build/windows or build/arm.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

import nanobind

ROOT = Path(__file__).resolve().parents[1]
VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
SHORT = VERSION.replace(".", "")
RANDOM_NUMBERS = """
#include <windows.h>
#include <ntsecapi.h>
extern "C" __declspec(dllexport) BOOL ProcessPrng(void* to, size_t size) { return RtlGenRandom(to, size); }
"""


@dataclass(frozen=True)
class Platform:
    packages: str  # Debian's
    compiler: str
    emulator: tuple[str, ...]
    conda: str
    wheels: str
    extras: tuple[str, ...]
    python: str  # This and the next two lie in the folder of the platform's Python.
    headers: str
    site: str
    cmake: tuple[str, ...]


PLATFORMS = {
    "windows": Platform(
        packages="wine wine64 g++-mingw-w64-x86-64-posix",
        compiler="x86_64-w64-mingw32-g++-posix",
        emulator=("wine",),
        conda="win-64",
        wheels="x86_64-pc-windows-msvc",
        extras=("test", "mjcf", "ros", "parquet"),
        python="python.exe",
        headers="include",
        site="Lib/site-packages",
        cmake=(
            "-DCMAKE_SYSTEM_NAME=Windows",
            "-DNB_SUFFIX=.pyd",
            "-DNB_SUFFIX_S=.pyd",
            f"-DPython_LIBRARY={ROOT}/build/windows/python/libs/python{SHORT}.lib",
        ),
    ),
    "arm": Platform(
        packages="qemu-user g++-aarch64-linux-gnu",
        compiler="aarch64-linux-gnu-g++",
        emulator=("qemu-aarch64", "-cpu", "cortex-a72", "-L", "/usr/aarch64-linux-gnu"),
        conda="linux-aarch64",
        wheels="aarch64-manylinux_2_28",
        extras=("test",),  # To import MuJoCo starts another Python, which QEMU does not follow.
        python=f"bin/python{VERSION}",
        headers=f"include/python{VERSION}",
        site=f"lib/python{VERSION}/site-packages",
        cmake=("-DCMAKE_SYSTEM_NAME=Linux", f"-DSKBUILD_SOABI=cpython-{SHORT}-aarch64-linux-gnu"),
    ),
}


def run(*command):
    """Through pipes, since Python does not start under Wine when a stream is a file."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([str(word) for word in command], cwd=ROOT, **pipes) as process:
        process.stdin.close()
        while output := process.stdout.read1():
            sys.stdout.buffer.write(output)
            sys.stdout.flush()
    if process.returncode:
        sys.exit(process.returncode)


def set_up(platform, home):
    """The platform's Python, with the dependencies and what the tests need."""
    if not (home / platform.python).exists():
        run("micromamba", "create", "-qy", "-p", home, "--platform", platform.conda, "-c", "conda-forge",
            f"python={VERSION}")  # fmt: skip
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    wanted = project["dependencies"] + [
        name for extra in platform.extras for name in project["optional-dependencies"][extra]
    ]
    run("uv", "pip", "install", "--quiet", "--python", sys.executable, "--python-platform", platform.wheels,
        "--target", home / platform.site, *wanted)  # fmt: skip


def install(platform, home, build):
    site = home / platform.site
    settings = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_CXX_COMPILER": platform.compiler,
        "nanobind_DIR": nanobind.cmake_dir(),
        "Python_EXECUTABLE": sys.executable,
        "Python_INCLUDE_DIR": home / platform.headers,
        "Python_NumPy_INCLUDE_DIR": site / "numpy/_core/include",
    }
    run("cmake", "-G", "Ninja", "-B", build, *platform.cmake, *(f"-D{key}={value}" for key, value in settings.items()))
    run("cmake", "--build", build)
    shutil.rmtree(site / "jointwise", ignore_errors=True)
    shutil.copytree(ROOT / "src/jointwise", site / "jointwise", ignore=shutil.ignore_patterns("__pycache__"))
    run("cmake", "--install", build, "--prefix", site)


def set_up_wine(platform, folder):
    run("wine", "winecfg", "-v", "win10")
    library = folder / "wine/drive_c/windows/system32/bcryptprimitives.dll"
    if not library.exists():  # Pydantic takes its random numbers from it, and Wine 8 lacks it.
        source = folder / "random.cpp"
        source.write_text(RANDOM_NUMBERS, encoding="utf-8")
        run(platform.compiler, "-shared", "-static", source, "-o", library)


def main(name, *tests):
    platform, folder = PLATFORMS[name], ROOT / "build" / name
    for program in platform.compiler, platform.emulator[0], "micromamba":
        if not shutil.which(program):
            sys.exit(f"{program} is missing. This needs micromamba, and Debian's {platform.packages}.")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ |= {
        "CONDA_OVERRIDE_GLIBC": "2.36",
        "OPENBLAS_NUM_THREADS": "1",
        "WINEPREFIX": str(folder / "wine"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree=;mshtml=;ucrtbase=n,b",  # NumPy needs Microsoft's own C library.
    }
    set_up(platform, folder / "python")
    install(platform, folder / "python", folder / "core")
    if name == "windows":
        set_up_wine(platform, folder)
    python = (*platform.emulator, folder / "python" / platform.python)
    with tempfile.TemporaryDirectory() as scratch:
        for demo in "gait", "arm":
            results = Path(scratch) / demo
            run(*python, "-m", "jointwise", "demo", demo, "--out", results)
            if json.loads((results / "summary.json").read_text(encoding="utf-8"))["verdict"] != "pass":
                sys.exit(f"The {demo} demo does not pass.")
    run(*python, "-m", "pytest", "-p", "no:cacheprovider", *tests)


if __name__ == "__main__":
    main(*sys.argv[1:])
