"""A few rows that stand for all, from which scales, bandwidths and landmarks are chosen."""

import numpy as np

from meanmap.data.sample import Sample
from meanmap.primitives.arrays import Ints


def pilot(sample: Sample, count: int) -> Sample:
    """At most `count` rows, on the host, chosen and ordered by their content alone.

    A row with many copies is chosen as often as its share asks.
    """
    return sample.take(sample.content_order[evenly(len(sample), count)]).on_host()


def evenly(total: int, count: int) -> Ints:
    """At most `count` evenly spaced positions out of `total`."""
    count = min(count, total)
    return (2 * np.arange(count) + 1) * total // (2 * count)
