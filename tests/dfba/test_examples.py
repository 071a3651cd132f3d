import re

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from examples import colon, diet, growth_curve, salmonella_metamodel


@pytest.fixture
def figures(monkeypatch):
    """Each figure that is saved, by the name of its file."""
    saved, save = {}, Figure.savefig

    def keep(figure, path, **options):
        saved[path.stem] = figure
        save(figure, path, **options)

    monkeypatch.setattr(Figure, "savefig", keep)
    return saved


def test_the_main_job(gut, figures, tmp_path, capsys):
    salmonella_metamodel.main(tmp_path / "figures", small=True)
    names = {path.stem for path in tmp_path.glob("figures/*.png")}
    assert names == set(figures) == {"runs", "fluxes", "lasso_paths", "error_and_speed"}
    printed = capsys.readouterr().out
    lines = printed.split("R^2 on the unseen database\n")[1].split("\n\n")[0].splitlines()
    scores = [float(line.split()[-1]) for line in lines]
    assert len(scores) == 14
    assert np.median(scores) > 0.99
    worst = dict(re.findall(r"(plain|checked) +median .* worst ([\d.]+)%", printed))
    assert float(worst["checked"]) <= min(2, float(worst["plain"]))

    run, (cells, *_, flows) = gut.simulate(), figures["runs"].axes
    exact, learnt = (line.get_ydata() for line in cells.lines[:2])
    assert_allclose(exact, run.salmonella)
    assert 0 < np.abs(learnt - exact).max() < 0.1 * exact.max()
    assert_allclose(flows.lines[2].get_ydata(), run.epithelial_oxygen - run.oxygen)
    for ax, score in zip(figures["fluxes"].axes, scores, strict=True):
        x, y = ax.lines[0].get_data()
        assert 1 - np.mean((x - y) ** 2) / np.var(x) == pytest.approx(score, abs=1e-4)
    paths = [ax for ax in figures["lasso_paths"].axes if ax.get_title()]
    assert len(paths) >= 7
    assert all(np.nanmax([line.get_ydata()[-1] for line in ax.lines]) > 0 for ax in paths)
    errors, speeds = figures["error_and_speed"].axes
    assert errors.lines[2].get_ydata()[-1] == pytest.approx(float(worst["plain"]), abs=0.01)
    assert errors.lines[3].get_ydata()[0] == pytest.approx(float(worst["checked"]), abs=0.01)
    assert len(speeds.lines[0].get_ydata()) == 2


def test_the_infection_travels_down_the_colon(gut, tmp_path):
    colon.main(tmp_path, small=True)
    assert len(list(tmp_path.glob("colon_*.png"))) == 2
    run = colon.infect(gut, colon.colon(gut, (15,)))
    peaks = run.grid.x[run["salmonella"][[41, 100]].argmax(axis=1)]
    assert peaks[0] < 40 < peaks[1]


def test_the_diet_feeds_two_species_through_the_third(tmp_path):
    with pytest.warns(UserWarning, match="'(Salmonella|scavenger)' cannot grow"):
        run = diet.main(tmp_path)
    assert run.states.iloc[-1, :3].min() > 0.01
    assert max(line.get_ydata().max() for line in run.plot()[1].lines) < 100  # no water
    fed = run.cross_feeding().set_index(["donor", "receiver", "metabolite"]).amount
    assert fed["E. coli", "Salmonella", "EX_gal_e"] > 10
    assert {path.stem for path in tmp_path.iterdir()} == {"diet", "cross_feeding"}


def test_the_growth_curve_gives_back_its_constants(tmp_path):
    draws = growth_curve.main(tmp_path).draws
    for name, truth in growth_curve.TRUTH.items():
        assert draws[name].quantile(0.005) < truth < draws[name].quantile(0.995)
        assert draws[name].std() < 0.25 * growth_curve.PRIOR[name].std()
