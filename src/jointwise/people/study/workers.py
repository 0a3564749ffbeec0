"""Where jobs run: in processes on this machine, or on a Dask cluster. Either outlives the death of a worker."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from pathlib import Path
from typing import Any

from ...base.errors import InputError, require_extra
from ...base.threads import thread_count
from .jobs import Job
from .outcome import TrialOutcome

_ONE_THREAD = dict.fromkeys(["JOINTWISE_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
_DIED = "Each worker that took this on died, perhaps for want of memory."
_CONNECT_SECONDS, _IDLE_SECONDS = 10, 60


def run_here(queue: deque[Job]) -> Generator[TrialOutcome, None, None]:
    """Runs jobs until none is left; the caller may add more. A pool for each core shows which job killed a worker."""
    from loky import ProcessPoolExecutor

    cores, idle, has_killed = thread_count(), list[Any](), set[Path]()
    running: dict[Future[TrialOutcome], tuple[Job, Any]] = {}
    try:
        while queue or running:
            while queue and len(running) < cores:
                job = queue.popleft()
                pool = (
                    idle.pop()
                    if idle
                    else ProcessPoolExecutor(
                        1, timeout=_IDLE_SECONDS, initializer=_follow, initargs=(os.getpid(),), env=_ONE_THREAD
                    )
                )
                try:
                    running[pool.submit(job.run)] = job, pool
                except BrokenExecutor:  # It died while it was idle.
                    queue.appendleft(job)
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, pool = running.pop(future)
                if not isinstance(future.exception(), BrokenExecutor):
                    idle.append(pool)
                    yield future.result()
                elif job.folder in has_killed:
                    yield job.failed("worker_died", _DIED)
                else:
                    has_killed.add(job.folder)
                    queue.append(job)
    finally:
        for pool in [*idle, *(pool for _, pool in running.values())]:
            pool.shutdown(kill_workers=True)


def _follow(driver: int) -> None:
    """A worker ends with its driver, even one that was killed. On Windows the idle time ends it."""

    def watch() -> None:
        while os.getppid() == driver or os.name == "nt":
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the driver's to answer.
    threading.Thread(target=watch, daemon=True).start()


def run_on_cluster(queue: deque[Job], address: str) -> Generator[TrialOutcome, None, None]:
    """As `run_here`. Only a few jobs a worker are handed over at a time.

    Dask blames a worker's death on every job that the worker held. So each of those is tried again, alone.
    """
    require_extra("a Dask cluster", "cluster", "distributed")
    from distributed import Client, KilledWorker, as_completed

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {address} ({error})", "Give the address that `dask scheduler` prints."
        ) from None
    with client:
        finished, running = as_completed(loop=client.loop), dict[object, Job]()
        suspects = deque[Job]()
        while queue or running or suspects:
            if is_alone := not (queue or running):
                queue.append(suspects.popleft())
            try:
                room = 2 * sum(client.nthreads().values()) + 16
                while queue and len(running) < room:
                    future = client.submit(Job.run, job := queue.popleft(), key=f"jointwise-{os.urandom(8).hex()}")
                    running[future.key] = job
                    finished.add(future)
                future = next(finished)
                fault = future.exception()
                outcome = None if fault else future.result()
            except Exception as lost:
                raise InputError(
                    f"the scheduler at {address} was lost ({type(lost).__name__})", "Run again: what is done is kept."
                ) from lost
            job = running.pop(future.key)
            if isinstance(fault, KilledWorker) and not is_alone:
                suspects.append(job)
                continue
            cause = _DIED if isinstance(fault, KilledWorker) else f"The cluster could not run it: {fault!r}."
            yield outcome or job.failed("worker_died", cause)
