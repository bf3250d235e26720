"""Samples whose rows stay in files, memory maps or Dask, and are read a chunk at a time."""
