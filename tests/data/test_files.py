import bz2
import csv
import datetime
import decimal
import gzip
import io
import json
import os
import signal
import sys
import threading

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from meanmap.data.convert import as_sample
from meanmap.data.files.options import MOST_COLUMNS, FileOptions
from meanmap.data.files.reader import read_file
from meanmap.errors import InputError
from tests.shared import FOLDER, data_file, needs_shared

CLEAN = "kind,length,mass\nfig,39.1,3750\nplum,NA,3800\nfig,40.35,3250\nplum,36.7,3450\nfig,38.9,3625\n"
HEADER, _, BODY = CLEAN.partition("\n")
FRAME = pd.read_csv(io.StringIO(CLEAN))
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        sample = read_file(path, FileOptions(**options))
        read.notes = sample.notes
        return sample

    return read


def assert_same(sample, frame):
    expected = as_sample(frame)
    assert (sample.names, sample.kinds) == (expected.names, expected.kinds)
    assert_array_equal(sample.values, expected.values)
    assert all(sample.levels[j].tolist() == levels.tolist() for j, levels in expected.levels.items())


def saved(write):
    write(stream := io.BytesIO())
    return stream.getvalue()


SAME_TABLE = {
    "clean": CLEAN,
    "decimal commas": SEMICOLONS,
    "decimal commas and thousands": SEMICOLONS.replace(";37", ";3.7").replace(";38", ";3.8", 1),
    "quoted thousands": CLEAN.replace("3750", '"3,750"'),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "blanks": "  " + CLEAN.replace(",", " \t  "),
    "spaces after commas": CLEAN.replace(",", ", ").replace("fig", '"fig"'),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "byte-order mark": "\ufeff" + CLEAN,
    "line ends": CLEAN.replace("\n", "\r\n", 2).replace("3250\n", "3250\r"),
    "empty rows": CLEAN.replace("\nplum", "\n\n,,\n  \nplum") + ",,\n\n",
    "title": "Fruit, 2024\n\n" + CLEAN,
    "padded title": "Fruit,,\nExported,2024,\n,,\n" + CLEAN.replace("\n", ",\n"),
    "comments": "# made, by hand\n# in 2024\n#" + CLEAN,
    "many comments": "# remark 1, of many\n" * 3000 + CLEAN,
    "comments without a blank": "#remark 1\n" * 300 + CLEAN,
    "comments among the rows": CLEAN.replace("\nplum", '\n# fig,1,2\n# a 5" pot, "\nplum'),
    "names in a comment": "# fruit of the orchard\n# " + CLEAN.replace(",", " "),
    "much prose": "Line 1 of the report on fruit\n" * 400 + CLEAN,
    "much prose above blanks": "Line 1 of the report on fruit\n" * 400 + CLEAN.replace(",", " "),
    "settings": "".join(f"setting {k},{k}\n" for k in range(300)) + CLEAN,
    "two blanks before quotes": CLEAN.replace("fig", '  "fig"'),
    "units above text": f"{HEADER}\nname,mm,g\n{BODY}",
    "separator line": "sep=;\n" + SEMICOLONS,
    "units": f"{HEADER}\n,mm,g\n{BODY}",
    "groups of names": "what,size,size\n" + CLEAN,
    "total": CLEAN + "Total,155.05,17875\n",
    "source": CLEAN + "\nSource: the orchard,,\n",
    "separator at the end": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "other gaps": CLEAN.replace("NA", "?"),
    "gzip": gzip.compress(SEMICOLONS.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "parquet": saved(FRAME.to_parquet),
    "json lines": FRAME.to_json(orient="records", lines=True),
    "json array": "\ufeff" + FRAME.to_json(orient="records", indent=2),
    "excel": saved(lambda stream: FRAME.to_excel(stream, index=False, startrow=2, startcol=1)),
    "npz": saved(lambda stream: np.savez(stream, **{k: np.array(v.tolist()) for k, v in FRAME.items()})),
}


@pytest.mark.parametrize("variant", SAME_TABLE)
def test_the_same_table_however_it_was_saved(read, variant):
    assert_same(read(SAME_TABLE[variant]), FRAME)


@pytest.mark.parametrize("variant", ["title", "units", "total", "source", "empty rows"])
def test_no_line_is_skipped_in_silence(read, variant):
    read(SAME_TABLE[variant])
    assert [note for note in read.notes if note.startswith("Skipped")]


@pytest.mark.parametrize("name", ["a[1]*?.csv", 'it\'s; "x".csv', "mass=1/données.csv", "wrong.parquet.gz"])
def test_a_name_is_only_a_name(read, name):
    read("other\n1\n", "a1bc.csv")
    assert_same(read(CLEAN, name), FRAME)


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    assert_same(read_file("-"), FRAME)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_takes_the_option(read, encoding):
    content = (CLEAN + BODY * 2000 + "mûre,1,2\n").encode(encoding)
    with pytest.raises(InputError, match="--encoding"):
        read(content)
    assert read(content, encoding=encoding).column(0)[-1] == "mûre"


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        (BODY, (0, 1, 2), FRAME.fillna(-1).to_numpy().tolist()),
        ("1,5;2,25\n3,5;4\n", (0, 1), [[1.5, 2.25], [3.5, 4]]),
        ("1,5\n3,25\n", (0, 1), [[1, 5], [3, 25]]),
        ("x\n1,5\n3,25\n", ("x",), [[1.5], [3.25]]),
        ("fig,NA,NA\nfig,1,2\nplum,3,4\n", (0, 1, 2), [["fig", -1, -1], ["fig", 1, 2], ["plum", 3, 4]]),
        ("0,1\n0.5,2.5\n1.5,3.5\n", ("0", "1"), [[0.5, 2.5], [1.5, 3.5]]),
        ("0,1\n1,1\n0,0\n", (0, 1), [[0, 1], [1, 1], [0, 0]]),
        (
            "at,2019,2020,2021\nu,1,5,2\nv,3,4,9\n",
            ("at", "2019", "2020", "2021"),
            [["u", 1, 5, 2], ["v", 3, 4, 9]],
        ),
        (",a\n7,1.5\n3,2.5\n", ("Unnamed: 0", "a"), [[7, 1.5], [3, 2.5]]),
        ('"a" "b"\n"1" 1.5 "u v"\n"2" 2.5 "w"\n', ("Unnamed: 0", "a", "b"), [[1, 1.5, "u v"], [2, 2.5, "w"]]),
        ("city\nNew York\nRome, Italy\nSan Jose\n", ("city",), [["New York"], ["Rome, Italy"], ["San Jose"]]),
        ('x\n1\n""\n2\n', ("x",), [[1], [-1], [2]]),
        ("size\n39.1 mm\n40.5 mm\n", ("size",), [[39.1], [40.5]]),
        ("who,n\nTotal,3\nmen,1\nTotal,5\n", ("who", "n"), [["Total", 3], ["men", 1], ["Total", 5]]),
        ('{"a": {"x": 1, "y": "u"}}\n{"a": {"x": 2, "y": "v"}}', ("a[x]", "a[y]"), [[1, "u"], [2, "v"]]),
        ('{"a": 1, "A": 2}\n{"a": 3, "A": 4}', ("a", "A_1"), [[1, 2], [3, 4]]),
        ("#one\n#two\nv\n1\n2\n", ("v",), [[1], [2]]),
        ("hue\n#f00\n#0f0\n", ("hue",), [["#f00"], ["#0f0"]]),
        ("took\n0 days 00:00:10\n1 days 00:00:00\n", ("took",), [[10], [86400]]),
        ("at\tn\n1 2\t3\n4 5\t6\n", ("at", "n"), [["1 2", 3], ["4 5", 6]]),
        ("0.5 kg,u\n1.5 kg,v\n2.5 kg,v\n", (0, 1), [[0.5, "u"], [1.5, "v"], [2.5, "v"]]),
        ("a,b\nu,v\nw,v\n", ("a", "b"), [["u", "v"], ["w", "v"]]),
        ("tag,n\n#1a,1\n#2b,2\n", ("tag", "n"), [["#1a", 1], ["#2b", 2]]),
        ('a,n\n"one\ntwo, ""three""",1\nu,2\n', ("a", "n"), [['one\ntwo, "three"', 1], ["u", 2]]),
        ("at,n\nNA,NA\nEU,1\nAS,2\n", ("at", "n"), [["NA", -1], ["EU", 1], ["AS", 2]]),
        ("ok,at\nTRUE,01:30\nfalse,00:00:05\n", ("ok", "at"), [[1, 5400], [0, 5]]),
        ("term,n\n2020_1,1\n2020_2,2\n", ("term", "n"), [["2020_1", 1], ["2020_2", 2]]),
        ("MM,mm,a\"'); --\n1,2,3\n", ("MM", "mm", "a\"'); --"), [[1, 2, 3]]),
    ],
)
def test_small_tables(read, text, names, rows):
    sample = read(text)
    columns = [[-1 if cell != cell else cell for cell in sample.column(j)] for j in range(sample.width)]
    assert sample.names == names
    assert list(map(list, zip(*columns, strict=True))) == rows


def test_types_are_decided_on_every_row(read):
    start = "a,b,c\n" + "1,,u\n" * 50_000
    assert read(start + '2.5,7,"v, w"\n').cells()[-1].tolist() == [2.5, 7, "v, w"]
    with pytest.raises(InputError, match=r"'a' of table.csv .*'oops' in row 50000"):
        read(start + "oops,7,v\n")
    records = '{"a": 1}\n' * 50_000 + '{"a": "2.5", "b": 7}\n'
    assert read(records).values[-1].tolist() == [2.5, 7]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        (HEADER, "no rows"),
        (saved(FRAME[:0].to_parquet), "no rows"),
        (CLEAN + BODY * 100 + "fig,1\n" + BODY, "Line 507 .* 2 cells"),
        (CLEAN + BODY * 100 + "fig,1,2,3\n" + BODY, "Line 507 .* 4 cells"),
        (CLEAN + "fig,1", "Line 7 .* 2 cells"),
        (CLEAN + 'fig,1,"2\n' + BODY, "Line 7 .* quote"),
        ("a,b\n1,5,2,5\n2,5,3,5\n", "Line 2 .* 4 cells"),
        ("a,b\n1,5,2\n1,7,3\n1,2,3\n", "Line 2 .* 3 cells"),
        (f"{HEADER}\nfig,lost,lost\n{BODY}", "'lost' in row 0"),
        ('// by hand\n{"a": 1}\n', "Line 1 .* not a JSON record"),
        ("a:b\n1.5:2\n2.5:3\n3.5:4\n", "lines seem to hold several cells.*--separator"),
        ("a,b\nfig,1,5\nplum,2,5\nfig,3,5\nfig,4,5\n", "Line 2 .* 3 cells"),
        ("a,b\n" + "1,2\n" * 9 + "c,d,e\n" + "1,2,3\n" * 9, "two tables.*--header-line 11"),
        ("1,2\n" * 9 + "1,2,3\n" * 9, "Line 1 .* 2 cells"),
        ("# only\n# remarks\n", "only comments"),
        ("[1, 2]\n[3, 4]\n", "Cannot read"),
        (CLEAN + CLEAN, "'length' in row 5"),
        (CLEAN.replace("39.1", "oops"), "'oops' in row 0"),
        (CLEAN.replace("3800", "inf"), "infinite value in column 'mass', row 1"),
        ("a,a\n1,2\n", "more than one column named 'a'"),
        ("a;b\n1,234;1\n5,678;2\n", "'1,234', whose comma"),
        (",".join(["1"] * (MOST_COLUMNS + 1)), "limit"),
        (gzip.compress((CLEAN * 50).encode())[:-20], "Cannot read"),
        (saved(FRAME.to_parquet)[:-20], "Cannot read"),
        (SAME_TABLE["excel"][:-50], "Cannot read"),
        ('{"a": 1}\n{"a": \n', "Line 2 .* not a JSON record"),
        (saved(lambda stream: np.save(stream, np.array([{}]))), "Python objects"),
        (saved(lambda stream: np.savez(stream, a=[1, 2], b=[1])), "differ in length"),
    ],
    ids=lambda value: str(value)[-24:] if isinstance(value, str) else "bytes",
)
def test_a_bad_file_is_explained(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_no_file(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_file(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="Cannot read"):
        read_file(tmp_path)


def test_options_settle_what_is_ambiguous(read):
    assert read("a;b\n1,234;1\n", decimal=",").values[0, 0] == 1.234
    assert read("a;b\n1,234;1\n", decimal=".").values[0, 0] == 1234
    assert read("a;b\n1.234;1\n", decimal=",").values[0, 0] == 1234
    assert read("1,2\n3,4\n", header_line=1).names == ("1", "2")
    assert len(read("a,b\nu,v\n", header_line=0)) == 2
    assert read("a:b\n1:2\n", separator=":").values.tolist() == [[1, 2]]
    assert_same(read("a,b,c,d\n" * 300 + CLEAN, header_line=301), FRAME)


def test_a_sheet_must_be_chosen_among_several(read):
    with pd.ExcelWriter(stream := io.BytesIO()) as book:
        FRAME[["mass"]].to_excel(book, sheet_name="old", index=False)
        FRAME.to_excel(book, sheet_name="new", index=False)
    with pytest.raises(InputError, match=r"'old', 'new'.*--sheet"):
        read(stream.getvalue())
    assert_same(read(stream.getvalue(), sheet="new"), FRAME)


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y %H:%M",
        "%d %b %Y",
        "%B %d, %Y",
    ],
)
def test_dates(read, spelling):
    days = pd.Series(pd.to_datetime(["2024-01-02", None, "2024-01-31"]))
    text = pd.DataFrame({"day": days.dt.strftime(spelling), "n": 1}).to_csv(index=False)
    assert_same(read(text), {"day": days, "n": [1, 1, 1]})


def test_the_order_of_day_and_month_is_not_guessed(read):
    text = "day,n\n01/02/1970,1\n03/02/1970,2\n"
    assert read(text).kind(0) == "text"
    assert read(text, date_format="%d/%m/%Y").values[:, 0].tolist() == [31 * 86400, 33 * 86400]


@pytest.mark.parametrize("form", ["csv", "parquet", "npz"])
def test_marks_and_codes_for_missing_values(read, form):
    table = {
        "code": [10.0, 2.0, -9.0],
        "wind": np.float32([360, 99.9, -9]),
        "dna": ["na", "ac", "gt"],
        "n": [99.9] * 3,
    }
    frame = pd.DataFrame(table)
    content = {
        "csv": frame.to_csv(index=False),
        "parquet": saved(frame.to_parquet),
        "npz": saved(lambda stream: np.savez(stream, **table)),
    }[form]
    sample = read(
        content, categorical=("CODE",), angles=("wind",), sequences=("dna",), missing=("-9", "wind=99.9")
    )
    assert sample.kinds == {0: "category", 1: "angle", 2: "category"}
    assert sample.column(0).tolist() == ["10", "2", None]
    assert_array_equal(sample.values[:, [1, 3]].T, [[360, np.nan, np.nan], [99.9] * 3])
    assert sample.column(2).tolist() == table["dna"]


def test_a_word_can_be_a_code_for_missing(read):
    assert_same(read(CLEAN.replace("NA", "lost"), missing=("lost",)), FRAME)


def test_long_codes_stay_distinct_as_categories(read):
    assert len(read(f"id,n\n{2**60},1\n{2**60 + 1},2\n", categorical=("id",)).levels[0]) == 2


def test_a_mark_on_no_column_is_refused(read):
    with pytest.raises(InputError, match=r"no column 'wind'.*'kind', 'length', 'mass'"):
        read(CLEAN, angles=("wind",))


def test_near_spellings_of_a_category_are_noted(read):
    read(CLEAN.replace("fig", "Fig", 1))
    assert "'Fig', 'fig'" in read.notes[0]


def test_the_types_of_parquet(read):
    frame = pl.DataFrame(
        {
            "MM": pl.Series([1, None], dtype=pl.UInt8),
            "vector": [[1.0, 2.0], None],
            "mm": [True, False],
            "day": [datetime.date(1970, 1, 2), None],
            "at": pl.Series([3600 * 10**6, 0]).cast(pl.Datetime("us", "Asia/Tokyo")),
            "took": [datetime.time(0, 1), None],
            "zip": ["01234", "98765"],
        }
    )
    sample = read(saved(frame.write_parquet))
    assert sample.names == ("MM", "vector[0]", "vector[1]", "mm", "day", "at", "took", "zip")
    assert sample.cells()[0].tolist() == [1, 1, 2, 1, 86400, 3600, 60, "01234"]
    assert np.isnan(sample.values[1]).tolist() == [True, True, True, False, True, False, True, False]


def test_an_array_keeps_its_precision_in_mind(read):
    sample = read(saved(lambda stream: np.save(stream, np.float32([[1, 2], [3, 4]]))))
    assert sample.values.tolist() == [[1, 2], [3, 4]]
    assert sample.resolution == np.finfo(np.float32).eps


@pytest.mark.parametrize(
    ("file", "how"),
    [
        ("penguins.csv", {}),
        ("penguins_raw.csv", {"parse_dates": ["Date Egg"]}),
        ("winequality-red.csv", {"sep": ";"}),
        ("winequality-white.csv", {"sep": ";"}),
        ("day.csv", {"parse_dates": ["dteday"]}),
        ("hour.csv", {"parse_dates": ["dteday"]}),
        ("DIA_trainingset_RDKit_descriptors.csv", {}),
        ("promoters.data", {"header": None, "converters": {2: str.strip}}),
        ("46002c2016.txt", {"sep": r"\s+", "skiprows": [1]}),
    ],
)
def test_real_files_agree_with_pandas(file, how):
    frame = pd.read_csv(data_file(file), **how)
    assert_same(read_file(data_file(file)), frame.rename(columns={"#YY": "YY"}))


def test_real_graphs():
    sample = read_file(data_file("dia_graphs.jsonl"))
    records = [json.loads(line) for line in data_file("dia_graphs.jsonl").read_text().splitlines()]
    assert (
        json.loads(json.dumps([dict(zip(sample.names, row, strict=True)) for row in sample.cells()]))
        == records
    )


def test_a_time_keeps_its_offset(read):
    text = "at,n\n1970-01-01T02:00:00+01:00,1\n1970-01-01 02:00:00,2\n"
    assert read(text).values[:, 0].tolist() == [3600, 7200]


@needs_shared
@pytest.mark.parametrize("path", sorted(FOLDER.glob("files/*")), ids=lambda path: path.name)
def test_awkward_files_hold_the_clean_table(path):
    if path.name == "prose-and-remarks.txt":
        first = next(k for k, line in enumerate(path.read_text().splitlines(), 1) if "Unchecked" in line)
        with pytest.raises(InputError, match=f"Line {first} "):
            read_file(path)
        return
    sample, clean = read_file(path), read_file(FOLDER / "files" / "clean.csv")
    numbers = sample.drop(sample.names[j] for j in sample.levels)
    assert numbers.names == ((0, 1, 2) if path.name == "blanks-then-tab.txt" else clean.names)
    assert_array_equal(numbers.values, clean.values)


def test_the_cells_of_a_workbook(read):
    book = openpyxl.Workbook()
    for row in (["took", "a", "b"], *([datetime.timedelta(hours=h), 1.234, "2,5"] for h in (2, 26, 50, 3))):
        book.active.append(row)
    for options in ({}, {"decimal": ","}):
        assert read(saved(book.save), **options).values[1].tolist() == [26 * 3600, 1.234, 2.5]
    book.active["B3"] = "#DIV/0!"
    with pytest.raises(InputError, match="'#DIV/0!' in row 1"):
        read(saved(book.save))


@pytest.mark.parametrize("options", [{}, {"date_format": "%d-%m-%y"}])
def test_text_in_json_is_read_as_in_csv(read, options):
    frame = pd.DataFrame({"day": ["02-01-24", "03-01-24"], "code": ["1001-1-1", "1002-1-1"], "n": [1, 2]})
    sample = read(frame.to_json(orient="records", lines=True), **options)
    assert sample.kinds == {0: "date" if options else "text", 1: "text"}
    assert_same(sample, read(frame.to_csv(index=False), **options))


def test_wide_decimals_and_coded_integers_in_parquet(read):
    wide = pa.array([decimal.Decimal("1.25")], pa.decimal256(50, 10))
    sample = read(saved(lambda to: pq.write_table(pa.table({"a": wide, "b": pd.Categorical([7])}), to)))
    assert (sample.cells().tolist(), sample.kinds) == ([[1.25, 7]], {1: "category"})


def test_versions_are_told_by_their_name(read):
    assert read("app_version,a\n1.1,1.1\n1.10,1.10\n").cells().tolist() == [["1.1", 1.1], ["1.10", 1.1]]


def test_many_dates_are_read_as_few_are(read):
    rows = "2024-01-31T10:00:00.25+02:00,1\n2024-02-01 07:30,2\n2024-02-02,3\nNA,4\n"
    assert_array_equal(read("at,n\n" + rows * 6000).values[-4:], read("at,n\n" + rows).values)


def test_a_long_cell_leaves_the_limit_of_csv_alone(read):
    before = csv.field_size_limit()
    assert len(read(f"a,n\n{'u' * (before + 1)},1\nv,2\n").column(0)[0]) == before + 1
    assert csv.field_size_limit() == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_in_a_query_is_a_keyboard_interrupt(read, monkeypatch):
    def long_query(source, *_):
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
        source.connection.execute("SELECT sum(sin(range)) FROM range(30_000_000)").fetchall()

    monkeypatch.setattr("meanmap.data.files.reader.plan_query", long_query)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background ignores it
    try:
        with pytest.raises(KeyboardInterrupt):
            read(CLEAN)
    finally:
        signal.signal(signal.SIGINT, before)
