"""A community on a grid, with diffusion and flow."""
