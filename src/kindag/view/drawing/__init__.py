"""What to draw and where. The report and the matplotlib figures both render these."""
