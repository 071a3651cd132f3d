"""Compilation, type names and checks of input."""
