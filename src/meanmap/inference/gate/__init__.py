"""The gate: whether a change is within a tolerance, judged by bounds on its size."""
