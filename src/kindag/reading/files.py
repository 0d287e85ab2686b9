"""One file of any supported format as a table."""

import errno
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.io.common import get_handle

from kindag.errors import InputError
from kindag.names import listed, match_names
from kindag.reading.delimited import HEAD_ROWS, Text, parse_table, split_text
from kindag.reading.frames import from_memory
from kindag.reading.numbers import looks_numeric
from kindag.reading.sheets import WORKBOOKS, split_sheet
from kindag.reading.table import Table
from kindag.reading.transposing import transpose_table
from kindag.runtime.memory import require_memory

COMPRESSED = (".gz", ".bz2", ".xz", ".zip", ".zst")
PARQUET = (".parquet", ".pq")
# A table of numbers has too few letters to tell the older code pages apart, so only the Western one is a candidate.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
TEXT_COPIES = 4  # of a file's bytes, while it is decoded and parsed
_SMALLER = "Save fewer rows or columns, or use a machine with more memory."
_AS_PARQUET = "Save it as Parquet, which needs far less."
_FORMATS = "kindag reads CSV, TSV and other delimited text, Excel, Parquet and .npy files."


class FileOptions(NamedTuple):
    header: bool | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    transpose: bool = False
    exclude: Sequence[str] = ()  # only for transposing


def is_folder(path: Path) -> bool:
    """A Parquet data set may be a folder too, and is one table."""
    return os.path.isdir(path) and path.suffix.lower() not in PARQUET


def stem(path: Path) -> str:
    """The name without the endings of its format and its compression, or the sheet that the path names."""
    if sheet := split_sheet(path)[1]:
        return sheet
    if is_folder(path):
        return path.resolve().name
    return Path(path.stem).stem if path.suffix.lower() in COMPRESSED else path.stem


def read_file(path: Path, options: FileOptions) -> Table:
    suffix = path.suffix.lower()
    if suffix in (*PARQUET, ".npy"):
        with _opening(path):
            data = _read_parquet(path) if suffix in PARQUET else np.load(path, mmap_mode="c", allow_pickle=False)
        table = replace(from_memory(data, str(path)), path=str(path))
    else:
        text = read_text(path, options)
        require_memory(TEXT_COPIES * len(text.content), f"Reading {path}", _AS_PARQUET)
        table = parse_table(text, options.header, labels_first=options.transpose)
    return transpose_table(table, options.exclude) if options.transpose else table


def read_text(path: Path, options: FileOptions, delimiters: str = ",;\t| ") -> Text:
    """A text file, or a sheet of a workbook written out as text, so that both are laid out by the same rules."""
    file, sheet = split_sheet(path)
    with _opening(file):
        if file.suffix.lower() in WORKBOOKS:
            cells = _sheet(file, sheet or options.sheet)
            return Text(cells.to_csv(header=False, index=False, lineterminator="\n"), ",", str(path))
        require_memory(TEXT_COPIES * path.stat().st_size, f"Reading {path}", _AS_PARQUET)
        with get_handle(path, "rb", compression="infer", is_text=False) as handles:
            content = handles.handle.read()
        return split_text(_decode(content, path, options.encoding), str(path), delimiters)


def _decode(content: bytes, path: Path, encoding: str | None) -> str:
    import chardet

    encoding = encoding or chardet.detect(content, max_bytes=len(content) + 1, include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(f"{path} is not a text file, and its ending names no other format. {_FORMATS}")
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{path} cannot be decoded ({error}). Save it as UTF-8, or name its encoding.") from error


def _sheet(path: Path, wanted: str | int | None) -> pd.DataFrame:
    from python_calamine import CalamineError

    try:
        sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine")
    except CalamineError as error:
        raise ValueError(error) from error
    filled = [name for name, cells in sheets.items() if not cells.empty]
    if wanted is None:
        # A sheet of remarks beside the data is no reason to ask.
        tables = [name for name in filled if sheets[name].shape[1] > 1]
        filled = [name for name in tables if _holds_numbers(sheets[name])] or tables or filled
    if wanted is None and len(filled) <= 1:
        return sheets[filled[0]] if filled else pd.DataFrame()
    if isinstance(wanted, int) and 0 <= wanted < len(sheets):
        return list(sheets.values())[wanted]
    if wanted is not None and (found := match_names([str(wanted)], sheets)):
        return sheets[found[str(wanted)]]
    raise InputError(f"{path} has the sheets {listed(filled)}. Name one after the path, as in {path}#SHEET.")


def _holds_numbers(cells: pd.DataFrame) -> bool:
    return cells.head(HEAD_ROWS).map(lambda cell: looks_numeric(str(cell))).to_numpy().sum() >= min(len(cells), 10)


def _read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow as pa
    import pyarrow.parquet as pq

    if path.is_dir():
        return pd.read_parquet(path)
    with pq.ParquetFile(path, pre_buffer=False) as file:
        schema, n_rows = file.schema_arrow, file.metadata.num_rows
        require_memory(8 * n_rows * len(schema), f"Reading {path}", _SMALLER)
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        real = [f.name for f in schema if pa.types.is_floating(f.type) and f.name not in index]
        if len(real) * n_rows < 1 << 22 or len(set(schema.names)) < len(schema):
            return file.read().to_pandas()
        # Column by column into one block: reading all at once holds the data two or three times.
        block = np.empty((len(real), n_rows), np.result_type(*{schema.field(n).type.to_pandas_dtype() for n in real}))
        for j, name in enumerate(real):
            block[j] = file.read([name], use_threads=False).column(0).to_numpy()
        rest = file.read([name for name in schema.names if name not in set(real)], use_pandas_metadata=True).to_pandas()
    frame = pd.DataFrame(block.T, rest.index if len(rest) else None, real, copy=False)
    order = [name for name in schema.names if name not in index]
    for position, name in enumerate(rest.columns):
        frame.insert(order.index(str(name)), str(name), rest.iloc[:, position].array)
    pa.default_memory_pool().release_unused()
    return frame


@contextmanager
def _opening(path: Path) -> Iterator[None]:
    """Turn what the libraries raise for a missing or damaged file into one message."""
    damaged = (EOFError, ValueError, ImportError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist. Check the path.") from error
    except MemoryError as error:
        raise InputError(f"{path} does not fit in the memory that is free. {_SMALLER}") from error
    except (OSError, *damaged) as error:
        if getattr(error, "errno", None) in errno.errorcode:
            raise InputError(f"{path} cannot be opened: {getattr(error, 'strerror', error)}.") from error
        reason = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"{path} is damaged, or is not what its ending says ({reason}). {_FORMATS}") from error
