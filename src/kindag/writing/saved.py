"""The saved model: a versioned JSON file. Loading it runs no code."""

import hashlib
import json
from pathlib import Path
from typing import Any

from kindag._version import __version__
from kindag.errors import InputError
from kindag.model.fit import Fit
from kindag.writing.migrations import MIGRATIONS
from kindag.writing.outputs import PathLike, write_text
from kindag.writing.saved_records import fit_from_record, fit_record

FORMAT = "kindag model"
FORMAT_VERSION = 2


def save_fit(fit: Fit, path: PathLike) -> None:
    record = fit_record(fit)
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "written_by": __version__, "sha256": _digest(record)}
    write_text(path, json.dumps(header | {"model": record}, allow_nan=False) + "\n")


def load_fit(path: PathLike) -> Fit:
    document = _read_document(path)
    version = document.get("format_version")
    if type(version) is not int or version < 1:
        raise _damaged(path, "it has no valid format version")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} was saved by a newer kindag, in format version {version}. "
            f"This kindag ({__version__}) reads up to version {FORMAT_VERSION}: upgrade it."
        )
    if document.get("sha256") != _digest(document.get("model")):
        raise _damaged(path, "its content does not match its checksum")
    try:
        record = document["model"]
        for older in range(version, FORMAT_VERSION):
            record = MIGRATIONS[older](record)
        return fit_from_record(record)
    except KeyError as error:
        raise _damaged(path, f"{error} is missing") from error
    except (TypeError, ValueError, IndexError, AttributeError, OverflowError) as error:
        raise _damaged(path, str(error).rstrip(".")) from error


def _read_document(path: PathLike) -> dict[str, Any]:
    try:
        document = json.loads(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}. Give the path of a model.json.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged or is not a kindag model: it is not complete JSON.") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} is not a kindag model. Give a file that `kindag fit` or `DAG.save` wrote.")
    return document


def _digest(record: Any) -> str:
    """Of the content, so that indenting the file or changing its line endings does no harm."""
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()


def _damaged(path: PathLike, reason: str) -> InputError:
    return InputError(f"{path} is damaged: {reason}. Restore it from a copy, or fit the model again.")
