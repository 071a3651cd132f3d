import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from dfba_models import FluxMap, GutModel, GutParameters
from dfba_models._gut.organisms import reduced_commensal

from .reference import relative_error


def test_both_commensals_match_the_reference_run(gut, shared_data):
    reference = pd.read_csv(shared_data / "gut" / "reference_run.csv", index_col="time")
    full = GutModel(commensal=shared_data / "models" / "iFap484.xml.gz")
    for model in (gut, full):
        run = model.simulate()
        assert list(run) == list(reference)
        assert run.index.name == "time"
        assert_allclose(run.index, reference.index)
        assert relative_error(run, reference) < 1e-4
    limits = np.random.default_rng(0).uniform(0, 4, (20, 2))
    reduced, exact = (m.community.species["faecalibacterium"].flux_map for m in (gut, full))
    assert_allclose(reduced.predict(limits), exact.predict(limits), rtol=1e-4)


def test_the_infection_tells_its_story(gut):
    run = gut.simulate()
    assert run.salmonella[[39, 40]].tolist() == [0, 8.64e-3]
    assert run.index[(run.index > 40) & (run.oxygen > 0.01)][0] == 64
    assert run.salmonella[100] == pytest.approx(0.0305, abs=1e-4)
    assert run.faecalibacterium[100] < 0.1 * run.faecalibacterium[40]


def test_with_no_dose_salmonella_stays_exactly_0(gut):
    run = gut.simulate(1000, dose=0)
    assert (run.salmonella == 0).all()
    assert run.oxygen.iloc[-1] < 0.002


@pytest.mark.parametrize("name", asdict(GutParameters()))
def test_every_parameter_acts(gut, name):
    changed = GutParameters(**{name: 2 * getattr(gut.parameters, name)})
    assert relative_error(GutModel(changed).simulate(), gut.simulate()) > 1e-5


def test_a_flux_map_can_be_the_commensal(gut):
    commensal = FluxMap(
        reduced_commensal(), ["GALtex", "GLCtexi"], ["Ex_Butyrate"], biomass="Biomass"
    )
    assert relative_error(GutModel(commensal=commensal).simulate(), gut.simulate()) < 1e-5


def test_times_and_initial_values(gut):
    assert gut.simulate(2.5).index.tolist() == [0, 1, 2, 2.5]
    assert gut.simulate(0, initial={"oxygen": 0.5}).oxygen.tolist() == [0.5]
    assert_allclose(gut.simulate(times=[150, 40]), gut.simulate(150).loc[[150, 40]], atol=1e-5)


def test_bad_values_are_named(gut):
    with pytest.raises(ValueError, match="virulence"):
        GutParameters(virulence=-1)
    with pytest.raises(ValueError, match="dose"):
        gut.simulate(dose=np.nan)
    with pytest.raises(ValueError, match=r"'Oxygen'.*'oxygen'"):
        gut.simulate(initial={"Oxygen": 1})
    with pytest.raises(ValueError, match="times"):
        gut.simulate(times=[-1, 2])
    with pytest.raises(ValueError, match="limit is"):
        gut.simulate(1e12)


def test_importing_loads_no_heavy_package():
    heavy = {"cobra", "matplotlib", "sklearn", "SALib", "sklearn_anova_rkhs"}
    code = f"import sys, dfba_models; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_second_process_builds_the_gut_without_cobra(gut):
    code = "import sys, dfba_models; dfba_models.GutModel(); assert 'cobra' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_flows_account_for_the_hosts_oxygen_and_butyrate(gut):
    model = GutModel(GutParameters(oxygen_transfer=2, oxygen_decay=0))
    run = model.simulate(times=np.linspace(0, 100, 10_001))
    crossed = model.epithelial_flows(run).apply(np.trapezoid, dx=0.01)
    gained = run.epithelial_oxygen[100] - run.epithelial_butyrate[100]
    assert crossed.butyrate < 0
    assert 100 / 24 - crossed.oxygen + crossed.butyrate == pytest.approx(gained, abs=1e-4)
