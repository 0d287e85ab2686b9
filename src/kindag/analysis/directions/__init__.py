"""Which edges have a direction that is decided."""
