import io
import re
import sys

import numpy as np
import pandas as pd
import pytest

import meanmap as mm
from meanmap.kernels import Gaussian, Linear


def tables(change, rows=300):
    rng = np.random.default_rng(0)
    before, after = (
        pd.DataFrame({"price": rng.normal(50, 5, rows), "hour": rng.normal(size=rows)}).assign(
            carrier=rng.choice(["post", "van"], rows)
        )
        for _ in range(2)
    )
    return before, after.assign(**change)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            {"price": lambda t: t.price + 10},
            r"the median of price is (49|50)\S* in March and (59|60)\S* in April",
        ),
        (
            {"price": lambda t: 3 * t.price - 100},
            r"the spread of price is [45]\S* in March and 1\d\S* in April",
        ),
        ({"carrier": "van"}, r"rows with carrier = \w+ is \d\d% in March and (0|100)% in April"),
        (
            {"hour": lambda t: t.hour.where(t.index % 4 > 0)},
            "rows that lack hour is 0% in March and 25% in April",
        ),
        (
            {"price": lambda t: t.price.where(t.price.rank() % 10 > 0, -999)},
            "price <= -999 is 0% in March and 10%",
        ),
    ],
)
def test_the_first_lines_say_what_changed_and_how_sure_before_any_jargon(change, words):
    result = mm.mmd_test(*tables(change), labels=("March", "April"), rows="independent", rng=0)
    plain, technical = str(result).split("  Effect ", 1)
    assert plain.startswith("Different: March and April differ.\n")
    assert re.search(words, plain.splitlines()[1])
    assert "at most once in 2,000 tries (p = 0.0005)" in plain
    assert "MMD" not in plain
    assert "0.2 standard deviations" in technical


def test_the_verdict_and_the_columns_agree_at_any_level():
    samples = tables({"price": lambda t: t.price + 1.6})
    lenient = mm.mmd_test(*samples, alpha=0.5, rng=0)
    assert lenient.columns["price"].pvalue <= 0.5
    assert "Columns that changed" in str(lenient)
    strict = mm.mmd_test(*samples, alpha=0.99 * lenient.pvalue, rng=0)
    assert strict.verdict != "differ"
    assert min(column.pvalue for column in strict.columns.values()) > strict.alpha
    assert strict.threshold() >= strict.score
    assert "Columns that changed" not in strict.explain()


def test_a_segment_that_the_whole_test_misses_is_explained():
    before, after = tables({}, rows=3000)
    after.loc[after.carrier == "van", "price"] = after.price.where(after.price.rank() % 20 > 0, 50.0)
    before[["hour", "price"]] += after[["hour", "price"]].mean() - before[["hour", "price"]].mean()
    result = mm.mmd_test(before, after, kernel=Linear().on("hour") + Linear().on("price"), rng=0)
    assert result.verdict == "no evidence"
    assert "Yet one segment stands out" in result.explain()
    assert "price = 50" in result.segments[0].rule


def test_cannot_tell_gives_its_reason():
    assert "More independent rows" in str(mm.mmd_test([1, 2, 3], [7, 8, 9])).splitlines()[1]
    assert "more resamples" in str(mm.mmd_test(*tables({}), n_resamples=9)).splitlines()[1]


def test_printing_leaves_out_what_costs_more_than_the_test():
    samples = np.random.default_rng(0).normal(size=(4, 30, 70)) + np.arange(4)[:, None, None]
    result = mm.mmd_test(*samples, kernel=Gaussian(), rng=0)
    brief = str(result)
    assert ".columns" in brief
    assert ".pairs" in brief
    assert not {"columns", "pairs", "segments"} & set(vars(result))
    assert "Pairs that differ (6 of 6)" in result.explain()
    assert "Columns that changed (70 of 70)" in str(result)


def test_a_windows_stream_takes_every_result(monkeypatch):
    before, after = tables({"price": lambda t: t.price + 10})
    x, y = before.price, after.price
    results = mm.mmd_test(before, after), mm.hsic_test(x, x**2), mm.gate(before, after), mm.sample_size(x, y)
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252")
    print(*results, mm.screen(before, "price"), file=stream)
    monkeypatch.setattr(sys, "stdout", stream)
    print(mm.mmd_test(x, y, labels=("三月", "April")), flush=True)
    assert rb"\u4e09\u6708 and April differ" in stream.buffer.getvalue()


def test_frames_hold_the_records():
    before, after = tables({"price": lambda t: t.price + 10})
    result = mm.mmd_test(before, after, before, labels=list("abc"), n_resamples=99, rng=0)
    first, price = result.to_frame().iloc[0], result.columns["price"]
    assert (first["name"], first["low"], first["high"]) == ("price", *price.interval)
    assert first["mean[b]"] == pytest.approx(after.price.mean())
    assert list(result.to_frame("pairs").pvalue) == [pair.pvalue for pair in result.pairs.values()]
    plan = mm.sample_size(before.price, after.price)
    assert plan.to_frame().set_index("n").power[plan.n] >= 0.8
    with pytest.raises(mm.InputError, match="of must"):
        result.to_frame("rows")
