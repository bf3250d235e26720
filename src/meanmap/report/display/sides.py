from meanmap.report.sides import Sides  # noqa: F401
