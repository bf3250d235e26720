"""What each subcommand does: read, call one public function, print."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from glob import glob
from typing import Any

import meanmap as mm
from meanmap.cli.inputs import Inputs, read_inputs, with_levels
from meanmap.cli.kernels import kernel_for, named_kernel, own_kernels
from meanmap.cli.output import progress_bar, show
from meanmap.cli.request import Request
from meanmap.data.files.options import listed
from meanmap.data.roles import unfit_columns
from meanmap.data.sample import Name, Sample
from meanmap.engine.cluster import connected
from meanmap.engine.threads import showing_progress
from meanmap.errors import InputError, listing
from meanmap.kernels import Kernel


def compare(files: Sequence[str], levels: Sequence[str], control: str | None, request: Request) -> None:
    files = _expanded(files) if sys.platform == "win32" else files
    if request.by is None and len(files) == 1:
        raise InputError("Name a second file to compare with, or a column that splits this one with --by.")
    if request.by is not None and len(files) > 1:
        raise InputError("--by splits one file. Leave it out to compare several.")
    if (levels or control is not None) and request.by is None:
        raise InputError("--levels and --control choose among the values of a column. Add --by.")
    inputs = read_inputs(files, request)
    if inputs.by is not None and inputs.by in (inputs.groups, inputs.strata):
        raise InputError("--groups and --strata need another column than --by, or no row could change sides.")
    kernel, columns = _comparing_kernel(inputs, request)
    options: dict[str, Any] = request.test_options() | inputs.about_rows | request.wording()
    with showing_progress(progress_bar), connected(request.scheduler):
        if inputs.by is None:
            result = mm.mmd_test(*inputs.samples, kernel=kernel, columns=columns, **options)
        else:
            table, level_of = with_levels(inputs.samples[0], inputs.by)
            known = inputs.samples[0].levels[table.position(inputs.by)].tolist()
            chosen = [level_of(text) for text in listed(levels, known)] or None
            if control is not None:
                options["control"] = level_of(control)
            result = mm.compare(table, inputs.by, chosen, kernel=kernel, columns=columns, **options)
        show_result(result, inputs, request)


def _expanded(patterns: Sequence[str]) -> list[str]:
    """The shells of Windows leave patterns such as *.csv to the program."""
    return [
        path
        for each in patterns
        for path in ([each] if os.path.exists(each) else sorted(glob(each)) or [each])
    ]


def _comparing_kernel(inputs: Inputs, request: Request) -> tuple[Kernel | None, list[Name] | None]:
    """The kernel and its columns. One that is put together from parts must know them beforehand."""
    table, columns = inputs.samples[0], inputs.columns
    if not own_kernels(request, table):
        return named_kernel(request), columns
    if columns is None:
        labels = {inputs.by, *inputs.about_rows.values()}
        unfit = {name: role for name, role in unfit_columns([table]).items() if name not in labels}
        inputs.notes.extend(f"Left out column {name!r}: {role}." for name, role in unfit.items())
        every = dict.fromkeys(name for sample in inputs.samples for name in sample.names)
        columns = [name for name in every if name not in labels and name not in unfit]
    return kernel_for(request, table.select(columns)), columns


def depend(file: str, variables: Sequence[Sequence[str]], given: Sequence[str], request: Request) -> None:
    inputs = read_inputs([file], request, [*variables, given], others=False)
    table, (*sets, conditions) = inputs.samples[0], inputs.variables
    every = [name for names in inputs.variables for name in names]
    if twice := {name for name in every if every.count(name) > 1}:
        raise InputError(f"Column {listing(twice)} is in two of --x, --y, --z and --given. Keep it in one.")
    if not all(sets):
        raise InputError("--x, --y and --z each need at least one column.")
    samples = [_variable(table, names) for names in sets]
    kernels = tuple(kernel_for(request, sample) for sample in samples)
    options = request.test_options() | request.wording()
    options |= {option: table.select([name]) for option, name in inputs.about_rows.items()}
    if conditions:
        options["given"] = _variable(table, conditions)
    with showing_progress(progress_bar), connected(request.scheduler):
        result = mm.hsic_test(*samples, kernel=kernels if any(kernels) else None, **options)
        show_result(result, inputs, request)


def _variable(table: Sample, names: list[Name]) -> Sample:
    label = ", ".join(map(str, names[:3])) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
    return replace(table.select(names), label=label)


def screen(file: str, target: str, given: Sequence[str], fdr: float, request: Request) -> None:
    inputs = read_inputs([file], request, [[target], given])
    if len(inputs.variables[0]) != 1:
        raise InputError(f"--target takes one column, not {target!r}.")
    options: dict[str, Any] = request.run_options() | {"rows": request.rows, "fdr": fdr} | inputs.about_rows
    options["given"] = inputs.variables[1] or None
    with showing_progress(progress_bar):
        result = mm.screen(inputs.samples[0], inputs.variables[0][0], columns=inputs.columns, **options)
        show_result(result, inputs, request)


def show_result(result: Any, inputs: Inputs, request: Request) -> None:
    """With the notes on reading the files."""
    notes = (*inputs.notes, *result.notes)
    show(replace(result, notes=notes), as_json=request.json, report=request.report)
