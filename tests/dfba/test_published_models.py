"""Each public model runs in a community, or gets the error or warning that suits it."""

import warnings

import pytest

from dfba_models import Community, MichaelisMenten, Species


def culture(path, exchange, vmax):
    uptakes = {"glucose": MichaelisMenten(exchange, vmax=vmax, km=1e-6)}
    return Community(
        [Species("cells", path, uptakes=uptakes)], initial={"cells": 0.01, "glucose": 5}
    )


@pytest.mark.parametrize(
    ("file", "exchange", "vmax", "optimum"),
    [
        ("iHL622.json.gz", "EX_glc__D_e", 25.2, 1.424853),
        ("iBT721.xml.gz", "EX_glc_LPAREN_e_RPAREN_", 1000, 0.5),
        ("BU_modelSEED.sbml.gz", "EX_cpd00027_e0", 1000, 113.796939),
        ("BU_modelSEED.sbml.gz", "EX_cpd00027_b", 1000, 113.796939),
    ],
)
def test_models_with_an_open_medium_warn_and_run(shared_data, file, exchange, vmax, optimum):
    with pytest.warns(UserWarning, match="Other exchanges are probably open"):
        community = culture(shared_data / "models" / file, exchange, vmax)
    run = community.simulate(10 / optimum)
    assert run.fluxes["cells", "growth"].iloc[0] == pytest.approx(optimum, rel=1e-5)
    assert run.states.cells.is_monotonic_increasing
    assert (run.fluxes["cells", "glucose"] >= -run.limits["cells", "glucose"]).all()


def test_a_draft_with_no_objective_is_refused(shared_data):
    with warnings.catch_warnings(action="ignore"), pytest.raises(ValueError, match="no objective"):
        culture(shared_data / "models" / "Lreu_ra_te.xml.gz", "EX_glc__D_e", 10)
