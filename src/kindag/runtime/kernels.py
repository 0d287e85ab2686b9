"""Compiling kernels, and keeping them on disk between runs."""

import atexit
import hashlib
import logging
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])
Index = int | np.int64  # callers cast to np.int64, so that each kernel is compiled once

PACKAGE = Path(__file__).parents[1]
_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel_sources() -> dict[Path, bytes]:
    """This file, and every file that imports it."""
    sources = {path: path.read_bytes() for path in sorted(PACKAGE.rglob("*.py"))}
    return {path: text for path, text in sources.items() if b"from kindag.runtime.kernels import" in text}


_DIGEST = hashlib.sha256(b"".join(kernel_sources().values())).hexdigest()[:12]


def kernel(function: Function) -> Function:
    """A compiled function that Python may call."""
    return _cached(function)


def lean_kernel(function: Function) -> Function:
    """The same for one that allocates no array. Without reference counting, the search runs several times faster."""
    return _cached(function, _nrt=False)


def subroutine(function: Function) -> Function:
    """A lean kernel that only other kernels call. It is compiled into them, which is quicker."""
    options: dict[str, Any] = {**_OPTIONS, "_nrt": False, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


def inlined(function: Function) -> Function:
    """A few lines that are pasted into the kernels that call them."""
    return cast(Function, numba.njit(inline="always")(function))


def _cached(function: Function, **options: Any) -> Function:
    # numba checks only a kernel's own file, although its callees are compiled into it. It names the cache's files
    # after the function, so with the digest in the name no kernel outlives a change to any other.
    function.__qualname__ += f"_{_DIGEST}"
    compiled = numba.njit(cache=True, nogil=True, **_OPTIONS, **options)
    try:
        return cast(Function, compiled(function))
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        _use_temporary_cache()
        return cast(Function, compiled(function))


def _use_temporary_cache() -> None:
    """A new private folder: numba runs what it finds in its cache, so a shared one would not be safe."""
    folder = tempfile.mkdtemp(prefix="kindag-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    os.environ["NUMBA_CACHE_DIR"] = folder
    numba.config.reload_config()
    logging.getLogger("kindag").warning(
        "No folder can keep kindag's compiled code between runs. Set NUMBA_CACHE_DIR to one that you can write."
    )
