"""The steps that every test takes, from its question to its result."""

from dataclasses import replace
from functools import partial
from typing import Any

from meanmap.engine.threads import using_workers
from meanmap.inference.question import Measurement, Question
from meanmap.inference.results import TestResult
from meanmap.nulls.adaptive import Panel
from meanmap.nulls.curves import Null
from meanmap.nulls.permutation import Ranking, Resampler
from meanmap.primitives.arrays import Floats

_ALL_COLUMNS = "all columns together"
_PLAINLY_LARGE = 0.2
"""Above this p-value, a second reading of the rows could change nothing that matters."""


def run(question: Question) -> TestResult:
    """Rows that can be read in two ways must reject under both, so the larger p-value is reported."""
    readings = [question]
    if rival := question.structure.rival:
        # The likelier reading comes first, and so wins a tie.
        readings.insert(0 if question.structure.doubted else 1, question.with_structure(rival))
    result = _answer(readings[0])
    if rival and result.pvalue <= max(_PLAINLY_LARGE, result.alpha):
        result = max(result, _answer(readings[1]), key=lambda each: each.pvalue)
    notes = [*result.notes, *result.question.explanations(result.pvalue <= result.alpha)]
    return replace(result, notes=tuple(dict.fromkeys(notes)))


def _answer(question: Question) -> TestResult:
    measured, options = question.measure(), question.options
    null, seen = _null(question, measured)
    view, view_kernel = seen or (_ALL_COLUMNS, measured.kernel)
    if measured.bound and isinstance(null, Ranking) and measured.bound[0] < min(null.pvalue, options.alpha):
        null, view = replace(null, bound=measured.bound[0]), measured.bound[1]
    return TestResult(
        wording=question.wording,
        labels=question.labels,
        sizes=question.sizes,
        kernel=measured.kernel,
        statistic=measured.statistic,
        effect=measured.effect,
        view=view,
        view_kernel=view_kernel,
        method=options.method,
        approximation=measured.approximation,
        rows=question.structure.kind,
        seed=options.seed,
        alpha=options.alpha,
        notes=tuple(measured.notes),
        given=measured.given,
        doubt=measured.doubt,
        null=null,
        question=measured.question,
    )


def _null(question: Question, measured: Measurement) -> tuple[Ranking | Null, tuple[str, Any] | None]:
    """The null, and the member of a view that saw most."""
    options, views = measured.question.options, measured.views
    if options.method != "permutation":
        return measured.question.curve(), None
    if sum(len(view.weights) for view in views) != 1:
        ranking, seen = Panel(views, measured.arrange, measured.group, options).rank()
        return replace(ranking, complete=partial(_planned_draws, question) if ranking.planned else None), seen
    (view,) = views
    resampler = Resampler(measured.group, options, view.width, view.work)
    scores = resampler.scores(lambda draws: view.statistics(measured.arrange(draws))[0])
    ranking = Ranking.of(scores, view.tolerance, resampler.enumerates)
    return ranking.rescaled(measured.statistic, measured.scale), view.describe(0)


def _planned_draws(question: Question) -> Floats:
    with using_workers(question.options.workers):
        measured = question.measure()
        return Panel(
            measured.views, measured.arrange, measured.group, measured.question.options
        ).planned_draws()
