"""The checked input (Studies, Constraints) and the result (Graph)."""
