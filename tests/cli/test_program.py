import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numba
import pytest
from joblib.externals.loky.process_executor import TerminatedWorkerError

import kindag
from kindag.errors import MissingExtraError, require
from kindag.runtime.progress import COMPILING, announce_compilation

PROGRAM = [sys.executable, "-m", "kindag"]


def test_help_loads_no_heavy_library():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *PROGRAM[1:], "--help"], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "demo" in result.stdout and "kindag.cli.fit" in loaded
    assert not loaded & {"numpy", "pandas", "numba", "rich", "joblib"}


def test_every_public_name_loads():
    assert all(getattr(kindag, name) is not None for name in kindag.__all__)


def test_a_missing_extra_gives_the_command_that_installs_it(kindag_cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(MissingExtraError, match=r'pip install distributed.*"\.\[dask\]"'):
        require("distributed", "dask")
    outcome = kindag_cli("fit", "target.csv", "-o", "out", "--scheduler", "never-contacted")
    assert outcome.status == 2 and "pip install distributed" in outcome.err


def test_compilation_is_announced_once_and_only_for_kindag(caplog):
    def compile_in(module):
        def kernel():
            return 1

        kernel.__module__ = module
        numba.njit(kernel)()
        return caplog.messages.count(COMPILING)

    announce_compilation.__wrapped__()
    assert compile_in("elsewhere") == 0
    first = compile_in("kindag.kernel")
    assert first >= 1 and compile_in("kindag.kernel") == first


def test_a_terminal_gets_a_progress_bar_and_ctrl_c_stops_the_fit(tmp_path):
    kindag.simulate.example(p=20).target.to_csv(tmp_path / "target.csv", index=False)
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "edges.csv").write_text("earlier")
    screen, terminal = pty.openpty()
    words = [*PROGRAM, "fit", "target.csv", "--bootstrap", "1000000", "--jobs", "1", "-o", "out"]
    process = subprocess.Popen(
        words,
        cwd=tmp_path,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background jobs ignore it
    )
    os.close(terminal)
    shown = b""
    try:
        while b"Draws" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(screen, 4096):
                shown += chunk
        assert process.wait(60) == 130
    finally:
        process.kill()
        os.close(screen)
    assert b"interrupted" in shown and b"Traceback" not in shown
    assert {path.name: path.read_text() for path in Path(tmp_path, "out").iterdir()} == {"edges.csv": "earlier"}


def test_ctrl_c_ends_a_command_that_does_not_hear_it():
    code = """
import signal, time
from kindag.cli.process import run_as_process

def deaf():
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.raise_signal(signal.SIGINT)
    time.sleep(30)
    return 0

raise SystemExit(run_as_process(deaf))
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("interrupted")) == (130, 1)


@pytest.mark.parametrize("failure", [MemoryError, TerminatedWorkerError])
def test_running_out_of_memory_gives_one_message(kindag_cli, monkeypatch, failure):
    def fail(*_, **__):
        raise failure

    monkeypatch.setattr("kindag.api.learn.learn", fail)
    outcome = kindag_cli("fit", "target.csv", "-o", "out")
    assert (outcome.status, outcome.err.count("\n")) == (2, 1) and "--jobs" in outcome.err
