"""Judging, mending and summarising samples from a model."""
