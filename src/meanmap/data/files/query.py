"""The query that fetches a file's columns with their types, and the sample that its rows make."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias

from numpy.typing import NDArray

from meanmap.data.cells import read_categories, read_cells
from meanmap.data.columns import Column, Hints, from_columns
from meanmap.data.dates import looks_like_dates, read_dates
from meanmap.data.files.options import FileOptions
from meanmap.data.files.source import Source
from meanmap.data.numerals import is_number
from meanmap.data.quantities import glance
from meanmap.data.sample import Name, Sample
from meanmap.data.spellings import NO_NUMBER, is_blank
from meanmap.data.text import VERSION_NAME
from meanmap.errors import InputError, listing

Reading: TypeAlias = Literal["value", "text", "category", "nested"]

_NUMERIC = re.compile(r"BOOLEAN|U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DOUBLE|DECIMAL.*")
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_MANY_DATES = 20_000
"""Below this, another pass over the file costs more than DuckDB's cast of dates saves."""
_NUMERAL = re.compile(r"(?<![\w.])\d+(\.\d+)?(?![\w.])")


class Field(NamedTuple):
    sql: str
    reading: Reading
    hints: Hints

    def read(self, cells: NDArray[Any]) -> Iterator[tuple[Name, Column]]:
        if self.reading == "category":
            return iter([(self.hints.name, read_categories(cells.tolist(), self.hints))])
        return read_cells(cells, self.hints, records=True)


@dataclass(frozen=True)
class Query:
    """A SELECT of one column for each field, in the file's order of rows."""

    source: Source
    fields: Sequence[Field]

    @property
    def sql(self) -> str:
        selected = ", ".join(f"{field.sql} AS v{k}" for k, field in enumerate(self.fields))
        return f"SELECT {selected} FROM {self.source.scan}"

    def fetch(self, sql: str | None = None) -> list[NDArray[Any]]:
        answer = self.source.connection.execute(sql or self.sql, self.source.parameters)
        return list(answer.fetchnumpy().values())

    def sample(self, fetched: Iterable[NDArray[Any]]) -> Sample:
        columns = (
            each for field, cells in zip(self.fields, fetched, strict=True) for each in field.read(cells)
        )
        return from_columns(columns, self.source.label)


def plan_query(source: Source, names: Sequence[Name], options: FileOptions) -> Query:
    """The query for the columns called `names`."""
    position = {name: j for j, name in enumerate(source.names)}
    hints = options.hints(source.label, names, typed=source.typed, decimal=source.decimal)
    fields = [_field(source, position[name], hints[name]) for name in names]
    if source.count >= _MANY_DATES and not options.date_format:
        texts = {k: each for k, each in enumerate(fields) if each.reading == "text" and not each.hints.mark}
        for k, sql in _iso_dates(source, texts).items():
            fields[k] = Field(sql, "value", fields[k].hints)
    return Query(source, fields)


def _field(source: Source, j: int, hints: Hints) -> Field:
    stored = source.types[j]
    if stored == "JSON":  # Its rows differ in type, so text was no choice.
        return Field(f"(c{j} ->> '$')", "text", replace(hints, typed=False))
    text = Field(f"c{j}::VARCHAR", "text", hints)
    if hints.mark in ("category", "sequence") or (not source.typed and VERSION_NAME.search(str(hints.name))):
        return text
    if j in source.casts:
        return Field(source.casts[j], "value", hints)
    if j in source.categories and not hints.mark and not hints.missing:
        return Field(f"c{j}", "category", hints)
    if stored.endswith("]") or stored.startswith(("STRUCT", "MAP", "BLOB")):
        return Field(f"c{j}", "nested", hints)
    if stored == "FLOAT" or _NUMERIC.fullmatch(stored):
        return Field(f"c{j}" if stored == "FLOAT" else f"c{j}::DOUBLE", "value", hints)
    if stored.startswith(("DATE", "TIMESTAMP")):
        return Field(f"make_timestamp(epoch_us(c{j}))", "value", hints)
    return Field(f"epoch(c{j})", "value", hints) if stored.startswith(("TIME", "INTERVAL")) else text


def _iso_dates(source: Source, texts: Mapping[int, Field]) -> dict[int, str]:
    """A cast for each column that begins with dates in ISO's spelling, if it reads them to the end."""
    if not texts:
        return {}
    head = source.ask(f"SELECT {', '.join(each.sql for each in texts.values())} FROM {source.scan} LIMIT 100")
    casts = {}
    for (k, field), cells in zip(texts.items(), zip(*head, strict=True), strict=True):
        seen = [cell.strip() for cell in cells if cell and not is_blank(cell)]
        if seen and not field.hints.missing and all(map(_ISO_DAY.match, seen)) and read_dates(seen):
            # The connection's zone is UTC, so a time that names none is taken as it stands.
            cast = f"try_cast(trim({field.sql}) AS TIMESTAMPTZ)"
            unread = f"{cast} IS NULL AND NOT list_contains($blanks, lower(trim({field.sql})))"
            if not source.ask(
                f"SELECT 1 FROM {source.scan} WHERE {unread} LIMIT 1", blanks=sorted(NO_NUMBER)
            ):
                casts[k] = f"make_timestamp(epoch_us({cast}))"
    return casts


def with_doubts(sample: Sample, source: Source, options: FileOptions) -> Sample:
    """With notes on categories that may not have been meant as they were read."""
    texts = {j: levels for j, levels in sample.levels.items() if sample.kind(j) == "text"}
    texts = {j: levels for j, levels in texts.items() if len(levels) and isinstance(levels[0], str)}
    if texts and len(source.names) == 1 and not source.typed and options.separator is None:
        _check_split(glance(texts[0].tolist()), source.label)
    notes = [
        f"Column {sample.names[j]!r} of {source.label} {doubt}"
        for j, levels in texts.items()
        if len(levels) <= 1000 and (doubt := _doubt(levels.tolist()))
    ]
    return replace(sample, notes=(*sample.notes, *notes))


def _check_split(lines: Sequence[str], label: str) -> None:
    """Whole lines would pass for categories that never recur, in which no test finds anything."""
    numbers = [len(_NUMERAL.findall(line)) + bool(re.search(r"[,;|\t]", line)) for line in lines]
    unsplit = [line for line, count in zip(lines, numbers, strict=True) if count > 1]
    if len(unsplit) > len(lines) / 2 and not looks_like_dates(lines):
        raise InputError(
            f"{label} has one column of text, whose lines seem to hold several cells: {unsplit[0]!r:.40}."
            " Name what parts them with --separator, or the line of names with --header-line. If each line is"
            " one label, use --categorical."
        )


def _doubt(levels: Sequence[str]) -> str | None:
    words = [level for level in levels if not is_number(level) and not is_blank(level)]
    if words and len(words) < len(levels) / 2:
        return f"was read as categories, since it holds {listing(words, 3)}. See --missing."
    keys = [unicodedata.normalize("NFKC", word).casefold().rstrip(".") for word in words]
    counts = Counter(keys)
    alike = sorted((word for word, key in zip(words, keys, strict=True) if counts[key] > 1), key=str.casefold)
    return (
        f"has categories that are nearly the same, and were kept apart: {listing(alike, 4)}."
        if alike
        else None
    )
