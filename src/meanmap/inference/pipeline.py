"""The steps that every test takes, from its question to its result."""

from typing import Any

from meanmap.inference.question import Measurement, Question
from meanmap.inference.results import TestResult
from meanmap.nulls.adaptive import Panel
from meanmap.nulls.curves import Null
from meanmap.nulls.permutation import Ranking, Resampler

_ALL_COLUMNS = "all columns together"


def run(question: Question) -> TestResult:
    measured, options = question.measure(), question.options
    null, seen = _null(measured)
    view, view_kernel = seen or (_ALL_COLUMNS, measured.kernel)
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
        notes=tuple(dict.fromkeys(measured.notes)),
        doubt=measured.doubt,
        null=null,
        question=measured.question,
    )


def _null(measured: Measurement) -> tuple[Ranking | Null, tuple[str, Any] | None]:
    """The null, and the member of a view that saw most."""
    options, views = measured.question.options, measured.views
    if options.method != "permutation":
        return measured.question.curve(), None
    if sum(len(view.weights) for view in views) != 1:
        return Panel(views, measured.arrange, measured.group, options).rank()
    (view,) = views
    resampler = Resampler(measured.group, options, view.width, view.work)
    scores = resampler.scores(lambda draws: view.statistics(measured.arrange(draws))[0])
    ranking = Ranking.of(scores, view.tolerance, resampler.enumerates)
    return ranking.rescaled(measured.statistic), view.describe(0)
