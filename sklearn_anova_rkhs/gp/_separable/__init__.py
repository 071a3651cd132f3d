"""One process over inputs and time, and its solvers."""
