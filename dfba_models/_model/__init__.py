"""The description of a community: its species, their uptake and its other processes."""
