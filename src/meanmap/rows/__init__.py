"""Which rows are independent: series, groups, strata and copies."""
