"""The results of tests as charts and tables."""
