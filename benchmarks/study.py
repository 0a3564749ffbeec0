"""A study of 500 short synthetic trials: workers against time, the driver's memory, a cluster's numbers, and kills."""

import shutil
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from common import duration, print_row

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/support"))
from studies import assert_whole, cluster, finished, start_batch, wait_until, write_study

SUBJECTS, TRIALS = 10, 50


def run(study, *options, **environment):
    """Seconds, the driver's peak memory in MB, and the table. The results are then deleted."""
    began, peak = time.perf_counter(), 0
    driver = start_batch(study, *options, **environment)
    watched = psutil.Process(driver.pid)
    while driver.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, watched.memory_info().rss)
        time.sleep(0.05)
    seconds, out = time.perf_counter() - began, study.with_name("results")
    assert driver.returncode == 0, driver.stdout.read()
    assert_whole(out)
    table = (out / "study.csv").read_text()
    shutil.rmtree(out)
    return seconds, peak / 1e6, table


def main(folder):
    small, large = write_study(folder / "small", 1, TRIALS), write_study(folder / "large", SUBJECTS, TRIALS)
    medium, out = write_study(folder / "medium", 4, TRIALS), large.with_name("results")
    one, two = run(medium, JOINTWISE_THREADS="1")[0], run(medium, JOINTWISE_THREADS="2")[0]
    print_row("200 trials, local", f"one worker {duration(one)}", f"two {duration(two)}", f"{one / two:.2f}x")
    (_, few, _), (_, many, table) = run(small), run(large)
    print_row("The driver's memory, local", f"50 trials {few:.0f} MB", f"500 trials {many:.0f} MB")

    with cluster(folder, workers=1) as (address, _):
        run(small, "--scheduler", address)  # The workers have started, and made their imports.
        one = run(medium, "--scheduler", address)[0]
    with cluster(folder) as (address, processes):
        few, two = run(small, "--scheduler", address)[1], run(medium, "--scheduler", address)[0]
        print_row("200 trials, Dask", f"one worker {duration(one)}", f"two {duration(two)}", f"{one / two:.2f}x")
        _, many, theirs = run(large, "--scheduler", address)
        print_row("The driver's memory, Dask", f"50 trials {few:.0f} MB", f"500 trials {many:.0f} MB")
        print_row("500 trials, Dask against local", f"the same table: {theirs == table}")

        for victim, count in ("driver", 200), ("worker", 450):
            driver = start_batch(large, "--scheduler", address)
            wait_until(lambda count=count: time.sleep(0.5) or len(finished(out)) >= count, 3600)
            (driver if victim == "driver" else processes[1]).kill()
            driver.communicate()
            assert_whole(out)
        print_row(
            "The same, the driver and then a worker killed",
            f"the same table: {(out / 'study.csv').read_text() == table}",
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
