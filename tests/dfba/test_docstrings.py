import doctest

import pytest

import dfba_models


@pytest.mark.parametrize("name", dfba_models.__all__)
def test_each_public_name_has_an_example_that_runs(name):
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    for example in doctest.DocTestFinder().find(getattr(dfba_models, name), name, globs={}):
        runner.run(example)
    assert runner.tries > 0
    assert runner.failures == 0
