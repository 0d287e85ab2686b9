"""What the program may do because it owns its process, and a library may not: start fast, and stop at once."""

import atexit
import gc
import io
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from typing import NoReturn

INTERRUPTED = 130
INTERRUPTED_MESSAGE = "kindag: interrupted. Earlier results are whole."
GRACE_SECONDS = 1.0  # for an orderly stop after Ctrl-C
GC_OBJECTS = 200_000
SHOW_CURSOR = "\x1b[?25h"


def run_as_process(program: Callable[[], int]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # The libraries create a million lasting objects as they load. Searching them for garbage, again and again
    # and once more at exit, would take a fifth of a small fit's time.
    gc.set_threshold(GC_OBJECTS)
    atexit.register(gc.freeze)

    # After a failure a worker thread may still be compiling, and LLVM aborts if it is torn down under it.
    # This is registered before the libraries load, so their own clean-up runs first.
    status = 0
    atexit.register(lambda: _exit_now(status) if status else None)
    returned = threading.Event()
    _watch_for_interrupt(returned)
    status = program()
    returned.set()
    return status


def _watch_for_interrupt(returned: threading.Event) -> None:
    """Python acts on Ctrl-C only between calls, and a callback from LLVM can swallow it. A thread hears it anyway."""
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach())

    def watch() -> None:
        while signal.SIGINT not in receiver.recv(1):
            pass
        time.sleep(GRACE_SECONDS)
        if not returned.is_set():
            # The progress bar may hold sys.stderr and hide the cursor.
            os.write(2, f"{SHOW_CURSOR if os.isatty(2) else ''}{INTERRUPTED_MESSAGE}\n".encode())
        _exit_now(INTERRUPTED)

    threading.Thread(target=watch, daemon=True).start()


def _exit_now(status: int) -> NoReturn:
    if multiprocessing := sys.modules.get("multiprocessing"):
        for worker in multiprocessing.active_children():
            worker.terminate()
    os._exit(status)
