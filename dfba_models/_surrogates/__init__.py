"""Regressors that stand in for flux maps, and the data that they learn from."""
