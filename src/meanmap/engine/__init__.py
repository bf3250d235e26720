"""Reductions of a Gram matrix that is never stored."""
