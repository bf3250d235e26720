"""A test of which sample is closer to a reference."""

from meanmap.inference.models.relative import Relative
from meanmap.report.presenters.test import TestPresenter
from meanmap.report.words import distinct_numbers


class Presenter(TestPresenter):
    finding = "Closer"
    pattern = "a lead"

    def claim(self) -> str:
        reference, a, b = self.result.labels
        return f"{a} is closer to {reference} than {b} is"

    def plain_lines(self, *, whole: bool) -> list[str]:
        question, (reference, a, b) = self.result.question, self.result.labels
        assert isinstance(question, Relative)
        near, far = distinct_numbers(question.distances)
        line = f"The squared distance from {reference} is {near} for {a}, and {far} for {b}."
        reverse = f"To ask whether {b} is the closer one, swap the two."
        return [line, reverse] if self.result.statistic < 0 else [line]
