"""The meanmap command."""
