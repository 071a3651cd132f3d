import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from examples import budget_study, citycovid, salib_workflow, two_stage_study
from sklearn_anova_rkhs.sensitivity import sobol_indices


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def test_salib_workflow_finds_the_indices_of_its_simulator(tmp_path):
    of_peak, over_time = salib_workflow.main(60, tmp_path)
    assert of_peak.method == over_time.method == "exact"
    for found, model in ((of_peak, salib_workflow.peak), (over_time, salib_workflow.concentration)):
        assert_allclose(found["ST"], sobol_indices(model, salib_workflow.PROBLEM)["ST"], atol=0.04)
    assert (tmp_path / "salib_workflow.png").exists()


def test_citycovid_has_the_authors_ranking_and_values(shared_data, tmp_path):
    folder = shared_data / "citycovid"
    with pytest.warns(UserWarning, match="Constant responses"):
        result = citycovid.main(folder, 200, tmp_path)
    for key, file in (("S1", "first"), ("ST", "total")):
        published = pd.read_csv(folder / f"sobol_{file}_importance.csv").to_numpy()[:, 1]
        found = result.aggregate("equal")[key].mean(axis=1)
        assert_array_equal(found.argsort(), published.argsort())
        assert_allclose(found, published.astype(float), atol=0.05)
    assert len(list(tmp_path.glob("*.png"))) == 4


def test_two_stage_study_agrees_with_the_full_resolution(tmp_path):
    with pytest.warns(UserWarning, match="Constant responses .*'salmonella' at times"):
        study, every_time = two_stage_study.main(4, 2, 32, tmp_path)
    assert every_time["ST"].shape == (4, 250, 3)
    assert [len(stage.windows) for stage in (study.coarse, study.fine)] == [3, 10]
    middles = 28 + 7 + 14 * np.arange(10)
    assert np.nanmedian(np.abs(study.fine.sobol["ST"] - every_time["ST"][:, middles])) < 0.05
    assert np.isnan(every_time["ST"][:, :99, 0]).all()
    assert np.isfinite(every_time["ST"][:, 100:]).all()
    assert len(list(tmp_path.glob("*.png"))) == 2


def test_a_study_of_100_runs_finds_the_simulators_risk(tmp_path):
    risk, truth = budget_study.main(tmp_path)
    assert risk["estimate"] == pytest.approx(truth["estimate"], rel=0.05)
    assert risk["low"] < truth["estimate"] < risk["high"]
