"""Whole runs against cobra solving parsimonious FBA: python -m benchmarks.dfba_agreement"""

from benchmarks.measure import print_table
from tests.dfba.cultures import cross_feeding, diauxie, shipped
from tests.dfba.reference import cobra_batch, relative_error


def main():
    rows = []
    for name, build, t_end in [
        ("textbook", diauxie, 12),
        ("textbook", cross_feeding, 16),
    ]:
        community, models = build(shipped(name))
        table = community.simulate(t_end).states
        states, expected = table.to_numpy(), cobra_batch(models, community, table.index.to_numpy())
        rows.append(
            {
                "Case": f"{name}, {build.__name__.replace('_', '-')}",
                "Error of the run": relative_error(states, expected),
                "Of its worst state": max(map(relative_error, states.T, expected.T)),
            }
        )
    print_table("Agreement with an integration through cobra", rows)


if __name__ == "__main__":
    main()
