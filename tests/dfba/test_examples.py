from examples import colon, salmonella_metamodel


def test_the_main_job(tmp_path, capsys):
    salmonella_metamodel.main(tmp_path / "figures", small=True)
    names = {path.stem for path in tmp_path.glob("figures/*.png")}
    assert names == {"runs", "fluxes", "lasso_paths", "error_and_speed"}
    scores = capsys.readouterr().out.split("R^2 on the unseen database\n")[1].split("\n\n")[0]
    assert len(scores.splitlines()) == 14


def test_the_infection_travels_down_the_colon(gut, tmp_path):
    colon.main(tmp_path, small=True)
    assert len(list(tmp_path.glob("colon_*.png"))) == 2
    run = colon.infect(gut, colon.colon(gut, (15,)))
    peaks = run.grid.x[run["salmonella"][[41, 100]].argmax(axis=1)]
    assert peaks[0] < 40 < peaks[1]
