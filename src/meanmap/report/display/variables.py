from meanmap.report.charts.variables import *  # noqa: F403
