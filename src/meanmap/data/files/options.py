"""What the user can say about a file. Messages about files name the command's options."""

from collections.abc import Collection, Container, Iterable
from dataclasses import dataclass

from meanmap.data.columns import Hints, Mark
from meanmap.data.numerals import DecimalMark
from meanmap.data.sample import Name
from meanmap.data.spellings import folded, matching_name
from meanmap.errors import InputError

MOST_COLUMNS = 25_000


@dataclass(frozen=True)
class FileOptions:
    """How to read a file, where it cannot say so itself. A column that the file lacks is passed over."""

    encoding: str | None = None
    separator: str | None = None
    """One character. A space stands for any run of blanks."""
    decimal: DecimalMark | None = None
    header_line: int | None = None
    """The line with the names of the columns, counted from 1, or 0 if there is none."""
    sheet: str | None = None
    date_format: str | None = None
    missing: tuple[str, ...] = ()
    """Codes for a missing value: "-999" in every column, or "speed=99" in one."""
    categorical: tuple[str, ...] = ()
    angles: tuple[str, ...] = ()
    sequences: tuple[str, ...] = ()
    labels: Container[Name] = ()
    """Columns that sort rows into sets, and so may hold words beside numbers."""
    layer: str | None = None
    annotations: tuple[str, ...] = ()
    """Further columns that are wanted, which an AnnData has in its `obs`."""

    def hints(
        self, label: str, names: Collection[Name], *, typed: bool = True, decimal: DecimalMark | None = None
    ) -> dict[Name, Hints]:
        """How to read each of these columns, in a file that shows this `decimal` mark."""
        marks, codes = self._marks(names), self._missing_codes(names)
        return {
            name: Hints(
                label,
                name,
                typed,
                True,
                marks.get(name),
                codes[name],
                self.decimal or decimal,
                self.date_format,
                name in self.labels,
            )
            for name in names
        }

    def _marks(self, names: Collection[Name]) -> dict[Name, Mark]:
        asked: dict[Mark, tuple[str, ...]] = {
            "category": self.categorical,
            "angle": self.angles,
            "sequence": self.sequences,
        }
        marks: dict[Name, Mark] = {}
        for mark, texts in asked.items():
            for name in present(texts, names):
                if marks.setdefault(name, mark) != mark:
                    raise InputError(
                        f"Column {name!r} is marked as {marks[name]} and as {mark}. Mark it once."
                    )
        return marks

    def _missing_codes(self, names: Collection[Name]) -> dict[Name, list[str]]:
        codes: dict[Name, list[str]] = {name: [] for name in names}
        for entry in self.missing:
            column, _, code = entry.rpartition("=")
            for name in present([column], names) if column else names:
                codes[name].append(code.strip())
        return codes

    def columns(self) -> list[str]:
        """Every column that these options speak of."""
        coded = [entry.rpartition("=")[0] for entry in self.missing]
        return [*self.categorical, *self.angles, *self.sequences, *filter(None, coded)]


def present(texts: Iterable[str], names: Collection[Name]) -> list[Name]:
    """Those of `names` that the user's `texts` stand for."""
    return [name for text in listed(texts, names) if (name := matching_name(text, names)) is not None]


def listed(texts: Iterable[str], names: Collection[Name]) -> list[str]:
    """The items of lists such as "a,b". A comma within one of `names` parts nothing."""
    known = {folded(name) for name in names if "," in str(name)}
    items = []
    for text in texts:
        parts = text.split(",")
        while parts:
            runs = range(len(parts), 1, -1) if known else ()
            count = next((run for run in runs if folded(",".join(parts[:run])) in known), 1)
            items.append(",".join(parts[:count]).strip())
            del parts[:count]
    return [item for item in items if item]


def check_width(width: int, label: str) -> None:
    if width > MOST_COLUMNS:
        raise InputError(
            f"{label} has {width:,} columns, and the limit for a table is {MOST_COLUMNS:,}. If each line is a"
            " variable, transpose it. Otherwise save it as a .npy array."
        )
