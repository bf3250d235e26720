"""Kernel two-sample and independence tests for any data."""
