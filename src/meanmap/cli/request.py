"""What a command was asked, and its translation for the library."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

from meanmap.data.files.options import FileOptions
from meanmap.errors import InputError

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class Request:
    """The options that several commands share. Lists of names are still as they were typed."""

    columns: Sequence[str] = ()
    exclude: Sequence[str] = ()
    categorical: Sequence[str] = ()
    angle: Sequence[str] = ()
    sequence: Sequence[str] = ()
    missing: Sequence[str] = ()
    kernel: str = "auto"
    bandwidth: float | None = None
    method: str = "permutation"
    resamples: int = 1999
    approximation: str = "auto"
    rank: int | None = None
    rows: str = "auto"
    by: str | None = None
    groups: str | None = None
    strata: str | None = None
    nan_policy: str = "auto"
    workers: int = -1
    scheduler: str | None = None
    seed: int = 0
    encoding: str | None = None
    separator: str | None = None
    decimal: Any = None
    header_line: int | None = None
    sheet: str | None = None
    date_format: str | None = None
    json: bool = False
    report: str | None = None

    @classmethod
    def of(cls, parameters: Mapping[str, Any]) -> Self:
        given = (each.name for each in fields(cls) if parameters.get(each.name) is not None)
        return cls(**{name: parameters[name] for name in given})

    @property
    def labels(self) -> list[str]:
        """The columns that sort rows into sets."""
        return [name for name in (self.by, self.groups, self.strata) if name is not None]

    def file_options(self) -> FileOptions:
        separator = _SEPARATORS.get(self.separator or "", self.separator)
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise InputError(f"--separator must be one character, tab or space, not {separator!r}.")
        codes = (
            self.missing
            if self.decimal == ","
            else [code for each in self.missing for code in each.split(",")]
        )
        return FileOptions(
            self.encoding,
            separator,
            self.decimal,
            self.header_line,
            self.sheet,
            self.date_format,
            missing=tuple(codes),
            categorical=(*self.categorical, *self.labels),
            angles=tuple(self.angle),
            sequences=tuple(self.sequence),
        )

    def run_options(self) -> dict[str, Any]:
        """The keywords that every function takes."""
        return {"workers": self.workers, "rng": self.seed}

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
