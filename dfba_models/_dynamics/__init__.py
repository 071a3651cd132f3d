"""From a community's description to its compiled equations, and their integration."""
