"""Plumbing that knows nothing of metamodels."""
