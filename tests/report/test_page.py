import base64
import os
import re
import shutil
import warnings
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

import meanmap as mm

MARKUP = '"><script>document.title = "run"</script>{{ 7 * 7 }}'


@pytest.fixture(scope="module")
def result():
    rng = np.random.default_rng(0)
    side = np.repeat([0, 1], 100)
    columns = {
        MARKUP: rng.normal(side),
        "温度 $x$ \x07\uffff": np.where(rng.random(200) < side / 2, MARKUP, "b"),
    }
    columns |= {"w" * 300: rng.normal(2 * side)} | {f"c{i}": rng.normal(size=200) for i in range(16)}
    return mm.compare(pd.DataFrame(columns), np.where(side, "<u>after", "before"), rng=0)


@pytest.fixture(scope="module")
def page(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "report.html"
    result.report(path, command=f"meanmap compare '{MARKUP}' \udcff")
    return path


def test_the_page_is_whole_and_alone(page):
    html = page.read_text()
    assert os.listdir(page.parent) == ["report.html"]
    assert re.findall("<h2>(.*?)<", html) == [
        "Columns",
        "Segments",
        "Plots",
        "Rows that differ most",
        "Decisions",
        "To repeat it",
    ]
    assert all(link.startswith("data:") for link in re.findall('(?:src|href)="([^"]*)', html))
    assert not re.search("<script|<u>|\x07", html)
    pictures = [ElementTree.fromstring(base64.b64decode(each)) for each in re.findall('base64,([^"]*)', html)]
    assert len(pictures) >= 4
    assert any("温度 $x$" in text for picture in pictures for text in picture.itertext())


def test_examples_show_positions_identifiers_and_text_and_a_vector_as_one_column(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(200, 12))
    vectors[1::2] += 1
    vectors[171] += 5
    table = pd.DataFrame({"id": [f"q{i}" for i in range(200)], "meaning": list(vectors)})
    table["text"] = [f"my <b>question</b> number {i}" for i in range(200)]
    result = mm.compare(table, np.arange(200) % 2, rows="independent", rng=0)
    result.report(tmp_path / "page.html")
    html = (tmp_path / "page.html").read_text()
    cells = " | ".join(re.findall("<td[^>]*>(.*?)</td>", html))
    assert "171 | q171 | my &lt;b&gt;question&lt;/b&gt; number 171 | [" in cells
    assert list(result.columns) == list(result.to_frame()["name"]) == ["meaning"]
    assert "meaning[" not in html + str(result) + str(result.to_dict())


def test_concurrent_reports_leave_the_settings_as_they_were(tmp_path):
    plan = mm.mmd_spectrum([0, 1, 2, 4], [1, 3, 5, 9])
    plan.plot()
    before = dict(dict.items(matplotlib.rcParams)), list(warnings.filters)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(plan.report, [tmp_path / f"{i}.html" for i in range(4)]))
    assert (dict(dict.items(matplotlib.rcParams)), warnings.filters) == before
    assert len({path.read_text() for path in tmp_path.iterdir()}) == 1


def test_a_failed_write_leaves_the_old_page(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    (path := tmp_path / "old.html").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        mm.gate({"a": [1, 2]}, {"b": [1, 2]}).report(path)
    assert (os.listdir(tmp_path), path.read_text()) == (["old.html"], "old")


def test_a_report_never_replaces_data(tmp_path):
    result = mm.gate({"a": [1, 2]}, {"b": [1, 2]})
    (data := tmp_path / "data.csv").write_text("a\n1\n")
    with pytest.raises(mm.InputError, match=r"end in \.html"):
        result.report(data)
    with pytest.raises(mm.InputError, match="folder that exists"):
        result.report(tmp_path / "absent" / "page.html")
    (link := tmp_path / "link.html").symlink_to(data)
    result.report(link)
    assert data.read_text() == "a\n1\n"
    assert "which new lacks" in link.read_text()


def test_in_a_browser_at_desktop_and_phone_widths(page):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no Chromium on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
        tab, fetched, complaints = browser.new_page(), [], []
        tab.on("request", lambda request: fetched.append(request.url))
        tab.on("console", lambda message: complaints.append(message.text))
        tab.goto(page.as_uri())
        assert tab.title() == tab.inner_text("h1")
        assert "<u>after and before differ" in tab.title()
        assert MARKUP in tab.inner_text("table.columns")
        assert MARKUP in tab.inner_text("pre")
        tab.click("summary")
        assert tab.locator("table.columns tbody tr:visible").count() == 19
        for width in (1280, 360):
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
            assert tab.evaluate("[...document.images].every(each => each.naturalWidth && each.width > 280)")
        assert [url for url in fetched if not url.startswith("data:")] == [page.as_uri()]
        assert complaints == []
        browser.close()
