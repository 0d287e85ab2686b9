"""Somewhere for numba to keep compiled kernels when kindag is installed read-only."""

import atexit
import logging
import os
import shutil
import tempfile


def ensure_compile_cache() -> None:
    """numba turns to the user's cache folder by itself, but refuses to define a kernel if that is read-only too."""
    if os.access(os.path.dirname(__file__), os.W_OK):
        return
    import numba

    try:
        numba.njit(cache=True)(ensure_compile_cache)  # looks for a folder and compiles nothing
    except RuntimeError:
        # A new private folder: numba runs what it finds in its cache, so a shared one would not be safe.
        folder = tempfile.mkdtemp(prefix="kindag-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        os.environ["NUMBA_CACHE_DIR"] = folder
        numba.core.config.reload_config()
        logging.getLogger("kindag").warning(
            "No folder can keep kindag's compiled code between runs. Set NUMBA_CACHE_DIR to one that you can write."
        )
