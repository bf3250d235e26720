"""Results go to standard output, and progress and complaints to standard error."""

import json
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from meanmap.errors import CellError, InputError, MeanmapError
from meanmap.report.presenters.base import check_plot_extra

_SAME_NAMES = """alpha approximation bandwidth by columns control every exclude fdr given groups if_unsure
    kernel labels layer levels method nan_policy rank rows run_length strata time tolerance weights workers"""
_FLAGS = {name: f"--{name.replace('_', '-')}" for name in _SAME_NAMES.split()}
_FLAGS |= {"n_resamples": "--resamples", "rng": "--seed"}


def spell_option(name: str, value: object) -> str | None:
    """A Python argument as the command's option."""
    if name not in _FLAGS:
        return None
    words = {"kernel": "auto"}.get(name, "none") if value is None else value
    return _FLAGS[name] if value is ... else f"{_FLAGS[name]} {words}"


def _write(text: str, stream: TextIO | None) -> None:
    """Plain text, never markup. What the terminal cannot show, or would obey, is spelled out."""
    if stream is None:
        return
    shown = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)
    encoding = stream.encoding or "utf-8"
    try:
        print(shown.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except OSError:
        # Python flushes the stream again as it exits, and would change the status if that failed.
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        raise


def say(text: str) -> None:
    try:
        _write(text, sys.stdout)
    except BrokenPipeError:
        pass  # The reader has seen enough. The exit status still gives the verdict.
    except OSError as error:
        raise InputError(f"Cannot write to standard output: {error.strerror}.") from None


def say_json(record: dict[str, Any]) -> None:
    say(json.dumps(record, indent=2, allow_nan=False))


def complain(error: MeanmapError) -> None:
    counted = " Rows count from 0." if isinstance(error, CellError) else ""
    with suppress(OSError):
        _write(f"Error: {error}{counted}", sys.stderr)


def show(result: Any, *, as_json: bool, report: str | None) -> None:
    # The page comes first, so that a failure to write it leaves no verdict beside exit status 2.
    if report is not None:
        try:
            result.report(report, command=shlex.join(["meanmap", *sys.argv[1:]]))
        except OSError as error:
            raise InputError(f"Cannot write --report {report}: {error.strerror or error}.") from None
    if as_json:
        say_json(result.to_dict())
    else:
        say(result.explain())


def check_report(report: str | None, inputs: Sequence[str]) -> None:
    """Refuse, before any work, a report that cannot be written or that would replace an input."""
    if report is None:
        return
    if os.path.exists(report):
        for path in inputs:
            if (path == "-" or os.path.exists(path)) and _is_same_file(report, path):
                raise InputError(
                    f"--report {report} is an input file, and would be overwritten. Name another."
                )
    if os.path.isdir(report) or not os.path.isdir(Path(report).parent):
        raise InputError(f"--report {report} must name a file in a folder that exists.")
    if Path(report).suffix.lower() not in (".html", ".htm"):
        # A forgotten name would otherwise turn the next file on the line into the report.
        raise InputError(f"--report writes a web page, so its name must end in .html, unlike {report}.")
    try:
        with suppress(FileNotFoundError):
            os.stat(report)
    except OSError as error:
        raise InputError(f"Cannot write --report {report}: {error.strerror}.") from None
    check_plot_extra(report=True)


def _is_same_file(report: str, path: str) -> bool:
    try:
        return os.path.samestat(
            os.stat(report), os.fstat(sys.stdin.fileno()) if path == "-" else os.stat(path)
        )
    except (OSError, ValueError):
        return False


@contextmanager
def progress_bar() -> Iterator[Callable[[float], None]]:
    """A bar on a terminal. A log or a pipe gets none."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False
    ) as bar:
        task = bar.add_task("Working", total=1.0)
        yield lambda share: bar.update(task, completed=share)
