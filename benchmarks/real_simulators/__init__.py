"""Runs of real simulators, the protocol that splits them, and the peers."""
