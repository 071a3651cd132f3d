import importlib
import os
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
SUBPACKAGES = ["", ".sensitivity", ".design", ".calibration", ".plotting"]
PACKAGES = [*(f"sklearn_anova_rkhs{name}" for name in SUBPACKAGES), "dfba_models"]


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets, which are not distributed with the project."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("the public data sets are not in ../shared/data")
    return folder


@pytest.fixture(params=["AnovaRKHSRegressor", "SpaceTimeGPRegressor"])
def kind(request):
    """Each of the two estimators."""
    return getattr(importlib.import_module("sklearn_anova_rkhs"), request.param)
