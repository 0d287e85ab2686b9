"""A graph in other tools' formats."""

from kindag.presentation.export.objects import to_networkx, to_pgmpy
from kindag.presentation.export.writers import FORMATS, export, export_paths

__all__ = ["FORMATS", "export", "export_paths", "to_networkx", "to_pgmpy"]
