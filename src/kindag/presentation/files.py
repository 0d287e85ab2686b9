"""Writing files so that nothing is lost: no half-written output, and no output on top of an input."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from kindag.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a draft path with the same file name. The draft replaces `path` only if the block finishes."""
    with _draft_beside(path) as (draft, final):
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(final)


def result_paths(folder: PathLike) -> list[Path]:
    """Where a fit's edges, model and report go."""
    return [Path(folder, name) for name in ("edges.csv", "model.json", "report.html")]


def file_sources(*arguments: Any) -> tuple[Path, ...]:
    """The files and folders among the arguments, or in their lists and mappings."""
    paths = []
    for argument in arguments:
        members = argument.values() if isinstance(argument, Mapping) else argument
        for source in members if isinstance(argument, Mapping | list | tuple) else [argument]:
            if isinstance(source, str | os.PathLike) and os.path.exists(path := os.path.expanduser(source)):
                paths.append(Path(path).absolute())
    return tuple(paths)


def check_outputs(outputs: Iterable[PathLike], inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any work is done, an output that cannot be written or that would touch an input."""
    sources = [path for path in (Path(given).expanduser() for given in inputs if given) if os.path.exists(path)]
    for output in outputs:
        with _draft_beside(output) as (_, final):
            for source in sources:
                if final.exists() and final.samefile(source):
                    raise InputError(f"Writing {output} would overwrite the input {source}. Choose another output.")
                if final.parent.samefile(source):
                    raise InputError(f"{output} would land in the input folder {source}. Choose another output.")


@contextmanager
def _draft_beside(path: PathLike) -> Iterator[tuple[Path, Path]]:
    final = Path(path).expanduser()
    try:
        if final.exists() and not final.is_file():
            raise InputError(f"Cannot write {path}: it exists and is not a regular file. Choose another output.")
        final.parent.mkdir(parents=True, exist_ok=True)
        # A folder, because a temporary file would lose the suffix and get private permissions.
        with TemporaryDirectory(prefix=".kindag-", dir=final.parent) as folder:
            yield Path(folder, final.name), final
    except (FileExistsError, NotADirectoryError) as error:
        raise InputError(f"Cannot write {path}: {final.parent} is not a folder. Choose another output.") from error
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}. Choose another output.") from error
