import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from SALib import ProblemSpec
from sklearn.linear_model import LinearRegression

from benchmarks.functions import unit_problem
from sklearn_anova_rkhs import SpaceTimeGPRegressor
from sklearn_anova_rkhs.sensitivity import analyze_metamodel, analyze_prcc, prcc

from .functions import ISHIGAMI, ISHIGAMI_S1, ISHIGAMI_ST, design, ishigami, shifting

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def evaluated(problem, model, n_runs):
    return ProblemSpec(problem).sample_latin(n_runs, seed=1).evaluate(model)


def test_500_runs_beat_salibs_own_10_000():
    ours = evaluated(ISHIGAMI, ishigami, 500).analyze(analyze_metamodel).analysis
    spec = ProblemSpec(ISHIGAMI).sample_sobol(2048, calc_second_order=False, seed=1)
    theirs = spec.evaluate(ishigami).analyze_sobol(calc_second_order=False, seed=1).analysis
    our_error, their_error = (
        np.abs([r["S1"] - ISHIGAMI_S1, r["ST"] - ISHIGAMI_ST]).max() for r in (ours, theirs)
    )
    assert our_error < their_error / 2


@pytest.mark.parametrize(
    ("analysis", "keys"), [(analyze_metamodel, ["S1", "ST"]), (analyze_prcc, ["PRCC", "p_value"])]
)
@pytest.mark.parametrize("times", [0.3, [0.3], [0.3, 1.2], [0.1, 0.3, 0.9, 1.2]])
def test_salibs_tables_and_plots(analysis, keys, times):
    def model(X):
        return shifting(X, times).reshape(len(X), *np.shape(times))

    spec = evaluated(unit_problem(3), model, 40).analyze(analysis)
    tables = spec.to_df() if np.size(times) > 1 else [spec.to_df()]
    assert [list(table.index) for table in tables] == [spec["names"]] * np.size(times)
    assert keys[0] in str(spec)
    axes = np.ravel(spec.plot())
    assert_allclose([bar.get_width() for bar in axes[-1].patches[:3]], tables[-1][keys[0]])
    heatmap = spec.heatmap()
    assert [label.get_text() for label in heatmap.get_yticklabels()] == keys
    assert_allclose(heatmap.images[0].get_array(), tables[0][keys].T)
    plt.close("all")


def test_prcc_through_a_spec_is_prcc():
    spec = evaluated(ISHIGAMI, ishigami, 50).analyze(analyze_prcc)
    assert_array_equal(spec.analysis["PRCC"], prcc(spec.samples, spec.results)["PRCC"])


def test_fitted_metamodel_serves_as_a_specs_model():
    model = evaluated(ISHIGAMI, ishigami, 200).analyze(analyze_metamodel).analysis.model
    spec = ProblemSpec(ISHIGAMI).sample_sobol(1024, seed=1).evaluate(model.predict)
    assert_allclose(spec.analyze_sobol(seed=1).analysis["ST"], ISHIGAMI_ST, atol=0.02)


@pytest.mark.parametrize("estimator", [SpaceTimeGPRegressor(), LinearRegression()])
def test_another_estimator_is_cloned(estimator):
    spec = evaluated(unit_problem(2), lambda X: X @ [2, 1], 30)
    result = spec.analyze(analyze_metamodel, estimator=estimator).analysis
    assert_allclose(result["S1"], [0.8, 0.2], atol=0.002)
    assert not hasattr(estimator, "n_features_in_")


def test_groups_need_a_design_drawn_without_them():
    problem = unit_problem(3, groups=["pair", "pair", "single"])
    spec = ProblemSpec(problem).set_samples(design(problem, 40)).evaluate(np.sum, axis=1)
    assert_allclose(spec.analyze(analyze_metamodel).to_df()["S1"], [2 / 3, 1 / 3], atol=1e-3)
    with pytest.warns(UserWarning, match="assume independent inputs.*'x0' and 'x1'"):
        spec.sample_latin(40, seed=1).evaluate(np.sum, axis=1).analyze(analyze_metamodel)


@pytest.mark.parametrize("analysis", [analyze_metamodel, analyze_prcc])
def test_failed_run_is_named(analysis):
    spec = evaluated(ISHIGAMI, ishigami, 30)
    spec.results[12] = np.nan
    with pytest.raises(ValueError, match="rows 12"):
        spec.analyze(analysis)


def test_salibs_own_options_and_output_names(capsys):
    problem = unit_problem(3, outputs=["early", "late"])
    spec = evaluated(
        problem,
        lambda X: shifting(X, [0.3, 1.2]) + np.random.default_rng(0).normal(0, 0.05, (40, 2)),
        40,
    )
    wide = spec.analyze(analyze_metamodel, estimator=SpaceTimeGPRegressor()).analysis
    options = {"seed": 1, "conf_level": 0.68, "calc_second_order": False, "print_to_console": True}
    narrow = spec.analyze(analyze_metamodel, estimator=SpaceTimeGPRegressor(), **options).analysis
    assert_allclose(narrow["late"]["ST_conf"], wide["late"]["ST_conf"] / 1.97, rtol=0.01)
    assert narrow["late"].output_names == ["late"]
    assert "S2" not in narrow["late"]
    assert capsys.readouterr().out.count("ST_conf") == 2
    whole = spec.analyze(analyze_prcc).analysis["early"]["PRCC_conf"]
    assert (spec.analyze(analyze_prcc, **options).analysis["early"]["PRCC_conf"] < whole).all()


def test_prcc_of_groups_has_a_row_for_each():
    problem = unit_problem(3, groups=["pair", "single", "pair"])
    X = design(problem, 60)
    spec = (
        ProblemSpec(problem)
        .set_samples(X)
        .evaluate(lambda X: X @ [1, -0.2, 1])
        .analyze(analyze_prcc)
    )
    assert (
        [label.get_text() for label in spec.heatmap().get_xticklabels()]
        == spec.analysis["names"]
        == ["pair", "single"]
    )
    alone = prcc(X, spec.results)
    assert_allclose(
        [spec.analysis[key][1] for key in ("PRCC", "p_value")],
        [alone[key][1] for key in ("PRCC", "p_value")],
    )
    assert spec.analysis["PRCC"][0] > alone["PRCC"].max()
    plt.close("all")
