"""The options that several subcommands share, and their translation for the library."""

import inspect
from collections.abc import Callable
from dataclasses import MISSING, dataclass, field, fields
from functools import wraps
from typing import TYPE_CHECKING, Any

from meanmap.cli import options as o
from meanmap.errors import InputError

if TYPE_CHECKING:
    from meanmap.data.files.options import FileOptions

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}

CHOOSING = ("columns", "exclude")
_MARKS = ("categorical", "angle", "missing")
READING = (*_MARKS, "encoding", "separator", "decimal", "header_line", "sheet", "date_format", "layer")
ROWS = ("rows", "time", "groups", "strata")
TESTING = ("sequence", "kernel", "bandwidth", "method", "resamples", "approximation", "rank", "nan_policy")
RUNNING = ("workers", "seed")
OUTPUT = ("json", "report")


@dataclass(frozen=True)
class Request:
    """Lists of names are still as they were typed."""

    by: o.By = None
    columns: o.Columns = field(default_factory=list)
    exclude: o.Exclude = field(default_factory=list)
    categorical: o.Categorical = field(default_factory=list)
    angle: o.Angle = field(default_factory=list)
    sequence: o.Sequence = field(default_factory=list)
    missing: o.Missing = field(default_factory=list)
    rows: o.Rows = "auto"
    time: o.Time = None
    groups: o.Groups = None
    strata: o.Strata = None
    weights: o.Weights = None
    alpha: o.Alpha = 0.05
    kernel: o.Kernel = "auto"
    bandwidth: o.Bandwidth = None
    method: o.Method = "permutation"
    resamples: o.Resamples = 1999
    approximation: o.Approximation = "auto"
    rank: o.Rank = None
    nan_policy: o.NanPolicy = "auto"
    workers: o.Workers = -1
    scheduler: o.Scheduler = None
    seed: o.Seed = 0
    encoding: o.Encoding = None
    separator: o.Separator = None
    decimal: o.Decimal = None
    header_line: o.HeaderLine = None
    sheet: o.Sheet = None
    date_format: o.DateFormat = None
    layer: o.Layer = None
    labels: o.Labels = field(default_factory=list)
    json: o.Json = False
    report: o.Report = None

    def file_options(self) -> "FileOptions":
        from meanmap.data.files.options import FileOptions

        separator = _SEPARATORS.get(self.separator or "", self.separator)
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise InputError(f"--separator must be one character, tab or space, not {separator!r}.")
        codes = (
            self.missing
            if self.decimal == ","
            else [code for each in self.missing for code in each.split(",")]
        )
        sets = [name for name in (self.by, self.groups, self.strata) if name is not None]
        return FileOptions(
            self.encoding,
            separator,
            self.decimal,
            self.header_line,
            self.sheet,
            self.date_format,
            missing=tuple(codes),
            categorical=(*self.categorical, *sets),
            angles=tuple(self.angle),
            sequences=tuple(self.sequence),
            layer=self.layer,
        )

    def run_options(self) -> dict[str, Any]:
        """The keywords that every function takes."""
        return {"workers": self.workers, "rng": self.seed}

    def wording(self) -> dict[str, Any]:
        """The keywords that shape a test's verdict."""
        labels = [label.strip() for each in self.labels for label in each.split(",")]
        return {"alpha": self.alpha, **({"labels": labels} if labels else {})}

    def test_options(self) -> dict[str, Any]:
        """The keywords of a test, apart from those that need the data."""
        return self.run_options() | {
            "method": self.method,
            "n_resamples": self.resamples,
            "approximation": None if self.approximation == "none" else self.approximation,
            "rank": self.rank,
            "rows": self.rows,
            "nan_policy": self.nan_policy,
        }


def takes(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a subcommand these options of `Request`. It receives them as one keyword, `request`.

    Typer reads options from a signature alone, and has no other way to share them.
    """
    shared = [
        inspect.Parameter(
            each.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None if each.default is MISSING else each.default,
            annotation=each.type,
        )
        for each in fields(Request)
        if each.name in names
    ]

    def with_options(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def call(**values: Any) -> None:
            given = {name: value for name in names if (value := values.pop(name)) is not None}
            command(**values, request=Request(**given))

        own = [each for each in inspect.signature(command).parameters.values() if each.name != "request"]
        call.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        call.__annotations__ = {each.name: each.annotation for each in (*own, *shared)}
        return call

    return with_options
