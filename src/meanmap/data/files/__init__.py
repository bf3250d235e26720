"""Files as people save them become a `Sample`. `reader.py` is the way in."""
