"""
An infection along a colon
==========================

Follow a Salmonella infection along a colon, on a line and on a rectangle::

    python examples/colon.py [FOLDER] [--small]

Every cell holds the gut model, with Salmonella's genome-scale metabolism and its own patch of
epithelium. The contents flow and diffuse, and the dose lands in the first 40 cm at 40 h. The
geometry and the speeds are illustrative.
"""

import argparse
import sys
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from dfba_models import Grid, GutModel

LENGTH, WIDTH = 150.0, 5.0  # cm
MEAN_VELOCITY, DIFFUSION = 1.0, 0.02  # cm/h and cm^2/h
DISPERSION = 1.0  # cm^2/h: on a line, this stands for the spreading by the velocity profile
SHOWN = ["salmonella", "faecalibacterium", "neutrophils", "butyrate", "oxygen", "tetrathionate"]


def colon(gut, shape):
    """A grid of one or two axes, fed with the contents of a healthy gut."""
    healthy = gut.simulate(40, dose=0).iloc[-1]
    inlet = {name: level for name, level in healthy.items() if not name.startswith("epithelial")}
    if len(shape) == 1:
        return Grid(shape, LENGTH, diffusion=DISPERSION, velocity=MEAN_VELOCITY, inlet=inlet)
    across = (np.arange(shape[1]) + 0.5) / shape[1]
    velocity = 6 * MEAN_VELOCITY * across * (1 - across)  # a parabola, still at the walls
    return Grid(shape, (LENGTH, WIDTH), diffusion=DIFFUSION, velocity=velocity, inlet=inlet)


def infect(gut, grid, **options):
    return gut.simulate_grid(grid, dose=8.64e-3 * (grid.x < 40), **options)


def draw_line(run):
    figure, axes = plt.subplots(2, 3, figsize=(13, 7), layout="constrained")
    for ax, state in zip(axes.flat, SHOWN, strict=True):
        run.plot(state, ax=ax).set_xlabel("along the colon, cm")
    return figure


def draw_rectangle(run):
    times, states = [45, 60, 80, 100], ["salmonella", "faecalibacterium", "oxygen"]
    figure, axes = plt.subplots(
        4, 3, figsize=(14, 7), layout="constrained", sharex=True, sharey=True
    )
    for column, state in zip(axes.T, states, strict=True):
        for ax, hour in zip(column, times, strict=True):
            run.plot(state, time=hour, ax=ax, vmin=0, vmax=run[state].max())
            ax.set(xlabel="along the colon, cm", ylabel="across, cm")
            ax.label_outer()
    return figure


def main(folder="output", small=False):
    folder, gut = Path(folder), GutModel()
    folder.mkdir(parents=True, exist_ok=True)
    studies = [
        ("colon_line", (15,) if small else (200,), draw_line),
        ("colon_rectangle", (8, 3) if small else (100, 20), draw_rectangle),
    ]
    for name, shape, draw in studies:
        start = time.perf_counter()
        run = infect(gut, colon(gut, shape), progress=sys.stderr.isatty())
        print(f"{' x '.join(map(str, shape))} cells for 100 h: {time.perf_counter() - start:.1f} s")
        figure = draw(run)
        figure.savefig(folder / f"{name}.png", dpi=110)
    print(f"Figures are in {folder}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="An infection along a colon.")
    parser.add_argument("folder", nargs="?", default="output", help="where the figures go")
    parser.add_argument("--small", action="store_true", help="coarse grids")
    main(**vars(parser.parse_args()))
