"""What the counts transform did. The reader and the model both keep it."""

from typing import NamedTuple


class Depth(NamedTuple):
    """Counts were replaced by log(1 + scale × count / total), with each row's total over so many columns."""

    scale: float
    n_columns: int
