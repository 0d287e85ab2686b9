"""The search over causal orders, in one study or one stack of studies."""
