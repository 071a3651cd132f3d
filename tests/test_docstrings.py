"""Every public name has numpydoc that matches its signature, and an example that runs."""

import doctest
import importlib
import inspect
import tomllib

import matplotlib.pyplot as plt
import pytest
from numpydoc.docscrape import NumpyDocString

from .conftest import PACKAGES, ROOT

PUBLIC = {
    name: getattr(module, name)
    for module in map(importlib.import_module, PACKAGES)
    for name in module.__all__
}


@pytest.mark.parametrize("name", PUBLIC)
def test_example_runs(name):
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    for example in doctest.DocTestFinder().find(PUBLIC[name], name, globs={}):
        runner.run(example)
    plt.close("all")
    assert runner.tries > 0
    assert runner.failures == 0


def listed_parameters(documented):
    listed = NumpyDocString(inspect.getdoc(documented) or "")["Parameters"]
    return {one.strip(" *") for entry in listed for one in entry.name.split(",")}


@pytest.mark.parametrize("name", PUBLIC)
def test_listed_parameters_are_those_of_the_signature(name):
    # Users do not build results themselves.
    if (names := listed_parameters(PUBLIC[name])) or inspect.isfunction(PUBLIC[name]):
        assert names == set(inspect.signature(PUBLIC[name]).parameters)
    for own, method in inspect.getmembers(PUBLIC[name], inspect.isroutine):
        is_ours = (getattr(method, "__module__", None) or "").startswith(tuple(PACKAGES))
        if is_ours and own[0] != "_" and ":meta private:" not in (inspect.getdoc(method) or ""):
            expected = inspect.signature(method).parameters.keys() - {"self"}
            assert listed_parameters(method) == expected, own


@pytest.mark.parametrize("package", ["sklearn_anova_rkhs", "dfba_models"])
def test_version_is_the_distributions(package):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert importlib.import_module(package).__version__ == project["version"]
