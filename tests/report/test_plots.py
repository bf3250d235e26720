import io
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import meanmap as mm
from meanmap.kernels import Gaussian, Linear, Periodic, Precomputed, Spectrum, WeisfeilerLehman
from meanmap.report import charts
from meanmap.report.figure import figure_of

rng = np.random.default_rng(0)
x, z, noise = rng.normal(size=(3, 120))
y = x**2 + noise / 2
kinds = rng.choice(["fig", "plum", "sloe"], 120)
table = pd.DataFrame({"mass": 4000 + 500 * x, "span": y, "kind": kinds})
heavier = table.assign(mass=4600 + 500 * z)
north, west = rng.normal(0, 25, 120) % 360, rng.normal(270, 25, 120)
words = ["".join(rng.choice(list("acgt"), 20)) for _ in range(60)]
marked = [word + "tttt" for word in words[:30]]
chains = [{"nodes": ["C"] * n, "edges": [[i, i + 1] for i in range(n - 1)]} for n in range(3, 23)]
tipped = [chain | {"nodes": ["N", *chain["nodes"][1:]]} for chain in chains]
days = pd.DataFrame({"day": pd.date_range("2021-01-01", periods=120)}).sample(frac=1, random_state=0)
gram = Gaussian(1.0)(np.append(x[:20], z[:20] + 2))


def texts(figure):
    """All that is written on a figure, once it has been drawn without a warning."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        figure.savefig(io.BytesIO(), format="png", dpi=30)
    return "\n".join(
        text.get_text().replace("\n", " ") for text in figure.findobj(Text) if text.get_visible()
    )


def chart(result, kind):
    return next(each for each in result._presenter().charts(1) if isinstance(each, kind))


RESULTS = {
    "table": (
        lambda: mm.mmd_test(table, heavier, approximation="nystrom"),
        ["mass", "95% interval", "witness"],
    ),
    "plane": (lambda: mm.mmd_test(np.c_[x, y], np.c_[z, x], kernel=Gaussian()), ["on the witness"]),
    "curve": (
        lambda: mm.mmd_test(x, y, kernel=Gaussian(), method="spectral", alpha=0.01),
        ["MMD²", "1% level"],
    ),
    "many": (lambda: mm.mmd_test(*np.c_[x, y, z][:90].reshape(9, 10, 3)), ["the others"]),
    "angles": (lambda: mm.mmd_test(north, west, kernel=Periodic(period=360)), ["270°"]),
    "strings": (lambda: mm.mmd_test(marked, words[30:], kernel=Spectrum(4)), ["Substrings", "tttt"]),
    "graphs": (lambda: mm.mmd_test(chains, tipped, kernel=WeisfeilerLehman(1)), ["Subtrees", "N(C)"]),
    "dates": (lambda: mm.mmd_test(days[:60], days[60:]), ["2021-0"]),
    "gram": (lambda: mm.mmd_test(range(20), range(20, 40), kernel=Precomputed(gram)), ["witness"]),
    "constant": (lambda: mm.mmd_test([1, 1, 1], [1, 1]), ["p = 1"]),
    "degenerate": (lambda: mm.mmd_test([1] * 9, [1] * 9, kernel=Linear(), method="gamma"), ["p = 1"]),
    "empty column": (lambda: mm.mmd_test(table, table.assign(span=np.nan)), ["100% missing"]),
    "outlier": (lambda: mm.mmd_test(np.append(x, 1e9), z + 1), ["1 off scale"]),
    "hsic": (lambda: mm.hsic_test(x, y, rng=0), ["f(x)", "g(y)", "observed"]),
    "hsic table": (lambda: mm.hsic_test(table[["kind", "mass"]], table.span), ["span against mass"]),
    "hsic strings": (lambda: mm.hsic_test(marked + words[30:], x[:60], kernel=(Spectrum(3), None)), ["Subs"]),
    "hsic constant": (lambda: mm.hsic_test(x, np.ones(120)), ["p = 1"]),
    "levels": (lambda: mm.hsic_test(x, y, given=table.kind), ["coloured by kind"]),
    "conditions": (lambda: mm.hsic_test(x, y, given=z), ["unexplained"]),
    "joint": (lambda: mm.hsic_test(x, z, x * z, n_resamples=19), ["z against y"]),
    "coco test": (lambda: mm.coco_test(x, kinds, n_resamples=19), ["COCO", "plum"]),
    "coco": (lambda: mm.coco(north, y, (Periodic(period=360), None)), ["90°", "f against g"]),
    "spectrum": (lambda: mm.mmd_spectrum(x, y), ["cycles for each unit"]),
    "harmonics": (lambda: mm.mmd_spectrum(north, west, Periodic(period=360)), ["period of 360"]),
    "no spectrum": (lambda: mm.mmd_spectrum(x, x), ["frequency"]),
    "power": (lambda: mm.sample_size(x, z + 1), ["give 80% power"]),
    "no power": (lambda: mm.sample_size(x, x), ["no effect"]),
    "screen": (lambda: mm.screen(table, "span"), ["span against mass"]),
    "gate": (lambda: mm.gate(table, heavier), ["tolerance", "beyond", "mass"]),
    "gate of arrays": (lambda: mm.gate(np.c_[x, y], np.c_[z + 2, y]), ["column 0"]),
    "tiny gate": (lambda: mm.gate(table[:3], heavier[:3]), ["undecided"]),
}


@pytest.mark.parametrize("name", RESULTS)
def test_every_result_plots_and_renders(name):
    make, expected = RESULTS[name]
    result = make()
    figure = result.plot()
    assert isinstance(figure, Figure)
    written = texts(figure)
    assert [words for words in expected if words not in written] == []
    assert any(axes.name == "polar" for axes in figure.axes) == (name in ("angles", "coco"))
    assert str(result).splitlines()[0] in result._repr_html_()
    assert all(len(row) == len(each.head) for each in result._presenter().typical_rows() for row in each.rows)


def test_charts_hold_the_results_own_numbers():
    result = mm.mmd_test(table[["mass"]], heavier[["mass"]], kernel=Gaussian(), rng=0)
    null, both = chart(result, charts.NullChart), chart(result, charts.Distributions)
    assert (null.observed, null.threshold) == (result.statistic, result.threshold())
    assert np.array_equal(null.places, result.null_distribution)
    assert np.array_equal(both.variable.values[both.sets.members == 1], heavier.mass)
    places, heights = both.witness
    assert heights == pytest.approx(result.witness(places))
    assert places[heights.argmax()] < 4300 < places[heights.argmin()]
    found = mm.coco(x, y)
    f, _, scatter = found._presenter().charts(1)
    assert f.heights == pytest.approx(found.f[0](f.places))
    assert np.cov(scatter.x.values, scatter.y.values, bias=True)[0, 1] == pytest.approx(found.value)


def test_no_row_votes_for_itself():
    a, b = np.split(np.random.default_rng(1).normal(size=(100, 5)), [30])
    result = mm.mmd_test(a, b, kernel=Gaussian(1.0))
    scores = chart(result, charts.Distributions).variable.values
    k, norm = result.kernel, np.sqrt(mm.mmd2(a, b, kernel=result.kernel, estimator="biased"))
    assert scores[0] * norm == pytest.approx(k(a[:1], a[1:]).mean() - k(a[:1], b).mean())
    assert scores[-1] * norm == pytest.approx(k(b[-1:], a).mean() - k(b[-1:], b[:-1]).mean())


@pytest.mark.parametrize("make", [mm.mmd_test, mm.gate])
def test_typical_rows_come_from_their_own_side(make):
    light, heavy = make(table, heavier)._presenter().typical_rows()
    j = light.head.index("mass")
    assert max(float(row[j]) for row in light.rows) < 4200 < min(float(row[j]) for row in heavy.rows)
    assert {row[j] for row in light.rows} <= {f"{mass:.6g}" for mass in table.mass}


@pytest.mark.parametrize(
    "text", ["$\\frac{$ 5$", "_private", "<b>&", "温度 नमस्ते 🐧", "a\x1b[31m\n\x00z", "W" * 5000]
)
def test_users_text_stays_text(text):
    named = pd.DataFrame({"by": [text, "other"] * 60, text: np.where(x > 0, text, "b"), text + "2": x})
    written = texts(mm.compare(named, "by", rng=0).plot()).split("\n")
    shown = {"a\x1b[31m\n\x00z": r"a\x1b[31m\n\x00z"}.get(text, text[:10])
    assert sum(line.startswith(shown) for line in written) >= 3  # in a legend, as a column and as a level
    assert max(map(len, written)) < 110


def drawn(record):
    figure = figure_of([record])
    return figure.axes[0], texts(figure)


def test_a_column_that_is_mostly_zeros_shows_its_other_values():
    rng = np.random.default_rng(0)
    a, b = (rng.random((2, 2000)) < 0.04) * rng.uniform([[10], [30]], [[20], [40]], (2, 2000))
    axes, written = drawn(chart(mm.mmd_test(a, b, kernel=Linear(), n_resamples=19), charts.Distributions))
    assert "96% are 0" in written
    assert axes.get_ylim()[1] < 0.05
    assert axes.get_xlim()[1] > 39


def test_a_small_sample_far_from_a_large_one_is_on_the_axis_row_by_row():
    large, small = np.random.default_rng(0).normal(size=3000), np.arange(30.0, 36)
    axes, _ = drawn(chart(mm.mmd_test(large, small, kernel=Linear(), n_resamples=19), charts.Distributions))
    assert axes.get_xlim()[1] > 35
    assert any(np.array_equal(line.get_xdata(), small) for line in axes.lines)


def test_long_names_that_differ_only_in_the_middle_stay_apart():
    names = [f"{'customer_lifetime_value_' * 3}{word}{'_rolling_average' * 3}" for word in ("net", "gross")]
    entries = tuple(charts.Entry(name, 1.0, "found") for name in names)
    axes, _ = drawn(charts.Ranked("Columns", "effect", entries, {}))
    first, second = (label.get_text().replace("\n", "") for label in axes.get_yticklabels())
    assert ("net" in first, "gross" in second) == (True, True)


def test_a_heat_map_names_only_as_many_rows_as_fit():
    names = [f"gene {i}" for i in range(300)]
    values = np.where(np.eye(300), np.nan, np.random.default_rng(0).normal(size=(300, 300)))
    axes, written = drawn(charts.HeatMap("Genes", values, names, names, "correlation", signed=True))
    assert "correlation" in written
    assert 20 < len(axes.get_yticks()) <= 40
    assert [label.get_text() for label in axes.get_yticklabels()] == [names[i] for i in axes.get_yticks()]


def test_a_gate_that_measured_nothing_says_so():
    with pytest.raises(mm.InputError, match="nothing to plot"):
        mm.gate({"a": x}, {"b": x}).plot()


def test_pyplot_is_untouched_and_the_extra_is_optional():
    script = """
import sys
import meanmap as mm
result = mm.mmd_test({"<i>$": [1, 2, 3, 4] * 5}, {"<i>$": [5, 6, 7, 8] * 5})
sys.modules["matplotlib"] = sys.modules["jinja2"] = None
assert "&lt;i&gt;" in result._repr_html_() and "<i>" not in result._repr_html_()
try:
    result.plot()
except ImportError as error:
    print(error)
del sys.modules["matplotlib"]
assert result.plot()._repr_png_().startswith(b"\\x89PNG")
assert "matplotlib.pyplot" not in sys.modules
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr) == (0, "")
    assert 'pip install ".[plot]"' in run.stdout
