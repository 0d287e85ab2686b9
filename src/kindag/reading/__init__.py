"""Files and frames in, labelled tables out."""
