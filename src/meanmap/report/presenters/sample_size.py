"""A sample size."""

from __future__ import annotations

from meanmap.inference.power import RANGE_LEVEL, SampleSize
from meanmap.report.charts import Chart, PowerChart
from meanmap.report.presenters.base import BasePresenter


class Presenter(BasePresenter[SampleSize]):
    def text(self) -> str:
        plan = self.result
        rows, effect = ("rows a sample", "difference") if plan.test == "mmd" else ("rows", "dependence")
        goal = f"{100 * plan.power:g}% power at α = {plan.alpha:g}"
        if plan.n is None:
            verdict = f"The pilot shows no {effect} beyond chance, so it gives no sample size."
            if plan.low is None:
                return verdict
            return (
                f"{verdict}\nThe largest that it leaves plausible would need {plan.low:,} {rows} for {goal}."
            )
        span = f"{plan.low:,} to {plan.high:,}" if plan.high else f"{plan.low:,} or more"
        return (
            f"{plan.n:,} {rows} give {goal}, if the {effect} is as the pilot shows.\n"
            f"The pilot's own noise allows {span} ({RANGE_LEVEL:.0%} range)."
        )

    def charts(self, columns: int) -> list[Chart]:
        return [power_chart(self.result)]


def power_chart(plan: SampleSize) -> PowerChart:
    rows = "rows a sample" if plan.test == "mmd" else "rows"
    title = (
        f"{plan.n:,} {rows} give {100 * plan.power:g}% power" if plan.n else "The pilot gives no sample size"
    )
    caption = f"The chance that the test rejects at α = {plan.alpha:g}. The band is the pilot's own noise."
    return PowerChart(
        title, rows, plan.sizes, plan.powers, plan.power, plan.n, plan.low, plan.high, caption=caption
    )
