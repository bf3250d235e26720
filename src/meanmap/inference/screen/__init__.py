"""Every column of a table against one target."""
