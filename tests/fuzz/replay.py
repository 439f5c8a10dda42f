"""Replays programs that no MPI would run, alone and in blocks: replay.py DIRECTORY SECONDS SEED.

An archive that breaks a rule of support/chaos.py is kept in DIRECTORY.
"""

import shutil
import sys
import time
import traceback
import warnings
from pathlib import Path

from support.chaos import Chaos, check_replay


def main(keep: Path, seconds: float, seed: int) -> int:
    warnings.simplefilter("error", RuntimeWarning)  # numpy's, about overflows and NaNs
    end, runs, findings = time.monotonic() + seconds, 0, 0
    while time.monotonic() < end:
        name = f"replay-{seed}-{runs}"
        shutil.rmtree(keep / name, ignore_errors=True)
        runs += 1
        try:
            check_replay(Chaos(name, steps=10 * (1 + runs % 12)).write(keep / name), 2 + runs % 3)
            shutil.rmtree(keep / name)
        except Exception:
            findings += 1
            print(f"{keep / name}:\n{traceback.format_exc(-2)}", flush=True)
    print(f"{runs} replays, {findings} findings")
    return int(findings > 0)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3])))
