"""The statistics that the algorithms share."""
