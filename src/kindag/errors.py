"""The errors that kindag raises on purpose."""

from importlib import import_module
from types import ModuleType

PACKAGES = {"cupy": "cupy-cuda13x"}  # where pip knows a module by another name


class InputError(ValueError):
    """The input cannot be used. The message names the cause and, where there is one, the remedy."""


class MissingExtraError(ImportError):
    """A feature needs an optional package. The message gives the command that installs it."""


def require(module: str, extra: str) -> ModuleType:
    """Import a module that comes with one of kindag's optional extras."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        name = module.partition(".")[0]
        package = PACKAGES.get(name, name)
        raise MissingExtraError(
            f"This needs {name}, which is optional and not installed. Install it with: pip install {package} "
            f'(or, in a clone of kindag: pip install ".[{extra}]")'
        ) from error
