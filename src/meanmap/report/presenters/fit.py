"""A test of goodness of fit."""

from meanmap.report.presenters.test import TestPresenter


class Presenter(TestPresenter):
    finding = "Different"
    pattern = "a misfit"

    def claim(self) -> str:
        return f"{self.result.labels[0]} departs from the model"

    def plain_lines(self, *, whole: bool) -> list[str]:
        if self.result.verdict != "no evidence":
            return []
        return [
            "That does not make it a good sample: a score cannot show a far mode that the rows never visit."
        ]
