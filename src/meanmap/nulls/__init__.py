"""The distribution of a statistic when there is nothing to find."""
