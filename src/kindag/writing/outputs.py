"""Writing files so that nothing is lost: no half-written output, and no output on top of an input."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from kindag.errors import InputError
from kindag.reading.sheets import split_sheet

PathLike = str | os.PathLike[str]

DRAFT_PREFIX = ".kindag-"


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a draft path with the same file name. The draft replaces `path` only if the block finishes."""
    with _destination(path) as final:
        final.parent.mkdir(parents=True, exist_ok=True)
        # A folder, because a temporary file would lose the suffix and get private permissions.
        with TemporaryDirectory(prefix=DRAFT_PREFIX, dir=final.parent) as folder:
            yield (draft := Path(folder, Path(path).name))
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(final)


def write_text(path: PathLike, text: str) -> None:
    with atomic_path(path) as draft:
        draft.write_text(text, "utf-8", newline="")


def result_paths(folder: PathLike) -> list[Path]:
    """Where a fit's edges, model and report go."""
    return [Path(folder, name) for name in ("edges.csv", "model.json", "report.html")]


def file_sources(*arguments: Any) -> tuple[Path, ...]:
    """The files and folders among the arguments, or in their lists and mappings."""
    paths = []
    for argument in arguments:
        members = argument.values() if isinstance(argument, Mapping) else argument
        for source in members if isinstance(argument, Mapping | list | tuple) else [argument]:
            if isinstance(source, str | os.PathLike) and source != "":
                paths.append(split_sheet(Path(os.path.expanduser(source)))[0].absolute())
    return tuple(filter(os.path.exists, paths))


def fingerprints(sources: Iterable[Path]) -> list[str]:
    """Marks by which a saved model knows its data files again: by place if they were edited, by name and size if
    they were moved. They are digests, because paths and the names of subjects' files should not travel with a model.
    """
    files: list[Path] = []
    for source in sources:
        files += [*source.iterdir(), *source.rglob("*.1[dD]*")] if source.is_dir() else [source]
    marks = [mark for f in files if f.is_file() for mark in (f.resolve(), f"{f.resolve().name}\0{f.stat().st_size}")]
    return sorted({hashlib.sha256(os.fsencode(mark)).hexdigest()[:16] for mark in marks})


def check_outputs(
    outputs: Iterable[PathLike], inputs: Iterable[PathLike | None] = (), fitted_on: Iterable[str] = ()
) -> None:
    """Refuse, before any work is done, an output that cannot be written or that would touch an input.

    `fitted_on` holds the `fingerprints` of a model's data files.
    """
    sources, marks = file_sources(*inputs), set(fitted_on)
    for output in outputs:
        with _destination(output) as final:
            for source in sources:
                if final.exists() and final.samefile(source):
                    raise InputError(f"Writing {output} would overwrite the input {source}. Choose another output.")
                if final.parent.exists() and final.parent.samefile(source):
                    raise InputError(f"{output} would land in the input folder {source}. Choose another output.")
            if marks.intersection(fingerprints([final])):
                raise InputError(f"Writing {output} would overwrite the input that the model was fitted on.")
            TemporaryDirectory(prefix=DRAFT_PREFIX, dir=_nearest_existing(final)).cleanup()


@contextmanager
def _destination(path: PathLike) -> Iterator[Path]:
    """The file that `path` means, through any links. What goes wrong with it inside the block is bad input."""

    def refusal(reason: object) -> InputError:
        return InputError(f"Cannot write {path}: {reason}. Choose another output.")

    final = Path(os.path.realpath(os.path.expanduser(path)))
    try:
        if final.exists() and not final.is_file():
            raise refusal("it exists and is not a regular file")
        if final.exists() and not os.access(final, os.W_OK):
            raise refusal("it is write-protected")
        if not _nearest_existing(final).is_dir():
            raise refusal(f"{_nearest_existing(final)} is not a folder")
        yield final
    except OSError as error:
        raise refusal(error.strerror or error) from error


def _nearest_existing(path: Path) -> Path:
    return next((parent for parent in path.parents if parent.exists()), path.parent)
