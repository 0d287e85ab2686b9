"""The default method: the order search, with help from the auxiliary studies."""
