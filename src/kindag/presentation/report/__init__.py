"""Pages for a browser or a notebook."""

from kindag.presentation.report.pages import graph_html, write_comparison_report, write_report

__all__ = ["graph_html", "write_comparison_report", "write_report"]
