"""What the engine's steps cost. Routes are chosen by these counts, never by a clock.

The unit of work is one evaluation of a Gaussian kernel on a few columns, about half a nanosecond.
"""

PRODUCT_COST = 1 / 14
"""One multiply-add of a matrix product in float64. In float32 it is half of that."""
FEATURE_COST = 20.0
"""One approximate feature of one row."""

SHORTCUT_WORK = 1e6
"""Below this, a pass over all pairs costs no more than looking for a way round it."""
THREADED_WORK = 4e6
"""Below this, starting threads costs more than they save."""
COMPILED_WORK = 1.5e7
"""From here on, a job repays loading the compiled loops."""
FULL_WORK = 8e9
"""The most, a few seconds' worth, that `approximation="auto"` spends on the full kernel."""
