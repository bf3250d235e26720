"""Adapters for other libraries. Each imports its library itself, and none holds any statistics."""
