"""The public gate."""

from collections.abc import Mapping, Sequence
from typing import Any

from meanmap.data.convert import as_sample
from meanmap.data.roles import DATE, IDENTIFIER
from meanmap.data.sample import Name, Sample
from meanmap.engine.approximation import Rng
from meanmap.engine.threads import using_workers
from meanmap.errors import InputError
from meanmap.inference.effects.checks import RISK
from meanmap.inference.gate.left_out import changed_roles, left_out_checks, left_out_roles
from meanmap.inference.gate.matching import matched
from meanmap.inference.gate.measuring import LEFT_OUT_RISK, measured
from meanmap.inference.gate.result import GateResult
from meanmap.inference.gate.tolerances import DEFAULT_TOLERANCE, Tolerance, Tolerances
from meanmap.inference.two_sample.inputs import ColumnChoice, listed, pooled_samples
from meanmap.kernels.automatic import Automatic
from meanmap.options import Options, Rows, labelled, seed_from
from meanmap.rows.labels import column_names
from meanmap.rows.structure import Structure


def gate(
    reference: Any,
    new: Any,
    tolerance: Tolerance = DEFAULT_TOLERANCE,
    *,
    columns: ColumnChoice = None,
    exclude: ColumnChoice = None,
    rows: Rows = "auto",
    time: Any = None,
    groups: Any = None,
    strata: Any = None,
    weights: Any = None,
    labels: Sequence[str] | None = None,
    workers: int = -1,
    rng: Rng = 0,
) -> GateResult:
    """Whether `new` is within `tolerance` of `reference`, in every column and in how they go together.

    The verdict is "pass" if every change is surely within its tolerance, "fail" if one is surely beyond it or
    the columns no longer match, and otherwise "cannot tell". A wrong pass and a wrong fail each have a chance
    of at most 5%.

    - `tolerance` is in spreads of the reference: 0.2 is like a shift by 0.2 standard deviations, or missing
      values that go from 0% to 0.36%. A mapping gives columns their own, with the key None for all others.
    - `columns` and `exclude` choose the columns. Without `columns`, counters, identifiers, dates and free
      text are checked only for missing values, repeats and their type.
    - `rows` says whether the rows are "independent" or a "series". "auto" looks. `time` gives their order.
    - `groups` marks rows that belong together, such as a patient's. They widen the bounds.
    - `strata` marks kinds of rows whose mix may change. The reference is reweighted to the new mix.
    - `weights` says how much each row counts.
    - `labels` is what the output calls the two samples.
    - `workers` is the number of threads. `rng` deals the rows into the bins that show the noise.

    Each of `time`, `groups`, `strata` and `weights` is a column's name, or a sequence for each sample.

    >>> import numpy as np
    >>> x, y = np.random.default_rng(0).normal(size=(2, 5000, 3))
    >>> gate(x, y + [0, 0.05, 0]).verdict, gate(x, y + [0, 0.5, 0]).verdict, gate(x[:20], y[:20]).verdict
    ('pass', 'fail', 'cannot tell')
    >>> gate(x, y + [0, 0.5, 0], {1: 0.8, None: 0.2}).verdict
    'pass'
    """
    options = Options(rows=rows, seed=seed_from(rng))
    about = {"groups": groups, "strata": strata, "time": time, "weights": weights}
    with using_workers(workers):
        pair = (reference, "reference"), (new, "new")
        given = labelled([as_sample(*each, labels=tuple(about.values())) for each in pair], labels)
        named = {what: column_names(choice, given) for what, choice in about.items()}
        spent = [name for what in ("groups", "strata", "time") for name in named[what]]
        weighed: list[Name] = [name for name in named["weights"] if isinstance(name, str)]
        chosen = None if columns is None else [*listed(columns), *spent]
        samples, faults = matched(given[0], given[1], chosen, listed(exclude), spent, weighed)
        tolerances = Tolerances.of(tolerance, [*samples, *given])
        roles = (
            {}
            if columns is not None
            else left_out_roles(*(_without(each, spent + weighed) for each in samples))
        )
        watched = roles | dict.fromkeys(named["groups"], IDENTIFIER) | dict.fromkeys(named["time"], DATE)
        watched = {name: role for name, role in watched.items() if name in samples[0].names}
        result = GateResult(
            tolerance=tolerances.rest,
            tolerances=tolerances.own,
            labels=tuple(sample.label for sample in given),
            sizes=tuple(map(len, given)),
            mismatches=(*faults, *changed_roles(samples, watched)),
            seed=options.seed,
        )
        if not _without(samples[0], weighed).width:
            return result
        try:
            pooled = pooled_samples(samples, Automatic(), options, roles=roles, **about)
        except InputError:
            # A fault that is already plain settles the verdict, even if the rest cannot be compared.
            result = _with_left_out(result, samples, watched, Structure())
            if result.verdict == "fail":
                return result
            raise
        return _with_left_out(measured(result, pooled, options), samples, watched, pooled.structure)


def _without(sample: Sample, names: Sequence[Name]) -> Sample:
    return sample.drop(name for name in names if name in sample.names) if names else sample


def _with_left_out(
    result: GateResult, samples: Sequence[Sample], roles: Mapping[Name, str], structure: Structure
) -> GateResult:
    if not roles:
        return result
    units = structure.units
    unit_rows = 1.0 if units is None else len(units) / (int(units.max()) + 1)
    risk = RISK * LEFT_OUT_RISK / (2 * len(roles))
    return result.with_checks(left_out_checks(samples, roles, structure.kind, unit_rows, risk))
