"""Data, peers and scores for the benchmarks of SpaceTimeGPRegressor."""
