"""A frame together with what is known about where it came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from kindag.arrays import row_chunks
from kindag.depth import Depth
from kindag.errors import InputError
from kindag.names import is_unnamed, label, listed, match_names, names_identifier, suggestion


@dataclass(frozen=True, eq=False)
class SetAside:
    """Columns that the user left out, with which hidden factors are compared. A pickled frame does not hold them."""

    frame: pd.DataFrame = field(default_factory=pd.DataFrame)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return SetAside, ()


@dataclass(frozen=True, eq=False)
class Table:
    """The frame's column names are text, and may repeat."""

    frame: pd.DataFrame
    path: str = ""
    study: str = ""
    notes: Sequence[str] = ()
    joined: Mapping[str, str] = field(default_factory=dict)  # columns that are not variables, and their files
    chosen: Sequence[str] = ()  # columns that were asked for by name
    subject: str | None = None  # the column made from the file names of a folder
    transform: str | None = None
    # Per column and stray text: the cell as it was written, and where.
    strays: Mapping[str, Mapping[str, Sequence[str]]] = field(default_factory=dict)
    excluded: Sequence[str] = ()  # the patterns of `exclude` that were applied before transposing
    depth: Depth | None = None
    counting_shares: Mapping[str, float] = field(default_factory=dict, compare=False)  # of variance, by column
    set_aside: SetAside = field(default_factory=SetAside, compare=False)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> "Table":
        origin = frame.origin if isinstance(frame, ReadFrame) else None
        return cls(frame) if origin is None else replace(origin, frame=pd.DataFrame(frame, copy=False))

    def to_frame(self) -> "ReadFrame":
        frame = ReadFrame(self.frame, copy=False)
        frame.origin = replace(self, frame=pd.DataFrame())
        return frame

    def has_origin_of(self, other: "Table") -> bool:
        return all(vars(self)[part.name] == vars(other)[part.name] for part in fields(self)[1:] if part.compare)

    @cached_property
    def names(self) -> list[str]:
        return self.frame.columns.tolist()

    @cached_property
    def numeric(self) -> np.ndarray:
        """Per column, whether it is stored as real numbers."""
        return np.array([dtype.kind in "fiu" for dtype in self.frame.dtypes.tolist()], bool)

    @property
    def title(self) -> str:
        """What messages call it."""
        if self.path:
            return f"study '{self.study}' ({self.path})" if self.study not in self.path else self.path
        return describe(self.study)

    def error(self, problem: str, column: str = "") -> InputError:
        """A problem with a joined column is one of the file that it came from."""
        return InputError(f"In {self.joined.get(column, self.title)}, {problem}")

    def name_rows(self, rows: np.ndarray) -> str:
        """The rows at these positions by their IDs, or else by their numbers before any were filtered out."""
        index = self.frame.index
        for j, name in enumerate(self.names):
            if names_identifier(name) or (j == 0 and not self.numeric[0]):
                cells = self.frame.iloc[:, j]
                if cells.is_unique and not (cells.dtype.kind == "f" and (cells % 1).any()):
                    return f"{'ID' if is_unnamed(name) else name} {listed(map(label, cells.iloc[rows].tolist()))}"
        if index.is_unique and (index.dtype.kind != "i" or index.name is not None):
            return f"{index.name or 'ID'} {listed(map(label, index[rows].tolist()))}"
        numbers = index[rows].to_numpy() if self.path and index.is_unique else rows
        return f"row {listed((numbers + 1).tolist(), quote=False)}"

    def noted(self, *notes: str) -> "Table":
        return replace(self, notes=(*self.notes, *notes))

    def find(self, name: str) -> str | None:
        return match_names([name], self.names).get(name)

    def require(self, name: str, purpose: str) -> str:
        """The column's name as this table spells it."""
        if (found := self.find(name)) is None:
            raise self.error(f"there is no column '{name}' {purpose}. {suggestion(name, self.names)}")
        return found

    def column(self, name: str) -> pd.Series:
        cells = self.frame[name]
        if isinstance(cells, pd.Series):
            return cells
        if not all(cells.iloc[:, k].equals(cells.iloc[:, 0]) for k in range(1, cells.shape[1])):
            raise self.error(
                f"{cells.shape[1]} different columns are named '{name}'. Rename them, or leave them out with exclude."
            )
        return cells.iloc[:, 0]

    def with_columns(self, positions: Sequence[int] | np.ndarray) -> "Table":
        return replace(self, frame=self.frame.iloc[:, positions])

    def floats(self, positions: Sequence[int] | np.ndarray) -> np.ndarray:
        """These numeric columns as a new row-major array, made without a second copy on the way."""
        values = np.empty((len(self.frame), len(positions)))
        whole = np.array_equal(positions, np.arange(len(self.names)))
        for rows in row_chunks(values):
            part = self.frame.iloc[rows] if whole else self.frame.iloc[rows, positions]
            values[rows] = part.to_numpy(float)
        return values


class ReadFrame(pd.DataFrame):
    """The DataFrame that `kindag.read` returns. It remembers how it was read, and so do the frames made from it."""

    _metadata = ["origin"]
    origin: Table | None = None

    @property
    def _constructor(self) -> type["ReadFrame"]:
        return ReadFrame

    def __finalize__(self, other: Any, method: str | None = None, **options: Any) -> "ReadFrame":
        known = self.origin
        super().__finalize__(other, method, **options)
        self.origin = self.origin or known  # arithmetic ends with its second operand
        if method == "concat":
            first, *rest = (part.origin if isinstance(part, ReadFrame) else None for part in other.objs)
            self.origin = first if first and all(part and part.has_origin_of(first) for part in rest) else None
        return self


def describe(study: str) -> str:
    return {"": "the table", "target": "the target"}.get(study, f"study '{study}'")
