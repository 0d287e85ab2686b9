"""The command line. It parses, calls the library and prints.

The commands import the library inside `run`, so that `--help` does not wait for it.
"""

from kindag.cli.program import main

__all__ = ["main"]
