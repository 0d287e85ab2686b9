"""Tables as CSV files."""

import pandas as pd

from kindag.reading.spreadsheet_text import escape_frame
from kindag.writing.outputs import PathLike, atomic_path


def write_csv(frame: pd.DataFrame, path: PathLike) -> None:
    """Write the columns, without the index, and so that no spreadsheet takes a name for a formula."""
    with atomic_path(path) as draft:
        escape_frame(frame).to_csv(draft, index=False)
