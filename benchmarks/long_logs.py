"""Time and memory of `jointwise compare` on long synthetic logs at 500 Hz: `python benchmarks/long_logs.py`."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import duration, print_row

import jointwise as jw

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))
from synthetic_logs import columns_of, recorded, write_arm

if __name__ == "__main__":
    print_row("Minutes", "CPU time", "Peak memory")
    print_row(*["---"] * 3)
    with tempfile.TemporaryDirectory() as name:
        urdf, log = write_arm(folder := Path(name)), folder / "log.csv"
        for minutes in (6, 60):
            with log.open("w", encoding="utf-8") as stream:
                for minute in range(minutes):
                    columns = columns_of(recorded(jw.load_model(urdf), 60 * minute + np.arange(30_000) / 500))
                    header = ",".join(columns) * (not minute)
                    np.savetxt(stream, np.transpose([*columns.values()]), "%.8g", ",", header=header, comments="")
            command = [sys.executable, "-m", "jointwise", "compare", urdf, log, "--out", folder / "out"]
            _, status, used = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
            assert not status
            print_row(str(minutes), duration(used.ru_utime + used.ru_stime), f"{used.ru_maxrss / 1e6:.2f} GB")
