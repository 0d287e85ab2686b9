"""Other packages' learners, each run in a subprocess under a time and memory cap.

`lingam` pins an old SciPy, so the peers have their own environment. `python -m benchmarks.peers` makes it, in the
folder that KINDAG_PEERS names (by default ~/.cache/kindag/peers).
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import venv
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from benchmarks.harness import ONE_THREAD

HERE = Path(__file__).parent
ENVIRONMENT = Path(os.environ.get("KINDAG_PEERS", Path.home() / ".cache" / "kindag" / "peers"))
PYTHON = ENVIRONMENT / "bin" / "python"


class PeerResult(NamedTuple):
    """`matrix` has row = cause. A learner without weights gives ones, and both directions of an undirected edge."""

    matrix: np.ndarray | None
    seconds: float  # CPU time of the fit alone; the cap if it was reached; NaN after an error
    failure: str | None = None


def run_peer(
    name: str,
    target: ArrayLike,
    auxiliary: Sequence[ArrayLike] = (),
    *,
    time_limit: int = 200,
    memory_gb: float = 4.0,
    **options: object,
) -> PeerResult:
    """Run one of the learners in peers_worker.py. The tables must have the same columns in the same order."""
    if not PYTHON.exists():
        sys.exit(f"The peers are not installed in {ENVIRONMENT}. Run: python -m benchmarks.peers")
    job = {"name": name, "options": options, "seconds": time_limit, "bytes": int(memory_gb * 2**30)}
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "given.npz"), Path(folder, "found.npz")
        np.savez(given, *(np.asarray(table, float) for table in (target, *auxiliary)))
        command = [PYTHON, "-I", HERE / "peers_worker.py", json.dumps(job), given, found]
        process = subprocess.run(command, env=os.environ | ONE_THREAD, capture_output=True, text=True, check=False)
        if process.returncode == -signal.SIGPROF:
            return PeerResult(None, time_limit, f"stopped after {time_limit} s")
        if process.returncode:
            return PeerResult(None, np.nan, (process.stderr.splitlines() or [f"status {process.returncode}"])[-1])
        with np.load(found) as result:
            return PeerResult(result["matrix"], float(result["seconds"]))


def install() -> None:
    venv.create(ENVIRONMENT, with_pip=True)
    subprocess.run([PYTHON, "-m", "pip", "install", "-r", HERE / "peers-requirements.txt"], check=True)


if __name__ == "__main__":
    install()
