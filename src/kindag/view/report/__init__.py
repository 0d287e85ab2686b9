"""Pages for a browser or a notebook."""

from kindag.view.report.pages import comparison_page, fit_page, notebook_html

__all__ = ["comparison_page", "fit_page", "notebook_html"]
