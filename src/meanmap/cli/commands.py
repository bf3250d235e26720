"""The subcommands and their options. The work, and its imports, wait until one is chosen."""

import typer

from meanmap.cli import options as o
from meanmap.cli.request import Request

app = typer.Typer(
    help="Do these samples differ? Do these variables depend?",
    epilog="Exit status: 0 ran or passed, 1 the gate failed, 2 bad input, 3 the gate cannot tell.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.command()
def demo(context: typer.Context, seed: o.Seed = 0, json: o.Json = False) -> None:
    """Run both tests on generated data."""
    from meanmap.cli.demo import run_demo

    run_demo(Request.of(context.params))


@app.command()
def compare(
    context: typer.Context,
    files: o.Files,
    by: o.By = None,
    levels: o.Levels = None,
    columns: o.Columns = None,
    exclude: o.Exclude = None,
    categorical: o.Categorical = None,
    angle: o.Angle = None,
    sequence: o.Sequence = None,
    missing: o.Missing = None,
    kernel: o.Kernel = "auto",
    bandwidth: o.Bandwidth = None,
    method: o.Method = "permutation",
    resamples: o.Resamples = 1999,
    approximation: o.Approximation = "auto",
    rank: o.Rank = None,
    rows: o.Rows = "auto",
    groups: o.Groups = None,
    strata: o.Strata = None,
    nan_policy: o.NanPolicy = "auto",
    workers: o.Workers = -1,
    scheduler: o.Scheduler = None,
    seed: o.Seed = 0,
    encoding: o.Encoding = None,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    header_line: o.HeaderLine = None,
    sheet: o.Sheet = None,
    date_format: o.DateFormat = None,
    json: o.Json = False,
    report: o.Report = None,
) -> None:
    """Do these files, or the sets of rows in one, differ? In which columns?"""
    from meanmap.cli import jobs

    jobs.compare(files, levels or [], Request.of(context.params))


@app.command()
def depend(
    context: typer.Context,
    file: o.File,
    x: o.X,
    y: o.Y,
    z: o.Z = None,
    given: o.Given = None,
    categorical: o.Categorical = None,
    angle: o.Angle = None,
    sequence: o.Sequence = None,
    missing: o.Missing = None,
    kernel: o.Kernel = "auto",
    bandwidth: o.Bandwidth = None,
    method: o.Method = "permutation",
    resamples: o.Resamples = 1999,
    approximation: o.Approximation = "auto",
    rank: o.Rank = None,
    rows: o.Rows = "auto",
    groups: o.Groups = None,
    strata: o.Strata = None,
    nan_policy: o.NanPolicy = "auto",
    workers: o.Workers = -1,
    scheduler: o.Scheduler = None,
    seed: o.Seed = 0,
    encoding: o.Encoding = None,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    header_line: o.HeaderLine = None,
    sheet: o.Sheet = None,
    date_format: o.DateFormat = None,
    json: o.Json = False,
    report: o.Report = None,
) -> None:
    """Do these columns depend on those, in any way?"""
    from meanmap.cli import jobs

    jobs.depend(file, [x, y, *([each] for each in z or [])], given or [], Request.of(context.params))


@app.command()
def screen(
    context: typer.Context,
    file: o.File,
    target: o.Target,
    columns: o.Columns = None,
    exclude: o.Exclude = None,
    categorical: o.Categorical = None,
    angle: o.Angle = None,
    missing: o.Missing = None,
    rows: o.Rows = "auto",
    workers: o.Workers = -1,
    seed: o.Seed = 0,
    encoding: o.Encoding = None,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    header_line: o.HeaderLine = None,
    sheet: o.Sheet = None,
    date_format: o.DateFormat = None,
    json: o.Json = False,
    report: o.Report = None,
) -> None:
    """Which columns does the target depend on?"""
    from meanmap.cli import jobs

    jobs.screen(file, target, Request.of(context.params))


@app.command()
def gate(
    context: typer.Context,
    reference: o.Reference,
    new: o.New,
    tolerance: o.Tolerance = 0.2,
    columns: o.Columns = None,
    exclude: o.Exclude = None,
    categorical: o.Categorical = None,
    angle: o.Angle = None,
    missing: o.Missing = None,
    rows: o.Rows = "auto",
    groups: o.Groups = None,
    workers: o.Workers = -1,
    seed: o.Seed = 0,
    encoding: o.Encoding = None,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    header_line: o.HeaderLine = None,
    sheet: o.Sheet = None,
    date_format: o.DateFormat = None,
    json: o.Json = False,
    report: o.Report = None,
) -> None:
    """Is the new table within a tolerance of the reference? The exit status says."""
    from meanmap.cli import jobs

    raise typer.Exit(jobs.gate(reference, new, tolerance, Request.of(context.params)))
