"""A few rows that stand for all, from which scales, bandwidths and landmarks are chosen."""

from meanmap.data.sample import CENSUS_ROWS, Sample
from meanmap.data.summaries import evenly


def subsample(sample: Sample, count: int) -> Sample:
    """At most `count` rows, on the host, chosen and ordered by their content alone.

    A row with many copies is chosen as often as its share asks.
    """
    if count > CENSUS_ROWS < len(sample):
        return sample.take(sample.content_order[evenly(len(sample), count)]).on_host()
    return sample.representatives(count)
