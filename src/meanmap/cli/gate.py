"""The gate's subcommand, and its policy file."""

import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from meanmap.cli import options as o
from meanmap.cli.request import CHOOSING, OUTPUT, READING, ROWS, RUNNING, Request, takes
from meanmap.errors import InputError, listing

_STATUS = {"pass": 0, "fail": 1, "cannot tell": 3}
_REST = "*"
"""Stands for all other columns, as TOML has no None."""
_NAMES = ("time", "groups", "strata", "weights")
_LISTS = ("columns", "exclude", "categorical", "angle", "missing")
_CHOICES = {"if_unsure": ("pass", "fail"), "rows": ("auto", "independent", "series")}

Reference = Annotated[str, typer.Argument(help="The table to hold the new one against.", metavar="REFERENCE")]
New = Annotated[str, typer.Argument(help="The table to check.", metavar="NEW")]
Tolerance = Annotated[
    list[str] | None,
    o.question_option(
        "--tolerance", "The largest harmless change, in spreads (0.2). Or price=0.1 for a column.", "SIZE"
    ),
]
Policy = Annotated[
    str | None, o.question_option("--policy", "Tolerances and other options, from a file.", "FILE.toml")
]
IfUnsure = Annotated[
    Literal["pass", "fail"] | None, o.question_option("--if-unsure", "The exit status of 'cannot tell'.")
]


@takes(*CHOOSING, *ROWS, "weights", "labels", *RUNNING, *READING, *OUTPUT)
def gate(
    reference: Reference,
    new: New,
    tolerance: Tolerance = None,
    policy: Policy = None,
    if_unsure: IfUnsure = None,
    *,
    request: Request,
) -> None:
    """Is the new table within a tolerance of the reference? The exit status says."""
    import meanmap as mm
    from meanmap.cli.inputs import read_inputs
    from meanmap.cli.jobs import show_result
    from meanmap.cli.output import progress_bar
    from meanmap.data.spellings import matching_name
    from meanmap.engine.threads import showing_progress
    from meanmap.inference.gate.tolerances import whole_names

    settings = {} if policy is None else read_policy(policy)
    limits = settings.pop("tolerance", {}) | dict(map(_typed_tolerance, tolerance or ()))
    unsure = settings.pop("if_unsure", None)
    unsure = if_unsure or unsure
    # What the command line says goes before the file.
    unset = {
        key: value for key, value in settings.items() if getattr(request, key) == getattr(Request(), key)
    }
    request = replace(request, **unset)

    inputs = read_inputs([reference, new], request)
    read = {name for sample in inputs.samples for name in whole_names(sample)}
    unread = set(inputs.header) - read
    tolerances = {
        None if name == _REST else matching_name(name, read) or name: value
        for name, value in limits.items()
        if name not in unread
    }
    options: dict[str, Any] = request.run_options() | inputs.about_rows | {"rows": request.rows}
    with showing_progress(progress_bar):
        result = mm.gate(inputs.samples[0], inputs.samples[1], tolerances, columns=inputs.columns, **options)
        verdict = result.verdict
        if verdict == "cannot tell" and unsure:
            verdict = unsure
            result = replace(
                result, notes=(*result.notes, f"As asked, the exit status is that of a {unsure}.")
            )
        show_result(result, inputs, request)
    raise typer.Exit(_STATUS[verdict])


def _typed_tolerance(text: str) -> tuple[str, float]:
    name, _, size = text.rpartition("=")
    try:
        return name or _REST, float(size)
    except ValueError:
        raise InputError(
            f"--tolerance takes a number, or a column's as in price=0.1, not {text!r}."
        ) from None


def read_policy(path: str) -> dict[str, Any]:
    """The checked settings. The tolerance is always a table."""
    try:
        written = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"The policy {path} cannot be read: {getattr(error, 'strerror', error)}.") from None
    settings = {key.replace("-", "_"): value for key, value in written.items()}
    known = ["tolerance", *_LISTS, *_NAMES, *_CHOICES]
    if unknown := [key for key in written if key.replace("-", "_") not in known]:
        raise InputError(
            f"The policy {path} has the unknown key {listing(unknown)}. It may have {listing(known, 20)}."
        )
    return {key: _checked(key, value, f"In the policy {path}, {key}") for key, value in settings.items()}


def _checked(key: str, value: Any, where: str) -> Any:
    if key == "tolerance":
        table = value if isinstance(value, dict) else {_REST: value}
        for name, size in table.items():
            if isinstance(size, bool) or not isinstance(size, int | float) or not size > 0:
                # A key that stands below the table's heading belongs to the table.
                late = " Put other keys above [tolerance]." * (name in (*_LISTS, *_NAMES, *_CHOICES))
                raise InputError(f"{where} of {name!r} must be a positive number, not {size!r}.{late}")
        return table
    if key in _LISTS:
        items = value if isinstance(value, list) else [value]
        if not all(
            isinstance(item, str) or (key == "missing" and isinstance(item, int | float)) for item in items
        ):
            raise InputError(f"{where} must be a list of names in quotes, not {value!r}.")
        return [str(item) for item in items]
    if key in _CHOICES and value not in _CHOICES[key]:
        raise InputError(f"{where} must be one of {listing(_CHOICES[key])}, not {value!r}.")
    if not isinstance(value, str):
        raise InputError(f"{where} must be a column's name in quotes, not {value!r}.")
    return value
