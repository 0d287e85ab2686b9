"""The fitted model and the records of its fit."""
