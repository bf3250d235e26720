from meanmap.report.charts import RANKED, ranked_title  # noqa: F401
