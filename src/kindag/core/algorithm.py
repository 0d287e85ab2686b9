"""What every algorithm is to the layers above it."""

from collections.abc import Callable

from kindag.core.constraints import Constraints
from kindag.core.graph import Graph
from kindag.core.studies import Studies

# Picklable, so that resampling can send it to workers.
Algorithm = Callable[[Studies, Constraints], Graph]
