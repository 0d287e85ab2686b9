"""The permutation test between two groups of subjects."""
