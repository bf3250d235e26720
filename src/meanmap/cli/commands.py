"""The subcommands and their options. The work, and its imports, wait until one is chosen."""

import typer

from meanmap.cli import monitor
from meanmap.cli import options as o
from meanmap.cli.changes import changes
from meanmap.cli.gate import gate
from meanmap.cli.request import CHOOSING, OUTPUT, READING, ROWS, RUNNING, TESTING, Request, takes

app = typer.Typer(
    help="Do these samples differ? Do these variables depend? When did the data change?",
    epilog="Exit status: 0 ran or passed, 1 a failed gate or an alarm, 2 bad input, 3 the gate cannot tell.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_TEST = (*ROWS, "alpha", "labels", *TESTING, "scheduler", *RUNNING, *READING, *OUTPUT)


@app.command()
@takes("seed", "json")
def demo(*, request: Request) -> None:
    """Run both tests, and a search for changes, on generated data."""
    from meanmap.cli.demo import run_demo

    run_demo(request)


@app.command()
@takes("by", "weights", *CHOOSING, *_TEST)
def compare(files: o.Files, levels: o.Levels = None, control: o.Control = None, *, request: Request) -> None:
    """Do these files, or the sets of rows in one, differ? In which columns?"""
    from meanmap.cli import jobs

    jobs.compare(files, levels or [], control, request)


@app.command()
@takes(*_TEST)
def depend(file: o.File, x: o.X, y: o.Y, z: o.Z = None, given: o.Given = None, *, request: Request) -> None:
    """Do these columns depend on those, in any way?"""
    from meanmap.cli import jobs

    jobs.depend(file, [x, y, *([each] for each in z or [])], given or [], request)


@app.command()
@takes(*CHOOSING, *ROWS, *RUNNING, *READING, *OUTPUT)
def screen(
    file: o.File, target: o.Target, given: o.Given = None, fdr: o.Fdr = 0.05, *, request: Request
) -> None:
    """Which columns does the target depend on?"""
    from meanmap.cli import jobs

    jobs.screen(file, target, given or [], fdr, request)


app.command()(gate)
app.command()(changes)
app.add_typer(monitor.app, name="monitor")
