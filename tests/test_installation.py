"""What only a fresh interpreter can show: imports, a read-only install, limits under a cap."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(code, **options):
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("package", "absent"),
    [
        ("sklearn_anova_rkhs", {"cobra", "matplotlib", "SALib", "emcee", "dfba_models"}),
        ("dfba_models", {"sklearn_anova_rkhs"}),
    ],
)
def test_importing_leaves_out(package, absent):
    loaded = set(run(f"import sys, {package}; print(*sys.modules)").split())
    assert package in loaded
    assert not loaded & absent


def test_works_where_no_cache_can_be_written(tmp_path):
    # A file in the place of each cache folder stops even a user who may write anywhere.
    for package in ("sklearn_anova_rkhs", "dfba_models"):
        copy = tmp_path / package
        shutil.copytree(ROOT / package, copy, ignore=shutil.ignore_patterns("__pycache__"))
        for module in list(copy.rglob("__init__.py")):
            module.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    home = str(tmp_path / "home")
    environment = {**os.environ, "HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": ""}
    printed = run(
        """
        import numpy as np, dfba_models, sklearn_anova_rkhs as package
        X = np.linspace(0, 1, 9)[:, None]
        model = package.AnovaRKHSRegressor().fit(X, 2 * X[:, 0])
        print(package.__file__, dfba_models.__file__, model.predict([[0.3]]).round(5))
        """,
        cwd=tmp_path,
        env=environment,
    )
    assert printed.count(str(tmp_path)) == 2
    assert "[0.6]" in printed
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.skipif(sys.platform != "linux", reason="sets a cap on Linux's address space")
def test_oversized_input_is_refused_within_a_memory_cap():
    printed = run(
        """
        import resource
        from importlib.resources import files
        import numpy as np
        from dfba_models import Community, Grid, MichaelisMenten, Species
        from sklearn_anova_rkhs import AnovaRKHSRegressor, SpaceTimeGPRegressor
        from sklearn_anova_rkhs.sensitivity import orthogonal_array, prcc, sobol_indices

        rng = np.random.default_rng(0)
        problem = {"names": ["a", "b"], "bounds": [[0, 1]] * 2}
        uptakes = {"glucose": MichaelisMenten("EX_glc__D_e", vmax=10, km=0.1)}
        species = Species("ecoli", files("cobra") / "data" / "textbook.xml.gz", uptakes=uptakes)
        community = Community([species], initial={"ecoli": 0.1, "glucose": 1})
        sobol_indices(lambda X: X[:, 0], problem, n_samples=64)

        with open("/proc/self/statm") as sizes:
            used = int(sizes.read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 400_000_000,) * 2)
        zeros = lambda *shape: np.broadcast_to(0.0, shape)
        for call in (
            lambda: AnovaRKHSRegressor().fit(zeros(10**9, 10), zeros(10**9)),
            lambda: SpaceTimeGPRegressor().fit(rng.random((50_000, 3)), rng.random((50_000, 4))),
            lambda: SpaceTimeGPRegressor().fit(rng.random((1000, 3)), zeros(1000, 10**6)),
            lambda: sobol_indices(lambda X: X[:, 0], problem, n_samples=2**30),
            lambda: prcc(rng.random((20, 10**5)), rng.random(20)),
            lambda: orthogonal_array(problem, 4**15),
            lambda: community.simulate_grid(Grid((10**5, 10**5), (1.0, 1.0)), 10),
            lambda: community.learning_database(n_runs=10**9, t_end=10),
        ):
            try:
                call()
            except ValueError as error:
                print("refused:", error)
        """
    )
    assert printed.count("refused:") == 8, printed
