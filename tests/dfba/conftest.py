import matplotlib.pyplot as plt
import pytest

from dfba_models import GutModel

from .cultures import shipped


@pytest.fixture
def textbook():
    return shipped("textbook").copy()


@pytest.fixture(scope="session")
def gut():
    return GutModel()


@pytest.fixture(scope="session")
def database(gut):
    return gut.learning_database()


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")
