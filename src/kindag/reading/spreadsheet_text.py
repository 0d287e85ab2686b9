"""Text that stays text when a spreadsheet opens a CSV file, and its way back."""

import re

import pandas as pd

# Text that already starts with apostrophes gets one more, so that the escape can always be undone.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def escape(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    return "'" + text if _FORMULA.match(text) else text


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def escape_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with its text cells and labels escaped. Numbers are left alone."""

    def safe(cell: object) -> object:
        return escape(cell) if isinstance(cell, str) else cell

    escaped = frame.rename(columns=safe, index=safe)
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            escaped.isetitem(position, frame.iloc[:, position].map(safe).to_numpy())
    return escaped
