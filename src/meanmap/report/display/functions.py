from meanmap.report.functions import PAIRED_ROWS  # noqa: F401
