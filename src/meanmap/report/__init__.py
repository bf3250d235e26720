"""Plain records as text, plots and HTML."""
