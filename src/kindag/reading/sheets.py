"""Paths that name one sheet of a workbook, as in book.xlsx#Clinical."""

import os
import re
from pathlib import Path

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_WITH_SHEET = re.compile(rf"(?i)(.+?(?:{'|'.join(map(re.escape, WORKBOOKS))}))#(.+)")


def split_sheet(path: Path) -> tuple[Path, str | None]:
    """The file and the sheet, if one is named. A file that really has such a name is just that file."""
    parts = _WITH_SHEET.fullmatch(path.name)
    return (path.with_name(parts[1]), parts[2]) if parts and not os.path.exists(path) else (path, None)
