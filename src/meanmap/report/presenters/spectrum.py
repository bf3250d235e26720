"""The result of `mmd_spectrum`."""

from meanmap.report.charts import Chart
from meanmap.report.display.functions import spectrum_chart
from meanmap.report.presenters.base import BasePresenter
from meanmap.rkhs.spectrum import MmdSpectrum


class Presenter(BasePresenter[MmdSpectrum]):
    def text(self) -> str:
        return repr(self.result)

    def charts(self, columns: int) -> list[Chart]:
        return [spectrum_chart(self.result)]
