"""Many levels, each against one control."""
