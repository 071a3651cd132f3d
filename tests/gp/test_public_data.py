"""Accuracy and coverage on the public simulators."""

import numpy as np
import pytest
from sklearn.model_selection import cross_val_predict

from benchmarks.space_time import data, peers
from sklearn_anova_rkhs import DesignKFold, SpaceTimeGPRegressor

ENDS = [0.025, 0.975]


def test_sicopolis_beats_components_with_one_gp_each(shared_data):
    X, Y = data.sicopolis(shared_data)
    ours, peer = (
        peers.unexplained(Y.to_numpy(), cross_val_predict(model, X, Y, cv=DesignKFold(5)))
        for model in (SpaceTimeGPRegressor(), peers.component_gps(5))
    )
    assert ours < peer


def test_citycovid_is_near_its_noise_floor(shared_data):
    X, Y = data.citycovid(shared_data)
    Y = Y["hospitalizations"]
    predicted = cross_val_predict(SpaceTimeGPRegressor(), X, Y, cv=DesignKFold(5))
    assert peers.unexplained(Y.to_numpy(), predicted) < 0.006


def test_metawards_intervals(shared_data):
    X, y = data.metawards(shared_data)
    inputs, runs = data.whole_runs(X, y)
    model = SpaceTimeGPRegressor(time_column="day", transform="log1p")
    with pytest.raises(ValueError, match="after_end"):
        model.fit(X, y)
    model.set_params(after_end="last").fit(X, y)
    assert np.log1p(model.predict(inputs, times=[190])).mean() == pytest.approx(0.2, abs=0.02)

    (rows, _), (train, test) = (
        next(DesignKFold(5, "day").split(X)),
        next(DesignKFold(5).split(inputs)),
    )
    model.fit(X.iloc[rows], y.iloc[rows])
    interval = np.log1p(model.predict_quantiles(inputs.iloc[test], ENDS, times=range(226)))
    logs = np.log1p(runs)
    blind = peers.normal_interval(logs[train].mean(axis=0), logs[train].std(axis=0))
    assert 0.9 < peers.coverage(logs[test], interval) < 0.98
    assert peers.interval_score(logs[test], interval) < peers.interval_score(logs[test], blind) / 2


def test_sir_intervals(shared_data):
    (X, Y), (new, runs) = data.sir(shared_data, "training"), data.sir(shared_data, "validation")
    interval = SpaceTimeGPRegressor(times=[10, 25, 50]).fit(X, Y).predict_quantiles(new, ENDS)
    blind = peers.normal_interval(Y.mean(axis=0), Y.std(axis=0))
    assert 0.9 < peers.coverage(runs, interval) < 0.98
    assert peers.interval_score(runs, interval) < peers.interval_score(runs, blind) / 2
