"""A fit as sentences, tables, figures and pages."""
