import numpy as np
import pytest

from meanmap.data.convert import as_sample
from meanmap.engine.pages import over_items, over_pages, over_rows, sum_rows
from meanmap.engine.paging import feature_sums
from meanmap.engine.threads import thread_count, using_workers

VALUES = np.random.default_rng(0).normal(size=(3000, 2))


@pytest.mark.parametrize("work", [0, 1e9])
@pytest.mark.parametrize(("count", "size"), [(0, 5), (1, 5), (103, 10), (7, 0)])
def test_pages_cover_a_range_in_order(count, size, work):
    pages = list(over_pages(lambda cut: range(count)[cut], count, size, work))
    assert [i for page in pages for i in page] == list(range(count))
    assert all(0 < len(page) <= max(size, 1) for page in pages)


def test_a_few_items_each_have_all_threads_and_many_have_one():
    with using_workers(2):
        assert set(over_items(lambda _: thread_count(), range(3), 1e7)) == {2}
        assert set(over_items(lambda _: thread_count(), range(9), 1e7)) == {1}


@pytest.mark.parametrize(
    "rows", [None, slice(700, 2900), np.arange(2999, 0, -2), np.arange(2400).reshape(4, -1)]
)
def test_rows_come_with_what_stands_beside_them(rows):
    samples, numbers = [as_sample(VALUES), as_sample(-VALUES)], np.arange(3000)

    def check(page, own, nothing):
        np.testing.assert_array_equal([page[0].host, -page[1].host], [VALUES[own]] * 2)
        assert nothing is None
        assert len(own) <= 500
        return [page[0].host.sum(axis=0), len(own)]

    wanted = numbers if rows is None else numbers[rows].ravel()
    total, count = sum_rows(check, samples, 1e4, numbers, None, rows=rows, most=500)
    np.testing.assert_allclose(total, VALUES[wanted].sum(axis=0))
    assert (
        count
        == len(wanted)
        == sum(own for _, own in over_rows(check, samples, 1, numbers, None, rows=rows, most=500))
    )


def test_weighted_sums_of_features():
    rng = np.random.default_rng(1)
    labels, weights = rng.integers(5, size=3000), rng.exponential(size=3000)

    def tiles(page):
        return over_pages(lambda cut: (cut, abs(page.host[cut])), len(page), 300)

    sums = feature_sums(tiles, as_sample(VALUES), labels, 6, 1.0, 2, weights)
    members = (labels == np.arange(6)[:, None]) * weights
    np.testing.assert_allclose(sums, [members @ abs(VALUES), members @ VALUES**2])
