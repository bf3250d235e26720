"""Results as text, plots and pages.

A presenter turns one kind of result into a `Summary` and `Chart`s. The rest knows no kind of result.
"""
