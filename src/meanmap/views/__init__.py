"""Features of single rows, chosen without the labels, on which the adaptive tests build their views."""
