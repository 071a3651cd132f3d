"""
A community on a diet
=====================

Grow three genome-scale models together on a diet, and see who feeds whom::

    python examples/diet.py [FOLDER]

The models ship with cobra. One E. coli (iJO1366) splits the diet's lactose, but has lost the use of
galactose. Salmonella (iYS1720) cannot use lactose, and a second E. coli can use neither sugar, but
alone respires nitrate. Warnings say that these two do not grow on the diet by themselves.
"""

import argparse
from importlib.resources import files
from pathlib import Path

from dfba_models import Community

MINERALS = "ca2 cl cobalt2 cu2 fe2 fe3 k mg2 mn2 mobd na1 ni2 zn2"
DIET = {  # mmol/l
    **{f"EX_{name}_e": 0.5 for name in MINERALS.split()},
    "EX_lcts_e": 10,
    "EX_nh4_e": 20,
    "EX_pi_e": 5,
    "EX_so4_e": 2,
    "EX_o2_e": 0.2,
    "EX_no3_e": 10,
    "EX_h2o_e": 55_000,
}


def main(folder="output"):
    folder, data = Path(folder), files("cobra") / "data"
    folder.mkdir(parents=True, exist_ok=True)
    ecoli, salmonella = data / "iJO1366.xml.gz", data / "salmonella.xml.gz"
    community = Community.from_models(
        {"E. coli": ecoli, "Salmonella": salmonella, "scavenger": ecoli},
        DIET,
        dilution=0.05,
        bounds={
            "E. coli": {"GALKr": (0, 0), "EX_no3_e": (0, 0)},
            "scavenger": {"EX_lcts_e": (0, 0), "EX_gal_e": (0, 0)},
            "Salmonella": {"EX_lcts_e": (0, 0), "EX_no3_e": (0, 0)},
        },
    )
    run = community.simulate(72)
    print(run, "\n\nWho gave what to whom, mmol/l")
    print(run.cross_feeding().head(8).to_string(index=False))
    print("\nWhat limits growth at the end: shadow price times limit, per hour")
    for name in community.species:
        stakes = (run.limiting(name) * run.limits[name]).iloc[-1]
        print(f"  {name:12}{stakes[stakes > 1e-4].nlargest(3).round(3).to_dict()}")
    for name, ax in {"diet": run.plot()[0], "cross_feeding": run.plot_cross_feeding()}.items():
        ax.figure.savefig(folder / f"{name}.png", dpi=110)
    print(f"\nFigures are in {folder}")
    return run


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="A community on a diet.")
    parser.add_argument("folder", nargs="?", default="output", help="where the figures go")
    main(**vars(parser.parse_args()))
