"""When a table changed: change points in stored rows."""
