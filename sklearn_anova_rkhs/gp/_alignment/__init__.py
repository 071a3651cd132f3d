"""Curves whose peaks or fronts move, modelled on a time axis of their own."""
