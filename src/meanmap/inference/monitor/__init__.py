"""A monitor: rows as they come, against a stored reference."""
