"""A sample size."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from meanmap.inference.power import RANGE_LEVEL, SampleSize
from meanmap.report.charts import Chart
from meanmap.report.charts.canvas import COLOURS, GREY, PALE, add_legend, literal, name_axis, round_ticks
from meanmap.report.presenters.base import BasePresenter

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WORDS = {"mmd": ("rows a sample", "difference"), "hsic": ("rows", "dependence")}
"""For each test that can be planned: what is counted, and what it is to find."""


class Presenter(BasePresenter[SampleSize]):
    def text(self) -> str:
        plan = self.result
        rows, effect = _WORDS[plan.test]
        goal = f"{100 * plan.power:g}% power at the level {plan.alpha:g}"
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
        plan = self.result
        rows, _ = _WORDS[plan.test]
        title = "The pilot gives no sample size"
        if plan.n:
            title = f"{plan.n:,} {rows} give {100 * plan.power:g}% power"
        caption = (
            f"The chance that the test rejects at α = {plan.alpha:g}. The band is the pilot's own noise."
        )
        return [PowerChart(title, rows, plan, caption=caption)]


@dataclass(frozen=True)
class PowerChart(Chart):
    label: str
    plan: SampleSize

    def draw(self, axes: Axes) -> None:
        plan = self.plan
        axes.axhline(plan.power, color=GREY, linestyle=":", linewidth=1)
        axes.set_ylim(0, 1.02)
        axes.yaxis.set_major_formatter("{x:.0%}")
        name_axis(axes.xaxis, self.label)
        name_axis(axes.yaxis, "power")
        if plan.n is None:
            axes.set_xticks([])
            words = "There is no effect to plan for."
            axes.text(0.5, 0.45, words, ha="center", transform=axes.transAxes, **literal())
            return
        last = plan.sizes[-1]
        band = axes.axvspan(plan.low or 0, min(plan.high or last, last), color=PALE, alpha=0.45, linewidth=0)
        (curve,) = axes.plot(plan.sizes, plan.powers, color=COLOURS[0], linewidth=2)
        axes.plot(plan.n, plan.powers[plan.sizes.index(plan.n)], "o", color=COLOURS[0])
        axes.set_xlim(0, last)
        round_ticks(axes.xaxis, whole=True)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        add_legend(axes, [(curve, "if the pilot is right"), (band, "rows that may be needed")])
