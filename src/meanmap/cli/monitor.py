"""The subcommands of `monitor`. Each is one transaction on the state's file."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from meanmap.cli import options as o
from meanmap.cli.changes import Every
from meanmap.cli.request import CHOOSING, OUTPUT, READING, RUNNING, Request, takes

if TYPE_CHECKING:
    from meanmap.inference.monitor.api import Monitor
    from meanmap.inference.monitor.store import StateFile

app = typer.Typer(help="Learn from a reference once, then watch the rows that come.", no_args_is_help=True)

_REMEMBERED = [name for name in READING if name not in ("categorical", "angle")]
"""The model itself knows the columns' types, and a column that these named could not be found absent."""

State = Annotated[str, typer.Argument(help="The monitor's file.", metavar="STATE")]
RunLength = Annotated[
    float, o.question_option("--run-length", "The mean number of steps between false alarms.", "N")
]
Tolerance = Annotated[
    float, o.question_option("--tolerance", "Ignore changes up to this, in spreads of a column.")
]


@app.command()
@takes("time", *CHOOSING, *RUNNING, *READING, "json")
def start(
    state: State,
    reference: o.Reference,
    every: Every = None,
    run_length: RunLength = 1000,
    tolerance: Tolerance = 0,
    *,
    request: Request,
) -> None:
    """Learn from the reference, and write a new file. Updates read their files with the same options."""
    from meanmap.cli.inputs import read_inputs
    from meanmap.cli.jobs import show_result
    from meanmap.inference.monitor.api import Monitor
    from meanmap.inference.monitor.store import check_absent, created

    check_absent(state)
    inputs = read_inputs([reference], request)
    options: dict[str, Any] = request.run_options() | {"columns": inputs.columns}
    monitor = Monitor(inputs.samples[0], inputs.time, every, run_length, tolerance, **options)
    with created(state, monitor._model) as file:
        file.write(monitor._state)
        file.put("command", json.dumps({name: getattr(request, name) for name in _REMEMBERED}).encode())
    show_result(monitor.history, inputs, request)


@app.command()
@takes("workers", *READING, "json")
def update(state: State, file: o.File, *, request: Request) -> None:
    """Judge the rows of a file, unless they came before. The exit status is 1 while an alarm is open."""
    from meanmap.cli.inputs import read_inputs
    from meanmap.cli.output import show
    from meanmap.inference.monitor.inputs import untaken_rows
    from meanmap.inference.monitor.store import opened

    with opened(state) as stored:
        remembered = json.loads(stored.get("command"))
    unset = {name: value for name, value in remembered.items() if getattr(request, name) in (None, [])}
    inputs = read_inputs([file], replace(request, **unset))
    table = inputs.samples[0]
    with _changing(state, request.workers) as (stored, monitor):
        rows = untaken_rows(stored, table, os.path.abspath(file) if file != "-" else file)
        status = monitor.update(rows if len(rows) else [])
    if known := len(table) - len(rows):
        inputs.notes.append(f"{known:,} of its {len(table):,} rows came before, and were not counted again.")
    show(replace(status, notes=(*inputs.notes, *status.notes)), as_json=request.json, report=None)
    raise typer.Exit(int(status.alarm or bool(status.alarms)))


@app.command("show")
@takes(*OUTPUT)
def show_history(state: State, *, request: Request) -> None:
    """Print the history, and write it as a page with --report."""
    from meanmap.cli.output import check_report, show
    from meanmap.inference.monitor.api import Monitor

    check_report(request.report, [state])
    show(Monitor.load(state).history, as_json=request.json, report=request.report)


@app.command()
@takes("json")
def reset(state: State, *, request: Request) -> None:
    """Close the alarm and forget recent rows. The history stays."""
    from meanmap.cli.output import show

    with _changing(state, request.workers) as (_, monitor):
        monitor.reset()
    show(monitor.history, as_json=request.json, report=None)


@contextmanager
def _changing(state: str, workers: int) -> Iterator[tuple["StateFile", "Monitor"]]:
    """The file stays locked from the reading to the writing, so an update beside this one waits."""
    from meanmap.inference.monitor.api import Monitor
    from meanmap.inference.monitor.store import opened

    with opened(state, write=True) as file:
        monitor = Monitor._of(*file.read(), workers)
        yield file, monitor
        file.write(monitor._state)
