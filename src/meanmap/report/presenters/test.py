"""What the results of all tests share."""

from meanmap.inference.results import TestResult
from meanmap.report.presenters.base import BasePresenter
from meanmap.report.summaries import Summary, summary_of_test
from meanmap.report.text import verdict_text


class TestPresenter(BasePresenter[TestResult]):
    def text(self) -> str:
        return verdict_text(self.result._summary(with_columns=self.result.pvalue <= self.result.alpha))

    def summary(self, *, whole: bool) -> Summary:
        found = self.result.pvalue <= self.result.alpha
        return summary_of_test(self.result._summary(with_columns=whole or found))
