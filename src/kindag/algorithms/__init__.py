"""The three algorithms. Each maps Studies and Constraints to a Graph."""
