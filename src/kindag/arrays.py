"""Names for the array types, and work on large arrays a part at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

CHUNK_CELLS = 1 << 20


def row_chunks(values: np.ndarray) -> list[slice]:
    """Slices of rows small enough that a temporary copy of one does not matter."""
    step = max(CHUNK_CELLS // max(values.shape[1], 1), 256)
    return [slice(start, start + step) for start in range(0, len(values), step)]
