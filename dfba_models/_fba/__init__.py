"""Flux balance analysis as a function of uptake limits."""
