"""Distances between blocks and fast element-wise loops, for any array library."""
