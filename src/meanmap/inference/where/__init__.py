"""Which rows differ: a score for each, segments, and rows that samples share."""
