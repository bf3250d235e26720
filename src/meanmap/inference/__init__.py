"""Estimators, nulls, the tests and their results."""
