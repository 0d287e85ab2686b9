"""A folder with one file per subject as one study."""

import re
from pathlib import Path

import pandas as pd

from kindag.errors import InputError
from kindag.names import listed, match_names
from kindag.reading.files import COMPRESSED, PARQUET, FileOptions, read_file, stem
from kindag.reading.numbers import numbers_or_error
from kindag.reading.sheets import WORKBOOKS
from kindag.reading.table import Table

SUBJECT = "subject"
_OTHER_FORMATS = (".csv", ".tsv", ".txt", ".npy", *PARQUET, *WORKBOOKS)


def read_folder(folder: Path, options: FileOptions) -> Table:
    paths = _series_files(folder)
    tables = [read_file(path, options) for path in paths]
    frames = [_aligned(table, tables[0]) for table in tables]
    ids = _subject_ids(folder, paths)
    notes = [f"Read {len(paths)} files of {len(set(ids))} subjects from {folder}."]
    if len(set(ids)) < len(ids):
        frames = _levelled(frames, ids)
        notes.append("Runs of one subject were moved to a common mean and joined.")
    frame = pd.concat(frames, ignore_index=True)
    if (own := tables[0].find(SUBJECT)) is not None:
        frame = frame.drop(columns=own)
    subjects = pd.Series(ids, name=SUBJECT).repeat([len(part) for part in frames]).reset_index(drop=True)
    frame = pd.concat([subjects, frame], axis=1)
    return Table(frame, str(folder), notes=notes, subject=SUBJECT, excluded=tables[0].excluded)


def _series_files(folder: Path) -> list[Path]:
    def ending(path: Path) -> str:
        return (Path(path.stem) if path.suffix.lower() in COMPRESSED else path).suffix.lower()

    files = sorted(path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("."))
    paths = [path for path in files if ending(path) == ".1d"]
    paths = paths or [path for path in files if ending(path) in _OTHER_FORMATS and path.parent == folder]
    if not paths:
        raise InputError(f"The folder {folder} has no .1D files or tables. It should hold one file for each subject.")
    return paths


def _aligned(table: Table, first: Table) -> pd.DataFrame:
    """The table with the first one's columns."""
    for name in table.strays:
        numbers_or_error(table, name)
    if table.names == first.names:
        return table.frame
    found = match_names(first.names, table.names)
    if odd := [*(n for n in first.names if n not in found), *sorted(set(table.names) - set(found.values()))]:
        raise InputError(
            f"{table.path} and {first.path} differ in the columns {listed(odd)}. "
            "All files of a folder must have the same columns; move the others out."
        )
    return pd.DataFrame({name: table.column(spelling) for name, spelling in found.items()})


def _subject_ids(folder: Path, paths: list[Path]) -> list[str]:
    """The longest number in each name. Shorter ones count runs or name the atlas."""
    names = [path.relative_to(folder).with_name(stem(path)).as_posix() for path in paths]
    if all(re.fullmatch(r"[^\W\d_]+\d+", name) for name in names):
        return names  # such as P01, which is how the phenotypes will spell it
    numbers = [re.findall(r"\d+", name) for name in names]
    shared = set(numbers[0]).intersection(*numbers)
    # A long number is an ID even if every file has it, as when the folder holds one subject's runs.
    candidates = [[n for n in own if n not in shared or len(n) > 4] for own in numbers]
    if not all(candidates):
        return names
    ids = [max(own, key=len) for own in candidates]
    seen: dict[str, str] = {}
    for subject, name in zip(ids, names, strict=True):
        if re.sub(r"\d", "", other := seen.setdefault(subject, name)) != re.sub(r"\d", "", name):
            if len(subject) <= 4:
                return names  # such as patient01 and control01
            raise InputError(
                f"In {folder}, {other} and {name} are two versions of subject {subject}. Keep only one kind of file."
            )
    return ids


def _levelled(frames: list[pd.DataFrame], ids: list[str]) -> list[pd.DataFrame]:
    """A step in the mean between runs would pass for a correlation between all regions."""
    means: dict[str, pd.Series] = {}
    levelled = []
    for subject, frame in zip(ids, frames, strict=True):
        own = frame.select_dtypes("floating").mean()
        levelled.append(frame.assign(**(frame[own.index] + (means.setdefault(subject, own) - own))))
    return levelled
