"""The result of `coco`."""

from meanmap.report.charts import Chart
from meanmap.report.functions import pair_charts
from meanmap.report.presenters.base import BasePresenter
from meanmap.rkhs.constrained import Coco


class Presenter(BasePresenter[Coco]):
    def text(self) -> str:
        return repr(self.result)

    def charts(self, columns: int) -> list[Chart]:
        return pair_charts(self.result.f[0], self.result.g[0], self.result.x, self.result.y)
