"""The checked input: studies and prior knowledge."""
