"""A graph in other tools' formats."""

from kindag.writing.export.objects import to_networkx, to_pgmpy
from kindag.writing.export.writers import FORMATS, export, export_paths

__all__ = ["FORMATS", "export", "export_paths", "to_networkx", "to_pgmpy"]
