"""The size of the change in each column, in spreads of the reference, with bounds."""
