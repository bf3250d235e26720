"""Every option of the command, declared once."""

from typing import Annotated, Any, Literal

import typer

KernelName = Literal[
    "auto", "gaussian", "laplace", "matern", "inverse-multiquadric", "energy", "linear", "polynomial", "delta"
]


def _panel(title: str) -> Any:
    def option(flag: str, text: str, metavar: str | None = None, **more: Any) -> Any:
        return typer.Option(flag, help=text, metavar=metavar, rich_help_panel=title, **more)

    return option


question_option, _columns, _rows, _test, _file, _output = map(
    _panel, ["Question", "Columns", "Rows", "Test", "Reading files", "Output"]
)
Names = list[str] | None

File = Annotated[str, typer.Argument(help="A table, or - for standard input.", metavar="FILE")]
Files = Annotated[
    list[str], typer.Argument(help="Tables, or one with --by. - is standard input.", metavar="FILE...")
]
Reference = Annotated[str, typer.Argument(help="The table to hold new ones against.", metavar="REFERENCE")]

By = Annotated[str | None, question_option("--by", "Compare the rows of one file by this column.", "COLUMN")]
Levels = Annotated[Names, question_option("--levels", "Only these values of --by.", "A,B")]
Control = Annotated[
    str | None, question_option("--control", "Hold each other value of --by against this.", "LEVEL")
]
X = Annotated[list[str], question_option("--x", "The columns of one variable.", "COLS")]
Y = Annotated[list[str], question_option("--y", "The columns of the other.", "COLS")]
Z = Annotated[
    Names, question_option("--z", "A further variable, for joint independence. Repeat it for more.", "COLS")
]
Given = Annotated[
    Names, question_option("--given", "Ask whether they depend once these are held fixed.", "COLS")
]
Target = Annotated[str, question_option("--target", "The column to hold every other against.", "COLUMN")]
Fdr = Annotated[float, question_option("--fdr", "The share of discoveries that may be false.")]

Columns = Annotated[list[str], _columns("--columns", "Use exactly these, even a counter or a date.", "COLS")]
Exclude = Annotated[list[str], _columns("--exclude", "Leave these out.", "COLS")]
Categorical = Annotated[list[str], _columns("--categorical", "These hold labels, even if numbers.", "COLS")]
Angle = Annotated[list[str], _columns("--angle", "These hold degrees, so that 360 equals 0.", "COLS")]
Sequence = Annotated[
    list[str], _columns("--sequence", "These hold strings to compare by substrings.", "COLS")
]
Missing = Annotated[
    list[str], _columns("--missing", "Codes for a missing value: -999, or speed=99.", "CODES")
]

Kernel = Annotated[KernelName, _test("--kernel", "auto scales the columns. The others see them as given.")]
Bandwidth = Annotated[float | None, _test("--bandwidth", "In the data's units. Alone, it means a Gaussian.")]
Method = Annotated[Literal["permutation", "pearson", "gamma", "spectral"], _test("--method", "The null.")]
Resamples = Annotated[int, _test("--resamples", "Draws from the null.")]
Approximation = Annotated[
    Literal["auto", "none", "nystrom", "fourier"],
    _test("--approximation", "Features that stand for the kernel."),
]
Rank = Annotated[int | None, _test("--rank", "The number of those features.")]
Rows = Annotated[
    Literal["auto", "independent", "series"], _rows("--rows", "How the rows relate to each other.")
]
Groups = Annotated[str | None, _rows("--groups", "Rows with one value here move together.", "COLUMN")]
Strata = Annotated[
    str | None, _rows("--strata", "Rows move only among those with their value here.", "COLUMN")
]
Time = Annotated[str | None, _rows("--time", "The order of the rows.", "COLUMN")]
Weights = Annotated[str | None, _rows("--weights", "How much each row counts.", "COLUMN")]
Alpha = Annotated[float, _test("--alpha", "The level of the verdict.")]
NanPolicy = Annotated[Literal["auto", "raise", "omit"], _test("--nan-policy", "What a missing value does.")]
Workers = Annotated[int, _test("--workers", "Threads. -1 is one for each core.")]
Scheduler = Annotated[
    str | None, _test("--scheduler", "Compute on the Dask cluster at this address.", "ADDRESS")
]
Seed = Annotated[int, _test("--seed", "The same seed gives the same result.")]

Encoding = Annotated[str | None, _file("--encoding", "If not UTF-8: cp1252, utf-16, ...", "NAME")]
Separator = Annotated[str | None, _file("--separator", "One character, tab or space.", "CHARACTER")]
Decimal = Annotated[Literal[".", ","] | None, _file("--decimal", "The decimal mark.", "MARK")]
HeaderLine = Annotated[
    int | None, _file("--header-line", "The line of names, from 1. 0 if none.", "N", min=0)
]
Sheet = Annotated[str | None, _file("--sheet", "The sheet of a workbook.", "NAME")]
DateFormat = Annotated[str | None, _file("--date-format", "Such as %d/%m/%Y.", "FORMAT")]
Layer = Annotated[str | None, _file("--layer", "In place of X, a layer or obsm of an .h5ad file.", "NAME")]

Labels = Annotated[list[str], _output("--labels", "What the output calls the samples.", "A,B")]
Json = Annotated[bool, _output("--json", "Print the result as JSON.")]
Report = Annotated[str | None, _output("--report", "Also write a page with plots.", "FILE.html")]
