"""Functions and operators in a kernel's space."""
