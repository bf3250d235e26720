"""A few rows that stand for all, from which scales, bandwidths and landmarks are chosen."""

from meanmap.data.chunks.sample import HELD_CELLS
from meanmap.data.sample import SUBSAMPLE_ROWS, Sample
from meanmap.data.summaries import evenly

_LEAST_ROWS = 128


def subsample(sample: Sample, count: int) -> Sample:
    """At most `count` rows, on the host, chosen and ordered by their content alone.

    A row with many copies is chosen as often as its share asks. A wide sparse matrix gives fewer rows.
    """
    if sample.sparse:
        count = min(count, max(_LEAST_ROWS, HELD_CELLS // sample.width))
    if count > SUBSAMPLE_ROWS < len(sample):
        return sample.take(sample.content_order[evenly(len(sample), count)]).on_host()
    places = evenly(len(sample.subsample_rows), count)
    if sample.chunked and not sample.sparse:
        return sample.held_subsample.take(places)  # rows in chunks are fetched only once
    return sample.take(sample.subsample_rows[places]).on_host()
