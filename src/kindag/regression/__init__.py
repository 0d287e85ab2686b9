"""Least squares on Gram matrices: one implementation in NumPy, and one compiled elimination."""
