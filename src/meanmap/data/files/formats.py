"""A path, a pipe or a compressed file becomes a plain file whose format is known."""

import bz2
import codecs
import gzip
import lzma
import re
import shutil
import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, TextIO, TypeAlias

from meanmap.errors import InputError

Format: TypeAlias = Literal["text", "json", "parquet", "numpy", "workbook", "anndata"]
STANDARD_INPUT = "-"

# A comment above the records makes it bad JSON, not a table of text.
_RECORD = re.compile(r'((//|#|```).*\n)*\s*(\[?\s*\{\s*["}]|\[\s*(\[|[-\d.]+,))')
_COMPRESSED: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_SIGNATURES: dict[bytes, Format] = {
    b"PAR1": "parquet",
    b"\x89HDF": "anndata",
    b"\x93NUMPY": "numpy",
    b"\xd0\xcf\x11\xe0": "workbook",
}


def plain_file(path: str, folder: Path) -> Path:
    """A file that can be read many times: `path` itself, or else a copy in `folder`."""
    file = Path(path)
    if path == STANDARD_INPUT:
        file = _copy(sys.stdin.buffer, folder / "input")
    elif not file.is_file():
        with file.open("rb") as pipe:
            file = _copy(pipe, folder / "input")
    for signature, unpack in _COMPRESSED.items():
        if _start(file).startswith(signature):
            with unpack(file) as stream:
                return _copy(stream, folder / "unpacked")
    return file


def _copy(stream: Any, target: Path) -> Path:
    with target.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    return target


def _start(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(16)


def format_of(file: Path, label: str, encoding: str | None) -> Format:
    """Judged by content, since standard input has no name and other names may mislead."""
    start = _start(file)
    for signature, known in _SIGNATURES.items():
        if start.startswith(signature) and not start.startswith((b"PAR1,", b"PAR1;", b"PAR1\t")):
            return known
    if start.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(file) as archive:
            members = archive.namelist()
        if all(member.endswith(".npy") for member in members):
            return "numpy"
        if "[Content_Types].xml" not in members and "mimetype" not in members:
            raise InputError(f"{label} is a zip archive. Unpack it, and name the table inside.")
        return "workbook"
    with open_text(file, label, encoding) as stream:
        text = stream.read(4096)
    if "\0" in text[:16]:
        raise _not_text(label, encoding)
    return "json" if _RECORD.match(text) else "text"


def is_utf8(encoding: str | None) -> bool:
    return encoding is None or codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")


@contextmanager
def open_text(file: Path, label: str, encoding: str | None) -> Iterator[TextIO]:
    try:
        stream = file.open(encoding="utf-8-sig" if is_utf8(encoding) else encoding)
    except LookupError:
        raise InputError(f"--encoding {encoding!r} is unknown. Try cp1252, latin-1 or utf-16.") from None
    try:
        with stream:
            yield stream
    except UnicodeError:
        raise _not_text(label, encoding) from None


def _not_text(label: str, encoding: str | None) -> InputError:
    return InputError(
        f"{label} is not {encoding or 'UTF-8'} text, nor a Parquet, Excel or NumPy file. If it is text, name"
        " its encoding with --encoding, such as cp1252 or utf-16."
    )
