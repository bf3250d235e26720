"""Charts are plain records that draw themselves. Matplotlib is imported only when one is drawn."""

from meanmap.report.charts.base import MOST_SETS, Chart, Tone
from meanmap.report.charts.evidence import RANKED, Contrasts, Entry, NullChart, Ranked, ranked_title
from meanmap.report.charts.heat_map import HeatMap
from meanmap.report.charts.rows import Distributions, FunctionChart, Scatter, Sets
from meanmap.report.charts.variables import Variable

__all__ = [
    "MOST_SETS",
    "RANKED",
    "Chart",
    "Contrasts",
    "Distributions",
    "Entry",
    "FunctionChart",
    "HeatMap",
    "NullChart",
    "Ranked",
    "Scatter",
    "Sets",
    "Tone",
    "Variable",
    "ranked_title",
]
