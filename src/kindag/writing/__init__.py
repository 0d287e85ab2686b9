"""Files out: the saved model, exports and the folder of results."""
