"""Run joblib's jobs on a Dask cluster.

joblib's own Dask back end scatters large arguments, and scattered data is lost with the worker that holds it.
Here the scheduler keeps the data, as a worker plugin, and hands it once to every worker that is there or joins.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from joblib import parallel_config

from kindag.errors import InputError, require

CONNECT_SECONDS = 10


@contextmanager
def on_cluster(address: Any) -> Iterator[None]:
    """Inside the block, draws, permutations and per-study fits run on a Dask cluster, with the same result.

    Args:
        address: The scheduler's address, such as "tcp://10.0.0.1:8786", or a connected `distributed.Client`.
    """
    distributed = require("distributed", "dask")
    from kindag.runtime.cluster_backend import ClusterBackend

    own = not isinstance(address, distributed.Client)
    if own and not (isinstance(address, str) and address.strip()):
        raise InputError(f"A scheduler is given by its address, such as tcp://10.0.0.1:8786, not by {address!r}.")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False) if own else address
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    try:
        with parallel_config(backend=ClusterBackend(client)):
            yield
    finally:
        if own:
            client.close()
