import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from dfba_models import Community, GutModel, GutParameters, Reaction
from sklearn_anova_rkhs import SpaceTimeGPRegressor

from .cultures import monod


@pytest.fixture(scope="module")
def table(gut):
    starts = gut.random_starts(40).set_axis([f"run {i}" for i in range(40)])
    return starts.assign(virulence=np.linspace(0.01, 0.04, 40))


def test_each_row_is_the_run_with_its_values(gut, table):
    wide = gut.ensemble(table, outputs=["oxygen", "salmonella"], times=[10, 50, 90])
    assert wide.columns.names == ["output", "time"]
    initial = table.loc["run 7"].to_dict()
    model = GutModel(GutParameters(virulence=initial.pop("virulence")))
    alone = model.simulate(dose=initial.pop("dose"), initial=initial, times=[10, 50, 90])
    assert_allclose(wide.loc["run 7"], alone[["oxygen", "salmonella"]].unstack())
    assert wide.loc["run 7", ("oxygen", 50)] == pytest.approx(alone.oxygen[50])


def test_workers_give_the_same_table(gut, table):
    serial = gut.ensemble(table)
    assert serial.shape == (40, 17 * 101)
    assert_frame_equal(gut.ensemble(table, n_jobs=2), serial, rtol=1e-6, atol=1e-12)
    cluster = LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster), joblib.parallel_config(backend="dask"):
        assert_frame_equal(gut.ensemble(table), serial, rtol=1e-6, atol=1e-12)
        assert len(cluster.scheduler.transition_log) > 0


def test_a_workers_copy_reuses_the_regions(gut, table):
    gut.ensemble(table)
    copy = pickle.loads(pickle.dumps(gut))
    flux_map = copy.community.species["salmonella"].flux_map
    before = flux_map.n_solves
    copy.ensemble(table)
    assert flux_map.n_solves == before


def test_the_gaussian_process_reads_the_table(gut):
    table = pd.DataFrame({"virulence": np.linspace(0.02, 0.03, 12)})
    wide = gut.ensemble(table, outputs=["neutrophils", "oxygen"], times=[50, 70, 90])
    model = SpaceTimeGPRegressor().fit(table[::2], wide.iloc[::2])
    assert model.score(table[1::2], wide.iloc[1::2]) > 0.99


def test_a_failed_run_loses_no_other():
    reactions = [Reaction({"x": 1}, "k * x * x")]
    community = Community([monod()], initial={"x": 1}, reactions=reactions, parameters={"k": 0})
    with pytest.warns(UserWarning, match=r"(?s)3 of 5 runs failed.*'k': 9\.0"):
        wide = community.ensemble({"k": [0.1, 9, -1, np.nan, 0.5]}, times=[1], outputs="x")
    assert_allclose(wide.squeeze(), [1 / 0.9, np.nan, np.nan, np.nan, 2], rtol=1e-4)
    assert list(wide.attrs["failures"]) == [1, 2, 3]
    assert "'k' must be" in wide.attrs["failures"][2]


def test_bad_tables_are_refused_before_any_run(gut):
    with pytest.raises(ValueError, match=r"'virulance'.*'virulence'"):
        gut.ensemble(pd.DataFrame({"virulance": [0.1]}))
    with pytest.raises(ValueError, match="'dose' is not all numbers"):
        gut.ensemble(pd.DataFrame({"dose": ["0,5"]}))
    with pytest.raises(ValueError, match="split the table"):
        gut.ensemble(pd.DataFrame({"dose": np.zeros(10**6)}))


def test_a_table_with_failures_can_be_saved_as_parquet(gut, tmp_path):
    pytest.importorskip("pyarrow")
    table = pd.DataFrame({"dose": [0.01, -1]}, index=np.array([7, 9]))
    with pytest.warns(UserWarning, match="1 of 2 runs failed"):
        wide = gut.ensemble(table, times=[50.5], outputs="oxygen")
    wide.to_parquet(tmp_path / "runs.parquet")
    loaded = pd.read_parquet(tmp_path / "runs.parquet")
    assert_allclose(loaded, wide)
    assert list(loaded.attrs["failures"]) == ["9"]


@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_other_backends_give_the_same_table(gut, table, backend):
    with joblib.parallel_config(backend=backend):
        wide = gut.ensemble(table, n_jobs=2)
    assert_frame_equal(wide, gut.ensemble(table), rtol=1e-6, atol=1e-12)
