"""The subcommand `changes`."""

from typing import Annotated, Any

from meanmap.cli import options as o
from meanmap.cli.request import CHOOSING, OUTPUT, READING, RUNNING, Request, takes

Every = Annotated[
    str | None, o.question_option("--every", "A step: so many rows, or a period such as 1d.", "STEP")
]


@takes("time", "alpha", "rows", "groups", *CHOOSING, *RUNNING, *READING, *OUTPUT)
def changes(file: o.File, every: Every = None, *, request: Request) -> None:
    """When did the rows of this file change? In which columns?"""
    import meanmap as mm
    from meanmap.cli.inputs import read_inputs
    from meanmap.cli.jobs import show_result

    inputs = read_inputs([file], request)
    options: dict[str, Any] = request.run_options() | {
        "rows": request.rows,
        "groups": inputs.groups,
        "columns": inputs.columns,
    }
    result = mm.changepoints(inputs.samples[0], inputs.time, every, request.alpha, **options)
    show_result(result, inputs, request)
