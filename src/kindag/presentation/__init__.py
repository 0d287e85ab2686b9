"""What people and other tools see of a graph: tables, summaries, plots, the report, exports, the saved format."""
