"""Files become samples: CSV and its kin, Parquet, JSON Lines, Excel and NumPy, compressed or not.

A file is opened as a `Source`, whose columns a `Query` fetches with their types.
"""

import lzma
import os
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

import duckdb

from meanmap.data.columns import check_finite
from meanmap.data.files.arrays import load_annotated, load_arrays, marked
from meanmap.data.files.delimited import open_delimited, open_sheet
from meanmap.data.files.formats import STANDARD_INPUT, format_of, plain_file
from meanmap.data.files.options import FileOptions, listed, present
from meanmap.data.files.query import plan_query, with_doubts
from meanmap.data.files.source import Source, connect, open_json, open_parquet
from meanmap.data.files.stream import streamed
from meanmap.data.roles import is_saved_index
from meanmap.data.sample import Name, Sample
from meanmap.data.spellings import respelled
from meanmap.errors import InputError, listing

Opened: TypeAlias = Source | Sample
"""A table that has yet to be fetched, or the arrays of a NumPy or AnnData file."""


def read_file(path: str | os.PathLike[str], options: FileOptions | None = None) -> Sample:
    """The whole table in a file, or on standard input if `path` is "-"."""
    options = options or FileOptions()
    with open_files([os.fspath(path)], options) as (opened, notes):
        sample = read_columns(opened[0], opened[0].names, options)
    return replace(sample, notes=(*notes, *sample.notes))


@contextmanager
def open_files(paths: Sequence[str], options: FileOptions) -> Iterator[tuple[list[Opened], list[str]]]:
    """The tables in files that will be compared, under the same names, and notes on how they were found."""
    if paths.count(STANDARD_INPUT) > 1:
        raise InputError("Standard input (-) can stand for only one of the files.")
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="meanmap-")))
        connection = stack.enter_context(connect(scratch))
        stack.callback(connection.interrupt)  # or closing would wait for a query that Ctrl-C cut short
        opened: list[Opened] = []
        for number, (path, label) in enumerate(zip(paths, _labels(paths), strict=True)):
            (folder := scratch / str(number)).mkdir()
            with _explained("standard input" if path == STANDARD_INPUT else path):
                opened.append(_open(connection, plain_file(path, folder), label, options, folder / "table"))
        notes = [note for each in opened if isinstance(each, Source) for note in each.notes]
        opened = _under_one_header(opened, notes)
        find_columns(options.columns(), opened)
        yield opened, notes


def _open(
    connection: duckdb.DuckDBPyConnection, file: Path, label: str, options: FileOptions, copy: Path
) -> Opened:
    kind = format_of(file, label, options.encoding)
    if options.layer is not None and kind != "anndata":
        raise InputError(f"--layer chooses a matrix of an .h5ad file, but {label} is not one.")
    match kind:
        case "numpy":
            return load_arrays(file, label)
        case "anndata":
            return load_annotated(file, label, options)
        case "parquet":
            return open_parquet(connection, file, label)
        case "json":
            return open_json(connection, file, label, options.encoding, copy)
        case "workbook":
            return open_sheet(connection, file, label, options, copy)
    return open_delimited(connection, file, label, options, copy)


def read_columns(opened: Opened, names: Sequence[Name], options: FileOptions) -> Sample:
    """Fetch the columns called `names`. The others may hold anything."""
    names = [name for name in names if not _is_padding(opened, name)]
    if not names:
        raise InputError(f"No column of {opened.label} is left to test.")
    if isinstance(opened, Sample):
        return check_finite(marked(opened, names, options))
    if not opened.count:
        raise InputError(f"{opened.label} has no rows.")
    counts = Counter(opened.names)
    if twice := {name for name in names if counts[name] > 1}:
        raise InputError(
            f"{opened.label} has more than one column named {listing(twice)}. Rename them, or use"
            " --header-line if the names are on another line."
        )
    with _explained(opened.label):
        query = plan_query(opened, names, options)
        sample = streamed(query) or query.sample(query.fetch())
    return with_doubts(check_finite(sample), opened, options)


def find_columns(texts: Collection[str], opened: Sequence[Opened]) -> list[Name]:
    """The names that the user's `texts` stand for. Each must be in one of the tables at least."""
    names = list(dict.fromkeys(name for each in opened for name in each.names))
    found: list[Name] = []
    for text in listed(texts, names):
        if not (matches := present([text], names) or parts_of(text, names)):
            labels = " and ".join(each.label for each in opened)
            raise InputError(f"There is no column {text!r} in {labels}. There is {listing(names, 20)}.")
        found += matches
    return list(dict.fromkeys(found))


def parts_of(vector: Name, names: Sequence[Name]) -> list[Name]:
    """The columns over which a vector was spread."""
    return [name for name in names if str(name).startswith(f"{vector}[")]


def lone_indexes(opened: Sequence[Opened]) -> list[Name]:
    """Saved indexes that only some of the tables have, which is no difference in their data."""
    counts = Counter(name for each in opened for name in each.names)
    return [name for name, count in counts.items() if count < len(opened) and is_saved_index(name)]


def _is_padding(opened: Opened, name: Name) -> bool:
    """Whether a column has neither a name nor a value, as a separator at the end of each line leaves."""
    unnamed = str(name).startswith("Unnamed: ")
    return unnamed and isinstance(opened, Source) and opened.names.index(name) in opened.empty


def _labels(paths: Sequence[str]) -> list[str]:
    short = ["standard input" if path == STANDARD_INPUT else Path(path).name or path for path in paths]
    if len(set(short)) == len(short):
        return short
    return (
        list(paths)
        if len(set(paths)) == len(paths)
        else [f"{name} ({i + 1})" for i, name in enumerate(short)]
    )


def _under_one_header(opened: list[Opened], notes: list[str]) -> list[Opened]:
    """A table without names takes those of an equally wide one."""
    model = next((each for each in opened if isinstance(each.names[0], str)), opened[0])
    own = tuple(name for name in model.names if not _is_padding(model, name))
    matched: list[Opened] = []
    for each in opened:
        names = respelled(each.names, model.names)
        if isinstance(names[0], int) and isinstance(model.names[0], str) and len(names) == len(own):
            notes.append(f"The columns of {each.label} were matched by position with those of {model.label}.")
            names = own
        matched.append(replace(each, names=names))
    return matched


def _gist(lines: list[str]) -> str:
    return next((line for line in lines if line.startswith("Maximum line size")), lines[0])


@contextmanager
def _explained(label: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        reason = getattr(error, "strerror", None) or str(error)
        raise InputError(f"Cannot read {label}: {reason[:1].lower()}{reason[1:].rstrip('.')}.") from None
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # DuckDB's way to pass Ctrl-C on
            raise KeyboardInterrupt from None
        raise
    except duckdb.Error as error:
        reason = re.sub(r'^[\w ]+ Error: | in file ".*?"', "", _gist(str(error).splitlines()))
        raise InputError(f"Cannot read {label}. {reason.rstrip('. ')}.") from None
