"""Results as charts and tables: the parts that need no test."""
