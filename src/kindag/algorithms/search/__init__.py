"""The default method: a search over causal orders that borrows from related studies."""
