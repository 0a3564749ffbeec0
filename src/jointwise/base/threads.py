"""How many threads the core may use. It asks before each large batch."""

import os

from .errors import InputError


def thread_count() -> int:
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cap = os.environ.get("JOINTWISE_THREADS", "").strip()
    if not cap:
        return available
    if not cap.isdecimal() or int(cap) < 1:
        raise InputError(f"JOINTWISE_THREADS is {cap!r}", "Set it to a whole number from 1, or unset it.")
    return min(int(cap), available)
