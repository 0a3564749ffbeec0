"""The compiled core, in the best build that this processor can run."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from . import _core_portable as core

__all__ = ["core", "instruction_set"]

_AVX2 = f"{__package__}._core_avx2"
_use_avx2 = os.environ.get("JOINTWISE_ISA") != "portable" and core.can_run_avx2() and find_spec(_AVX2)
if not TYPE_CHECKING and _use_avx2:
    core = import_module(_AVX2)


def instruction_set() -> str:
    """The build of the core in use: "avx2", or "portable", which on 64-bit Arm has NEON.

    Setting JOINTWISE_ISA=portable forces the latter.
    """
    return "avx2" if _use_avx2 else "portable"
